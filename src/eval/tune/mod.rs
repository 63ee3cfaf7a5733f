//! Searches for better settings, and measures the search on queries that it did not see.

mod case;
mod outcome;
mod search;
mod space;

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use self::case::Case;
pub use self::outcome::{Sweep, Tuning};
use self::search::Search;
pub use self::space::Setting;
use self::space::{Axis, Point, Space};
use super::answers::{Format, answer};
use super::compare::coverage_notes;
use super::files::Qrels;
use super::metric::Metric;
use super::queries::{Query, require_distinct};
use super::stats::{self, Difference, SIGNIFICANT, mean};
use super::table::count_queries;
use crate::config::{common_profile, set_fields};
use crate::proto::{self, RankRequest};
use crate::wire::Rpc;

/// What to improve, and how to measure it.
#[derive(Clone, Copy)]
pub struct Goal {
    pub metric: Metric,
    /// The least relevant grade.
    pub level: i32,
    pub rpc: Rpc,
    pub folds: usize,
    pub seed: u64,
}

/// `Rank` where a query has anything that `Fuse` would ignore.
pub fn rpc_for(queries: &[Query<'_>]) -> Rpc {
    let needs_rank = |Query { params, documents, .. }: &Query<'_>| {
        !(documents.is_empty() && params.signals.is_empty() && params.max_per_kind.is_empty())
            || params.lists.iter().any(|list| !list.kind.is_empty())
            || params.min_score.or(params.mmr_lambda).is_some()
            || params.token_budget.or(params.max_per_group).is_some()
    };
    if queries.iter().any(needs_rank) { Rpc::Rank } else { Rpc::Fuse }
}

/// `progress` takes the share of the work that is done, and the number of settings tried.
pub fn tune(
    queries: &[Query<'_>],
    broker: &RankRequest,
    qrels: &Qrels,
    goal: Goal,
    progress: &dyn Fn(f64, usize),
) -> Result<Tuning> {
    require_distinct(queries)?;
    let by_id: HashMap<&str, &Query<'_>> = queries.iter().map(|query| (query.id, query)).collect();
    let judged = Vec::from_iter(&qrels.queries).into_par_iter();
    let cases: Vec<_> =
        judged.map(|(id, judgments)| Some(Case::new(by_id.get(&**id)?, judgments, &goal))).collect();
    let found: Vec<&Case<'_>> = cases.iter().flatten().collect();
    ensure!(
        found.len() >= goal.folds,
        "the lists and the judgments share {}, too few for {} folds; check that their query ids match",
        count_queries(found.len()),
        goal.folds
    );
    let space = Space::new(&found, goal.rpc, broker);
    ensure!(
        !space.axes.is_empty(),
        "there is nothing to tune in one list with no repeated ids, kinds or signals; give two or more runs"
    );

    let mut search = Search::new(&space, &goal, &cases, progress);
    search.try_all([&Point::default()]);
    let Some(present) = search.scores(&Point::default()).map(<[f64]>::to_vec) else {
        let refusal = found.iter().find_map(|case| answer(case.query, goal.rpc, &Format::JsonLines).err());
        return Err(refusal.expect("the engine refuses the same queries whatever the type of their ids"));
    };
    // With few queries, much hangs on how they fall into folds, and more rounds cost little.
    let rounds = (1000 / cases.len()).clamp(1, 10);
    let held_out = search.held_out(rounds);
    let best = search.fit(&Vec::from_iter(0..cases.len()));

    let gains = stats::gains(&held_out, &present);
    let (difference, interval) = (Difference::of(&gains, goal.seed), stats::interval(&gains, goal.seed));
    let clear = best != Point::default() && interval[0] > 0.0 && difference.p_value < SIGNIFICANT;
    let profile_at = |point: &Point| {
        let each: Vec<_> = found.iter().map(|case| space.apply(point, case.query.params)).collect();
        spelled_out(common_profile(&each), &space, goal.rpc)
    };
    let mut notes: Vec<_> =
        coverage_notes("The input", cases.len() - found.len(), queries.len() - found.len()).collect();
    notes.extend(space.notes.iter().cloned());
    notes.extend(overridden(&found).filter(|_| clear));
    Ok(Tuning {
        goal,
        rounds,
        queries: qrels.queries.keys().cloned().collect(),
        alone: space
            .lists
            .keys()
            .map(|name| (name.clone(), alone(name, &found) / cases.len() as f64))
            .collect(),
        fitted: search.scores(&best).map_or(0.0, mean),
        sweeps: space.axes.iter().map(|&axis| sweep(&mut search, &space, axis, &best)).collect(),
        trials: search.trial_count(),
        best: profile_at(&best),
        kept: (!clear).then(|| profile_at(&Point::default())),
        present,
        held_out,
        difference,
        interval,
        notes,
    })
}

/// The total score of the list `name`.
fn alone(name: &str, cases: &[&Case<'_>]) -> f64 {
    let own = |case: &&Case<'_>| {
        Some(case.alone[case.query.params.lists.iter().position(|list| list.name == name)?])
    };
    cases.iter().filter_map(own).sum()
}

fn sweep(search: &mut Search<'_>, space: &Space, axis: Axis, best: &Point) -> Sweep {
    let points = space.along(axis, best);
    search.try_all(points.iter().map(|(_, point)| point));
    let values =
        points.into_iter().filter_map(|(setting, point)| Some((setting, mean(search.scores(&point)?))));
    Sweep { title: space.title(axis), values: values.collect() }
}

/// Writes out the defaults that the measurement rests on, so that no `[broker]` can change them.
fn spelled_out(mut profile: RankRequest, space: &Space, rpc: Rpc) -> RankRequest {
    if rpc == Rpc::Fuse && space.lists.len() > 1 {
        profile
            .fusion
            .get_or_insert(proto::Fusion { method: Some(proto::fusion::Method::Rrf(Default::default())) });
    }
    for axis in &space.axes {
        match axis {
            Axis::Combiner if profile.combiner.is_none() => {
                profile.combiner = Some(proto::Combiner {
                    method: Some(proto::combiner::Method::LogSumExp(Default::default())),
                });
            }
            Axis::Normalization if profile.normalization() == proto::Normalization::Unspecified => {
                profile.set_normalization(proto::Normalization::PerKind);
            }
            _ => {}
        }
    }
    profile
}

/// A note of the searched parameters that the recorded callers set themselves.
fn overridden(cases: &[&Case<'_>]) -> Option<String> {
    const SEARCHED: [&str; 6] = ["fusion", "scaling", "combiner", "normalization", "signals", "weight"];
    let set_by = |sent: &RankRequest| {
        let of_lists = sent.lists.iter().filter(|list| list.weight.is_some()).map(|_| "weight".to_owned());
        set_fields("RankRequest", sent).into_iter().chain(of_lists).collect::<Vec<_>>()
    };
    let set: BTreeSet<String> = cases.iter().filter_map(|case| case.query.sent()).flat_map(set_by).collect();
    let set: Vec<&str> = SEARCHED.into_iter().filter(|field| set.contains(*field)).collect();
    (!set.is_empty()).then(|| {
        format!("The requests set {}, and a request wins over its profile: callers must drop these, or send the tuned values.", set.join(", "))
    })
}
