//! One query, and the work that one of its messages calls for.

use std::sync::Arc;

use bytes::Bytes;
use tokio::time::Instant;

use crate::server::budget::{Budget, Charge, Class};
use crate::server::compute::{self, Job, Live, Outcome, Summary};
use crate::wire::{Envelope, Limits, Meter, Outline, Reason, RequestError, Rpc};

/// Past either of these, a provisional answer waits until the query has grown by a quarter since the
/// last, so that a query's total work stays within a few times that of its final answer.
const ALWAYS_ANSWERED_CANDIDATES: usize = 10_000;
const ALWAYS_ANSWERED_MESSAGES: usize = 100;

/// What a kept message costs besides its bytes: its handle, and a list's settings.
const MESSAGE_BYTES: usize = 256;
/// What an open query costs besides its messages and id.
const QUERY_BYTES: usize = 1024;

/// A query keeps its messages as they came and decodes them anew for each answer, which is therefore
/// the unary answer to those messages.
pub(super) struct Query {
    pub id: String,
    pub live: Arc<Live>,
    pub messages: Vec<Bytes>,
    /// Counts a message that was refused, too.
    pub received: usize,
    outline: Outline,
    weight: usize,
    weight_answered: usize,
    charge: Charge,
    pub summary: Summary,
    pub started: Instant,
    pub last_heard: Instant,
}

impl Query {
    pub fn new(id: String, live: Arc<Live>, budget: &'static Budget, now: Instant) -> Self {
        Self {
            id,
            live,
            messages: Vec::new(),
            received: 0,
            outline: Outline::default(),
            weight: 0,
            weight_answered: 0,
            charge: budget.charge(),
            summary: Summary::default(),
            started: now,
            last_heard: now,
        }
    }

    pub fn add(&mut self, message: Bytes, more: bool) -> Result<(), RequestError> {
        self.weight += message.len() + MESSAGE_BYTES;
        // The message is a slice of the stream's buffer, all of which it would keep alive.
        self.messages.push(if more { Bytes::copy_from_slice(&message) } else { message });
        if more { self.pay() } else { Ok(()) }
    }

    /// Charges what the query holds, before the stream reads on.
    pub fn pay(&mut self) -> Result<(), RequestError> {
        let owed = QUERY_BYTES + 2 * self.id.len() + self.weight - self.charge.bytes();
        if owed == 0 { Ok(()) } else { self.charge.grow(owed, 0, Class::Waiting) }
    }

    fn is_worth_answering(&self) -> bool {
        let small = self.outline.candidates <= ALWAYS_ANSWERED_CANDIDATES
            && self.received <= ALWAYS_ANSWERED_MESSAGES;
        small || self.weight >= self.weight_answered + self.weight_answered / 4
    }
}

/// A query with work to do. It owns the query, so it can go to another thread.
pub struct Turn {
    pub(super) query: Query,
    rpc: Rpc,
    budget: &'static Budget,
    /// The caller has more messages for this query.
    pub(super) more: bool,
    answers: bool,
    pub(super) outcome: Option<Outcome>,
}

impl Turn {
    pub(super) fn new(query: Query, rpc: Rpc, budget: &'static Budget, more: bool, quiet: bool) -> Self {
        let answers = !more || (!quiet && query.is_worth_answering());
        Self { query, rpc, budget, more, answers, outcome: None }
    }

    pub(super) fn failing(mut self, result: Result<(), RequestError>) -> Self {
        self.outcome = result.err().map(Err);
        self
    }

    /// Does the work unless it is heavy, and tells whether it is done.
    pub fn run_if_light(&mut self) -> bool {
        if self.outcome.is_none() {
            self.outcome = self.if_light(&Arc::clone(&self.query.live), self.budget);
        }
        // A heavy query outlasts its place in the stream's buffer, so it needs a charge of its own.
        if self.outcome.is_none() {
            self.outcome = self.query.pay().err().map(Err);
        }
        self.outcome.is_some()
    }

    pub fn run_as_heavy(&mut self, abandoned: &dyn Fn() -> bool) {
        self.outcome = Some(self.as_heavy(&Arc::clone(&self.query.live), self.budget, abandoned));
    }
}

impl Job for Turn {
    fn size(&self) -> usize {
        if self.answers { self.query.weight } else { self.query.messages.last().map_or(0, Bytes::len) }
    }

    fn run(&mut self, limits: &Limits, meter: &dyn Meter) -> Result<Option<Vec<u8>>, RequestError> {
        let query = &mut self.query;
        if !self.answers {
            // The light limits count the whole query, and this work is only as large as one message.
            let last = query.messages.last().map_or(&[][..], |message| message);
            query.outline =
                query.outline.clone().extended(last, self.rpc, &query.live.settings.limits, meter)?;
            return Ok(None);
        }
        let mut request = compute::read(&query.messages, self.rpc, limits, meter)?;
        if self.more {
            (query.outline, query.weight_answered) = (request.outline.clone(), query.weight);
        }
        compute::settle(&mut request, &query.live, &mut query.summary)?;
        match Envelope::answer(&query.id, self.more, query.received, |out| {
            request.answer(self.rpc, limits, meter, out)
        }) {
            // A later message may bring the documents, or the list that changes the default fusion.
            Err(error)
                if self.more && matches!(error.reason, Reason::MissingField | Reason::ScalingRequired) =>
            {
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }
}
