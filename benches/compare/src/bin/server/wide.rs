//! Every other feature, as a cost for each candidate beside that of plain RRF.

use std::path::Path;
use std::time::Duration;

use rankmeld_compare::proto::{Combiner, Direction, Fusion, Scaling, combiner, fusion, scaling};
use rankmeld_compare::{figure, heading};

use crate::load::{Work, saturate};
use crate::process::Process;
use crate::requests::Requests;

/// Each variant of a oneof, with its default parameters.
macro_rules! methods {
    ($module:ident: $($variant:ident),*) => {
        [$((stringify!($variant), Some($module::Method::$variant(Default::default())))),*]
    };
}

fn cases() -> anyhow::Result<Vec<(String, Requests, Work)>> {
    let base = Requests::new(3, 1700, Some(20));
    let mut cases = Vec::new();
    let mut add = |name: &str, requests: Requests| {
        cases.push((name.to_owned(), requests.clone(), requests.unary("Fuse")))
    };
    add("RRF, 3 x 1,700, top 20", base.clone());
    for (name, method) in methods!(fusion: Average, Maximum, Weighted, Sum, CombMnz) {
        add(&format!("Fusion {name}"), base.clone().each(|request| request.fusion = Some(Fusion { method })));
    }
    let sum = base.clone().each(|request| {
        request.fusion = Some(Fusion { method: Some(fusion::Method::Sum(Default::default())) })
    });
    for (name, method) in methods!(scaling: Raw, Max, ZScore, Dbsf, L2, Sigmoid, Arctan) {
        add(
            &format!("Scaling {name}"),
            sum.clone().each(|request| request.scaling = Some(Scaling { method })),
        );
    }
    let chunked = base.clone().each_list(|list| {
        list.ids =
            (0..list.ids.len()).map(|_| list.ids[fastrand::usize(..list.ids.len() / 4)].clone()).collect();
    });
    for (name, method) in methods!(combiner: Sum, Max, Avg, LogSumExp, WeightedTopK) {
        add(
            &format!("Combiner {name}, 4 chunks each"),
            chunked.clone().each(|request| request.combiner = Some(Combiner { method })),
        );
    }
    add("`explain`", base.clone().each(|request| request.explain = true));
    add(
        "Unsorted lists",
        base.clone().each_list(|list| {
            list.set_direction(Direction::HigherIsBetter);
            fastrand::shuffle(&mut list.scores);
        }),
    );
    let tied = sum.each_list(|list| list.scores.iter_mut().for_each(|score| *score = (*score * 5.0).round()));
    add("Heavy ties, by `sum`", tied.clone());
    add("All results", base.clone().each(|request| request.top_k = None));
    add("All results, heavy ties", tied.each(|request| request.top_k = None));
    let uuid = |n: u64| {
        format!("{:08x}-{:04x}-4{:03x}-a{:03x}-{:012x}", n >> 32, n as u16, n % 4093, n % 4091, n >> 16)
    };
    add("UUIDs", Requests::with_ids(3, 1700, Some(20), uuid));
    let url = |n: u64| format!("https://docs.example.com/{}{n:x}", "reference/".repeat(11));
    add("URLs of 150 bytes with a shared prefix", Requests::with_ids(3, 1700, Some(20), url));
    add("64 lists of 80", Requests::new(64, 80, Some(20)));
    add("3 x 130,000", Requests::new(3, 130_000, Some(20)));
    if let Ok(data) = std::env::var("RANKMELD_DATA") {
        let (higher, lower) = (Direction::HigherIsBetter, Direction::LowerIsBetter);
        let runs = ["bm25", "splade", "ada2", "tasb", "repllama"].map(|name| (name, higher));
        add("TREC DL 2019, five runs", Requests::from_runs(&Path::new(&data).join("trec-dl-2019"), &runs)?);
        let runs = [("fts5", lower), ("minilm-l2", lower), ("minilm-chunks", higher)];
        add("Cranfield, three runs", Requests::from_runs(&Path::new(&data).join("cranfield"), &runs)?);
    }
    for (name, work) in [
        ("`Rank`", base.unary("Rank")),
        ("Streamed whole", base.streamed(1, true)),
        ("Streamed in 1,000 quiet pieces", base.streamed(1000, true)),
        ("Streamed in 1,000 pieces, with provisional answers", base.streamed(1000, false)),
    ] {
        cases.push((name.to_owned(), base.clone(), work));
    }
    Ok(cases)
}

pub async fn table() -> anyhow::Result<()> {
    heading(
        "Other features",
        &["Work", "kB sent", "Server CPU, µs", "For each candidate, beside the first row"],
    );
    let folder = tempfile::tempdir()?;
    let (server, secured) = (Process::rankmeld(&[])?, Process::rankmeld_with_tls(folder.path())?);
    let (cases, mut first) = (cases()?, None);
    let rows = cases.iter().map(|(name, requests, work)| (&**name, requests, work, &server));
    for (name, requests, work, server) in rows.chain([("TLS", &cases[0].1, &cases[0].2, &secured)]) {
        let micros = saturate(server, work, 1, Duration::from_millis(700)).await?.micros;
        let each = micros / requests.candidates();
        let kb = work.queries[0].iter().map(|message| message.len()).sum::<usize>() / 1000;
        println!("| {name} | {kb} | {} | {:.1}x |", figure(micros), each / *first.get_or_insert(each));
    }
    Ok(())
}
