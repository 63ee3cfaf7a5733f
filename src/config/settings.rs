//! Decides which setting wins.

use std::collections::BTreeMap;

use crate::proto::{CandidateList, Fusion, RankRequest, fusion};
use crate::wire::{Limits, Reason, RequestError, names, quote};

/// A validated configuration. The default is that of a server with no file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub broker: RankRequest,
    pub profiles: BTreeMap<String, RankRequest>,
    pub limits: Limits,
}

impl Settings {
    /// Fills in what `request` leaves unset. Each parameter is taken whole from the first that sets it: the
    /// request's list, the request, the profile's list, the profile, `[broker]`.
    pub fn apply(&self, request: &mut RankRequest) -> Result<(), RequestError> {
        if !request.profile.is_empty() {
            let profile = self.profiles.get(&request.profile).ok_or_else(|| {
                let known = names(self.profiles.keys().map(String::as_str));
                let problem =
                    format!("there is no profile {}; the profiles are: {known}", quote(&request.profile));
                RequestError::new(Reason::UnknownProfile, "profile", problem)
            })?;
            fill_lists(request, profile)?;
            fill(request, profile);
        }
        fill(request, &self.broker);
        Ok(())
    }
}

/// Empty means unset.
macro_rules! fill_unset {
    ($to:expr, $from:expr, $type:ident: $($field:ident),*) => {{
        let unset = $type::default();
        $(if $to.$field == unset.$field {
            $to.$field.clone_from(&$from.$field);
        })*
    }};
}

fn fill(request: &mut RankRequest, from: &RankRequest) {
    fill_unset!(
        request, from, RankRequest: combiner, scaling, fusion, top_k, normalization, signals, min_score,
        token_budget, max_per_group, max_per_kind, mmr_lambda
    );
}

/// Call it before `fill`, while the request holds only what the caller set.
fn fill_lists(request: &mut RankRequest, profile: &RankRequest) -> Result<(), RequestError> {
    let sets_k =
        matches!(request.fusion, Some(Fusion { method: Some(fusion::Method::Rrf(rrf)) }) if rrf.k.is_some());
    for (at, list) in request.lists.iter_mut().enumerate() {
        if let Some(known) = profile.lists.iter().find(|known| known.name == list.name) {
            fill_unset!(list, known, CandidateList: direction, weight, floor, kind);
            list.combiner = list.combiner.or(known.combiner.filter(|_| request.combiner.is_none()));
            list.scaling = list.scaling.or(known.scaling.filter(|_| request.scaling.is_none()));
            list.rrf_k = list.rrf_k.or(known.rrf_k.filter(|_| !sets_k));
        } else if !profile.lists.is_empty() && list.weight.is_none() {
            // A misspelt name would otherwise get a weight of 1 beside tuned ones.
            let problem = format!(
                "{} is not among the lists of profile {}: {}; use one of those names, or give the list a weight",
                quote(&list.name),
                quote(&request.profile),
                names(profile.lists.iter().map(|known| &*known.name))
            );
            return Err(RequestError::new(Reason::UnknownList, format!("lists[{at}].name"), problem));
        }
    }
    Ok(())
}
