//! A judged query, made ready to be ranked many times.

use std::num::NonZero;

use foldhash::{HashMap, HashMapExt};

use super::Goal;
use crate::engine::{self, Document};
use crate::eval::files::Judgments;
use crate::eval::metric::Results;
use crate::eval::queries::Query;
use crate::proto::{Direction, RankRequest};
use crate::wire::{Id, Plan, Rpc};

/// Its ids are numbered in the order of their bytes, so the engine breaks ties as it does on the server.
pub(super) struct Case<'q> {
    pub query: &'q Query<'q>,
    judgments: &'q Judgments,
    lists: Vec<(Vec<u32>, &'q [f64])>,
    documents: Vec<Document<'q, u32>>,
    /// By number.
    grades: Vec<Option<i32>>,
    /// Some list repeats an id.
    pub repeats: bool,
    /// By list: its score alone, as `eval` gives it.
    pub alone: Vec<f64>,
}

impl<'q> Case<'q> {
    pub fn new(query: &'q Query<'q>, judgments: &'q Judgments, goal: &Goal) -> Self {
        let candidates = query.candidates();
        let ids = || {
            candidates
                .iter()
                .flat_map(|(ids, _)| ids)
                .chain(query.documents.iter().map(|document| &document.id))
        };
        let mut slots = HashMap::with_capacity(ids().count());
        let slot = |&id: &Id<'q>| {
            let next = slots.len();
            *slots.entry(id).or_insert(next)
        };
        let slot_of: Vec<usize> = ids().map(slot).collect();
        let mut distinct: Vec<_> = slots.into_iter().map(|(id, slot)| (prefix(id), id, slot)).collect();
        distinct.sort_unstable();
        let mut number_of = vec![0; distinct.len()];
        (0..).zip(&distinct).for_each(|(number, &(.., slot))| number_of[slot] = number);

        let mut numbers = slot_of.into_iter().map(|slot| number_of[slot]);
        let lists: Vec<(Vec<u32>, _)> = candidates
            .iter()
            .map(|(ids, scores)| (numbers.by_ref().take(ids.len()).collect(), *scores))
            .collect();
        let documents = query.documents.iter().zip(numbers).map(|(document, id)| {
            let Document { id: _, kind, group, tokens, signals, embedding } = *document;
            Document { id, kind, group, tokens, signals, embedding }
        });
        let mut last_list = vec![usize::MAX; distinct.len()];
        let mut repeats_in =
            |at, ids: &[u32]| ids.iter().any(|&id| std::mem::replace(&mut last_list[id as usize], at) == at);
        let alone = candidates.iter().zip(&query.params.lists).map(|((ids, scores), list)| {
            let results =
                Results { ids, scores, lower_is_better: list.direction() == Direction::LowerIsBetter };
            goal.metric.score(&results.grades(judgments, goal.metric.depth()).0, judgments, goal.level)
        });
        Self {
            query,
            judgments,
            documents: documents.collect(),
            grades: distinct.iter().map(|(_, id, _)| judgments.grade(id.0)).collect(),
            repeats: lists.iter().enumerate().any(|(at, (ids, _))| repeats_in(at, ids)),
            alone: alone.collect(),
            lists,
        }
    }

    /// The metric of the ranking that `params` give, or `None` if the server would refuse them for this query.
    pub fn score(&self, params: &RankRequest, goal: &Goal) -> Option<f64> {
        let mut plan = Plan::new(params).ok()?;
        let page = &mut plan.params.fuse;
        page.top_k = page.top_k.into_iter().chain(goal.metric.cutoff).min_by_key(|k| NonZero::get(*k));
        page.explain = false;
        let lists = plan.lists(self.lists.iter().map(|(ids, scores)| (&ids[..], *scores)));
        let grade = |id: &u32| self.grades[*id as usize];
        let grades: Vec<_> = match goal.rpc {
            Rpc::Fuse => {
                engine::fuse(&lists, &plan.params.fuse).ok()?.hits.iter().map(|hit| grade(hit.id)).collect()
            }
            Rpc::Rank => engine::rank(&lists, &self.documents, &plan.params)
                .ok()?
                .hits
                .iter()
                .map(|hit| grade(hit.id))
                .collect(),
        };
        Some(goal.metric.score(&grades, self.judgments, goal.level))
    }
}

/// The first bytes of an id, as a number that orders as they do.
fn prefix(Id(id): Id<'_>) -> u64 {
    (0..8).fold(0, |prefix, at| prefix << 8 | u64::from(id.get(at).copied().unwrap_or(0)))
}
