//! Drives a stream's queries beside a plain model. Every query ends exactly once, each answer is the unary
//! answer to its messages so far, each error has a cause, and all of the budget comes back.
#![no_main]

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arbitrary::Arbitrary;
use prost::Message;
use prost::encoding::bytes::encode as encode_field;
use rankmeld::config::Settings;
use rankmeld::proto::rank_stream_response::Outcome;
use rankmeld::proto::{CandidateList, Document, Fusion, RankRequest, RankStreamResponse, fusion};
use rankmeld::server::{Budget, Live, Queries, Turn};
use rankmeld::wire::{Envelope, Limit, Rpc};
use tokio::time::Instant;

#[derive(Arbitrary, Debug)]
enum Step {
    Send { query: u8, piece: Piece, more: bool, quiet: bool, on_pool: bool },
    ReturnFromPool,
    Wait { seconds: u8 },
    Retire,
}

/// A name, a weight, and ids with their scores.
type List = (u8, Option<u8>, Vec<(u8, i8)>);

/// Drawn from few values, so that names and ids meet.
#[derive(Arbitrary, Debug)]
struct Piece {
    lists: Vec<List>,
    documents: Vec<(u8, u8)>,
    top_k: Option<u8>,
    token_budget: Option<u8>,
    by_average: bool,
    /// A few values garble the message, or pad it until it is heavy.
    oddity: u8,
}

impl Piece {
    fn request(&self, rpc: Rpc) -> RankRequest {
        let id = |id: u8| (id % 8).to_string();
        let list = |(name, weight, hits): &List| CandidateList {
            name: ["", "a", "b", "c"][usize::from(name % 4)].into(),
            weight: weight.map(|weight| f64::from(weight % 3)),
            direction: 1,
            ids: hits.iter().map(|hit| id(hit.0)).collect(),
            scores: hits.iter().map(|hit| hit.1.into()).collect(),
            ..CandidateList::default()
        };
        let document = |&(own, tokens): &(u8, u8)| Document {
            id: id(own),
            tokens: Some(u32::from(tokens % 2)),
            ..Document::default()
        };
        let average = Fusion { method: Some(fusion::Method::Average(fusion::Average {})) };
        RankRequest {
            lists: self.lists.iter().map(list).collect(),
            documents: self.documents.iter().filter(|_| rpc == Rpc::Rank).map(document).collect(),
            top_k: self.top_k.map(|top_k| u32::from(top_k % 4)),
            token_budget: self.token_budget.filter(|_| rpc == Rpc::Rank).map(|most| u32::from(most % 2)),
            fusion: self.by_average.then_some(average),
            ..RankRequest::default()
        }
    }
}

/// A query that has not ended.
#[derive(Default)]
struct Model {
    merged: RankRequest,
    messages: u32,
    more: bool,
    /// The reasons for which its last message, or its silence, must fail it.
    faults: Vec<&'static str>,
    last_heard: Option<Instant>,
}

impl Model {
    fn add(&mut self, mut piece: RankRequest) {
        fn differs<T: PartialEq>(first: Option<T>, later: Option<T>) -> bool {
            later.is_some() && later != first
        }
        self.messages += 1;
        let (lists, merged) = (std::mem::take(&mut piece.lists), &mut self.merged);
        let mut conflict = false;
        if self.messages == 1 {
            *merged = piece;
        } else {
            conflict = differs(merged.top_k, piece.top_k)
                || differs(merged.token_budget, piece.token_budget)
                || differs(merged.fusion, piece.fusion);
            merged.documents.extend(piece.documents);
        }
        let mut names = HashSet::new();
        for list in lists {
            if !list.name.is_empty() && !names.insert(list.name.clone()) {
                self.faults.push("DUPLICATE_NAME");
            }
            match merged.lists.iter_mut().find(|known| !list.name.is_empty() && known.name == list.name) {
                None => merged.lists.push(list),
                Some(known) => {
                    conflict |= differs(known.weight, list.weight);
                    known.ids.extend(list.ids);
                    known.scores.extend(list.scores);
                }
            }
        }
        self.faults.extend(conflict.then_some("CONFLICT"));
    }
}

struct Stream {
    rpc: Rpc,
    live: Arc<Live>,
    short_of_memory: bool,
    queries: Queries,
    pool: VecDeque<(String, Turn)>,
    models: HashMap<String, Model>,
    /// Queries that failed before their last message.
    dropping: HashSet<String>,
    now: Instant,
}

impl Stream {
    fn send(&mut self, id: String, piece: &Piece, more: bool, quiet: bool, on_pool: bool) {
        while self.queries.is_busy(&id) {
            self.return_from_pool();
        }
        let request = piece.request(self.rpc);
        let (mut body, mut message) = (request.encode_to_vec(), Vec::new());
        match piece.oddity {
            0xAA => body.push(0x0A),
            0xBB => encode_field(100, &vec![0; 600_000], &mut body),
            _ => {}
        }
        encode_field(1, &id.clone().into_bytes(), &mut message);
        encode_field(2, &body, &mut message);
        message.extend([3 << 3, more.into(), 4 << 3, quiet.into()]);
        let envelope = Envelope::decode(&message.into(), &self.live.settings.limits).unwrap();
        let turn = self.queries.accept(envelope, || Arc::clone(&self.live), self.now).unwrap();
        assert_eq!(turn.is_none(), self.dropping.contains(&id));
        let Some(turn) = turn else {
            self.dropping.retain(|failed| more || *failed != id);
            return;
        };

        let open = self.models.values().filter(|model| model.more).count();
        let model = self.models.entry(id.clone()).or_default();
        model.add(request);
        model.more = more;
        let is_new = model.messages == 1;
        model.faults.extend((piece.oddity == 0xAA).then_some("MALFORMED"));
        model.faults.extend((is_new && self.queries.is_retiring()).then_some("RECONNECT"));
        model.faults.extend((is_new && more && open >= MOST_OPEN).then_some("LIMIT_EXCEEDED"));
        if on_pool {
            self.queries.lend(&turn);
            self.pool.push_back((id, turn));
        } else {
            self.conclude(Some(id), turn);
        }
    }

    fn return_from_pool(&mut self) {
        if let Some((id, turn)) = self.pool.pop_front() {
            self.conclude(Some(id), turn);
        }
    }

    fn wait(&mut self, time: Duration) {
        self.now += time;
        let idle = self.live.settings.limits.idle();
        let mut due = 0;
        for (_, model) in self.models.iter_mut().filter(|(id, _)| !self.queries.is_busy(id)) {
            if model.last_heard.unwrap() + idle <= self.now {
                assert!(self.queries.next_expiry().unwrap() <= self.now, "the alarm would ring late");
                model.faults.push("TIMED_OUT");
                due += 1;
            }
        }
        let turns = self.queries.expire(self.now);
        assert_eq!(turns.len(), due);
        turns.into_iter().for_each(|turn| self.conclude(None, turn));
    }

    /// Only a turn with an `id`, which a message began, may give no response.
    fn conclude(&mut self, id: Option<String>, mut turn: Turn) {
        if !turn.run_if_light() {
            turn.run_as_heavy(&|| false);
        }
        let Some(bytes) = self.queries.respond(turn, self.now) else {
            let model = self.models.get_mut(&id.unwrap()).unwrap();
            assert!(model.more && model.faults.is_empty(), "a query went unanswered");
            model.last_heard = Some(self.now);
            return;
        };
        let reply = Reply::decode(&bytes[..]).unwrap();
        let error = match reply.response {
            None => RankStreamResponse::decode(&bytes[..]).unwrap().outcome,
            Some(_) => None,
        };
        assert!(id.is_none_or(|id| id == reply.query_id));
        let mut model = self.models.remove(&reply.query_id).expect("a query ended twice");
        assert_eq!(reply.messages, model.messages);
        let unary = rankmeld_fuzz::unary(&model.merged.encode_to_vec(), self.rpc, &self.live.settings);
        if let Some(Outcome::Error(error)) = error {
            let reason = &*error.reason;
            let has_cause = model.faults.contains(&reason)
                || unary.is_err_and(|unary| unary.reason.name() == reason || !model.faults.is_empty())
                || (self.short_of_memory && error.message.contains(Limit::MemoryBytes.key()));
            assert!(has_cause && !reply.provisional, "{error:?}");
            self.dropping.extend(model.more.then_some(reply.query_id));
        } else {
            assert_eq!((reply.response, reply.provisional), (Some(unary.unwrap()), model.more));
            assert!(model.faults.is_empty(), "answered despite {:?}", model.faults);
            if model.more {
                model.last_heard = Some(self.now);
                self.models.insert(reply.query_id, model);
            }
        }
    }
}

/// A stream response of either RPC, with its answer still encoded.
#[derive(Message)]
struct Reply {
    #[prost(string, tag = "1")]
    query_id: String,
    #[prost(bool, tag = "2")]
    provisional: bool,
    #[prost(uint32, tag = "3")]
    messages: u32,
    #[prost(bytes, optional, tag = "4")]
    response: Option<Vec<u8>>,
}

const MOST_OPEN: usize = 3;
static BUDGET: LazyLock<Budget> = LazyLock::new(Budget::default);

libfuzzer_sys::fuzz_target!(|input: (bool, bool, bool, Vec<Step>)| {
    let (ranks, short_of_memory, cancels, steps) = input;
    let (rpc, mut settings) = (if ranks { Rpc::Rank } else { Rpc::Fuse }, Settings::default());
    settings.limits[Limit::OpenQueries] = MOST_OPEN as u64;
    settings.limits[Limit::Candidates] = 100;
    if short_of_memory {
        settings.limits[Limit::MemoryBytes] = 6000;
    }
    BUDGET.resize(&settings.limits);
    let mut stream = Stream {
        rpc,
        live: Live::new(settings),
        short_of_memory,
        queries: Queries::new(rpc, &BUDGET),
        pool: VecDeque::new(),
        models: HashMap::new(),
        dropping: HashSet::new(),
        now: Instant::now(),
    };
    for step in steps {
        match step {
            Step::Send { query, piece, more, quiet, on_pool } => {
                stream.send("q".repeat(usize::from(query % 5)), &piece, more, quiet, on_pool);
            }
            Step::ReturnFromPool => stream.return_from_pool(),
            Step::Wait { seconds } => stream.wait(Duration::from_secs((seconds % 40).into())),
            Step::Retire => stream.queries.retire(),
        }
        assert_eq!(stream.queries.open(), stream.models.values().filter(|model| model.more).count());
    }
    if !cancels {
        while !stream.pool.is_empty() {
            stream.return_from_pool();
        }
        stream.models.values_mut().for_each(|model| model.more = false);
        stream.queries.close().into_iter().for_each(|turn| stream.conclude(None, turn));
        assert!(stream.models.is_empty(), "a query never ended");
    }
    drop(stream);
    assert_eq!(BUDGET.used(), 0);
});
