//! Runs a decoded query on the engine and encodes its answer.

use super::encode::{Writer, fused_size, ranked_size};
use super::{Limit, Limits, Parts, Plan, Request, RequestError, Rpc, describe};
use crate::engine::{self, Contribution, Guards};

/// What the engine's arrays and results come to for one candidate, at their usual largest.
const FUSE_BYTES_EACH: usize = 100;
const RANK_BYTES_EACH: usize = 180;

/// Accounts for a query's work.
pub trait Meter {
    /// Asks for memory that the query is about to allocate.
    fn reserve(&self, bytes: usize) -> Result<(), RequestError>;
    /// Whether the caller has left, or its deadline has passed.
    fn abandoned(&self) -> bool;
}

/// For work that is known to be small, or that has the process to itself.
pub struct Unmetered;

impl Meter for Unmetered {
    fn reserve(&self, _: usize) -> Result<(), RequestError> {
        Ok(())
    }

    fn abandoned(&self) -> bool {
        false
    }
}

impl Request<'_> {
    /// Appends the encoded `FuseResponse` or `RankResponse` to `out`.
    pub fn answer(
        mut self,
        rpc: Rpc,
        limits: &Limits,
        meter: &dyn Meter,
        out: &mut Vec<u8>,
    ) -> Result<(), RequestError> {
        let count = self.outline.candidates;
        let Parts { params, candidates, documents } = self.parts();
        let plan = Plan::new(params)?;
        let lists = plan.lists(candidates);
        let fault = |error| describe(error, &lists, &documents, limits);
        let guards = Guards {
            max_explanation_parts: limits[Limit::ExplanationParts],
            max_mmr_work: limits[Limit::MmrWork],
            abandoned: &|| meter.abandoned(),
        };
        if meter.abandoned() {
            return Err(fault(engine::Error::Abandoned));
        }

        let explained =
            if params.explain { params.top_k.map_or(count, |k| count.min(k as usize)) } else { 0 };
        let parts =
            (explained * (lists.len() + params.signals.len())).min(limits.size(Limit::ExplanationParts));
        let each = if rpc == Rpc::Fuse { FUSE_BYTES_EACH } else { RANK_BYTES_EACH };
        meter.reserve(count * each + parts * size_of::<Contribution>())?;
        // A long list name or kind is repeated in each result, so an answer can far outgrow its query.
        let make_room = |out: &mut Vec<u8>, size: usize| {
            limits.check(Limit::AnswerBytes, size, "top_k")?;
            meter.reserve(size).map(|()| out.reserve(size))
        };
        match rpc {
            Rpc::Fuse => {
                let fused = engine::fuse_within(&lists, &plan.params.fuse, guards).map_err(fault)?;
                make_room(out, fused_size(&fused, params))?;
                Writer(out).fused(&fused, params);
            }
            Rpc::Rank => {
                let ranked = engine::rank_within(&lists, &documents, &plan.params, guards).map_err(fault)?;
                make_room(out, ranked_size(&ranked, params))?;
                Writer(out).ranked(&ranked, params);
            }
        }
        Ok(())
    }
}
