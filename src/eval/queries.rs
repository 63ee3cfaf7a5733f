//! The queries that runs or recorded requests make, each with its settings decided.

use std::collections::HashSet;
use std::fmt::Display;

use anyhow::{Result, anyhow, bail};
use indexmap::IndexSet;
use rayon::prelude::*;

use super::files::{Recorded, Run};
use crate::config::{Overrides, Settings};
use crate::engine::{self, Document, List};
use crate::proto::{CandidateList, Direction, RankRequest};
use crate::wire::{Id, Limits, Parts, Reason, RequestError, Rpc, describe, quote};

/// What was read from the files.
pub enum Source {
    /// Each with its name.
    Runs(Vec<(String, Run)>),
    Requests {
        file: String,
        queries: Vec<Recorded>,
    },
}

pub struct Query<'q> {
    pub id: &'q str,
    /// With the flags, the profile and `[broker]` applied.
    pub params: &'q RankRequest,
    pub documents: &'q [Document<'q, Id<'q>>],
    origin: Origin<'q>,
}

enum Origin<'q> {
    Runs(&'q [(String, Run)]),
    Request { parts: &'q Parts<'q>, file: &'q str, line: usize },
}

impl<'q> Query<'q> {
    /// By list: its ids and scores. A run that lacks the query gives an empty list.
    pub fn candidates(&self) -> Vec<(Vec<Id<'q>>, &'q [f64])> {
        match self.origin {
            Origin::Runs(runs) => {
                let rankings = runs.iter().map(|(_, run)| run.queries.get(self.id));
                rankings
                    .map(|ranking| {
                        ranking.map(|ranking| (ranking.ids(), &ranking.scores[..])).unwrap_or_default()
                    })
                    .collect()
            }
            Origin::Request { parts, .. } => {
                parts.candidates.iter().map(|&(ids, scores)| (ids.to_vec(), scores)).collect()
            }
        }
    }

    /// The parameters that its caller sent, if it was recorded.
    pub fn sent(&self) -> Option<&'q RankRequest> {
        if let Origin::Request { parts, .. } = self.origin { Some(parts.params) } else { None }
    }

    /// Says which query is at fault.
    pub fn fault(&self, problem: impl Display) -> anyhow::Error {
        match self.origin {
            Origin::Request { file, line, .. } => {
                anyhow!("{file}:{line}: query {}: {problem}", quote(self.id))
            }
            Origin::Runs(runs) => {
                let by_name = |text: String, (at, (name, _)): (usize, &(String, Run))| {
                    text.replace(&format!("lists[{at}]"), &format!("run {}", quote(name)))
                };
                anyhow!(
                    "query {}: {}",
                    quote(self.id),
                    runs.iter().enumerate().fold(problem.to_string(), by_name)
                )
            }
        }
    }

    pub fn refusal(&self, error: engine::Error, lists: &[List<'_, Id<'_>>]) -> anyhow::Error {
        self.fault(describe(error, lists, self.documents, &Limits::default()))
    }
}

impl Source {
    /// Lends `work` the queries, in order of first appearance. Flags come before the server's own precedence.
    pub fn with_queries<T>(
        &self,
        rpc: Rpc,
        overrides: &Overrides,
        settings: &Settings,
        work: impl FnOnce(&[Query<'_>]) -> Result<T>,
    ) -> Result<T> {
        let decide = |sent: &RankRequest| -> Result<RankRequest, RequestError> {
            let mut params = overrides.onto(sent);
            settings.apply(&mut params).map(|()| params)
        };
        match self {
            Self::Runs(runs) => {
                let sent = named_lists(runs.iter().map(|(name, _)| name));
                overrides.check_names(sent.lists.iter())?;
                let mut params = decide(&sent).map_err(|error| match error.reason {
                    Reason::UnknownList => anyhow!("{}; NAME=FILE names a run", error.problem),
                    _ => anyhow!(error),
                })?;
                for (list, (name, run)) in params.lists.iter_mut().zip(runs) {
                    let direction = direction(name, run, list.direction())?;
                    list.set_direction(direction);
                }
                let ids: IndexSet<&String> = runs.iter().flat_map(|(_, run)| run.queries.keys()).collect();
                let queries = ids.into_iter().map(|id| Query {
                    id,
                    params: &params,
                    documents: &[],
                    origin: Origin::Runs(runs),
                });
                work(&queries.collect::<Vec<_>>())
            }
            Self::Requests { file, queries } => {
                let decoded: Vec<_> = queries.par_iter().map(|query| query.decode(rpc)).collect();
                let mut decoded = decoded
                    .into_iter()
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(|error| anyhow!("{file}:{error}"))?;
                let parts: Vec<Parts<'_>> = decoded.iter_mut().map(|request| request.parts()).collect();
                overrides.check_names(parts.iter().flat_map(|parts| &parts.params.lists))?;
                let decided: Vec<_> = parts.iter().map(|parts| decide(parts.params)).collect();
                let mut lent = Vec::new();
                for ((recorded, parts), decided) in queries.iter().zip(&parts).zip(&decided) {
                    let origin = Origin::Request { parts, file, line: recorded.line() };
                    let query = Query {
                        id: &recorded.query_id,
                        params: parts.params,
                        documents: &parts.documents,
                        origin,
                    };
                    lent.push(Query {
                        params: decided.as_ref().map_err(|error| query.fault(error))?,
                        ..query
                    });
                }
                work(&lent)
            }
        }
    }
}

/// A request with a list of each name, and nothing else.
pub fn named_lists<'n>(names: impl Iterator<Item = &'n String>) -> RankRequest {
    let lists = names.map(|name| CandidateList { name: name.clone(), ..CandidateList::default() });
    RankRequest { lists: lists.collect(), ..RankRequest::default() }
}

/// Judges a run's direction, once for all of its queries, unless it is `given`.
pub fn direction(name: &str, run: &Run, given: Direction) -> Result<Direction> {
    if given != Direction::Unspecified {
        return Ok(given);
    }
    if run.only_rises() {
        let name = super::table::printable(name);
        bail!(
            "the scores of {name} rise with rank and never fall, as distances do; pass --lower-is-better {name}, or \
             --higher-is-better {name} if they are similarities listed worst first"
        );
    }
    Ok(Direction::HigherIsBetter)
}

/// A stream may use a query's id again, but a run and judgments have one ranking for each.
pub(super) fn require_distinct(queries: &[Query<'_>]) -> Result<()> {
    let mut seen = HashSet::new();
    match queries.iter().find(|query| !seen.insert(query.id)) {
        Some(query) => Err(query.fault("an earlier query has this id; give each its own, or set \"more\" on all but a query's last message")),
        None => Ok(()),
    }
}
