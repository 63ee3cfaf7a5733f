//! Seeded queries for the benchmarks.

use fastrand::Rng;

/// One retriever's ids and scores, best first.
pub type Run<Id> = (Vec<Id>, Vec<f64>);

/// Lists drawn from a pool `spread` times their depth, so that any two share one in `spread` of their ids.
pub fn query<Id: Clone>(
    rng: &mut Rng,
    lists: usize,
    depth: usize,
    spread: usize,
    id: impl Fn(u64) -> Id,
) -> Vec<Run<Id>> {
    let mut pool: Vec<Id> = (0..spread * depth).map(|_| id(rng.u64(..))).collect();
    let list = |_| {
        rng.shuffle(&mut pool);
        // Like a retriever's, the scores fall fast and then slowly.
        let mut scores: Vec<f64> =
            (0..depth).map(|_| f64::from(0.3 - 0.05 * (1.0 - rng.f32()).ln())).collect();
        scores.sort_by(|a, b| b.total_cmp(a));
        (pool[..depth].to_vec(), scores)
    };
    (0..lists).map(list).collect()
}

/// Enough different queries that the processor cannot learn their branches.
pub fn spread_queries<Id: Clone>(
    lists: usize,
    depth: usize,
    spread: usize,
    id: impl Fn(u64) -> Id,
) -> Vec<Vec<Run<Id>>> {
    let mut rng = Rng::with_seed(7);
    (0..(40_000 / (lists * depth)).max(1)).map(|_| query(&mut rng, lists, depth, spread, &id)).collect()
}

/// Queries in which any two lists share half of their ids.
pub fn queries<Id: Clone>(lists: usize, depth: usize, id: impl Fn(u64) -> Id) -> Vec<Vec<Run<Id>>> {
    spread_queries(lists, depth, 2, id)
}

/// An id of 13 to 20 bytes.
pub fn text_id(number: u64) -> String {
    format!("doc-{number:016x}")[..13 + (number % 8) as usize].to_owned()
}

/// A list as `rankops` and `FusionStrategy` take it.
pub fn pairs<Id: Clone>((ids, scores): &Run<Id>) -> Vec<(Id, f32)> {
    ids.iter().cloned().zip(scores.iter().map(|&score| score as f32)).collect()
}
