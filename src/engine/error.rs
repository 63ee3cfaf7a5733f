//! What the engine refuses. Positions are indexes into the caller's slices.

/// A parameter that its constructor refused.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ParamError {
    /// A NaN or an infinity.
    #[error("must be a finite number, got {0}")]
    NotFinite(f64),
    /// A number outside its range.
    #[error("must be {rule}, got {value:?}")]
    #[allow(missing_docs)]
    OutOfRange { rule: &'static str, value: f64 },
    /// Bounds that leave no range.
    #[error("max must be above min, got min {min:?} and max {max:?}")]
    #[allow(missing_docs)]
    EmptyRange { min: f64, max: f64 },
    /// The weights of the average, the maximum and the hit ratio are not a blend.
    #[error("the three weights must be at least 0 and sum to 1 within 0.001, got {0:?}")]
    InvalidBlend([f64; 3]),
    /// The signals' weights sum to this, which is over 1.
    #[error("the weights must sum to at most 1, got {0:?}; lower them, as relevance has what they leave")]
    SignalsOverweight(f64),
    /// The signal at this index has the name of an earlier one.
    #[error("signal {0} has the name of an earlier signal")]
    DuplicateSignal(usize),
}

/// A fault in the lists or the documents.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("list {list} has {ids} ids and {scores} scores")]
    LengthMismatch { list: usize, ids: usize, scores: usize },
    #[error("score {index} of list {list} {cause}")]
    BadScore { list: usize, index: usize, cause: ParamError },
    #[error("list {list} has no scores, which a floor or a score fusion needs")]
    ScoresRequired { list: usize },
    #[error("score {index} of list {list} is above the one before it, and the list has no direction")]
    AmbiguousDirection { list: usize, index: usize },
    #[error("lists {lists:?} differ in direction or weight, so this fusion needs a scaling named")]
    ScalingRequired { lists: [usize; 2] },
    #[error("list {list} repeats ids and its combiner would add their distances")]
    SummedDistances { list: usize },
    #[error("id {index} of list {list} is also in list {other}, which is of another kind")]
    KindClash { list: usize, index: usize, other: usize },
    #[error("document {document} has the id of document {other}, and differs from it")]
    DocumentConflict { document: usize, other: usize },
    #[error("signal {entry} of document {document} {cause}")]
    BadSignal { document: usize, entry: usize, cause: ParamError },
    #[error("value {index} of the embedding of document {document} is not finite")]
    BadEmbedding { document: usize, index: usize },
    #[error("the embeddings of documents {document} and {other} differ in length")]
    EmbeddingMismatch { document: usize, other: usize },
    #[error("there is a token budget, and id {index} of list {list} has no document with tokens")]
    MissingTokens { list: usize, index: usize },
    #[error("MMR is on, and id {index} of list {list} has no document with an embedding")]
    MissingEmbedding { list: usize, index: usize },
    #[error("{count} candidates and documents are more than the engine can index")]
    TooManyIds { count: usize },
    #[error("the explanation would have {parts} parts, which is past the limit")]
    ExplanationTooLarge { parts: u64 },
    #[error("MMR would take {work} steps, which is past the limit")]
    MmrTooCostly { work: u64 },
    #[error("the caller no longer wants the ranking")]
    Abandoned,
}
