//! Watches a response's body on its way to the caller, so that an unread answer is counted and let go.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::HeaderMap;
use http_body::{Body, Frame};
use tokio::time::{Instant, Sleep};
use tonic::{Code, Status};

use super::budget::{Budget, Charge};
use super::call::Call;
use super::listen::STREAM_WINDOW;
use super::status;

/// hyper lets go of a call once its last piece is queued, however much of that piece is unsent. So an
/// answer longer than this keeps its last byte back, which hyper takes only when the rest is on its way.
const SHORT_BYTES: usize = 16 << 10;

/// A piece of an answer that hyper has not yet found room for.
#[derive(Clone, Copy)]
struct Unread {
    until: Instant,
    /// What the caller can meanwhile have sent and HTTP/2 buffered.
    backlog_bytes: usize,
}

tokio::task_local! {
    static UNREAD: Cell<Option<Unread>>;
}

/// Spawns each call's task, and drops it, which resets the stream, if an answer stays unread too long.
/// Nothing inside the task can do that: hyper polls no body while it waits for room.
#[derive(Clone, Copy)]
pub(super) struct Watchdog(pub &'static Budget);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Watchdog {
    fn execute(&self, task: F) {
        let budget = self.0;
        let mut task = Box::pin(task);
        let mut waiting: Option<(Pin<Box<Sleep>>, Charge)> = None;
        let watched = poll_fn(move |context| {
            if task.as_mut().poll(context).is_ready() {
                return Poll::Ready(());
            }
            let Some(unread) = UNREAD.with(Cell::get) else {
                waiting = None;
                return Poll::Pending;
            };
            let (timer, charge) = waiting
                .get_or_insert_with(|| (Box::pin(tokio::time::sleep_until(unread.until)), budget.charge()));
            charge.set(unread.backlog_bytes);
            timer.as_mut().reset(unread.until);
            timer.as_mut().poll(context)
        });
        tokio::spawn(UNREAD.scope(Cell::new(None), watched));
    }
}

/// Keeps a call's charge for as long as HTTP/2 holds bytes of its answer.
struct Queued {
    bytes: Bytes,
    _call: Arc<Call>,
}

impl AsRef<[u8]> for Queued {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) struct Outflow {
    body: tonic::body::Body,
    call: Arc<Call>,
    last_byte: Option<Bytes>,
    /// Ends a health watch or a reflection stream, which would otherwise keep the connection for ever.
    retirement: Option<BoxFuture<'static, ()>>,
}

impl Outflow {
    pub fn new(body: tonic::body::Body, call: Arc<Call>) -> Self {
        let retirement = call.method.is_standard().then(|| Box::pin(call.retirement()) as _);
        Self { body, call, last_byte: None, retirement }
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        if let Some(byte) = self.last_byte.take() {
            return Poll::Ready(Some(Ok(Frame::data(byte))));
        }
        let Poll::Ready(frame) = pin!(&mut self.body).poll_frame(context)? else {
            let Some(retirement) = &mut self.retirement else { return Poll::Pending };
            ready!(retirement.as_mut().poll(context));
            (self.body, self.retirement) = (tonic::body::Body::empty(), None);
            let mut trailers = HeaderMap::new();
            Status::from(status::reconnect()).add_header(&mut trailers)?;
            return Poll::Ready(Some(Ok(Frame::trailers(trailers))));
        };
        let Some(frame) = frame else { return Poll::Ready(None) };
        if let Some(code) = frame.trailers_ref().and_then(|trailers| trailers.get(Status::GRPC_STATUS)) {
            self.call.state().code = Code::from_bytes(code.as_bytes());
        }
        Poll::Ready(Some(Ok(frame.map_data(|mut bytes| {
            if bytes.len() > SHORT_BYTES {
                self.last_byte = Some(Bytes::copy_from_slice(&bytes.split_off(bytes.len() - 1)));
            }
            Bytes::from_owner(Queued { bytes, _call: Arc::clone(&self.call) })
        }))))
    }
}

impl Body for Outflow {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = self.get_mut();
        let next = this.poll_next(context);
        let unread = matches!(&next, Poll::Ready(Some(Ok(frame))) if frame.is_data()).then(|| Unread {
            until: Instant::now() + this.call.live.settings.limits.idle(),
            backlog_bytes: if this.call.method.carries_queries() { STREAM_WINDOW as usize } else { 0 },
        });
        UNREAD.with(|cell| cell.set(unread));
        next
    }

    fn is_end_stream(&self) -> bool {
        self.last_byte.is_none() && self.body.is_end_stream()
    }
}
