//! Runs heavy work away from the threads that serve connections.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::budget::{Budget, Charge, Class};
use super::status;
use crate::wire::{Limit, Limits, Meter, Reason, RequestError};

/// The blocking threads of a runtime that has one for each core.
pub(super) struct Pool {
    runtime: Handle,
    pub threads: usize,
    /// Each job whose result is still awaited holds a clone.
    jobs: Arc<()>,
    /// A moving average of the time that a job takes.
    typical_micros: AtomicU64,
}

/// A job's memory, and whether its result is still wanted.
pub(super) struct JobMeter<'j> {
    charge: RefCell<Charge>,
    held: usize,
    abandoned: &'j dyn Fn() -> bool,
}

impl Meter for JobMeter<'_> {
    fn reserve(&self, bytes: usize) -> Result<(), RequestError> {
        self.charge.borrow_mut().grow(bytes, self.held, Class::Working)
    }

    fn abandoned(&self) -> bool {
        (self.abandoned)()
    }
}

impl<'j> JobMeter<'j> {
    /// For a job whose input of `held` bytes is charged elsewhere.
    pub fn new(budget: &'static Budget, held: usize, abandoned: &'j dyn Fn() -> bool) -> Self {
        Self { charge: RefCell::new(budget.charge()), held, abandoned }
    }

    pub fn bytes(&self) -> usize {
        self.charge.borrow().bytes()
    }

    /// Gives back all but what the job's result holds.
    pub fn keep(self, bytes: usize) -> Charge {
        let mut charge = self.charge.into_inner();
        charge.set(bytes);
        charge
    }
}

impl Pool {
    pub fn new(runtime: Handle, threads: usize) -> Self {
        Self { runtime, threads, jobs: Arc::new(()), typical_micros: AtomicU64::new(0) }
    }

    /// Refuses new work that would wait too long. Otherwise, under overload, each job would begin just
    /// before its deadline and be abandoned midway.
    pub fn admit(&self, limits: &Limits, deadline: Option<Instant>) -> Result<(), RequestError> {
        let rounds = (Arc::strong_count(&self.jobs) - 1) / self.threads;
        let wait = Duration::from_micros(rounds as u64 * self.typical_micros.load(Relaxed));
        let too_long = wait > Duration::from_millis(limits[Limit::QueueMs])
            || deadline.is_some_and(|deadline| Instant::now() + 2 * wait > deadline);
        // A few callers of very heavy queries are no overload.
        if too_long && rounds >= 4 { Err(status::overloaded(Limit::QueueMs)) } else { Ok(()) }
    }

    /// Dropping the future abandons the job: it is skipped if it has not begun, and can ask if it has.
    pub fn run<T, F>(&'static self, job: F) -> impl Future<Output = Result<T, RequestError>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&dyn Fn() -> bool) -> T + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        self.runtime.spawn_blocking(move || {
            if !sender.is_closed() {
                let start = Instant::now();
                let result = job(&|| sender.is_closed());
                let typical = self.typical_micros.load(Relaxed);
                self.typical_micros.store((7 * typical + start.elapsed().as_micros() as u64) / 8, Relaxed);
                // An error means that the caller has left.
                let _ = sender.send(result);
            }
        });
        let awaited = Arc::clone(&self.jobs);
        async {
            let _awaited = awaited;
            receiver
                .await
                .map_err(|_| RequestError::new(Reason::Internal, "", "the server failed on this query"))
        }
    }
}
