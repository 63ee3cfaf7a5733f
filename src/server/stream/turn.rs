//! One query, and the work that one of its messages calls for.

use std::sync::Arc;

use bytes::Bytes;
use tokio::time::Instant;

use crate::server::budget::{Budget, Charge, Class};
use crate::server::compute::{self, Job, Live, Outcome, Summary};
use crate::wire::{Envelope, Gathered, Limits, Meter, Reason, RequestError, Rpc};

/// Past either of these, a provisional answer waits until the query has grown by a quarter since the
/// last, so that a query's total work stays within a few times that of its final answer.
const ALWAYS_ANSWERED_CANDIDATES: usize = 10_000;
const ALWAYS_ANSWERED_MESSAGES: usize = 100;

/// What each message weighs besides its bytes, so that a query of empty messages grows too.
const MESSAGE_WEIGHT: usize = 16;
/// What an open query holds besides its id and what it has gathered.
const QUERY_BYTES: usize = 1024;

pub(super) struct Query {
    pub id: String,
    pub live: Arc<Live>,
    gathered: Gathered,
    /// The latest message, until it is gathered.
    message: Option<Bytes>,
    /// Why a message could not be gathered, for a turn that runs again.
    failure: Option<RequestError>,
    /// Counts a message that was refused, too.
    pub received: usize,
    /// The bytes of its messages, and what they came to at its last answer.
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
            gathered: Gathered::default(),
            message: None,
            failure: None,
            received: 0,
            weight: 0,
            weight_answered: 0,
            charge: budget.charge(),
            summary: Summary::default(),
            started: now,
            last_heard: now,
        }
    }

    pub fn add(&mut self, message: Bytes, more: bool) -> Result<(), RequestError> {
        self.weight += message.len() + MESSAGE_WEIGHT;
        self.message = Some(message);
        if more { self.pay() } else { Ok(()) }
    }

    /// Charges for the latest message, which is to outlast its place in the stream's buffer.
    fn pay(&mut self) -> Result<(), RequestError> {
        self.charge.grow(QUERY_BYTES + self.message.as_ref().map_or(0, Bytes::len), 0, Class::Waiting)
    }

    fn is_worth_answering(&self) -> bool {
        let small = self.gathered.candidates() <= ALWAYS_ANSWERED_CANDIDATES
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
        if self.outcome.is_none() && !self.more {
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
        if self.answers { self.query.weight } else { self.query.message.as_ref().map_or(0, Bytes::len) }
    }

    fn run(&mut self, limits: &Limits, meter: &dyn Meter) -> Result<Option<Vec<u8>>, RequestError> {
        let query = &mut self.query;
        let is_whole = query.received == 1 && !self.more;
        if let Some(message) = query.message.take_if(|_| !is_whole) {
            // Lower limits would count the whole query, and this work is only as large as one message.
            let added = query.gathered.add(&message, self.rpc, &query.live.settings.limits, meter);
            query.failure = added.err();
            query.charge.set(QUERY_BYTES + 2 * query.id.len() + query.gathered.bytes());
        }
        if let Some(error) = &query.failure {
            return Err(error.clone());
        }
        if !self.answers {
            return Ok(None);
        }
        query.weight_answered = query.weight;
        let mut request = match &query.message {
            Some(message) => compute::read(message, self.rpc, limits, meter)?,
            None => query.gathered.request(limits, meter)?,
        };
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
