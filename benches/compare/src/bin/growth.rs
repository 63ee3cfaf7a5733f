//! What ten times the candidates costs in time and memory, for every method but MMR.

use std::hint::black_box;
use std::num::NonZero;

use peak_alloc::PeakAlloc;
use rankmeld::engine::{self, Blend, Combiner, Direction, Document, Fusion, List, RankParams, Scaling};
use rankmeld_compare::workload::{Run, queries, text_id};
use rankmeld_compare::{Contender, heading, race, timed};

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

const DEPTHS: [usize; 4] = [125, 1250, 12_500, 125_000];

struct Method {
    name: &'static str,
    params: RankParams,
    chunked: bool,
    ranks: bool,
}

fn methods() -> Vec<Method> {
    let method = |name: &'static str, chunked, change: &dyn Fn(&mut RankParams)| {
        let mut params = RankParams::default();
        change(&mut params);
        Method { name, ranks: params.token_budget.is_some(), params, chunked }
    };
    let sum = Fusion::Sum { missing: None };
    let fusions = [
        Fusion::RRF,
        Fusion::Average,
        Fusion::Maximum,
        Fusion::Weighted(Blend::default()),
        sum,
        Fusion::CombMnz,
    ];
    let scalings = [
        Scaling::Raw,
        Scaling::Max,
        Scaling::ZScore { population: false },
        Scaling::Dbsf { population: false, flat: None },
        Scaling::L2,
        Scaling::Sigmoid,
        Scaling::Arctan { one_sided: false },
    ];
    let top =
        Combiner::WeightedTopK { k: Combiner::DEFAULT_K, decay: Combiner::DEFAULT_DECAY, normalize: false };
    let combiners = [Combiner::Sum, Combiner::Max, Combiner::Avg, Combiner::default(), top];
    let mut all = Vec::new();
    all.extend(
        fusions.map(|fusion| method("The 6 fusions", false, &|params| params.fuse.fusion = Some(fusion))),
    );
    all.extend(scalings.map(|scaling| {
        method("The other 7 scalings", false, &|params| {
            (params.fuse.fusion, params.fuse.scaling) = (Some(sum), Some(scaling))
        })
    }));
    all.extend(
        combiners.map(|combiner| method("The 5 combiners", true, &|params| params.fuse.combiner = combiner)),
    );
    all.push(method("`explain`", false, &|params| params.fuse.explain = true));
    all.push(method("`Rank`, with groups and a budget", false, &|params| {
        (params.token_budget, params.max_per_group) = (Some(8000), NonZero::new(2));
    }));
    all
}

/// One pass over the queries.
fn pass<'q>(method: &'q Method, queries: &'q [Vec<Run<&str>>]) -> impl Fn() + Sync + 'q {
    let list = |(ids, scores): &'q Run<&str>| {
        let mut list = List::new(ids, scores);
        list.params.direction = Direction::HigherIsBetter;
        list
    };
    let document =
        |id: &&'q str| Document { tokens: Some(20 * id.len() as u32), group: &id[..7], ..Document::new(*id) };
    let documents = |runs: &'q [Run<&str>]| {
        runs.iter().filter(|_| method.ranks).flat_map(|run| &run.0).map(document).collect()
    };
    let inputs: Vec<(Vec<_>, Vec<_>)> =
        queries.iter().map(|runs| (runs.iter().map(list).collect(), documents(runs))).collect();
    move || {
        for (lists, documents) in &inputs {
            if method.ranks {
                black_box(engine::rank(lists, documents, &method.params).expect("the query is valid"));
            } else {
                black_box(engine::fuse(lists, &method.params.fuse).expect("the query is valid"));
            }
        }
    }
}

/// By depth: the microseconds and the peak bytes of one query.
fn costs(method: &Method, inputs: &[Vec<Vec<Run<&str>>>]) -> Vec<(f64, f64)> {
    let contenders = inputs
        .iter()
        .map(|queries| pass(method, queries))
        .map(|pass| Box::new(move || timed(&pass)) as Contender);
    let peak = |queries: &[Vec<Run<&str>>]| {
        let one = pass(method, &queries[..1]);
        ALLOCATOR.reset_peak_usage();
        let before = ALLOCATOR.current_usage();
        // A new thread has kept no arrays from an earlier query.
        std::thread::scope(|scope| scope.spawn(&one).join()).expect("the query is valid");
        (ALLOCATOR.peak_usage() - before) as f64
    };
    race(contenders.collect())
        .iter()
        .zip(inputs)
        .map(|(micros, queries)| (micros / queries.len() as f64, peak(queries)))
        .collect()
}

fn main() {
    let steps: Vec<String> =
        DEPTHS.windows(2).map(|pair| format!("{} to {}", 4 * pair[0], 4 * pair[1])).collect();
    heading(
        "Ten times the candidates: the worst growth in time / in memory",
        &["Method", &steps[0], &steps[1], &steps[2]],
    );
    let plain = DEPTHS.map(|depth| queries(4, depth, |number| &*text_id(number).leak()));
    fastrand::seed(7);
    let mut chunked = plain.clone();
    for (ids, _) in chunked.iter_mut().flatten().flatten() {
        *ids = (0..ids.len()).map(|_| ids[fastrand::usize(..ids.len() / 4)]).collect();
    }
    for family in methods().chunk_by(|a, b| a.name == b.name) {
        let mut worst = [(0.0_f64, 0.0_f64); 3];
        for method in family {
            for (worst, pair) in
                worst.iter_mut().zip(costs(method, if method.chunked { &chunked } else { &plain }).windows(2))
            {
                *worst = (worst.0.max(pair[1].0 / pair[0].0), worst.1.max(pair[1].1 / pair[0].1));
            }
        }
        println!(
            "| {} | {} |",
            family[0].name,
            worst.map(|(time, memory)| format!("{time:.1}x / {memory:.1}x")).join(" | ")
        );
    }
}
