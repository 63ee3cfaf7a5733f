//! Runs the pipeline on each query and writes the answers, in order.

use std::io::Write;

use anyhow::Result;
use rayon::prelude::*;

use super::files::is_comment;
use super::json;
use super::queries::{Query, require_distinct};
use crate::engine;
use crate::wire::{Id, Plan, Rpc, quote};

pub enum Format {
    /// With its tag.
    Trec(String),
    JsonLines,
}

pub fn write(queries: &[Query<'_>], rpc: Rpc, format: &Format, out: &mut (dyn Write + Send)) -> Result<()> {
    if let Format::Trec(_) = format {
        require_distinct(queries)?;
    }
    let mut write_all = |answers: Vec<Vec<u8>>| answers.iter().try_for_each(|answer| out.write_all(answer));
    let mut ready = Vec::new();
    for batch in queries.chunks(8 * rayon::current_num_threads()) {
        let answer_batch = || batch.par_iter().map(|query| answer(query, rpc, format)).collect::<Vec<_>>();
        let (written, answers) = rayon::join(|| write_all(ready), answer_batch);
        written?;
        ready = answers.into_iter().collect::<Result<_>>()?;
    }
    Ok(write_all(ready)?)
}

pub(super) fn answer(query: &Query<'_>, rpc: Rpc, format: &Format) -> Result<Vec<u8>> {
    let plan = Plan::new(query.params).map_err(|error| query.fault(error))?;
    let candidates = query.candidates();
    let lists = plan.lists(candidates.iter().map(|(ids, scores)| (&ids[..], *scores)));
    let refused = |error| query.refusal(error, &lists);
    match rpc {
        Rpc::Fuse => {
            let fused = engine::fuse(&lists, &plan.params.fuse).map_err(refused)?;
            match format {
                Format::Trec(tag) => trec(query, tag, fused.hits.iter().map(|hit| (*hit.id, hit.score))),
                Format::JsonLines => json::fused(query, &fused),
            }
        }
        Rpc::Rank => {
            let ranked = engine::rank(&lists, query.documents, &plan.params).map_err(refused)?;
            match format {
                Format::Trec(tag) => trec(query, tag, ranked.hits.iter().map(|hit| (*hit.id, hit.score))),
                Format::JsonLines => json::ranked(query, &ranked),
            }
        }
    }
}

/// Whether `text` would be read back as one column of a TREC run.
pub fn is_column(text: &[u8]) -> bool {
    !text.is_empty() && !text.iter().any(|byte| matches!(byte, b' ' | b'\t'..=b'\r' | 0))
}

/// Each score is below the one above it even as an f32, so that any evaluator reads the lines in this order.
fn trec<'i>(
    query: &Query<'_>,
    tag: &str,
    hits: impl ExactSizeIterator<Item = (Id<'i>, f64)>,
) -> Result<Vec<u8>> {
    let unwritable =
        |id: &[u8]| query.fault(format!("a TREC run cannot hold the id {}; use --format jsonl", quote(id)));
    if !is_column(query.id.as_bytes()) || is_comment(query.id) || query.id.starts_with(['{', '\u{feff}']) {
        return Err(unwritable(query.id.as_bytes()));
    }
    let (head, tail) = (format!("{} Q0 ", query.id), format!(" {tag}\n"));
    let mut out = Vec::with_capacity(hits.len() * (head.len() + tail.len() + 40));
    let (mut above, mut integer, mut float) = (f32::INFINITY, itoa::Buffer::new(), zmij::Buffer::new());
    for (rank, (Id(id), score)) in (u64::from(query.params.offset) + 1..).zip(hits) {
        if !is_column(id) {
            return Err(unwritable(id));
        }
        // An f32 ends at -3.4e38, and the lines to come need room below.
        let score = score.max(-1e30);
        let score = if (score as f32) < above { score } else { above.next_down().into() };
        above = score as f32;
        out.extend_from_slice(head.as_bytes());
        out.extend_from_slice(id);
        out.push(b' ');
        out.extend_from_slice(integer.format(rank).as_bytes());
        out.push(b' ');
        out.extend_from_slice(float.format_finite(score).as_bytes());
        out.extend_from_slice(tail.as_bytes());
    }
    Ok(out)
}
