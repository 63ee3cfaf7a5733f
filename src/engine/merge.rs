//! The fusion formulas: merges pooled lists into one score for each document, and splits it again to explain it.

use super::number::{larger, smaller};
use super::pool::Pooled;
use super::sum::{self, Sums};
use super::{Contribution, Finite, List, NonNegative, ParamError, Scaling};

/// How lists are merged. Below, `w` is a list's weight and `s` the document's scaled score in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fusion {
    /// Reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009): the sum of `w / (k + rank)`, ranks from 1.
    Rrf {
        /// A larger `k` shrinks the advantage of the first few ranks.
        k: NonNegative,
        /// Gives equal scores in a list one rank (1, 1, 3) instead of their positions.
        share_tied_ranks: bool,
    },
    /// The `w`-weighted mean of `s` over the lists that hold the document.
    Average,
    /// The largest `w * s`.
    Maximum,
    /// A blend of the average, the maximum and the share of all weight that holds the document.
    Weighted(Blend),
    /// The sum of `w * s` over all lists.
    Sum {
        /// The `s` of a document that a list lacks. Default: 0, or the list's lowest `s` if that is less.
        missing: Option<Finite>,
    },
    /// The sum of `w * s` over the lists that hold the document, times their number.
    CombMnz,
}

/// The weights of [`Fusion::Weighted`]. Default: 0.6, 0.3 and 0.1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blend {
    average: f64,
    maximum: f64,
    hits: f64,
}

impl Default for Blend {
    fn default() -> Self {
        Self { average: 0.6, maximum: 0.3, hits: 0.1 }
    }
}

impl Blend {
    /// Checks that the weights are at least 0 and sum to 1 within 0.001.
    pub fn new(avg_weight: f64, max_weight: f64, hit_weight: f64) -> Result<Self, ParamError> {
        let weights = [avg_weight, max_weight, hit_weight];
        // The slack lets 0.333 three times pass, in f32 too, however it was rounded.
        let sums_to_one = (weights.iter().sum::<f64>() - 1.0).abs() <= 0.001 + 1e-7;
        if sums_to_one && weights.iter().all(|&weight| weight >= 0.0) {
            Ok(Self { average: avg_weight, maximum: max_weight, hits: hit_weight })
        } else {
            Err(ParamError::InvalidBlend(weights))
        }
    }
}

impl Fusion {
    /// The usual `k` of RRF.
    pub const DEFAULT_RRF_K: NonNegative = NonNegative(60.0);
    /// RRF with `k` = 60.
    pub const RRF: Self = Self::Rrf { k: Self::DEFAULT_RRF_K, share_tied_ranks: false };

    pub(super) fn default_scaling(self) -> Scaling {
        if matches!(self, Self::Sum { .. } | Self::CombMnz) { Scaling::MIN_MAX } else { Scaling::Raw }
    }

    pub(super) fn reads_scores(self) -> bool {
        !matches!(self, Self::Rrf { .. })
    }

    pub(super) fn shares_tied_ranks(self) -> bool {
        matches!(self, Self::Rrf { share_tied_ranks: true, .. })
    }

    /// The three fusions that compare scores across lists are one formula.
    fn blend(self) -> Option<Blend> {
        match self {
            Self::Average => Some(Blend { average: 1.0, maximum: 0.0, hits: 0.0 }),
            Self::Maximum => Some(Blend { average: 0.0, maximum: 1.0, hits: 0.0 }),
            Self::Weighted(blend) => Some(blend),
            Self::Rrf { .. } | Self::Sum { .. } | Self::CombMnz => None,
        }
    }

    pub(super) fn compares_scores(self) -> bool {
        self.blend().is_some()
    }
}

/// 2^300. Weights are multiplied by it where only their ratios count. That changes no bit of a ratio, and
/// keeps a tiny weight times a small score from underflowing.
const LIFT: f64 = f64::from_bits((1023 + 300) << 52);

fn rrf_share<Id>(list: &List<'_, Id>, k: NonNegative) -> impl Fn(u32) -> f64 {
    let (weight, k) = (list.weight(), list.params.rrf_k.unwrap_or(k).get());
    move |rank| weight / (k + f64::from(rank))
}

fn all_weight<Id>(lists: &[List<'_, Id>]) -> f64 {
    sum::exact(lists.iter().map(|list| LIFT * list.weight()))
}

#[derive(Default)]
pub(super) struct Merger {
    shares: Sums,
    /// The weight of the lists that hold each document; for `CombMnz`, their number.
    holders: Sums,
    maxima: Vec<f64>,
    /// By list, for `Sum`: the share of a document that it lacks.
    absent: Vec<f64>,
    /// RRF's shares for the weight and the `k` of `rrf_formula`.
    by_rank: Vec<f64>,
    rrf_formula: (f64, f64),
}

impl Merger {
    /// `largest` guesses the size of a list's scaled scores.
    pub fn begin<Id>(
        &mut self,
        fusion: Fusion,
        lists: &[List<'_, Id>],
        documents: usize,
        largest: impl Fn(&List<'_, Id>) -> f64,
    ) {
        let most = |term: &dyn Fn(&List<'_, Id>) -> f64| lists.iter().map(term).fold(0.0, larger);
        let (count, lift) = (lists.len(), if fusion.compares_scores() { LIFT } else { 1.0 });
        match fusion {
            Fusion::Maximum => self.shares.reset_plain(0),
            // Its absent shares are further terms.
            Fusion::Sum { .. } => {
                self.shares.reset(documents, 2 * count, most(&|list| list.weight() * largest(list)))
            }
            _ if count <= 2 => self.shares.reset_plain(documents),
            Fusion::Rrf { k, .. } => self.shares.reset(documents, count, most(&|list| rrf_share(list, k)(1))),
            _ => self.shares.reset(documents, count, most(&|list| lift * list.weight() * largest(list))),
        }
        match fusion {
            Fusion::Rrf { .. } | Fusion::Sum { .. } | Fusion::Maximum => self.holders.reset_plain(0),
            Fusion::Average | Fusion::Weighted(_)
                if count > 2 && lists.iter().any(|list| list.weight() != 1.0) =>
            {
                self.holders.reset(documents, count, most(&|list| LIFT * list.weight()));
            }
            _ => self.holders.reset_plain(documents),
        }
        self.absent.clear();
        self.absent.resize(count, 0.0);
        self.maxima.clear();
        if matches!(fusion, Fusion::Maximum | Fusion::Weighted(_)) {
            self.maxima.resize(documents, f64::NEG_INFINITY);
        }
    }

    /// Adds the list at `at`. `scaled` is empty under RRF.
    pub fn add<Id>(
        &mut self,
        fusion: Fusion,
        lists: &[List<'_, Id>],
        at: usize,
        pooled: &Pooled,
        scaled: &[f64],
    ) {
        let (list, slots) = (&lists[at], pooled.slots.iter().copied());
        let weight = list.weight();
        let times = |factor: f64| slots.clone().zip(scaled).map(move |(slot, score)| (slot, factor * score));
        let each = |term: f64| slots.clone().map(move |slot| (slot, term));
        match fusion {
            Fusion::Rrf { k, share_tied_ranks: true } => {
                self.shares.add(slots.zip(pooled.ranks(true).map(rrf_share(list, k))));
            }
            Fusion::Rrf { k, share_tied_ranks: false } => {
                // Lists mostly have one weight and one k, and then each rank is divided by only once.
                let share = rrf_share(list, k);
                let formula = (weight, list.params.rrf_k.unwrap_or(k).get());
                if std::mem::replace(&mut self.rrf_formula, formula) != formula {
                    self.by_rank.clear();
                }
                self.by_rank
                    .extend((self.by_rank.len() as u32 + 1..pooled.slots.len() as u32 + 1).map(share));
                self.shares.add(slots.zip(self.by_rank.iter().copied()));
            }
            Fusion::Sum { missing } => {
                let lowest = scaled.last().map_or(0.0, |&lowest| smaller(lowest, 0.0));
                self.absent[at] = weight * missing.map_or(lowest, Finite::get);
                // Every document gets the absent share in the end, so those present give it back. The sums
                // are exact, so nothing is lost, and the work does not grow with lists x documents.
                if self.absent[at] != 0.0 {
                    self.shares.add(each(-self.absent[at]));
                }
                self.shares.add(times(weight));
            }
            Fusion::CombMnz => {
                self.shares.add(times(weight));
                self.holders.add(each(1.0));
            }
            Fusion::Average | Fusion::Maximum | Fusion::Weighted(_) => {
                if fusion != Fusion::Maximum {
                    self.shares.add(times(LIFT * weight));
                    self.holders.add(each(LIFT * weight));
                }
                if fusion != Fusion::Average {
                    let maxima = &mut self.maxima[..];
                    for (slot, share) in times(weight) {
                        maxima[slot as usize] = larger(maxima[slot as usize], share);
                    }
                }
            }
        }
    }

    /// Puts each document's fused score in `fused`.
    pub fn finish<Id>(&mut self, fusion: Fusion, lists: &[List<'_, Id>], fused: &mut Vec<f64>) {
        if self.absent.iter().any(|&share| share != 0.0) {
            self.shares.add_to_all(self.absent.iter().copied());
        }
        std::mem::swap(
            fused,
            if fusion == Fusion::Maximum { &mut self.maxima } else { self.shares.finish() },
        );
        let with_holders = fused.iter_mut().zip(self.holders.finish().iter());
        match fusion {
            Fusion::Rrf { .. } | Fusion::Sum { .. } | Fusion::Maximum => {}
            Fusion::CombMnz => with_holders.for_each(|(score, count)| *score *= count),
            Fusion::Average => with_holders.for_each(|(score, weight)| *score /= weight),
            Fusion::Weighted(blend) => {
                let all = all_weight(lists);
                for ((score, weight), maximum) in with_holders.zip(&self.maxima) {
                    *score = blend.average * (*score / weight)
                        + blend.maximum * maximum
                        + blend.hits * (weight / all);
                }
            }
        }
    }

    /// Sets the `value` of each contribution, given rows whose ranks and scaled scores are filled in.
    pub fn apportion<Id>(&self, fusion: Fusion, lists: &[List<'_, Id>], rows: &mut [Contribution]) {
        let all = all_weight(lists);
        for row in rows.chunks_mut(lists.len().max(1)) {
            let held =
                || lists.iter().zip(row.iter()).enumerate().filter(|(_, (_, part))| part.rank.is_some());
            let count = held().count() as f64;
            let weight: f64 = held().map(|(_, (list, _))| LIFT * list.weight()).sum();
            let share = |list: &List<'_, Id>, part: &Contribution| list.weight() * part.scaled.unwrap_or(0.0);
            // Of equal maxima, the first list's gets the credit.
            let top = held()
                .map(|(at, (list, part))| (at, share(list, part)))
                .reduce(|a, b| if b.1 > a.1 { b } else { a });
            for (at, (list, part)) in lists.iter().zip(row).enumerate() {
                part.value = 0.0
                    + match (part.rank, fusion, fusion.blend()) {
                        (None, ..) => self.absent[at],
                        (Some(rank), Fusion::Rrf { k, .. }, _) => rrf_share(list, k)(rank),
                        (_, Fusion::CombMnz, _) => share(list, part) * count,
                        (_, _, None) => share(list, part),
                        (_, _, Some(blend)) => {
                            let lifted = LIFT * list.weight();
                            blend.average * (lifted * part.scaled.unwrap_or(0.0) / weight)
                                + blend.maximum * top.filter(|top| top.0 == at).map_or(0.0, |top| top.1)
                                + blend.hits * (lifted / all)
                        }
                    };
            }
        }
    }
}
