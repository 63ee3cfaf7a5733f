//! Fuses lists of integer ids.

use crate::engine::{self, Blend, Combiner, Direction, FuseParams, Fusion, List, NonNegative};

/// How ranked lists are merged. Default: `RRF` with `k` = 60.
///
/// ```
/// use rankmeld::FusionStrategy;
///
/// let keyword = vec![(1, 12.1), (2, 9.4)];
/// let vector = vec![(3, 0.83), (1, 0.80)];
/// let fused = FusionStrategy::RRF { k: 0 }.fuse(vec![keyword, vector])?;
/// assert_eq!(fused, [(1, 1.5), (3, 1.0), (2, 0.5)]);
/// # Ok::<(), rankmeld::FusionError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum FusionStrategy {
    /// The mean score over the lists that hold the document.
    Average,
    /// The best score.
    Maximum,
    /// Reciprocal rank fusion: the sum of `1 / (k + rank)`, ranks from 1.
    RRF {
        /// A larger `k` shrinks the advantage of the first few ranks.
        k: u32,
    },
    /// `avg_weight * average + max_weight * maximum + hit_weight * share of the lists that hold it`.
    Weighted {
        /// Weight of the average.
        avg_weight: f32,
        /// Weight of the maximum.
        max_weight: f32,
        /// Weight of the hit ratio.
        hit_weight: f32,
    },
}

/// Why a [`FusionStrategy`] could not be made or run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FusionError {
    /// The weights are negative, or do not sum to 1 within 0.001.
    #[error(transparent)]
    InvalidWeights(#[from] engine::ParamError),
    /// A score is not finite.
    #[error(transparent)]
    InvalidInput(#[from] engine::Error),
}

impl Default for FusionStrategy {
    fn default() -> Self {
        Self::rrf_default()
    }
}

impl FusionStrategy {
    /// `RRF` with `k` = 60.
    pub fn rrf_default() -> Self {
        Self::RRF { k: Fusion::DEFAULT_RRF_K.get() as u32 }
    }

    /// `Weighted`, if the weights are at least 0 and sum to 1 within 0.001.
    pub fn weighted(avg_weight: f32, max_weight: f32, hit_weight: f32) -> Result<Self, FusionError> {
        let strategy = Self::Weighted { avg_weight, max_weight, hit_weight };
        strategy.fusion().map(|_| strategy)
    }

    /// Fuses lists that come best first, so that rank is position. A repeated id counts once, at its best.
    ///
    /// The highest score comes first, and equal scores are ordered by id.
    pub fn fuse(&self, results: Vec<Vec<(u64, f32)>>) -> Result<Vec<(u64, f32)>, FusionError> {
        let fusion = self.fusion()?;
        let by_position = matches!(self, Self::RRF { .. });
        let count = results.iter().map(Vec::len).sum();
        let (mut ids, mut scores) = (Vec::with_capacity(count), Vec::new());
        for list in &results {
            ids.extend(list.iter().map(|&(id, _)| id));
        }
        // RRF reads no score, but hands them over if one is bad, for the engine to name.
        let finite =
            |list: &Vec<(u64, f32)>| list.iter().fold(true, |all, (_, score)| all & score.is_finite());
        if !by_position || !results.iter().all(finite) {
            scores.reserve(count);
            results.iter().for_each(|list| scores.extend(list.iter().map(|&(_, score)| f64::from(score))));
        }
        let mut start = 0;
        let lists: Vec<_> = results
            .iter()
            .map(|pairs| {
                let range = start..start + pairs.len();
                start = range.end;
                let mut list = List::new(&ids[range.clone()], scores.get(range).unwrap_or_default());
                list.params.direction = Direction::HigherIsBetter;
                list
            })
            .collect();
        let params = FuseParams { fusion: Some(fusion), combiner: Combiner::Max, ..FuseParams::default() };
        let hits = engine::fuse(&lists, &params)?.hits;
        let narrow = |score: f64| score.clamp(f32::MIN.into(), f32::MAX.into()) as f32 + 0.0;
        let mut fused: Vec<_> = hits.iter().map(|hit| (*hit.id, narrow(hit.score))).collect();
        // Scores that differ as f64 may tie as f32.
        let next = fused.iter().zip(fused.get(1..).unwrap_or_default());
        if next.fold(false, |any, (a, b)| any | ((a.1 == b.1) & (a.0 > b.0))) {
            fused.chunk_by_mut(|a, b| a.1 == b.1).for_each(|tied| tied.sort_unstable_by_key(|hit| hit.0));
        }
        Ok(fused)
    }

    fn fusion(&self) -> Result<Fusion, FusionError> {
        Ok(match *self {
            Self::Average => Fusion::Average,
            Self::Maximum => Fusion::Maximum,
            Self::RRF { k } => Fusion::Rrf { k: NonNegative::new(k.into())?, share_tied_ranks: false },
            Self::Weighted { avg_weight, max_weight, hit_weight } => {
                Fusion::Weighted(Blend::new(avg_weight.into(), max_weight.into(), hit_weight.into())?)
            }
        })
    }
}
