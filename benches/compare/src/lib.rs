//! What the comparisons share.

#[path = "../../../src/server/codec.rs"]
pub mod codec;
#[path = "../../workload.rs"]
pub mod workload;

pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/rankmeld.v1.rs"));
}

use std::time::{Duration, Instant};

/// Whether the command line asks for this table: it names some, or none for all.
pub fn wanted(table: &str) -> bool {
    std::env::args().len() == 1 || std::env::args().any(|name| name == table)
}

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// Three significant digits, or a whole number.
pub fn figure(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 2.0) as usize)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// One pass over a contender's inputs, which gives the time that counts.
pub type Contender<'c> = Box<dyn FnMut() -> Duration + 'c>;

/// The median microseconds of each contender's pass. They take turns, so that noise falls on all alike.
pub fn race(mut contenders: Vec<Contender<'_>>) -> Vec<f64> {
    let (mut times, start) = (vec![Vec::new(); contenders.len()], Instant::now());
    while times[0].len() < 5 || start.elapsed() < Duration::from_millis(200) {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            // The first pass warms the caches.
            contender();
            times.push(contender().as_secs_f64() * 1e6);
        }
    }
    times.into_iter().map(median).collect()
}

/// Vectors as one query's candidates have them: near the query, and in a few topics.
pub fn embeddings(rng: &mut fastrand::Rng, count: usize, dimensions: usize) -> Vec<Vec<f32>> {
    let mut noise = || (0..dimensions).map(|_| rng.f32() - 0.5).collect::<Vec<f32>>();
    let (query, topics): (_, Vec<_>) = (noise(), (0..12).map(|_| noise()).collect());
    let near = |at: usize| {
        noise()
            .iter()
            .zip(&query)
            .zip(&topics[at % 12])
            .map(|((own, query), topic)| own + query + topic)
            .collect()
    };
    (0..count).map(near).collect()
}
