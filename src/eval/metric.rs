//! The metrics, as trec_eval defines them.

use std::fmt;
use std::num::NonZero;
use std::str::FromStr;

use super::files::Judgments;
use crate::config::choices;
use crate::wire::{Id, quote};

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Measure {
    Ndcg,
    Map,
    Mrr,
    Precision,
    Recall,
    Success,
    Judged,
}

/// Each measure's name, and those that trec_eval and others give it.
const NAMES: [(Measure, &str, &[&str]); 7] = [
    (Measure::Ndcg, "ndcg", &["ndcg_cut"]),
    (Measure::Map, "map", &["map_cut", "ap"]),
    (Measure::Mrr, "mrr", &["recip_rank", "rr"]),
    (Measure::Precision, "precision", &["p", "set_p"]),
    (Measure::Recall, "recall", &["r", "set_recall"]),
    (Measure::Success, "success", &["hit_rate"]),
    (Measure::Judged, "judged", &[]),
];

/// A measure and its cutoff, such as `ndcg@10`.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Metric {
    measure: Measure,
    pub cutoff: Option<NonZero<u32>>,
}

impl FromStr for Metric {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        let numbered = || text.rsplit_once(['.', '_']).filter(|(_, cutoff)| cutoff.parse::<u64>().is_ok());
        let (name, cutoff) =
            text.split_once('@').or_else(numbered).map_or((&*text, None), |(name, k)| (name, Some(k)));
        let Some(&(measure, ..)) =
            NAMES.iter().find(|(_, own, others)| *own == name || others.contains(&name))
        else {
            return Err(format!("unknown metric; {}", choices(name, &NAMES.map(|(_, name, _)| name))));
        };
        let parse = |k: &str| {
            k.parse().map_err(|_| format!("the cutoff must be a whole number above 0, got {}", quote(k)))
        };
        Ok(Self { measure, cutoff: cutoff.map(parse).transpose()? })
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(NAMES[self.measure as usize].1)?;
        self.cutoff.map_or(Ok(()), |cutoff| write!(out, "@{cutoff}"))
    }
}

impl Metric {
    /// How many results it looks at.
    pub fn depth(self) -> usize {
        self.cutoff.map_or(usize::MAX, |cutoff| cutoff.get() as usize)
    }

    /// Scores one query from its results' `grades`, best first. A grade of `level` or more is relevant, but
    /// nDCG gains every grade above 0. Where the denominator is 0, so is the score.
    pub fn score(self, grades: &[Option<i32>], judgments: &Judgments, level: i32) -> f64 {
        let top = &grades[..grades.len().min(self.depth())];
        let is_hit = |(_, grade): &(u32, &Option<i32>)| grade.is_some_and(|grade| grade >= level);
        let mut hit_ranks = (1..).zip(top).filter(is_hit).map(|(rank, _)| f64::from(rank));
        let relevant = || judgments.ideal.partition_point(|&grade| grade >= level) as f64;
        let (part, whole) = match self.measure {
            Measure::Ndcg => (
                discounted_gain(top.iter().map(|grade| grade.unwrap_or(0))),
                discounted_gain(judgments.ideal.iter().copied().take(self.depth())),
            ),
            Measure::Map => {
                (hit_ranks.zip(1..).map(|(rank, found)| f64::from(found) / rank).sum(), relevant())
            }
            Measure::Mrr => (1.0, hit_ranks.next().unwrap_or(0.0)),
            Measure::Precision => {
                (hit_ranks.count() as f64, self.cutoff.map_or(top.len(), |_| self.depth()) as f64)
            }
            Measure::Recall => (hit_ranks.count() as f64, relevant()),
            Measure::Success => (hit_ranks.take(1).count() as f64, 1.0),
            Measure::Judged => (top.iter().flatten().count() as f64, top.len() as f64),
        };
        // An empty sum is minus zero.
        if whole > 0.0 { part / whole + 0.0 } else { 0.0 }
    }
}

fn discounted_gain(grades: impl Iterator<Item = i32>) -> f64 {
    let gains = grades.zip(2..).filter(|&(grade, _)| grade > 0);
    gains.map(|(grade, place)| f64::from(grade) / f64::from(place).log2()).sum()
}

/// One list's results for one query.
pub struct Results<'r> {
    pub ids: &'r [Id<'r>],
    /// With none, the ids are in order.
    pub scores: &'r [f64],
    pub lower_is_better: bool,
}

impl Results<'_> {
    /// The grades of the first `depth` documents, and whether an id repeats among them. It counts once, at its best.
    ///
    /// The order is trec_eval's: by score as an f32, and then by id descending.
    pub fn grades(&self, judgments: &Judgments, depth: usize) -> (Vec<Option<i32>>, bool) {
        let sign = if self.lower_is_better { -1.0 } else { 1.0 };
        let mut order: Vec<(f32, Id<'_>)> = self.ids.iter().map(|&id| (0.0, id)).collect();
        if !self.scores.is_empty() {
            order
                .iter_mut()
                .zip(self.scores)
                .for_each(|(result, score)| result.0 = (sign * score) as f32 + 0.0);
            order.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| b.1.cmp(&a.1)));
        }
        let most = depth.min(order.len());
        let mut seen = foldhash::HashSet::with_capacity_and_hasher(most, Default::default());
        let mut repeats = false;
        let first_time = |(_, id): &(f32, _)| {
            let new = seen.insert(*id);
            repeats |= !new;
            new
        };
        let grades =
            order.into_iter().filter(first_time).take(depth).map(|(_, id)| judgments.grade(id.0)).collect();
        (grades, repeats)
    }
}
