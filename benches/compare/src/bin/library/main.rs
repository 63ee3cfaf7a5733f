//! The library beside `rankops`, `khive-fusion`, `hermes-core` and NumPy.

mod fusions;

use std::hint::black_box;
use std::io::Write;
use std::num::NonZero;
use std::process::Command;

use rankmeld::engine::{self, Document, Fraction, List, RankParams};
use rankmeld_compare::{Contender, embeddings, figure, heading, race, timed, wanted, workload};

fn main() -> anyhow::Result<()> {
    if wanted("fusions") {
        fusions::table();
    }
    if wanted("combiner") {
        combiner();
    }
    if wanted("mmr") {
        mmr()?;
    }
    Ok(())
}

fn combiner() {
    heading("log_sum_exp", &["Chunks", "rankmeld, ns", "hermes-core, ns", "Ratio"]);
    let mut rng = fastrand::Rng::with_seed(7);
    for chunks in [3, 10, 30, 300] {
        let documents: Vec<Vec<_>> =
            (0..6000 / chunks).map(|_| (0..chunks).map(|at| (at, rng.f32())).collect()).collect();
        fn each<'d>(
            documents: &'d [Vec<(u32, f32)>],
            combine: impl Fn(&[(u32, f32)]) -> f32 + 'd,
        ) -> Contender<'d> {
            Box::new(move || timed(|| documents.iter().for_each(|scores| _ = black_box(combine(scores)))))
        }
        let ours = black_box(rankmeld::MultiValueCombiner::default());
        let theirs = black_box(hermes_core::query::MultiValueCombiner::default());
        assert!((ours.combine(&documents[0]) - theirs.combine(&documents[0])).abs() < 1e-5);
        let times = race(vec![
            each(&documents, |scores| ours.combine(scores)),
            each(&documents, |scores| theirs.combine(scores)),
        ]);
        let nanos = |micros: f64| figure(micros * 1000.0 / documents.len() as f64);
        println!("| {chunks} | {} | {} | {:.1}x |", nanos(times[0]), nanos(times[1]), times[1] / times[0]);
    }
}

fn mmr() -> anyhow::Result<()> {
    heading(
        "MMR",
        &[
            "Picks of candidates",
            "Dimensions",
            "rankmeld, µs",
            "rankops, µs",
            "NumPy, µs",
            "Ratio to the faster",
        ],
    );
    let mut rng = fastrand::Rng::with_seed(7);
    for ((picks, count), dimensions) in
        [(20, 200), (50, 1000)].into_iter().flat_map(|size| [(size, 384), (size, 1536)])
    {
        let run = workload::query(&mut rng, 1, count, 1, |number| number).remove(0);
        let (vectors, pairs) = (embeddings(&mut rng, count, dimensions), workload::pairs(&run));
        let documents: Vec<_> = run
            .0
            .iter()
            .zip(&vectors)
            .map(|(&id, embedding)| Document { embedding, ..Document::new(id) })
            .collect();
        let mut params = RankParams { mmr_lambda: Some(Fraction::new(0.5)?), ..RankParams::default() };
        params.fuse.top_k = NonZero::new(picks);
        let rank = || engine::rank(&[List::new(&run.0, &run.1)], &documents, &params);
        let config = rankops::rerank::diversity::MmrConfig { lambda: 0.5, k: picks as usize };
        let times = race(vec![
            Box::new(|| timed(|| _ = black_box(rank()))),
            Box::new(|| {
                timed(|| _ = black_box(rankops::rerank::diversity::mmr_cosine(&pairs, &vectors, config)))
            }),
        ]);

        // Each row is a score, then its vector.
        let mut rows = tempfile::NamedTempFile::new()?;
        let values =
            pairs.iter().zip(&vectors).flat_map(|((_, score), vector)| std::iter::once(score).chain(vector));
        rows.write_all(&values.flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>())?;
        let mut python = Command::new("python3");
        python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/numpy_mmr.py")).arg(rows.path());
        let output = python
            .args([count.to_string(), picks.to_string()])
            .stderr(std::process::Stdio::inherit())
            .output()?;
        let output = String::from_utf8(output.stdout)?;
        let mut words = output.split_whitespace();
        let numpy: f64 = words.next().unwrap_or_default().parse()?;
        let picked: Vec<u64> =
            words.map(|at| Ok(run.0[at.parse::<usize>()?])).collect::<anyhow::Result<_>>()?;
        anyhow::ensure!(rank()?.hits.iter().map(|hit| hit.id).eq(&picked), "NumPy picked other documents");
        let (figures, ratio) =
            ([times[0], times[1], numpy].map(figure).join(" | "), times[1].min(numpy) / times[0]);
        println!("| {picks} of {count} | {dimensions} | {figures} | {ratio:.1}x |");
    }
    Ok(())
}
