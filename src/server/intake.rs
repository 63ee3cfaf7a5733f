//! Watches a request's body on its way to tonic.
//!
//! tonic reserves whatever length a message declares, decompresses on the thread that polls it, waits for
//! ever on half a message, and reads a cancelled body as a finished one. This layer stands before all four.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures_util::future::BoxFuture;
use http_body::{Body, Frame};
use tokio::time::Sleep;
use tonic::Status;

use super::call::Call;
use super::compute::LIGHT_BYTES;
use super::inflate::Encoding;
use super::linger::Lingering;
use super::pool::JobMeter;
use super::status;
use crate::wire::{Limit, Reason, RequestError, Unmetered};

/// A flag for compression, then the length.
pub(super) const HEADER_BYTES: usize = 5;

/// Health and reflection are outside the budget, so their messages must be short.
const STANDARD_MESSAGE_BYTES: usize = 4096;

enum State {
    /// Between messages, or within a header that came in pieces.
    Header(Vec<u8>),
    /// This many bytes of a plain message are still to pass through.
    Passing(usize),
    Collecting {
        encoding: Encoding,
        packed: Vec<u8>,
        length: usize,
    },
    Inflating(BoxFuture<'static, Result<Bytes, RequestError>>),
}

pub(super) struct Intake {
    body: Lingering,
    call: Arc<Call>,
    encoding: Option<Encoding>,
    state: State,
    unread: Bytes,
    begun: bool,
    /// Runs from the first wait within a message to the message's end.
    patience: Option<Pin<Box<Sleep>>>,
}

impl Intake {
    pub fn new(body: Lingering, call: Arc<Call>, encoding: Option<Encoding>) -> Self {
        let state = State::Header(Vec::new());
        Self { body, call, encoding, state, unread: Bytes::new(), begun: false, patience: None }
    }

    /// Consumes some of `unread`, and gives what tonic may have of it.
    fn advance(&mut self) -> Result<Option<Bytes>, RequestError> {
        match &mut self.state {
            State::Header(partial) => {
                if partial.is_empty()
                    && let Some(&header) = self.unread.first_chunk()
                {
                    let plain = self.begin(header)?;
                    self.unread.advance(if plain { 0 } else { HEADER_BYTES });
                    return Ok(None);
                }
                partial.extend(self.unread.split_to(self.unread.len().min(HEADER_BYTES - partial.len())));
                let Some(&header) = partial.first_chunk() else { return Ok(None) };
                Ok(self.begin(header)?.then(|| self.pass(Bytes::copy_from_slice(&header))))
            }
            &mut State::Passing(left) => {
                let part = self.unread.split_to(left.min(self.unread.len()));
                Ok(Some(self.pass(part)))
            }
            State::Collecting { packed, length, .. } => {
                packed
                    .extend_from_slice(&self.unread.split_to(self.unread.len().min(*length - packed.len())));
                Ok(None)
            }
            State::Inflating(_) => Ok(None),
        }
    }

    /// Admits a message, and tells whether it passes through as it is.
    fn begin(&mut self, [flag, length @ ..]: [u8; HEADER_BYTES]) -> Result<bool, RequestError> {
        let malformed = |problem| RequestError::new(Reason::Malformed, "request", problem);
        if std::mem::replace(&mut self.begun, true) && !self.call.method.takes_many_messages() {
            return Err(malformed("this call takes one message, and got a second"));
        }
        let length = u32::from_be_bytes(length) as usize;
        if length > most_bytes(&self.call) {
            return Err(too_long(&self.call, Some(length)));
        }
        self.call.admit_message(length)?;
        self.state = match (flag, self.encoding) {
            (0, _) => State::Passing(HEADER_BYTES + length),
            (1, Some(encoding)) => State::Collecting { encoding, packed: Vec::with_capacity(length), length },
            _ => return Err(malformed("is marked as compressed, and grpc-encoding does not say how")),
        };
        Ok(flag == 0)
    }

    fn pass(&mut self, part: Bytes) -> Bytes {
        match &mut self.state {
            State::Passing(left) if *left > part.len() => *left -= part.len(),
            _ => (self.state, self.patience) = (State::Header(Vec::new()), None),
        }
        part
    }

    fn is_between_messages(&self) -> bool {
        matches!(&self.state, State::Header(partial) if partial.is_empty())
    }

    fn poll_bytes(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Status>> {
        loop {
            match &mut self.state {
                State::Collecting { encoding, packed, length } if packed.len() == *length => {
                    let inflating = inflate(Arc::clone(&self.call), *encoding, std::mem::take(packed));
                    self.state = State::Inflating(Box::pin(inflating));
                }
                State::Inflating(inflating) => {
                    let inflated = ready!(inflating.as_mut().poll(context));
                    (self.state, self.patience) = (State::Header(Vec::new()), None);
                    return Poll::Ready(inflated.map(Some).map_err(|error| self.call.fail(error)));
                }
                _ if !self.unread.is_empty() => {
                    if let Some(part) = self.advance().map_err(|error| self.call.fail(error))? {
                        return Poll::Ready(Ok(Some(part)));
                    }
                }
                _ => match self.body.poll_data(context) {
                    Poll::Ready(Some(Ok(data))) => self.unread = data,
                    // Any code but CANCELLED, which tonic would take for the end of the messages.
                    Poll::Ready(Some(Err(_))) => return Poll::Ready(Err(Status::aborted("the caller left"))),
                    Poll::Ready(None) if self.is_between_messages() => return Poll::Ready(Ok(None)),
                    Poll::Ready(None) => {
                        let error = RequestError::new(Reason::Malformed, "request", "ends within a message");
                        return Poll::Ready(Err(self.call.fail(error)));
                    }
                    Poll::Pending => return self.poll_patience(context).map(Err),
                },
            }
        }
    }

    fn poll_patience(&mut self, context: &mut Context<'_>) -> Poll<Status> {
        if self.is_between_messages() && self.call.method.takes_many_messages() {
            return Poll::Pending;
        }
        let limits = &self.call.live.settings.limits;
        ready!(
            self.patience
                .get_or_insert_with(|| Box::pin(tokio::time::sleep(limits.idle())))
                .as_mut()
                .poll(context)
        );
        Poll::Ready(self.call.fail(status::idle("a message did not arrive whole", limits)))
    }
}

impl Body for Intake {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        self.get_mut().poll_bytes(context).map(|bytes| bytes.map(|bytes| bytes.map(Frame::data)).transpose())
    }
}

/// The present limit: a stream can outlive a reload.
fn most_bytes(call: &Call) -> usize {
    match call.method {
        method if method.is_standard() => STANDARD_MESSAGE_BYTES,
        method if method.carries_queries() => {
            call.server.live.load().settings.limits.size(Limit::MessageBytes)
        }
        _ => call.live.settings.limits.size(Limit::MessageBytes),
    }
}

fn too_long(call: &Call, length: Option<usize>) -> RequestError {
    Limit::MessageBytes.exceeded(most_bytes(call) as u64, length.map(|length| length as u64), "request")
}

async fn inflate(call: Arc<Call>, encoding: Encoding, packed: Vec<u8>) -> Result<Bytes, RequestError> {
    let most = most_bytes(&call);
    let admit = |call: &Call, framed: Option<Vec<u8>>| {
        let framed = framed.ok_or_else(|| too_long(call, None))?;
        call.admit_message(framed.len()).map(|()| Bytes::from(framed))
    };
    if packed.len() <= LIGHT_BYTES / 4 {
        let framed = encoding.inflate(&packed, most.min(LIGHT_BYTES), &Unmetered)?;
        if framed.is_some() || most <= LIGHT_BYTES {
            return admit(&call, framed);
        }
    }
    let server = call.server;
    let job = move |abandoned: &dyn Fn() -> bool| {
        let meter = JobMeter::new(&server.budget, packed.len(), abandoned);
        let framed = encoding.inflate(&packed, most, &meter)?;
        drop(meter);
        admit(&call, framed)
    };
    server.pool.run(job).await?
}
