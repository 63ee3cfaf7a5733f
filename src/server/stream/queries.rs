//! The queries of one stream: which are open, which have failed, and what each message does to them.
//!
//! No I/O and no clock. Every query that `accept` takes in ends in exactly one final answer or error.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::turn::{Query, Turn};
use crate::server::budget::{Budget, Charge, Class};
use crate::server::compute::{Answer, Live, Summary};
use crate::server::status;
use crate::wire::{Envelope, Limit, Reason, RequestError, Rpc};

/// What remembering a failed query costs besides its id.
const FAILED_BYTES: usize = 128;

/// How a query ended, and when it began.
type Ended = (Summary, Option<Reason>, Instant);

pub struct Queries {
    rpc: Rpc,
    budget: &'static Budget,
    open: HashMap<String, Query>,
    /// Queries whose turn is on the pool, and whether each will still be open after it.
    busy: HashMap<String, bool>,
    /// Queries that got their error before their last message. Forgetting one would have its next
    /// message answered as a whole query.
    failed: HashSet<String>,
    failed_charge: Charge,
    /// No open query expires before this.
    next_expiry: Option<Instant>,
    retiring: bool,
}

impl Queries {
    pub fn new(rpc: Rpc, budget: &'static Budget) -> Self {
        Self {
            rpc,
            budget,
            open: HashMap::new(),
            busy: HashMap::new(),
            failed: HashSet::new(),
            failed_charge: budget.charge(),
            next_expiry: None,
            retiring: false,
        }
    }

    pub fn open(&self) -> usize {
        self.open.len() + self.busy.values().filter(|&&stays_open| stays_open).count()
    }

    pub fn is_busy(&self, query_id: &str) -> bool {
        self.busy.contains_key(query_id)
    }

    /// From now on, open queries may finish and new ones are sent elsewhere.
    pub fn retire(&mut self) {
        self.retiring = true;
    }

    pub fn is_retiring(&self) -> bool {
        self.retiring
    }

    /// Takes a message whose query is not busy. `None` means that it was dropped; an error ends the stream.
    pub fn accept(
        &mut self,
        envelope: Envelope,
        live: impl FnOnce() -> Arc<Live>,
        now: Instant,
    ) -> Result<Option<Turn>, RequestError> {
        let Envelope { query_id, request, more, quiet } = envelope;
        if self.failed.contains(&query_id) {
            if !more {
                self.failed.remove(&query_id);
                self.failed_charge.set(self.failed_charge.bytes() - FAILED_BYTES - query_id.len());
            }
            return Ok(None);
        }
        if self.failed_charge.bytes() > 1 << 20 {
            // Failed queries are remembered whatever the load, so this is where a caller that only adds to
            // them is stopped.
            self.failed_charge.grow(0, 0, Class::Waiting)?;
            if self.failed_charge.bytes() > self.budget.total() / 32 {
                return Err(status::reconnect());
            }
        }
        let known = if self.open.is_empty() { None } else { self.open.remove(&query_id) };
        let mut query = known.unwrap_or_else(|| Query::new(query_id, live(), self.budget, now));
        query.received += 1;
        let added = self.admit(&query, more).and(request).and_then(|message| query.add(message, more));
        Ok(Some(Turn::new(query, self.rpc, self.budget, more, quiet).failing(added)))
    }

    fn admit(&self, query: &Query, more: bool) -> Result<(), RequestError> {
        match query.received {
            1 if self.retiring => Err(status::reconnect()),
            1 if more => query.live.settings.limits.check(Limit::OpenQueries, self.open() + 1, "query_id"),
            _ => Ok(()),
        }
    }

    /// Notes that the turn is going to another thread.
    pub fn lend(&mut self, turn: &Turn) {
        self.busy.insert(turn.query.id.clone(), turn.more);
    }

    /// Takes back a turn that has run. Gives what to send, and what to record if the query has ended.
    pub(super) fn conclude(
        &mut self,
        turn: Turn,
        now: impl FnOnce() -> Instant,
    ) -> (Option<Answer>, Option<Ended>) {
        let Turn { mut query, more, outcome, .. } = turn;
        if !self.busy.is_empty() {
            self.busy.remove(&query.id);
        }
        match outcome.expect("a turn runs before it is concluded") {
            Ok(answer) if more => {
                query.last_heard = now();
                self.note_expiry(expiry(&query));
                self.open.insert(query.id.clone(), query);
                (answer, None)
            }
            Ok(answer) => (answer, Some((query.summary, None, query.started))),
            Err(error) => {
                let answer = Answer::uncharged(
                    Envelope::error(&query.id, query.received, &(&error).into()),
                    self.budget,
                );
                if more {
                    self.failed_charge.set(self.failed_charge.bytes() + FAILED_BYTES + query.id.len());
                    self.failed.insert(query.id);
                }
                (Some(answer), Some((query.summary, Some(error.reason), query.started)))
            }
        }
    }

    /// [`Self::conclude`], for a caller that wants only the encoded response.
    pub fn respond(&mut self, turn: Turn, now: Instant) -> Option<Vec<u8>> {
        self.conclude(turn, || now).0.map(|answer| answer.bytes)
    }

    /// The last turn of every open query, oldest first.
    pub fn close(&mut self) -> Vec<Turn> {
        let mut queries: Vec<Query> = self.open.drain().map(|(_, query)| query).collect();
        queries.sort_by_key(|query| query.started);
        queries.into_iter().map(|query| Turn::new(query, self.rpc, self.budget, false, false)).collect()
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.next_expiry
    }

    /// A failing turn for each query that has been idle too long.
    pub fn expire(&mut self, now: Instant) -> Vec<Turn> {
        let expired = self.open.extract_if(|_, query| expiry(query) <= now).map(|(_, query)| {
            let error = status::idle("the query's next message did not come", &query.live.settings.limits);
            Turn::new(query, self.rpc, self.budget, true, true).failing(Err(error))
        });
        let turns = expired.collect();
        self.next_expiry = self.open.values().map(expiry).min();
        turns
    }

    fn note_expiry(&mut self, at: Instant) {
        self.next_expiry = Some(self.next_expiry.map_or(at, |next| next.min(at)));
    }
}

fn expiry(query: &Query) -> Instant {
    query.last_heard + query.live.settings.limits.idle()
}
