//! Selects documents in score order, passing over those that fail a rule.

use std::cmp::Ordering;

use foldhash::{HashMap, HashMapExt};

use super::documents::Facts;
use super::order::Sorter;
use super::{ExclusionReason, RankParams};

/// What has been selected so far, and the room that is left.
///
/// Room only shrinks, so a document that fails a rule now will fail one later too.
pub(super) struct Selection<'a, 'q, Id> {
    pub facts: &'q Facts<'a, Id>,
    pub scores: &'q [f64],
    pub params: &'q RankParams,
    kind_room: Vec<u32>,
    group_counts: HashMap<&'a str, u32>,
    tokens_left: Option<u32>,
    pub picks: Vec<u32>,
    /// Filled only with `explain`.
    pub passed_over: Vec<(u32, ExclusionReason)>,
}

impl<'a, 'q, Id> Selection<'a, 'q, Id> {
    pub fn new(facts: &'q Facts<'a, Id>, scores: &'q [f64], params: &'q RankParams) -> Self {
        let room = |kind: &&str| params.max_per_kind.get(*kind).copied().unwrap_or(u32::MAX);
        Self {
            facts,
            scores,
            params,
            kind_room: facts.kinds.iter().map(room).collect(),
            group_counts: HashMap::new(),
            tokens_left: params.token_budget,
            picks: Vec::new(),
            passed_over: Vec::new(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.picks.len() >= self.params.fuse.depth()
    }

    pub fn has_rules(&self) -> bool {
        let RankParams { min_score, token_budget, max_per_group, max_per_kind, .. } = self.params;
        min_score.is_some() || token_budget.is_some() || max_per_group.is_some() || !max_per_kind.is_empty()
    }

    /// The document's group and its cap, if both exist.
    fn capped_group(&self, slot: usize) -> Option<(&'a str, u32)> {
        let cap = self.params.max_per_group?.get();
        Some((self.facts.document(slot)?.group, cap)).filter(|(group, _)| !group.is_empty())
    }

    /// The first rule that the document fails now.
    #[inline]
    pub fn objection(&self, slot: u32) -> Option<ExclusionReason> {
        let slot = slot as usize;
        if self.params.min_score.is_some_and(|least| self.scores[slot] < least.get()) {
            Some(ExclusionReason::MinScore)
        } else if self.kind_room[self.facts.kind_of[slot] as usize] == 0 {
            Some(ExclusionReason::KindFull)
        } else if self
            .capped_group(slot)
            .is_some_and(|(group, cap)| self.group_counts.get(group) == Some(&cap))
        {
            Some(ExclusionReason::GroupFull)
        } else if self.tokens_left.is_some_and(|left| self.facts.tokens(slot) > Some(left)) {
            Some(ExclusionReason::OverBudget)
        } else {
            None
        }
    }

    /// Selects the document, or passes it over.
    pub fn offer(&mut self, slot: u32) {
        if let Some(reason) = self.objection(slot) {
            self.passed_over.extend(self.params.fuse.explain.then_some((slot, reason)));
            return;
        }
        self.picks.push(slot);
        let slot = slot as usize;
        self.kind_room[self.facts.kind_of[slot] as usize] -= 1;
        if let Some((group, _)) = self.capped_group(slot) {
            *self.group_counts.entry(group).or_default() += 1;
        }
        if let Some(left) = &mut self.tokens_left {
            *left -= self.facts.tokens(slot).unwrap_or(0);
        }
    }

    fn offer_until_full(&mut self, slots: impl Iterator<Item = u32>) {
        for slot in slots {
            if self.is_full() {
                break;
            }
            self.offer(slot);
        }
    }

    /// Offers the documents best first.
    pub fn in_score_order(&mut self, sorter: &mut Sorter, tie: impl Fn(u32, u32) -> Ordering) {
        let depth = self.params.fuse.depth();
        if !self.has_rules() {
            return sorter.best(self.scores, depth, tie, &mut self.picks);
        }
        // The first few usually fill the page or use up the room, and then few of the rest need sorting.
        let mut order = Vec::new();
        let first = if depth == usize::MAX { 32 } else { depth.saturating_mul(2) };
        sorter.best(self.scores, first, &tie, &mut order);
        self.offer_until_full(order.iter().copied());
        if self.is_full() {
            return;
        }
        let mut offered = vec![false; self.scores.len()];
        order.iter().for_each(|&slot| offered[slot as usize] = true);
        let waiting = |&slot: &u32| {
            !offered[slot as usize] && (self.params.fuse.explain || self.objection(slot).is_none())
        };
        let rest: Vec<u32> = (0..self.scores.len() as u32).filter(waiting).collect();
        let scores: Vec<f64> = rest.iter().map(|&slot| self.scores[slot as usize]).collect();
        sorter.best(&scores, usize::MAX, |a, b| tie(rest[a as usize], rest[b as usize]), &mut order);
        self.offer_until_full(order.iter().map(|&at| rest[at as usize]));
    }
}
