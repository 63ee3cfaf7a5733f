//! Words the engine's errors for a caller: the field, the rule, the value and the mend.

use std::fmt::Display;

use super::{Limit, Limits, Reason, RequestError, quote};
use crate::engine::{Document, Error, List, ParamError};

/// Describes an error that the engine gave for these lists and documents.
#[cold]
pub fn describe<Id: Display>(
    error: Error,
    lists: &[List<'_, Id>],
    documents: &[Document<'_, Id>],
    limits: &Limits,
) -> RequestError {
    let id = |list: usize, index: usize| quote(lists[list].ids[index].to_string());
    let (reason, field, problem) = match error {
        Error::LengthMismatch { list, ids, scores } => (
            Reason::LengthMismatch,
            format!("lists[{list}].scores"),
            format!("has {scores} scores for {ids} ids; send one for each id, or none to rank by position"),
        ),
        Error::BadScore { list, index, cause } => {
            return RequestError::param(format!("lists[{list}].scores[{index}]"), cause);
        }
        Error::ScoresRequired { list } => (
            Reason::ScoresRequired,
            format!("lists[{list}].scores"),
            "is empty, but a floor and every fusion except rrf need scores; send them, or use rrf with no floor".into(),
        ),
        Error::AmbiguousDirection { list, index } => (
            Reason::AmbiguousDirection,
            format!("lists[{list}].direction"),
            format!(
                "is unset, but scores[{index}] rises from {:?} to {:?}; set DIRECTION_LOWER_IS_BETTER for distances, \
                 or DIRECTION_HIGHER_IS_BETTER for similarities in any order",
                lists[list].scores[index - 1],
                lists[list].scores[index]
            ),
        ),
        Error::ScalingRequired { lists: [a, b] } => (
            Reason::ScalingRequired,
            "scaling".into(),
            format!(
                "is unset, but lists[{a}] and lists[{b}] differ in direction or weight, and average, maximum and \
                 weighted compare their scores; name a scaling such as min_max (raw keeps them), or fuse by rrf"
            ),
        ),
        Error::SummedDistances { list } => (
            Reason::SummedDistances,
            format!("lists[{list}]"),
            "repeats ids of distances, and its combiner adds them, so each further match would hurt; combine by max, \
             avg or log_sum_exp"
                .into(),
        ),
        Error::KindClash { list, index, other } => (
            Reason::KindClash,
            format!("lists[{list}]"),
            format!(
                "is of kind {} and shares the id {} with lists[{other}], of kind {}; give each kind's ids a prefix",
                quote(lists[list].kind),
                id(list, index),
                quote(lists[other].kind)
            ),
        ),
        Error::DocumentConflict { document, other } => (
            Reason::Conflict,
            format!("documents[{document}]"),
            format!(
                "differs from documents[{other}], which also has the id {}; send one document for each id",
                quote(documents[document].id.to_string())
            ),
        ),
        Error::BadSignal { document, entry, cause } => {
            let (name, value) = documents[document].signals[entry];
            let mut error = RequestError::param(format!("documents[{document}].signals[{}]", quote(name)), cause);
            if matches!(cause, ParamError::OutOfRange { .. }) && value.abs() <= crate::engine::MAX_MAGNITUDE {
                error.problem += "; scale it, or give the signal a decay";
            }
            return error;
        }
        Error::BadEmbedding { document, index } => {
            let cause = ParamError::NotFinite(documents[document].embedding[index].into());
            return RequestError::param(format!("documents[{document}].embedding[{index}]"), cause);
        }
        Error::EmbeddingMismatch { document, other } => (
            Reason::LengthMismatch,
            format!("documents[{document}].embedding"),
            format!(
                "has {} values, but that of documents[{other}] has {}; embed every document with one model",
                documents[document].embedding.len(),
                documents[other].embedding.len()
            ),
        ),
        Error::MissingTokens { list, index } => missing("tokens", "token_budget", &id(list, index)),
        Error::MissingEmbedding { list, index } => missing("embedding", "mmr_lambda", &id(list, index)),
        Error::TooManyIds { .. } => (Reason::LimitExceeded, "lists".into(), error.to_string()),
        Error::ExplanationTooLarge { parts } => return limits.exceeded(Limit::ExplanationParts, Some(parts), "explain"),
        Error::MmrTooCostly { work } => return limits.exceeded(Limit::MmrWork, Some(work), "mmr_lambda"),
        Error::Abandoned => (Reason::TimedOut, String::new(), error.to_string()),
    };
    RequestError::new(reason, field, problem)
}

fn missing(field: &str, parameter: &str, id: &str) -> (Reason, String, String) {
    let problem =
        format!("none gives {field} for the candidate {id}; with {parameter}, send it for every candidate");
    (Reason::MissingField, "documents".into(), problem)
}
