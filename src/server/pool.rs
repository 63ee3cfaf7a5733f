//! Runs heavy work away from the threads that serve connections.

use std::cell::RefCell;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::budget::{Budget, Charge, Class};
use crate::wire::{Meter, Reason, RequestError};

/// The blocking threads of a runtime that has one for each core. Its queue is bounded by the budget, since
/// every job holds a charge.
pub(super) struct Pool(pub Handle);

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

    /// Gives back all but what the job's result holds.
    pub fn keep(self, bytes: usize) -> Charge {
        let mut charge = self.charge.into_inner();
        charge.set(bytes);
        charge
    }
}

impl Pool {
    /// Dropping the future abandons the job: it is skipped if it has not begun, and can ask if it has.
    pub fn run<T, F>(&self, job: F) -> impl Future<Output = Result<T, RequestError>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&dyn Fn() -> bool) -> T + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        self.0.spawn_blocking(move || {
            if !sender.is_closed() {
                let result = job(&|| sender.is_closed());
                // An error means that the caller has left.
                let _ = sender.send(result);
            }
        });
        async {
            receiver
                .await
                .map_err(|_| RequestError::new(Reason::Internal, "", "the server failed on this query"))
        }
    }
}
