//! The requests that the tables send.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bytes::Bytes;
use prost::Message;
use rankmeld_compare::proto::signal::Decay;
use rankmeld_compare::proto::{CandidateList, Direction, Document, RankRequest, RankStreamRequest, Signal};
use rankmeld_compare::{embeddings, workload};

use crate::load::Work;

/// A `FuseRequest` is the first fields of a `RankRequest`, so these serve both.
#[derive(Clone)]
pub struct Requests(pub Vec<RankRequest>);

impl Requests {
    pub fn new(lists: usize, depth: usize, top_k: Option<u32>) -> Self {
        Self::with_ids(lists, depth, top_k, workload::text_id)
    }

    pub fn with_ids(lists: usize, depth: usize, top_k: Option<u32>, id: impl Fn(u64) -> String) -> Self {
        let list = |(at, (ids, scores))| CandidateList {
            name: format!("list-{at}"),
            ids,
            scores,
            ..Default::default()
        };
        let request = |runs: Vec<_>| RankRequest {
            lists: runs.into_iter().enumerate().map(list).collect(),
            top_k,
            ..Default::default()
        };
        Self(workload::queries(lists, depth, id).into_iter().map(request).collect())
    }

    /// The queries of some TREC runs.
    pub fn from_runs(folder: &Path, runs: &[(&str, Direction)]) -> anyhow::Result<Self> {
        let mut requests = BTreeMap::<String, RankRequest>::new();
        for (at, &(name, direction)) in runs.iter().enumerate() {
            for line in std::fs::read_to_string(folder.join(format!("{name}.run")))?.lines() {
                let fields: Vec<&str> = line.split_whitespace().collect();
                let request = requests.entry(fields[0].to_owned()).or_default();
                request.top_k = Some(10);
                request
                    .lists
                    .resize(at + 1, CandidateList { direction: direction.into(), ..Default::default() });
                request.lists[at].ids.push(fields[2].to_owned());
                request.lists[at].scores.push(fields[4].parse()?);
            }
        }
        Ok(Self(requests.into_values().collect()))
    }

    pub fn each(mut self, change: impl FnMut(&mut RankRequest)) -> Self {
        self.0.iter_mut().for_each(change);
        self
    }

    pub fn each_list(self, mut change: impl FnMut(&mut CandidateList)) -> Self {
        self.each(|request| request.lists.iter_mut().for_each(&mut change))
    }

    /// Gives each document a kind, tokens and two signals, and asks for a budget's worth.
    pub fn with_facts(self) -> Self {
        self.with_documents(|document| {
            document.kind = fastrand::choice(["memory", "file", "message"]).unwrap_or_default().to_owned();
            document.tokens = Some(fastrand::u32(40..400));
            document.signals = [
                ("confidence".to_owned(), fastrand::f64()),
                ("age_days".to_owned(), 400.0 * fastrand::f64()),
            ]
            .into();
        })
        .each(|request| {
            let decay = Some(Decay { half_life: 30.0, origin: Some(0.0), shape: 0 });
            let signal =
                |name: &str, decay| Signal { name: name.to_owned(), weight: 0.2, decay, missing: 0.0 };
            request.signals = vec![signal("confidence", None), signal("age_days", decay)];
            (request.token_budget, request.top_k) = (Some(4000), None);
        })
    }

    pub fn with_mmr(self, dimensions: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(7);
        self.with_documents(|_| {}).each(|request| {
            let vectors = embeddings(&mut rng, request.documents.len(), dimensions);
            request
                .documents
                .iter_mut()
                .zip(vectors)
                .for_each(|(document, vector)| document.embedding = vector);
            request.mmr_lambda = Some(0.5);
        })
    }

    fn with_documents(self, fill: impl Fn(&mut Document)) -> Self {
        self.each(|request| {
            let ids: BTreeSet<&String> = request.lists.iter().flat_map(|list| &list.ids).collect();
            request.documents =
                ids.into_iter().map(|id| Document { id: id.clone(), ..Default::default() }).collect();
            request.documents.iter_mut().for_each(&fill);
        })
    }

    pub fn candidates(&self) -> f64 {
        self.0.iter().flat_map(|request| &request.lists).map(|list| list.ids.len() as f64).sum::<f64>()
            / self.0.len() as f64
    }

    pub fn unary(&self, rpc: &'static str) -> Work {
        Work { rpc, queries: self.0.iter().map(|request| vec![request.encode_to_vec().into()]).collect() }
    }

    /// Each query in `pieces` messages, each of which has a part of every list.
    pub fn streamed(&self, pieces: usize, quiet: bool) -> Work {
        let messages = |(number, whole): (usize, &RankRequest)| {
            let message = |at: usize| {
                let part = |list: &CandidateList| {
                    let range = at * list.ids.len() / pieces..(at + 1) * list.ids.len() / pieces;
                    let (ids, scores) = (list.ids[range.clone()].to_vec(), list.scores[range].to_vec());
                    CandidateList { name: list.name.clone(), ids, scores, ..Default::default() }
                };
                let request = RankRequest {
                    lists: whole.lists.iter().map(part).collect(),
                    top_k: whole.top_k,
                    ..Default::default()
                };
                let message = RankStreamRequest {
                    query_id: format!("q{number}"),
                    request: Some(request),
                    more: at + 1 < pieces,
                    quiet,
                };
                Bytes::from(message.encode_to_vec())
            };
            (0..pieces).map(message).collect()
        };
        Work { rpc: "FuseStream", queries: self.0.iter().enumerate().map(messages).collect() }
    }
}
