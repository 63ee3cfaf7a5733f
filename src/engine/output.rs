//! What the engine returns. Ids and kinds are borrowed from the input.

/// One document of a fused ranking.
#[derive(Clone, Debug, PartialEq)]
pub struct Hit<'a, Id> {
    /// Its id.
    pub id: &'a Id,
    /// Its fused score. Higher is better.
    pub score: f64,
}

/// A page of a fused ranking.
#[derive(Clone, Debug, PartialEq)]
pub struct Fused<'a, Id> {
    /// Highest score first; equal scores by id, ascending.
    pub hits: Vec<Hit<'a, Id>>,
    /// How many documents were fused, before paging.
    pub total: usize,
    /// With `explain`: for each hit, one for each list. They add up to its score.
    pub contributions: Rows<Contribution>,
}

/// One selected document.
#[derive(Clone, Debug, PartialEq)]
pub struct RankedHit<'a, Id> {
    /// Its id.
    pub id: &'a Id,
    /// The composite score, from 0 to 1.
    pub score: f64,
    /// The normalized fused score, from 0 to 1.
    pub relevance: f64,
    /// The fused score.
    pub raw_relevance: f64,
    /// Its kind; empty for none.
    pub kind: &'a str,
}

/// A page of the selected documents.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranked<'a, Id> {
    /// In the order selected. Without MMR that is by score, then fused score, highest first, then by id.
    pub hits: Vec<RankedHit<'a, Id>>,
    /// How many documents were scored, before selection.
    pub total: usize,
    /// The tokens of the hits.
    pub tokens_used: u64,
    /// With `explain`: for each hit, one for each list. They add up to its fused score.
    pub contributions: Rows<Contribution>,
    /// With `explain`: for each hit, relevance and then each signal. They add up to its score.
    pub terms: Rows<Term>,
    /// With `explain`: what a floor removed, by id, then what selection passed over, in that order.
    pub excluded: Vec<Exclusion<'a, Id>>,
}

/// An explanation: one row of equal width for each hit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows<T> {
    pub(super) cells: Vec<T>,
    pub(super) width: usize,
}

impl<T> Rows<T> {
    /// The row of the hit at `index`; empty without `explain`.
    pub fn row(&self, index: usize) -> &[T] {
        self.cells.get(index * self.width..(index + 1) * self.width).unwrap_or_default()
    }
}

/// What one list added to a document's fused score.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Contribution {
    /// The document's rank in the list, from 1; `None` where the list lacks it.
    pub rank: Option<u32>,
    /// The index in the list, as given, of the document's best chunk.
    pub best_index: Option<u32>,
    /// How many of its chunks were pooled.
    pub chunks: u32,
    /// Its pooled score, in the retriever's own units.
    pub combined: Option<f64>,
    /// Its score after scaling.
    pub scaled: Option<f64>,
    /// The list's share of the fused score.
    pub value: f64,
}

/// One term of a composite score.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Term {
    /// The term before weighting, from 0 to 1.
    pub input: f64,
    /// The term times its weight.
    pub value: f64,
    /// The document lacked this signal.
    pub missing: bool,
}

/// A document that was left out.
#[derive(Clone, Debug, PartialEq)]
pub struct Exclusion<'a, Id> {
    /// Its id.
    pub id: &'a Id,
    /// The first rule that it failed.
    pub reason: ExclusionReason,
}

/// The rules of selection, in the order applied.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum ExclusionReason {
    /// Each of its scores was worse than its list's floor.
    Floor,
    /// Its composite score was under `min_score`.
    MinScore,
    /// Its kind was full.
    KindFull,
    /// Its group was full.
    GroupFull,
    /// It did not fit in what was left of the budget.
    OverBudget,
}
