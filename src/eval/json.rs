//! Writes an answer as one line: a `FuseStreamResponse` or a `RankStreamResponse` in protobuf's JSON form.

use std::borrow::Cow;

use anyhow::Result;
use serde::Serialize;

use super::queries::Query;
use crate::engine::{self, ExclusionReason, Fused, Ranked};
use crate::proto;
use crate::wire::Id;

#[derive(Serialize)]
struct Line<'a> {
    query_id: &'a str,
    response: Response<'a>,
}

#[derive(Default, Serialize)]
struct Response<'a> {
    results: Vec<Hit<'a>>,
    total: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    tokens_used: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    excluded: Vec<Exclusion<'a>>,
}

#[derive(Serialize)]
struct Hit<'a> {
    id: Cow<'a, str>,
    score: f64,
    #[serde(flatten)]
    ranked: Option<Relevance<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    contributions: Vec<Contribution<'a>>,
}

#[derive(Serialize)]
struct Relevance<'a> {
    relevance: f64,
    raw_relevance: f64,
    kind: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    terms: Vec<Term<'a>>,
}

#[derive(Serialize)]
struct Contribution<'a> {
    list: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    best_index: Option<u32>,
    chunks: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    combined: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scaled: Option<f64>,
    value: f64,
}

#[derive(Serialize)]
struct Term<'a> {
    name: &'a str,
    input: f64,
    value: f64,
    missing: bool,
}

#[derive(Serialize)]
struct Exclusion<'a> {
    id: Cow<'a, str>,
    reason: &'static str,
}

pub(super) fn fused(query: &Query<'_>, fused: &Fused<'_, Id<'_>>) -> Result<Vec<u8>> {
    let results = fused.hits.iter().enumerate().map(|(at, hit)| Hit {
        id: String::from_utf8_lossy(hit.id.0),
        score: hit.score,
        ranked: None,
        contributions: contributions(query, fused.contributions.row(at)),
    });
    line(query, Response { results: results.collect(), total: fused.total, ..Response::default() })
}

pub(super) fn ranked(query: &Query<'_>, ranked: &Ranked<'_, Id<'_>>) -> Result<Vec<u8>> {
    let names =
        || std::iter::once("relevance").chain(query.params.signals.iter().map(|signal| &*signal.name));
    let term = |(name, &engine::Term { input, value, missing })| Term { name, input, value, missing };
    let results = ranked.hits.iter().enumerate().map(|(at, hit)| Hit {
        id: String::from_utf8_lossy(hit.id.0),
        score: hit.score,
        ranked: Some(Relevance {
            relevance: hit.relevance,
            raw_relevance: hit.raw_relevance,
            kind: hit.kind,
            terms: names().zip(ranked.terms.row(at)).map(term).collect(),
        }),
        contributions: contributions(query, ranked.contributions.row(at)),
    });
    let excluded = ranked.excluded.iter().map(|exclusion| {
        let reason = match exclusion.reason {
            ExclusionReason::Floor => proto::ExclusionReason::Floor,
            ExclusionReason::MinScore => proto::ExclusionReason::MinScore,
            ExclusionReason::KindFull => proto::ExclusionReason::KindFull,
            ExclusionReason::GroupFull => proto::ExclusionReason::GroupFull,
            ExclusionReason::OverBudget => proto::ExclusionReason::OverBudget,
        };
        Exclusion { id: String::from_utf8_lossy(exclusion.id.0), reason: reason.as_str_name() }
    });
    let (total, tokens_used) = (ranked.total, Some(ranked.tokens_used));
    line(query, Response { results: results.collect(), total, tokens_used, excluded: excluded.collect() })
}

fn contributions<'a>(query: &Query<'a>, row: &[engine::Contribution]) -> Vec<Contribution<'a>> {
    let named = query.params.lists.iter().zip(row).map(|(list, part)| {
        let engine::Contribution { rank, best_index, chunks, combined, scaled, value } = *part;
        Contribution { list: &list.name, rank, best_index, chunks, combined, scaled, value }
    });
    named.collect()
}

fn line(query: &Query<'_>, response: Response<'_>) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&Line { query_id: query.id, response })?;
    line.push(b'\n');
    Ok(line)
}
