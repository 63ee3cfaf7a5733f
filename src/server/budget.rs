//! The memory that all calls, open queries and unread answers may hold together.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::status;
use crate::wire::{Limit, Limits, RequestError};

/// What memory is wanted for. The classes run out in turn, so that a queue of large requests leaves room
/// to work them off, and both leave room for small calls.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// Large messages and open queries: refused once others hold half of the budget.
    Waiting,
    /// Decoding, ranking and answers: all but the last sixteenth.
    Working,
    /// Small calls: all of it.
    Small,
}

#[derive(Default)]
pub struct Budget {
    used: AtomicUsize,
    total: AtomicUsize,
    /// What a job lately needed and was refused. Waiting messages leave that much free, or none would run.
    starved: AtomicUsize,
}

impl Budget {
    pub fn resize(&self, limits: &Limits) {
        self.total.store(limits.size(Limit::MemoryBytes), Relaxed);
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub(super) fn total(&self) -> usize {
        self.total.load(Relaxed)
    }

    pub(super) fn is_strained(&self) -> bool {
        self.used() > self.total() / 4
    }

    /// Called each second, so that one huge query does not keep the queue short for ever.
    pub(super) fn forget_starvation(&self) {
        self.starved.store(self.starved.load(Relaxed) / 4 * 3, Relaxed);
    }

    pub(super) fn charge(&'static self) -> Charge {
        Charge { budget: self, bytes: 0 }
    }
}

/// A part of the budget, given back when dropped.
pub(super) struct Charge {
    budget: &'static Budget,
    bytes: usize,
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes `more`, for a query that also holds `besides` under another charge.
    pub fn grow(&mut self, more: usize, besides: usize, class: Class) -> Result<(), RequestError> {
        let (own, total) = (self.bytes + besides, self.budget.total());
        let ceiling = if class == Class::Small { total } else { total - total / 16 };
        let most_waiting = || {
            ceiling.saturating_sub(self.budget.starved.load(Relaxed) + more).min(total / 2).max(total / 32)
        };
        let take = |used: usize| {
            let crowded = class == Class::Waiting && used.saturating_sub(own) > most_waiting();
            used.checked_add(more).filter(|&after| after <= ceiling && !crowded)
        };
        if self.budget.used.fetch_update(Relaxed, Relaxed, take).is_ok() {
            self.bytes += more;
            return Ok(());
        }
        let needed = own.saturating_add(more);
        if needed > ceiling {
            // No retry could succeed.
            return Err(Limit::MemoryBytes.exceeded(total as u64, Some(needed as u64), "request"));
        }
        if class == Class::Working {
            self.budget.starved.fetch_max(needed + needed / 4, Relaxed);
        }
        Err(status::overloaded(Limit::MemoryBytes))
    }

    /// Accounts for memory that is already held, so there is nothing to refuse.
    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            self.budget.used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}
