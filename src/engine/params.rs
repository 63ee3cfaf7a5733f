//! A query's settings. `Default` gives the contract's defaults.

use std::collections::BTreeMap;
use std::num::NonZero;

use super::{Combiner, Error, Fraction, Fusion, Normalization, Scaling, Signals};

/// How to fuse one query's lists.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FuseParams {
    /// How chunks become documents.
    pub combiner: Combiner,
    /// How each list's scores are scaled. Default: min-max for `Sum` and `CombMnz`, otherwise raw.
    pub scaling: Option<Scaling>,
    /// How the lists are merged. Default: RRF, but `Maximum` where [`rank`](super::rank()) has one scored
    /// list, or one for each kind.
    pub fusion: Option<Fusion>,
    /// The most results to return. Default: all.
    pub top_k: Option<NonZero<u32>>,
    /// How many results to skip first.
    pub offset: u32,
    /// Adds the parts of each score.
    pub explain: bool,
}

impl FuseParams {
    /// How many results must be found to fill the page.
    pub(super) fn depth(&self) -> usize {
        self.top_k.map_or(usize::MAX, |k| (self.offset as usize).saturating_add(k.get() as usize))
    }

    /// The part of the best results that falls on the page.
    pub(super) fn page<'s>(&self, best: &'s [u32]) -> &'s [u32] {
        best.get(self.offset as usize..).unwrap_or_default()
    }
}

/// How to fuse, score and select one query's documents.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RankParams {
    /// The fusion and the page.
    pub fuse: FuseParams,
    /// How fused scores become relevance.
    pub normalization: Normalization,
    /// The composite score's terms besides relevance.
    pub signals: Signals,
    /// Drops results whose composite score is lower.
    pub min_score: Option<Fraction>,
    /// The most tokens to select. A document that does not fit is passed over.
    pub token_budget: Option<u32>,
    /// The most results from one group.
    pub max_per_group: Option<NonZero<u32>>,
    /// The most results of each named kind.
    pub max_per_kind: BTreeMap<String, u32>,
    /// Selects by maximal marginal relevance, with this weight on the score.
    pub mmr_lambda: Option<Fraction>,
}

/// Bounds on the work that can outgrow a query's input. The default has none.
#[derive(Clone, Copy)]
pub struct Guards<'a> {
    /// The most results x (lists + signals) to explain.
    pub max_explanation_parts: u64,
    /// The most picks x candidates x dimensions for MMR.
    pub max_mmr_work: u64,
    /// Asked between MMR's picks; `true` stops the work.
    pub abandoned: &'a dyn Fn() -> bool,
}

impl Default for Guards<'_> {
    fn default() -> Self {
        Self { max_explanation_parts: u64::MAX, max_mmr_work: u64::MAX, abandoned: &|| false }
    }
}

impl Guards<'_> {
    pub(super) fn allow_explanation(&self, results: usize, parts_each: usize) -> Result<(), Error> {
        let parts = (results as u64).saturating_mul(parts_each as u64);
        if parts > self.max_explanation_parts { Err(Error::ExplanationTooLarge { parts }) } else { Ok(()) }
    }
}
