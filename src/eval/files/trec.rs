//! Parses a TREC run, a block on each core, with no allocation for a line.

use rayon::prelude::*;

use super::text::Block;
use super::{FileError, Ranking, Run, whole_number};
use crate::wire::quote;

/// A block's results, in the order of its lines.
struct Parsed<'b> {
    results: Ranking,
    /// Each stretch of lines of one query: its id, and where its results and their text begin.
    stretches: Vec<(&'b str, usize, usize)>,
}

pub(super) fn read(
    mut blocks: impl Iterator<Item = Result<Block, FileError>> + Send,
    run: &mut Run,
) -> Result<(), FileError> {
    let mut next_batch =
        || blocks.by_ref().take(4 * rayon::current_num_threads().min(16)).collect::<Vec<_>>();
    let mut batch = next_batch();
    while !batch.is_empty() {
        let (next, added) = rayon::join(&mut next_batch, || {
            let parsed: Vec<_> =
                batch.par_iter().map(|block| parse(block.as_ref().map_err(Clone::clone)?)).collect();
            parsed.into_iter().try_for_each(|parsed| parsed.map(|parsed| parsed.add_to(run)))
        });
        added?;
        batch = next;
    }
    Ok(())
}

fn parse(block: &Block) -> Result<Parsed<'_>, FileError> {
    let mut parsed = Parsed { results: Ranking::default(), stretches: Vec::new() };
    for (number, line) in block.lines()? {
        parsed.add_line(line).map_err(|cause| FileError::new(number, cause))?;
    }
    Ok(parsed)
}

impl<'b> Parsed<'b> {
    #[inline]
    fn add_line(&mut self, line: &'b str) -> Result<(), String> {
        let mut fields = line.split_ascii_whitespace();
        let [Some(query), _, Some(id), Some(rank), Some(score), Some(_), None] =
            std::array::from_fn(|_| fields.next())
        else {
            let count = line.split_ascii_whitespace().count();
            return Err(format!(
                "a run has 6 columns between spaces or tabs (query, Q0, document, rank, score, tag), got {count} in {}",
                quote(line)
            ));
        };
        // trec_eval ignores the rank, but one that is not whole shows that the columns are out of order.
        let Some(rank) = whole_number(rank) else {
            let header = rank.eq_ignore_ascii_case("rank") && score.eq_ignore_ascii_case("score");
            return if header {
                Ok(())
            } else {
                Err(format!("the rank (column 4) must be a whole number, got {}", quote(rank)))
            };
        };
        let score = score
            .parse()
            .map_err(|_| format!("the score (column 5) must be a number, got {}", quote(score)))?;
        let results = &mut self.results;
        if self.stretches.last().is_none_or(|last| last.0 != query) {
            self.stretches.push((query, results.scores.len(), results.text.len()));
        }
        results.ranks.push(rank);
        results.push(id, score)
    }

    fn add_to(self, run: &mut Run) {
        let Ranking { text, lengths, scores, ranks } = &self.results;
        let ends = self.stretches.iter().skip(1).copied().chain([("", scores.len(), text.len())]);
        for (&(query, start, text_start), (_, end, text_end)) in self.stretches.iter().zip(ends) {
            let ranking = run.ranking(query);
            ranking.text.extend_from_slice(&text[text_start..text_end]);
            ranking.lengths.extend_from_slice(&lengths[start..end]);
            ranking.scores.extend_from_slice(&scores[start..end]);
            ranking.ranks.extend_from_slice(&ranks[start..end]);
        }
    }
}
