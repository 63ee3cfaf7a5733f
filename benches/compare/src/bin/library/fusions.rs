//! Each fusion that a peer has too.

use std::hash::Hash;
use std::hint::black_box;
use std::num::NonZero;

use khive_fusion::FusionStrategy as Khive;
use khive_score::DeterministicScore;
use rankmeld::FusionStrategy;
use rankmeld::engine::{self, FuseParams, Fusion, List, Scaling};
use rankmeld_compare::workload::{Run, pairs, queries, spread_queries, text_id};
use rankmeld_compare::{Contender, figure, heading, race, timed};
use rankops::{FusionConfig, RrfConfig, StandardizedConfig};

const SIZES: [(usize, usize); 3] = [(2, 100), (4, 1000), (8, 10_000)];
const METHODS: [&str; 7] = ["rrf", "sum", "sum, dbsf", "sum, z_score", "comb_mnz", "maximum", "average"];

pub fn table() {
    let sizes = SIZES.map(|(lists, depth)| format!("{lists} x {depth}"));
    let columns: Vec<&str> = ["Fusion", "Ids"].into_iter().chain(sizes.iter().map(String::as_str)).collect();
    heading("Fusions: ratio to the faster peer, in full / for a top 10 (rankmeld's µs)", &columns);
    let integers = SIZES.map(|(lists, depth)| queries(lists, depth, |number| number));
    // Borrowed, so that the peers pay nothing to clone them.
    let texts = SIZES.map(|(lists, depth)| queries(lists, depth, |number| &*text_id(number).leak()));
    for method in METHODS {
        println!(
            "| {method} | integer | {} |",
            integers.each_ref().map(|queries| cell(method, queries)).join(" | ")
        );
        println!(
            "| {method} | text | {} |",
            texts.each_ref().map(|queries| cell(method, queries)).join(" | ")
        );
    }
    let apart = |(lists, depth)| cell("rrf", &spread_queries(lists, depth, 3, |number| number));
    println!("| rrf, lists that share a third | integer | {} |", SIZES.map(apart).join(" | "));
    let apart =
        |(lists, depth)| cell("rrf", &spread_queries(lists, depth, 3, |number| &*text_id(number).leak()));
    println!("| rrf, lists that share a third | text | {} |", SIZES.map(apart).join(" | "));
    for (method, strategy) in [
        ("rrf", FusionStrategy::default()),
        ("maximum", FusionStrategy::Maximum),
        ("average", FusionStrategy::Average),
    ] {
        let cells = integers.each_ref().map(|queries| {
            let inputs: Vec<Vec<_>> = queries.iter().map(|runs| runs.iter().map(pairs).collect()).collect();
            let (ratio, micros) =
                beside_peers(by_value(inputs, |lists| strategy.fuse(lists)), method, queries, None);
            format!("{ratio:.1}x ({micros})")
        });
        println!("| {method}, by `FusionStrategy::fuse` | integer | {} |", cells.join(" | "));
    }
}

fn cell<Id: Clone + Hash + Ord>(method: &str, queries: &[Vec<Run<Id>>]) -> String {
    let (fusion, scaling) = match method {
        "rrf" => (Fusion::RRF, None),
        "sum" => (Fusion::Sum { missing: None }, None),
        "sum, dbsf" => (Fusion::Sum { missing: None }, Some(Scaling::Dbsf { population: true, flat: None })),
        "sum, z_score" => (
            Fusion::Sum { missing: engine::Finite::new(0.0).ok() },
            Some(Scaling::ZScore { population: true }),
        ),
        "comb_mnz" => (Fusion::CombMnz, None),
        "maximum" => (Fusion::Maximum, None),
        _ => (Fusion::Average, None),
    };
    let [(full, full_micros), (top, top_micros)] = [None, NonZero::new(10)].map(|top_k| {
        let params = FuseParams { fusion: Some(fusion), scaling, top_k, ..FuseParams::default() };
        let inputs = queries
            .iter()
            .map(|runs| runs.iter().map(|(ids, scores)| List::new(ids, scores)).collect::<Vec<_>>());
        let ours = by_reference(inputs.collect(), move |lists| {
            engine::fuse(lists, &params).expect("the lists are valid")
        });
        beside_peers(ours, method, queries, top_k.map(|k| k.get() as usize))
    });
    format!("{full:.1}x / {top:.1}x ({full_micros} / {top_micros})")
}

/// How many times as fast as the faster peer `ours` is, and its microseconds for a query.
fn beside_peers<'q, Id: Clone + Hash + Ord>(
    ours: Contender<'q>,
    method: &'q str,
    queries: &'q [Vec<Run<Id>>],
    top_k: Option<usize>,
) -> (f64, String) {
    let inputs = queries.iter().map(|runs| runs.iter().map(pairs).collect::<Vec<_>>());
    let config = FusionConfig { top_k };
    let rankops = by_reference(inputs.collect(), move |lists| match method {
        "rrf" => rankops::rrf_multi(lists, RrfConfig { k: 60, top_k }),
        "sum" => rankops::combsum_multi(lists, config),
        "sum, dbsf" => rankops::dbsf_multi(lists, config),
        "sum, z_score" => {
            rankops::standardized_multi(lists, StandardizedConfig { top_k, ..StandardizedConfig::default() })
        }
        "comb_mnz" => rankops::combmnz_multi(lists, config),
        "maximum" => rankops::combmax_multi(lists, config),
        _ => rankops::combanz_multi(lists, config),
    });
    let strategy = match method {
        "rrf" => Some(Khive::rrf()),
        "sum" => Some(Khive::weighted(vec![1.0; queries[0].len()])),
        "maximum" => Some(Khive::union()),
        _ => None,
    };
    let khive = strategy.map(|strategy| {
        let list = |(ids, scores): &Run<Id>| {
            ids.iter().cloned().zip(scores.iter().map(|&s| DeterministicScore::from_f64(s))).collect()
        };
        let inputs = queries.iter().map(|runs| runs.iter().map(list).collect::<Vec<Vec<_>>>());
        by_value(inputs.collect(), move |lists| {
            khive_fusion::fuse(lists, &strategy, top_k.unwrap_or(usize::MAX))
        })
    });
    let times = race([ours, rankops].into_iter().chain(khive).collect());
    (times[1..].iter().copied().fold(f64::MAX, f64::min) / times[0], figure(times[0] / queries.len() as f64))
}

fn by_reference<'c, T: 'c, R>(inputs: Vec<T>, fuse: impl Fn(&T) -> R + 'c) -> Contender<'c> {
    Box::new(move || timed(|| inputs.iter().for_each(|input| _ = black_box(fuse(input)))))
}

/// Copying the input for a function that consumes it is not timed.
fn by_value<'c, T: Clone + 'c, R>(inputs: Vec<T>, fuse: impl Fn(T) -> R + 'c) -> Contender<'c> {
    Box::new(move || {
        let copies = inputs.clone();
        timed(|| copies.into_iter().for_each(|input| _ = black_box(fuse(input))))
    })
}
