//! Holds a query's later messages to its first: they may leave a parameter unset or repeat it.

use super::{Reason, RequestError};
use crate::proto::{CandidateList, RankRequest};

/// Destructures every field, so that a new one fails to compile until it is handled.
macro_rules! inherited {
    ($type:ident { $($field:ident),* ; $($data:ident),* }, $first:expr, $later:expr) => {{
        let unset = $type::default();
        let $type { $($field,)* $($data: _,)* } = $later;
        $(if *$field != unset.$field && *$field != $first.$field {
            return Err(conflict(stringify!($field)));
        })*
        Ok(())
    }};
}

pub(super) fn check_params(first: &RankRequest, later: &RankRequest) -> Result<(), RequestError> {
    inherited!(
        RankRequest {
            profile, combiner, scaling, fusion, top_k, offset, explain, normalization, signals, min_score,
            token_budget, max_per_group, max_per_kind, mmr_lambda;
            lists, documents
        },
        first,
        later
    )
}

pub(super) fn check_list(first: &CandidateList, later: &CandidateList) -> Result<(), RequestError> {
    inherited!(
        CandidateList { direction, weight, floor, combiner, scaling, rrf_k, kind; name, ids, scores },
        first,
        later
    )
}

fn conflict(field: &str) -> RequestError {
    let problem = "differs from the first message, which sets the parameters; set it there, and later leave it \
                   unset or repeat it";
    RequestError::new(Reason::Conflict, field, problem)
}
