//! Selects by maximal marginal relevance (Carbonell and Goldstein, 1998).
//!
//! A candidate's margin only falls as picks are added, so its last known margin bounds its true one. A
//! candidate is compared with newer picks only while that bound could still win, which skips most cosines.

use super::cosine::Vector;
use super::documents::bad_embedding;
use super::number::{larger, smaller};
use super::select::Selection;
use super::{Error, Guards};

struct Candidate<'a> {
    slot: u32,
    /// Its place in score order, which breaks ties.
    place: u32,
    /// How many of the picks it has been compared with.
    compared: usize,
    /// Its margin against those picks.
    margin: f64,
    gain: f64,
    vector: Vector<'a>,
}

impl Candidate<'_> {
    fn beats(&self, other: &Self) -> bool {
        self.margin > other.margin || (self.margin == other.margin && self.place < other.place)
    }

    /// Compares it with further picks until it has met them all or cannot reach `rival`.
    #[inline]
    fn refresh(&mut self, picks: &[Self], penalty: f64, rival: f64) {
        while self.margin >= rival
            && let Some(pick) = picks.get(self.compared)
        {
            self.margin = smaller(self.margin, self.gain - penalty * self.vector.cosine(&pick.vector));
            self.compared += 1;
        }
    }
}

/// Offers documents to `selection` by margin. `order` holds every slot in score order, and each has an embedding.
pub(super) fn select<Id>(
    selection: &mut Selection<'_, '_, Id>,
    order: &[u32],
    lambda: f64,
    guards: Guards<'_>,
) -> Result<(), Error> {
    let (facts, explain) = (selection.facts, selection.params.fuse.explain);
    let Some(&first) = order.first() else { return Ok(()) };
    let dimensions = facts.embedding(first as usize).len();
    let other = facts.index(first as usize);
    if let Some(&odd) = order.iter().find(|&&slot| facts.embedding(slot as usize).len() != dimensions) {
        let odd = facts.index(odd as usize);
        return Err(Error::EmbeddingMismatch { document: odd.max(other), other: odd.min(other) });
    }
    let work = [most_picks(selection), order.len(), dimensions]
        .iter()
        .fold(1_u64, |w, &n| w.saturating_mul(n as u64));
    if work > guards.max_mmr_work {
        return Err(Error::MmrTooCostly { work });
    }

    let (mut open, mut barred, mut picks) = (Vec::with_capacity(order.len()), Vec::new(), Vec::new());
    let penalty = 1.0 - lambda;
    for (place, &slot) in (0..).zip(order) {
        let embedding = facts.embedding(slot as usize);
        let vector =
            Vector::new(embedding).ok_or_else(|| bad_embedding(embedding, facts.index(slot as usize)))?;
        let gain = lambda * selection.scores[slot as usize];
        let mut candidate = Candidate { slot, place, compared: 0, margin: f64::INFINITY, gain, vector };
        if picks.is_empty() {
            // The first pick is the best score that passes the rules.
            selection.offer(slot);
            picks.extend((!selection.picks.is_empty()).then_some(candidate));
        } else {
            // Every candidate needs this cosine, and its embedding is in the cache now.
            candidate.refresh(&picks, penalty, f64::NEG_INFINITY);
            open.push(candidate);
        }
    }

    while !selection.is_full() {
        if (guards.abandoned)() {
            return Err(Error::Abandoned);
        }
        if selection.has_rules() {
            let failing = open.extract_if(.., |candidate| selection.objection(candidate.slot).is_some());
            barred.extend(failing.filter(|_| explain));
        }
        let next = take_best(&mut open, &picks, penalty);
        // Those that would have come before it are passed over, for the rule that they fail at this point.
        let rival = next.as_ref().map_or(f64::NEG_INFINITY, |next| next.margin);
        let mut passed: Vec<_> = barred
            .extract_if(.., |candidate| {
                candidate.refresh(&picks, penalty, rival);
                next.as_ref().is_none_or(|next| candidate.beats(next))
            })
            .collect();
        passed.sort_unstable_by(|a, b| b.margin.total_cmp(&a.margin).then(a.place.cmp(&b.place)));
        passed.iter().chain(&next).for_each(|candidate| selection.offer(candidate.slot));
        let Some(next) = next else { break };
        picks.push(next);
    }
    Ok(())
}

fn take_best<'a>(
    open: &mut Vec<Candidate<'a>>,
    picks: &[Candidate<'a>],
    penalty: f64,
) -> Option<Candidate<'a>> {
    // Starting from the highest bound sets a high bar at once.
    let bound = open.iter().fold(f64::NEG_INFINITY, |bound, candidate| larger(bound, candidate.margin));
    let mut best = open.iter().position(|candidate| candidate.margin == bound)?;
    open[best].refresh(picks, penalty, f64::NEG_INFINITY);
    for at in 0..open.len() {
        let rival = open[best].margin;
        if open[at].margin >= rival {
            open[at].refresh(picks, penalty, rival);
            if open[at].beats(&open[best]) {
                best = at;
            }
        }
    }
    Some(open.swap_remove(best))
}

/// The most picks that the page and the token budget allow.
fn most_picks<Id>(selection: &Selection<'_, '_, Id>) -> usize {
    let count = selection.scores.len();
    let fitting = selection.params.token_budget.map_or(count, |budget| {
        let mut tokens: Vec<u32> = (0..count).filter_map(|slot| selection.facts.tokens(slot)).collect();
        tokens.sort_unstable();
        tokens.iter().scan(budget, |left, &cost| left.checked_sub(cost).map(|rest| *left = rest)).count()
    });
    fitting.min(selection.params.fuse.depth())
}
