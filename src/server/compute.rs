//! Answers one query: on the thread that read it if it is light, otherwise on the pool.

use std::sync::Arc;

use super::budget::{Budget, Charge, Class};
use super::pool::JobMeter;
use crate::config::Settings;
use crate::engine;
use crate::wire::{Limit, Limits, Meter, Reason, Request, RequestError, Rpc, Unmetered};

/// Up to this size a query is tried where it was read. It then takes a millisecond at most.
pub(super) const LIGHT_BYTES: usize = 512 << 10;

/// The engine's arrays outlive a job and its charge, so after one that needed more than this they are freed.
const MOST_UNCHARGED_BYTES: usize = 12 << 20;

/// What else makes a query heavy, even a short one.
const LIGHT_LIMITS: [(Limit, u64); 5] = [
    (Limit::Candidates, 20_000),
    (Limit::Documents, 10_000),
    (Limit::ExplanationParts, 10_000),
    (Limit::MmrWork, 1_000_000),
    (Limit::AnswerBytes, 1 << 20),
];

/// One version of the configuration. A query keeps the one that it began with.
pub struct Live {
    pub settings: Settings,
    /// A query that exceeds these is heavy.
    light: Limits,
}

impl Live {
    pub fn new(settings: Settings) -> Arc<Self> {
        let mut light = settings.limits.clone();
        for (limit, most) in LIGHT_LIMITS {
            light[limit] = light[limit].min(most);
        }
        Arc::new(Self { settings, light })
    }
}

/// What telemetry may know of a query.
#[derive(Clone, Default)]
pub(super) struct Summary {
    /// Set only if the configuration has it, so that a caller cannot create a label.
    pub profile: String,
    pub candidates: Option<usize>,
}

/// An encoded answer, charged until it is handed on.
pub struct Answer {
    pub bytes: Vec<u8>,
    _charge: Charge,
}

impl Answer {
    /// For a few bytes that must be sent whatever the load.
    pub(super) fn uncharged(bytes: Vec<u8>, budget: &'static Budget) -> Self {
        Self { bytes, _charge: budget.charge() }
    }
}

pub(super) type Outcome = Result<Option<Answer>, RequestError>;

/// Work that gives an encoded answer, or none, and that may be run again after exceeding a limit.
pub(super) trait Job {
    /// The bytes that it will read.
    fn size(&self) -> usize;
    fn run(&mut self, limits: &Limits, meter: &dyn Meter) -> Result<Option<Vec<u8>>, RequestError>;

    /// Runs it here and now, or gives `None` if it is heavy.
    fn if_light(&mut self, live: &Live, budget: &'static Budget) -> Option<Outcome> {
        if self.size() > LIGHT_BYTES {
            return None;
        }
        match self.run(&live.light, &Unmetered) {
            Err(error) if error.reason == Reason::LimitExceeded => None,
            Err(error) => Some(Err(error)),
            Ok(None) => Some(Ok(None)),
            Ok(Some(bytes)) => {
                let mut charge = budget.charge();
                // A call's own charge covers a short answer.
                let paid =
                    if bytes.len() > 4096 { charge.grow(bytes.len(), 0, Class::Small) } else { Ok(()) };
                Some(paid.map(|()| Some(Answer { bytes, _charge: charge })))
            }
        }
    }

    fn as_heavy(&mut self, live: &Live, budget: &'static Budget, abandoned: &dyn Fn() -> bool) -> Outcome {
        let meter = JobMeter::new(budget, self.size(), abandoned);
        let answer = self.run(&live.settings.limits, &meter);
        if meter.bytes() > MOST_UNCHARGED_BYTES {
            engine::free_scratch();
        }
        Ok(answer?.map(|bytes| Answer { _charge: meter.keep(bytes.capacity()), bytes }))
    }
}

/// Decodes a query of one message.
pub(super) fn read<'m>(
    message: &'m [u8],
    rpc: Rpc,
    limits: &Limits,
    meter: &dyn Meter,
) -> Result<Request<'m>, RequestError> {
    let mut request = Request::default();
    request.read(message, rpc, limits, meter).map(|()| request)
}

/// Fills in the request's unset parameters from the configuration.
pub(super) fn settle(
    request: &mut Request<'_>,
    live: &Live,
    summary: &mut Summary,
) -> Result<(), RequestError> {
    let outline = &mut request.outline;
    summary.candidates = Some(outline.candidates);
    if live.settings.profiles.contains_key(&outline.params.profile) {
        summary.profile.clone_from(&outline.params.profile);
    }
    live.settings.apply(&mut outline.params)
}
