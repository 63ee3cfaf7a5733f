//! The second half of the pipeline: from fused scores to a selection.

use std::hash::Hash;

use super::documents::Facts;
use super::fuse::{Query, with_fused};
use super::number::smaller;
use super::select::Selection;
use super::sum::Compensated;
use super::{
    Document, Error, Exclusion, Fusion, Guards, List, RankParams, Ranked, RankedHit, Rows, Term, mmr,
};

/// Fuses, then scores across kinds with the caller's signals, and selects.
///
/// ```
/// use rankmeld::engine::{Document, List, RankParams, rank};
///
/// let lists = [List::new(&[7, 8, 9], &[0.8, 0.6, 0.4])];
/// let documents = [(7, 70), (8, 50), (9, 30)]
///     .map(|(id, tokens)| Document { tokens: Some(tokens), ..Document::new(id) });
/// let params = RankParams { token_budget: Some(100), ..RankParams::default() };
///
/// // 8 does not fit beside 7, and 9 does.
/// let ranked = rank(&lists, &documents, &params)?;
/// let hits: Vec<_> = ranked.hits.iter().map(|hit| (*hit.id, hit.score)).collect();
/// assert_eq!(hits, [(7, 1.0), (9, 0.5)]);
/// assert_eq!(ranked.tokens_used, 100);
/// # Ok::<(), rankmeld::engine::Error>(())
/// ```
pub fn rank<'a, Id: Hash + Ord>(
    lists: &[List<'a, Id>],
    documents: &'a [Document<'a, Id>],
    params: &RankParams,
) -> Result<Ranked<'a, Id>, Error> {
    rank_within(lists, documents, params, Guards::default())
}

/// [`rank`], refusing work past the `guards`.
pub fn rank_within<'a, Id: Hash + Ord>(
    lists: &[List<'a, Id>],
    documents: &'a [Document<'a, Id>],
    params: &RankParams,
    guards: Guards<'_>,
) -> Result<Ranked<'a, Id>, Error> {
    let fusion = params.fuse.fusion.unwrap_or_else(|| default_fusion(lists));
    with_fused(lists, &params.fuse, fusion, documents.len(), |query| {
        let mut excluded = if params.fuse.explain { query.floored() } else { Vec::new() };
        // MMR reads every candidate's embedding anyway, and checks it then.
        let facts = Facts::join(query, documents, params.mmr_lambda.is_none())?;
        let relevance = params.normalization.relevance(&query.work.fused, &facts.kind_of, facts.kinds.len());
        let scores = scores(params, &facts, &relevance)?;
        require_facts(query, &facts, params)?;
        let Selection { picks, passed_over, .. } =
            select(query, Selection::new(&facts, &scores, params), guards)?;

        let page = params.fuse.page(&picks);
        let slots = || page.iter().map(|&slot| slot as usize);
        let ids = &query.interner.ids;
        excluded
            .extend(passed_over.iter().map(|&(slot, reason)| Exclusion { id: ids[slot as usize], reason }));
        let hit = |slot: usize| RankedHit {
            id: ids[slot],
            score: scores[slot],
            relevance: relevance[slot],
            raw_relevance: query.work.fused[slot] + 0.0,
            kind: facts.kinds[facts.kind_of[slot] as usize],
        };
        let mut ranked = Ranked {
            hits: slots().map(hit).collect(),
            total: query.total,
            tokens_used: slots().filter_map(|slot| facts.tokens(slot)).map(u64::from).sum(),
            contributions: Rows::default(),
            terms: Rows::default(),
            excluded,
        };
        if params.fuse.explain {
            let signals = params.signals.as_slice().len();
            guards.allow_explanation(page.len(), lists.len() + signals)?;
            ranked.contributions = query.contributions(page);
            ranked.terms.width = 1 + signals;
            for slot in slots() {
                terms(params, &facts, slot, relevance[slot], |term| ranked.terms.cells.push(term))?;
            }
        }
        Ok(ranked)
    })
}

/// One scored list, or one for each kind, has no ranks to merge, so its scores are kept.
fn default_fusion<Id>(lists: &[List<'_, Id>]) -> Fusion {
    let counted = || lists.iter().filter(|list| list.counts());
    let mut kinds: Vec<&str> = counted().map(|list| list.kind).collect();
    kinds.sort_unstable();
    // A list of no kind may overlap any other.
    let apart = kinds.len() == 1 || (!kinds.contains(&"") && kinds.windows(2).all(|pair| pair[0] != pair[1]));
    if apart && !counted().any(List::lacks_scores) { Fusion::Maximum } else { Fusion::RRF }
}

#[inline]
fn terms<Id>(
    params: &RankParams,
    facts: &Facts<'_, Id>,
    slot: usize,
    relevance: f64,
    each: impl FnMut(Term),
) -> Result<(), Error> {
    let values = facts.document(slot).map_or(&[][..], |document| document.signals);
    let fault = |(entry, cause)| Error::BadSignal { document: facts.index(slot), entry, cause };
    params.signals.terms(relevance, values, each).map_err(fault)
}

fn scores<Id>(params: &RankParams, facts: &Facts<'_, Id>, relevance: &[f64]) -> Result<Vec<f64>, Error> {
    let mut scores = relevance.to_vec();
    if !params.signals.as_slice().is_empty() {
        for (slot, score) in scores.iter_mut().enumerate() {
            let mut total = Compensated::default();
            terms(params, facts, slot, *score, |term| total.add(term.value))?;
            // The weights may exceed 1 by a rounding error.
            *score = smaller(total.value(), 1.0);
        }
    }
    Ok(scores)
}

fn require_facts<Id: Hash + Ord>(
    query: &Query<'_, '_, Id>,
    facts: &Facts<'_, Id>,
    params: &RankParams,
) -> Result<(), Error> {
    if params.token_budget.is_some()
        && let Some(slot) = (0..query.total).find(|&slot| facts.tokens(slot).is_none())
    {
        let (list, index) = query.locate(slot);
        return Err(Error::MissingTokens { list, index });
    }
    if params.mmr_lambda.is_some()
        && let Some(slot) = (0..query.total).find(|&slot| facts.embedding(slot).is_empty())
    {
        let (list, index) = query.locate(slot);
        return Err(Error::MissingEmbedding { list, index });
    }
    Ok(())
}

fn select<'a, 'q, Id: Ord>(
    query: &mut Query<'a, '_, Id>,
    mut selection: Selection<'a, 'q, Id>,
    guards: Guards<'_>,
) -> Result<Selection<'a, 'q, Id>, Error> {
    let (ids, fused, sorter) = (&query.interner.ids, &query.work.fused, &mut query.work.sorter);
    let tie = |a: u32, b: u32| {
        let (a, b) = (a as usize, b as usize);
        (fused[b] + 0.0).total_cmp(&(fused[a] + 0.0)).then_with(|| ids[a].cmp(ids[b]))
    };
    if let Some(lambda) = selection.params.mmr_lambda {
        sorter.best(selection.scores, usize::MAX, tie, &mut query.work.best);
        mmr::select(&mut selection, &query.work.best, lambda.get(), guards)?;
    } else {
        selection.in_score_order(sorter, tie);
    }
    Ok(selection)
}
