//! One call's share of the budget and its record, which its body layers and its handler have in common.

use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use super::budget::{Charge, Class};
use super::compute::{Answer, LIGHT_BYTES, Live, Summary};
use super::telemetry::{Parent, Record};
use super::{Server, status};
use crate::wire::{Limit, Reason, RequestError};

/// What a call holds before its first message: its task, headers and buffers, and a short answer.
const CALL_BYTES: usize = 16 << 10;

/// A wait as short as this is no sign of overload.
const BURST: Duration = Duration::from_millis(20);

thread_local! {
    /// When this thread last refused a call for having waited.
    static LAST_SHED: Cell<Option<Instant>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) enum Method {
    Fuse,
    Rank,
    FuseStream,
    RankStream,
    GetInfo,
    Health,
    Reflection,
    Unknown,
}

impl Method {
    pub const RANKING: [Self; 5] =
        [Self::Fuse, Self::Rank, Self::FuseStream, Self::RankStream, Self::GetInfo];

    pub fn of(path: &str) -> Self {
        match path.strip_prefix("/rankmeld.v1.RankingService/") {
            Some(name) => {
                Self::RANKING.into_iter().find(|method| method.name() == name).unwrap_or(Self::Unknown)
            }
            None if path.starts_with("/grpc.health.v1.Health/") => Self::Health,
            None if path.starts_with("/grpc.reflection.") => Self::Reflection,
            None => Self::Unknown,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Fuse => "Fuse",
            Self::Rank => "Rank",
            Self::FuseStream => "FuseStream",
            Self::RankStream => "RankStream",
            Self::GetInfo => "GetInfo",
            Self::Health => "Health",
            Self::Reflection => "Reflection",
            Self::Unknown => "Unknown",
        }
    }

    pub fn carries_queries(self) -> bool {
        matches!(self, Self::FuseStream | Self::RankStream)
    }

    pub fn takes_many_messages(self) -> bool {
        self.carries_queries() || self == Self::Reflection
    }

    /// Health and reflection: small, outside the budget, and not counted.
    pub fn is_standard(self) -> bool {
        matches!(self, Self::Health | Self::Reflection)
    }
}

pub(super) struct Call {
    pub server: &'static Server,
    pub method: Method,
    pub live: Arc<Live>,
    pub started: Instant,
    pub deadline: Option<Instant>,
    pub parent: Option<Parent>,
    authorization: Option<HeaderValue>,
    /// Cancelled when the connection is to close.
    retiring: Arc<CancellationToken>,
    state: Mutex<State>,
}

pub(super) struct State {
    charge: Charge,
    /// tonic keeps its largest buffer each way until the call ends.
    largest_in: usize,
    largest_out: usize,
    pub summary: Summary,
    pub code: Code,
    reason: Option<Reason>,
}

impl Call {
    pub fn new(
        server: &'static Server,
        method: Method,
        headers: &HeaderMap,
        retiring: Arc<CancellationToken>,
    ) -> Arc<Self> {
        let started = Instant::now();
        if method.carries_queries() {
            server.telemetry.metrics.open_streams.inc();
        }
        Arc::new(Self {
            server,
            method,
            live: server.live.load_full(),
            started,
            deadline: timeout(headers).and_then(|timeout| started.checked_add(timeout)),
            parent: server.telemetry.parent(headers),
            authorization: headers.get(AUTHORIZATION).cloned(),
            retiring,
            state: Mutex::new(State {
                charge: server.budget.charge(),
                largest_in: 0,
                largest_out: 0,
                summary: Summary::default(),
                // What a call that never reaches a status ends as.
                code: Code::Cancelled,
                reason: None,
            }),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Checks the call's token against the present file. A stream can outlive a token, so it asks again.
    pub fn authenticate(&self) -> Result<(), RequestError> {
        self.server.tokens.load().as_ref().map_or(Ok(()), |tokens| tokens.check(self.authorization.as_ref()))
    }

    pub fn admit(&self) -> Result<(), RequestError> {
        if self.method.is_standard() { Ok(()) } else { self.state().charge.grow(CALL_BYTES, 0, Class::Small) }
    }

    /// Asks for room for a message, before any of it is buffered.
    pub fn admit_message(&self, bytes: usize) -> Result<(), RequestError> {
        let mut state = self.state();
        if bytes > state.largest_in && !self.method.is_standard() {
            let class = if bytes <= LIGHT_BYTES { Class::Small } else { Class::Waiting };
            if class == Class::Waiting && !self.method.carries_queries() {
                // It will need the pool, so it is refused before it costs a copy.
                self.admit_heavy()?;
            }
            let more = bytes - state.largest_in;
            state.charge.grow(more, 0, class)?;
            state.largest_in = bytes;
        }
        Ok(())
    }

    /// For when the call's task first runs. Light calls queue on their connection's thread, and the time
    /// that this one waited there it will wait several times more: to be read, to be run and to be written.
    pub fn admit_after_waiting(&self) -> Result<(), RequestError> {
        let waited = self.started.elapsed();
        if waited <= BURST {
            return Ok(());
        }
        // Under lasting overload a backlog also builds in the sockets, where it cannot be seen. Only short
        // waits let the connections be read often enough to clear it.
        let now = Instant::now();
        let shedding = LAST_SHED.get().is_some_and(|last| now < last + Duration::from_secs(1));
        if waited > Duration::from_millis(self.live.settings.limits[Limit::QueueMs])
            || self.deadline.is_some_and(|deadline| shedding || self.started + 8 * waited > deadline)
        {
            LAST_SHED.set(Some(now));
            return Err(status::overloaded(Limit::QueueMs));
        }
        Ok(())
    }

    /// Asks for a place in the pool's queue.
    pub fn admit_heavy(&self) -> Result<(), RequestError> {
        self.server.pool.admit(&self.live.settings.limits, self.deadline)
    }

    /// Takes over the charge for an answer on its way to tonic.
    pub fn send(&self, answer: Answer) -> bytes::Bytes {
        let mut state = self.state();
        if !self.method.carries_queries() {
            state.largest_in = 0;
        }
        state.largest_out = state.largest_out.max(answer.bytes.len());
        let held = CALL_BYTES + state.largest_in + state.largest_out;
        state.charge.set(held);
        answer.bytes.into()
    }

    pub fn held_bytes(&self) -> usize {
        self.state().charge.bytes()
    }

    /// The status that ends the call for this error.
    pub fn fail(&self, error: RequestError) -> Status {
        let mut state = self.state();
        (state.code, state.reason) = (status::code(error.reason), Some(error.reason));
        error.into()
    }

    /// Resolves when a long-lived call should end so that its connection can close. A new one gets a
    /// moment first, since a stream that is opened for one query should have it answered.
    pub fn retirement(&self) -> impl Future<Output = ()> + use<> {
        let (retiring, earliest) = (Arc::clone(&self.retiring), self.started + Duration::from_millis(500));
        async move {
            retiring.cancelled().await;
            tokio::time::sleep_until(earliest).await;
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let State { summary, code, reason, .. } =
            self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        let (summary, parent) = (std::mem::take(summary), self.parent.as_ref());
        let record = Record {
            method: self.method,
            summary,
            code: *code,
            reason: *reason,
            started: self.started,
            parent,
        };
        if self.method.carries_queries() {
            self.server.telemetry.metrics.open_streams.dec();
            self.server.telemetry.stream_ended(&record);
        } else if !self.method.is_standard() {
            self.server.telemetry.call_ended(record);
        }
    }
}

/// The `grpc-timeout` header, which tonic stops enforcing at the response headers.
fn timeout(headers: &HeaderMap) -> Option<Duration> {
    let (unit, digits) = headers.get("grpc-timeout")?.as_bytes().split_last()?;
    let count: u32 = std::str::from_utf8(digits).ok()?.parse().ok()?;
    let nanos = match unit {
        b'H' => 3_600_000_000_000,
        b'M' => 60_000_000_000,
        b'S' => 1_000_000_000,
        b'm' => 1_000_000,
        b'u' => 1_000,
        b'n' => 1,
        _ => return None,
    };
    Duration::from_nanos(nanos).checked_mul(count)
}
