//! The limits on a query, each under its name in the configuration.

use std::ops::{Index, IndexMut};
use std::time::Duration;

use super::{Reason, RequestError};

macro_rules! limits {
    ($($variant:ident: $key:literal = $default:expr, $unit:literal, $mend:literal;)*) => {
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        pub enum Limit { $($variant,)* }

        impl Limit {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn key(self) -> &'static str {
                match self { $(Self::$variant => $key,)* }
            }

            fn unit_and_mend(self) -> (&'static str, &'static str) {
                match self { $(Self::$variant => ($unit, $mend),)* }
            }
        }

        impl Default for Limits {
            fn default() -> Self {
                Self([$($default,)*])
            }
        }
    };
}

limits! {
    MessageBytes: "max_message_bytes" = 16 << 20, "bytes in a message", "spread the query over stream messages";
    Lists: "max_lists" = 256, "lists", "send fewer";
    Candidates: "max_candidates" = 500_000, "candidates", "send shorter lists";
    Documents: "max_documents" = 500_000, "documents", "send fewer";
    Signals: "max_signals" = 64, "signals", "send fewer";
    KindCaps: "max_kind_caps" = 1024, "kind caps", "send fewer";
    IdBytes: "max_id_bytes" = 2048, "bytes in an id or a name", "shorten it";
    ExplanationParts: "max_explanation_parts" = 1_000_000, "parts in an explanation", "lower top_k";
    MmrWork: "max_mmr_work" = 100 * 2000 * 1536, "picks x candidates x dimensions", "set a lower top_k or send fewer candidates";
    AnswerBytes: "max_answer_bytes" = 128 << 20, "bytes in an answer", "lower top_k";
    OpenQueries: "max_open_queries" = 1024, "open queries on a stream", "finish some first";
    MemoryBytes: "max_memory_bytes" = 512 << 20, "bytes of memory, with room for other calls", "send a smaller query";
    QueueMs: "max_queue_ms" = 1000, "milliseconds of heavy work queued", "try again";
    IdleMs: "max_idle_ms" = 30_000, "milliseconds without progress", "send the rest sooner";
}

/// A value for each [`Limit`].
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Limits([u64; Limit::ALL.len()]);

impl Index<Limit> for Limits {
    type Output = u64;

    fn index(&self, limit: Limit) -> &u64 {
        &self.0[limit as usize]
    }
}

impl IndexMut<Limit> for Limits {
    fn index_mut(&mut self, limit: Limit) -> &mut u64 {
        &mut self.0[limit as usize]
    }
}

impl Limits {
    pub fn size(&self, limit: Limit) -> usize {
        usize::try_from(self[limit]).unwrap_or(usize::MAX)
    }

    pub fn idle(&self) -> Duration {
        // Some 35 years, so that adding it to an instant cannot overflow.
        Duration::from_millis(self[Limit::IdleMs].min(1 << 40))
    }

    #[inline]
    pub fn check(&self, limit: Limit, count: usize, field: &str) -> Result<(), RequestError> {
        if count as u64 > self[limit] { Err(self.exceeded(limit, Some(count as u64), field)) } else { Ok(()) }
    }

    pub fn exceeded(&self, limit: Limit, count: Option<u64>, field: impl Into<String>) -> RequestError {
        limit.exceeded(self[limit], count, field)
    }
}

impl Limit {
    /// The error for going past `most`. `count` is `None` where counting stopped at the limit.
    #[cold]
    pub fn exceeded(self, most: u64, count: Option<u64>, field: impl Into<String>) -> RequestError {
        let ((unit, mend), key) = (self.unit_and_mend(), self.key());
        let got = count.map_or("more".to_owned(), |count| count.to_string());
        let problem = format!("{key} allows {most} {unit}, got {got}; {mend}, or raise it under [limits]");
        RequestError::new(Reason::LimitExceeded, field, problem)
    }
}
