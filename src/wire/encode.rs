//! Encodes answers straight from the engine's borrowed results, to the bytes that prost would write.

use prost::encoding::{encode_varint, encoded_len_varint};

use super::Id;
use crate::engine::{Contribution, ExclusionReason, Fused, Ranked};
use crate::proto::{self, RankRequest};

/// Appends fields whose numbers are under 16, so that each key is one byte.
pub(super) struct Writer<'o>(pub &'o mut Vec<u8>);

impl Writer<'_> {
    #[inline(always)]
    fn key_and_varint(&mut self, key: u8, value: u64) {
        if value < 0x80 {
            self.0.extend_from_slice(&[key, value as u8]);
        } else {
            self.0.push(key);
            encode_varint(value, self.0);
        }
    }

    #[inline(always)]
    fn optional_integer(&mut self, number: u8, value: Option<u32>) {
        if let Some(value) = value {
            self.key_and_varint(number << 3, value.into());
        }
    }

    #[inline(always)]
    pub fn integer(&mut self, number: u8, value: u64) {
        if value != 0 {
            self.key_and_varint(number << 3, value);
        }
    }

    #[inline(always)]
    fn double(&mut self, number: u8, value: impl Into<Option<f64>>) {
        if let Some(value) = value.into() {
            let mut field = [number << 3 | 1; 9];
            field[1..].copy_from_slice(&value.to_le_bytes());
            self.0.extend_from_slice(&field);
        }
    }

    #[inline(always)]
    pub fn text(&mut self, number: u8, text: impl AsRef<[u8]>) {
        let text = text.as_ref();
        if !text.is_empty() {
            self.key_and_varint(number << 3 | 2, text.len() as u64);
            self.0.extend_from_slice(text);
        }
    }

    /// Leaves one byte for the length, which nearly always suffices, and makes more room after if not.
    #[inline(always)]
    pub fn message<T>(&mut self, number: u8, fields: impl FnOnce(&mut Self) -> T) -> T {
        self.key_and_varint(number << 3 | 2, 0);
        let start = self.0.len();
        let result = fields(self);
        let length = self.0.len() - start;
        if length < 0x80 {
            self.0[start - 1] = length as u8;
        } else {
            self.widen_length(start, length);
        }
        result
    }

    fn widen_length(&mut self, start: usize, length: usize) {
        let extra = encoded_len_varint(length as u64) - 1;
        self.0.resize(start + extra + length, 0);
        self.0.copy_within(start..start + length, start + extra);
        encode_varint(length as u64, &mut &mut self.0[start - 1..start + extra]);
    }

    #[inline(always)]
    fn contributions(&mut self, number: u8, row: &[Contribution], params: &RankRequest) {
        for (part, list) in row.iter().zip(&params.lists) {
            self.message(number, |out| {
                out.text(1, &list.name);
                out.optional_integer(2, part.rank);
                out.optional_integer(3, part.best_index);
                out.integer(4, part.chunks.into());
                out.double(5, part.combined);
                out.double(6, part.scaled);
                out.double(7, part.value);
            });
        }
    }

    /// A `FuseResponse`.
    pub fn fused(&mut self, fused: &Fused<'_, Id<'_>>, params: &RankRequest) {
        for (at, hit) in fused.hits.iter().enumerate() {
            self.message(1, |out| {
                out.text(1, hit.id.0);
                out.double(2, hit.score);
                if params.explain {
                    out.contributions(3, fused.contributions.row(at), params);
                }
            });
        }
        self.integer(2, fused.total as u64);
    }

    /// A `RankResponse`.
    pub fn ranked(&mut self, ranked: &Ranked<'_, Id<'_>>, params: &RankRequest) {
        for (at, hit) in ranked.hits.iter().enumerate() {
            self.message(1, |out| {
                out.text(1, hit.id.0);
                out.double(2, hit.score);
                out.double(3, hit.relevance);
                out.double(4, hit.raw_relevance);
                out.text(5, hit.kind);
                out.contributions(6, ranked.contributions.row(at), params);
                for (term, name) in ranked.terms.row(at).iter().zip(term_names(params)) {
                    out.message(7, |out| {
                        out.text(1, name);
                        out.double(2, term.input);
                        out.double(3, term.value);
                        out.integer(4, term.missing.into());
                    });
                }
            });
        }
        self.integer(2, ranked.total as u64);
        self.integer(3, ranked.tokens_used);
        for exclusion in &ranked.excluded {
            self.message(4, |out| {
                out.text(1, exclusion.id.0);
                out.integer(2, proto::ExclusionReason::from(exclusion.reason) as u64);
            });
        }
    }
}

fn term_names(params: &RankRequest) -> impl Iterator<Item = &str> {
    std::iter::once("relevance").chain(params.signals.iter().map(|signal| &*signal.name))
}

/// At least the size of [`Writer::fused`]'s bytes, and close to it.
pub(super) fn fused_size(fused: &Fused<'_, Id<'_>>, params: &RankRequest) -> usize {
    let each = 17 + explanation_size(params, std::iter::empty());
    fused.hits.iter().map(|hit| hit.id.0.len() + each).sum::<usize>() + 16
}

/// At least the size of [`Writer::ranked`]'s bytes, and close to it.
pub(super) fn ranked_size(ranked: &Ranked<'_, Id<'_>>, params: &RankRequest) -> usize {
    let each = 38 + explanation_size(params, term_names(params));
    let hits: usize = ranked.hits.iter().map(|hit| hit.id.0.len() + hit.kind.len() + each).sum();
    hits + ranked.excluded.iter().map(|exclusion| exclusion.id.0.len() + 8).sum::<usize>() + 32
}

fn explanation_size<'p>(params: &'p RankRequest, terms: impl Iterator<Item = &'p str>) -> usize {
    if !params.explain {
        return 0;
    }
    params.lists.iter().map(|list| list.name.len() + 45).chain(terms.map(|name| name.len() + 26)).sum()
}

impl From<ExclusionReason> for proto::ExclusionReason {
    fn from(reason: ExclusionReason) -> Self {
        match reason {
            ExclusionReason::Floor => Self::Floor,
            ExclusionReason::MinScore => Self::MinScore,
            ExclusionReason::KindFull => Self::KindFull,
            ExclusionReason::GroupFull => Self::GroupFull,
            ExclusionReason::OverBudget => Self::OverBudget,
        }
    }
}
