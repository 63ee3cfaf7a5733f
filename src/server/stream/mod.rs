//! Serves one stream: reads messages, runs their turns, and gives the answers.
//!
//! It is driven by the response, so a caller that does not read is not read from either, and a caller
//! that leaves drops all of it at once.

mod queries;
mod turn;

pub use queries::Queries;
pub use turn::Turn;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{BoxStream, FuturesUnordered, unfold};
use tokio::time::{Instant, sleep_until};
use tokio_stream::StreamExt;
use tonic::{Code, Status, Streaming};

use super::call::Call;
use super::compute::{Job, LIGHT_BYTES};
use super::status;
use super::telemetry::Record;
use crate::wire::{Envelope, RequestError, Rpc};

/// How long a retired stream goes on refusing new queries before it ends. A busy caller thus learns of it
/// from a `QueryError` and not from a failed write, which some clients report as `INTERNAL`.
const PARTING: Duration = Duration::from_millis(250);

pub(super) fn answers(
    rpc: Rpc,
    (call, inbox): (Arc<Call>, Streaming<Bytes>),
) -> BoxStream<'static, Result<Bytes, Status>> {
    let driver = Box::new(Driver {
        queries: Queries::new(rpc, &call.server.budget),
        retirement: Box::pin(call.retirement()),
        parts_at: None,
        last_message: call.started,
        call,
        inbox,
        end: None,
        parked: None,
        due: VecDeque::new(),
        running: FuturesUnordered::new(),
        unyielded_bytes: 0,
        gauged: 0,
    });
    Box::pin(unfold(driver, |mut driver| async { Some((driver.next().await?, driver)) }))
}

struct Driver {
    call: Arc<Call>,
    inbox: Streaming<Bytes>,
    queries: Queries,
    /// How the stream will end, once nothing more is to be read.
    end: Option<Result<(), Status>>,
    /// A message whose query is on the pool. Nothing is read past it, which keeps a query's order.
    parked: Option<Envelope>,
    due: VecDeque<Turn>,
    running: FuturesUnordered<BoxFuture<'static, Result<Turn, RequestError>>>,
    retirement: BoxFuture<'static, ()>,
    parts_at: Option<Instant>,
    last_message: Instant,
    /// Work done since other tasks last had the thread.
    unyielded_bytes: usize,
    /// This stream's part of the gauge of open queries.
    gauged: usize,
}

impl Driver {
    async fn next(&mut self) -> Option<Result<Bytes, Status>> {
        loop {
            self.gauge(self.queries.open());
            if self.unyielded_bytes > LIGHT_BYTES {
                self.unyielded_bytes = 0;
                tokio::task::yield_now().await;
            }
            let has_room = self.running.len() <= self.call.server.pool.threads;
            let finished = if has_room && let Some(turn) = self.due.pop_front() {
                self.begin(turn)
            } else if let Some(envelope) = self.parked.take_if(|next| !self.queries.is_busy(&next.query_id)) {
                self.accept(envelope);
                None
            } else if self.running.is_empty() && self.is_over() {
                // tonic polls no further after an error.
                return self.end.replace(Ok(()))?.err().map(Err);
            } else if self.due.is_empty() || !has_room {
                self.wait(has_room).await
            } else {
                None
            };
            if let Some(answer) = finished.and_then(|turn| self.conclude(turn)) {
                return Some(Ok(answer));
            }
        }
    }

    /// With no turn running: whether the stream has ended. If only open queries are left, they fall due.
    fn is_over(&mut self) -> bool {
        match self.end {
            Some(Ok(())) => {
                self.due.extend(self.queries.close());
                self.due.is_empty()
            }
            Some(Err(_)) => true,
            None if self.queries.is_retiring() && self.queries.open() == 0 => {
                let now = Instant::now();
                if *self.parts_at.get_or_insert(now + PARTING) <= now {
                    self.fail(status::reconnect());
                }
                self.end.is_some()
            }
            None => false,
        }
    }

    /// Waits for one event, and gives the turn if one finished on the pool.
    async fn wait(&mut self, has_room: bool) -> Option<Turn> {
        let reading = has_room && self.end.is_none() && self.parked.is_none();
        // A query is not idle while its next message may be waiting to be read.
        let expiry = self.queries.next_expiry().or_else(|| self.hoarding_until()).filter(|_| reading);
        let alarm = expiry.into_iter().chain(self.call.deadline).chain(self.parts_at).min();
        tokio::select! {
            biased;
            Some(turn) = self.running.next(), if !self.running.is_empty() => match turn {
                Ok(turn) => return Some(turn),
                Err(error) => self.abort(error),
            },
            () = &mut self.retirement, if !self.queries.is_retiring() => self.queries.retire(),
            message = self.inbox.message(), if reading => self.receive(message),
            () = async { sleep_until(alarm.unwrap_or(self.last_message)).await }, if alarm.is_some() => self.wake(),
        }
        None
    }

    fn receive(&mut self, message: Result<Option<Bytes>, Status>) {
        let message = match message {
            Ok(Some(message)) => message,
            end => return self.end = Some(end.map(|_| ())),
        };
        self.last_message = Instant::now();
        self.unyielded_bytes += 256;
        let limits = &self.call.server.live.load().settings.limits;
        match self.call.authenticate().and_then(|()| Envelope::decode(&message, limits)) {
            Ok(envelope) => self.parked = Some(envelope),
            Err(error) => self.fail(error),
        }
        // A stream that always has a message ready never waits for its alarm.
        if self.queries.next_expiry().into_iter().chain(self.call.deadline).any(|at| at <= self.last_message)
        {
            self.wake();
        }
    }

    fn accept(&mut self, envelope: Envelope) {
        match self.queries.accept(envelope, || self.call.server.live.load_full(), self.last_message) {
            Ok(turn) => self.due.extend(turn),
            Err(error) => self.fail(error),
        }
    }

    fn wake(&mut self) {
        let now = Instant::now();
        if self.call.deadline.is_some_and(|deadline| deadline <= now) {
            return self.abort(status::past_deadline());
        }
        self.due.extend(self.queries.expire(now));
        if self.hoarding_until().is_some_and(|until| until <= now) {
            if self.call.server.budget.is_strained() {
                self.queries.retire();
            }
            self.last_message = now;
        }
    }

    /// Only ending a stream frees the buffers of its largest message, so an idle one that holds much is
    /// told to reconnect when memory is short.
    fn hoarding_until(&self) -> Option<Instant> {
        (self.call.held_bytes() > 2 * LIGHT_BYTES)
            .then(|| self.last_message + self.call.live.settings.limits.idle())
    }

    /// Runs a light turn and gives it back, or sends a heavy one to the pool.
    fn begin(&mut self, mut turn: Turn) -> Option<Turn> {
        self.unyielded_bytes += turn.size();
        if turn.run_if_light() {
            return Some(turn);
        }
        // A query that was let in earlier is seen through.
        if turn.query.received == 1
            && let refusal @ Err(_) = self.call.admit_heavy()
        {
            return Some(turn.failing(refusal));
        }
        self.queries.lend(&turn);
        self.running.push(Box::pin(self.call.server.pool.run(move |abandoned| {
            turn.run_as_heavy(abandoned);
            turn
        })));
        None
    }

    fn conclude(&mut self, turn: Turn) -> Option<Bytes> {
        let (answer, ended) = self.queries.conclude(turn, Instant::now);
        if let Some((summary, reason, started)) = ended {
            let (method, parent) = (self.call.method, self.call.parent.as_ref());
            let code = reason.map_or(Code::Ok, status::code);
            self.call.server.telemetry.call_ended(Record { method, summary, code, reason, started, parent });
        }
        answer.map(|answer| self.call.send(answer))
    }

    /// Ends the stream once the turns that are running have been answered.
    fn fail(&mut self, error: RequestError) {
        self.end = Some(Err(self.call.fail(error)));
    }

    fn abort(&mut self, error: RequestError) {
        self.fail(error);
        self.running.clear();
        self.due.clear();
        self.parked = None;
    }

    fn gauge(&mut self, open: usize) {
        if open != self.gauged {
            self.call.server.telemetry.metrics.open_queries.inc_by(open as i64 - self.gauged as i64);
            self.gauged = open;
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.gauge(0);
    }
}
