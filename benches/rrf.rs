//! RRF beside `rankops`. `benches/compare` has the wider comparison, and prints ratios.
#![allow(missing_docs)]

mod workload;

use std::hash::Hash;
use std::num::NonZero;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use rankmeld::engine::{FuseParams, List, fuse};
use workload::{Run, pairs, queries, text_id};

fn compare<Id: Clone + Hash + Ord>(criterion: &mut Criterion, name: &str, queries: &[Vec<Run<Id>>]) {
    let ours: Vec<Vec<_>> = queries
        .iter()
        .map(|runs| runs.iter().map(|(ids, scores)| List::new(ids, scores)).collect())
        .collect();
    let theirs: Vec<Vec<_>> = queries.iter().map(|runs| runs.iter().map(pairs).collect()).collect();
    for (page, top_k) in [("all", None), ("top 10", NonZero::new(10))] {
        let mut group = criterion.benchmark_group(format!("{name}, {page}"));
        group.throughput(Throughput::Elements(queries[0].iter().map(|run| run.0.len() as u64).sum()));
        let (params, mut next) = (FuseParams { top_k, ..FuseParams::default() }, ours.iter().cycle());
        group.bench_function("rankmeld", |bencher| {
            bencher.iter(|| next.next().map(|lists| fuse(lists, &params)))
        });
        let config = rankops::RrfConfig { k: 60, top_k: top_k.map(|k| k.get() as usize) };
        let mut next = theirs.iter().cycle();
        group.bench_function("rankops", |bencher| {
            bencher.iter(|| next.next().map(|lists| rankops::rrf_multi(lists, config)))
        });
    }
}

fn rrf(criterion: &mut Criterion) {
    for (lists, depth) in [(2, 100), (4, 1000), (8, 10_000)] {
        compare(
            criterion,
            &format!("{lists} x {depth}, integer ids"),
            &queries(lists, depth, |number| number),
        );
        // Borrowed, so that `rankops` pays nothing to clone them.
        compare(
            criterion,
            &format!("{lists} x {depth}, text ids"),
            &queries(lists, depth, |number| &*text_id(number).leak()),
        );
    }
}

criterion_group!(benches, rrf);
criterion_main!(benches);
