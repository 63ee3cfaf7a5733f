//! Validates parameters. Requests, configuration files and flags all pass through here.

use std::num::NonZero;

use super::{Reason, RequestError, quote};
use crate::engine::{
    Blend, Bounds, Combiner, Decay, DecayShape, Direction, Finite, Fraction, FuseParams, Fusion, List,
    ListParams, NonNegative, Normalization, ParamError, Positive, RankParams, Scaling, Signal, Signals,
};
use crate::proto::{self, combiner, fusion, scaling};

type Checked<T> = Result<T, RequestError>;

/// A query's parameters in the engine's types.
#[derive(Clone, Debug)]
pub struct Plan<'p> {
    pub params: RankParams,
    /// By list: its kind and settings.
    lists: Vec<(&'p str, ListParams)>,
}

impl<'p> Plan<'p> {
    /// Reads everything but the candidates and documents.
    pub fn new(request: &'p proto::RankRequest) -> Checked<Self> {
        let proto::RankRequest {
            lists,
            profile: _,
            combiner,
            scaling,
            fusion,
            top_k,
            offset,
            explain,
            documents: _,
            normalization,
            signals,
            min_score,
            token_budget,
            max_per_group,
            max_per_kind,
            mmr_lambda,
        } = request;
        let fuse = FuseParams {
            combiner: nested(combiner, "combiner", read_combiner)?.unwrap_or_default(),
            scaling: nested(scaling, "scaling", read_scaling)?,
            fusion: nested(fusion, "fusion", read_fusion)?,
            top_k: count(*top_k, "top_k")?,
            offset: *offset,
            explain: *explain,
        };
        let params = RankParams {
            fuse,
            normalization: match known(*normalization, "normalization", "PER_KIND or GLOBAL")? {
                proto::Normalization::Unspecified | proto::Normalization::PerKind => Normalization::PerKind,
                proto::Normalization::Global => Normalization::Global,
            },
            signals: read_signals(signals)?,
            min_score: optional(*min_score, "min_score", Fraction::new)?,
            token_budget: *token_budget,
            max_per_group: count(*max_per_group, "max_per_group")?,
            max_per_kind: max_per_kind.clone(),
            mmr_lambda: optional(*mmr_lambda, "mmr_lambda", Fraction::new)?,
        };
        Ok(Self { params, lists: each(lists, "lists", |list| Ok((&*list.kind, read_list(list)?)))? })
    }

    /// Joins each list's ids and scores to its settings.
    pub fn lists<'a, Id>(
        &self,
        candidates: impl IntoIterator<Item = (&'a [Id], &'a [f64])>,
    ) -> Vec<List<'a, Id>>
    where
        'p: 'a,
    {
        let list = |((ids, scores), &(kind, params))| List { ids, scores, kind, params };
        candidates.into_iter().zip(&self.lists).map(list).collect()
    }
}

fn read_list(list: &proto::CandidateList) -> Checked<ListParams> {
    let proto::CandidateList {
        name: _,
        ids: _,
        scores: _,
        kind: _,
        direction,
        weight,
        floor,
        combiner,
        scaling,
        rrf_k,
    } = list;
    Ok(ListParams {
        direction: match known(*direction, "direction", "HIGHER_IS_BETTER or LOWER_IS_BETTER")? {
            proto::Direction::Unspecified => Direction::Unspecified,
            proto::Direction::HigherIsBetter => Direction::HigherIsBetter,
            proto::Direction::LowerIsBetter => Direction::LowerIsBetter,
        },
        weight: optional(*weight, "weight", NonNegative::new)?.unwrap_or(ListParams::default().weight),
        floor: optional(*floor, "floor", Finite::new)?,
        combiner: nested(combiner, "combiner", read_combiner)?,
        scaling: nested(scaling, "scaling", read_scaling)?,
        rrf_k: optional(*rrf_k, "rrf_k", NonNegative::new)?,
    })
}

fn read_combiner(message: &proto::Combiner) -> Checked<Combiner> {
    use combiner::Method;
    Ok(match message.method.ok_or_else(|| no_method("Combiner"))? {
        Method::Sum(combiner::Sum {}) => Combiner::Sum,
        Method::Max(combiner::Max {}) => Combiner::Max,
        Method::Avg(combiner::Avg {}) => Combiner::Avg,
        Method::LogSumExp(combiner::LogSumExp { temperature }) => Combiner::LogSumExp {
            temperature: optional(temperature, "log_sum_exp.temperature", Positive::new)?
                .unwrap_or(Combiner::DEFAULT_TEMPERATURE),
        },
        Method::WeightedTopK(combiner::WeightedTopK { k, decay, normalize }) => Combiner::WeightedTopK {
            k: count(k, "weighted_top_k.k")?.unwrap_or(Combiner::DEFAULT_K),
            decay: optional(decay, "weighted_top_k.decay", Fraction::new)?.unwrap_or(Combiner::DEFAULT_DECAY),
            normalize,
        },
    })
}

fn read_scaling(message: &proto::Scaling) -> Checked<Scaling> {
    use scaling::Method;
    Ok(match message.method.ok_or_else(|| no_method("Scaling"))? {
        Method::Raw(scaling::Raw {}) => Scaling::Raw,
        Method::MinMax(scaling::MinMax { min, max, flat }) => Scaling::MinMax {
            bounds: Bounds::new(
                optional(min, "min_max.min", Finite::new)?,
                optional(max, "min_max.max", Finite::new)?,
            )
            .map_err(|cause| RequestError::param("min_max", cause))?,
            flat: optional(flat, "min_max.flat", Finite::new)?,
        },
        Method::Max(scaling::Max {}) => Scaling::Max,
        Method::ZScore(scaling::ZScore { population }) => Scaling::ZScore { population },
        Method::Dbsf(scaling::Dbsf { population, flat }) => {
            Scaling::Dbsf { population, flat: optional(flat, "dbsf.flat", Finite::new)? }
        }
        Method::L2(scaling::L2 {}) => Scaling::L2,
        Method::Sigmoid(scaling::Sigmoid {}) => Scaling::Sigmoid,
        Method::Arctan(scaling::Arctan { one_sided }) => Scaling::Arctan { one_sided },
    })
}

fn read_fusion(message: &proto::Fusion) -> Checked<Fusion> {
    use fusion::Method;
    Ok(match message.method.ok_or_else(|| no_method("Fusion"))? {
        Method::Rrf(fusion::Rrf { k, share_tied_ranks }) => Fusion::Rrf {
            k: optional(k, "rrf.k", NonNegative::new)?.unwrap_or(Fusion::DEFAULT_RRF_K),
            share_tied_ranks,
        },
        Method::Average(fusion::Average {}) => Fusion::Average,
        Method::Maximum(fusion::Maximum {}) => Fusion::Maximum,
        Method::Weighted(weights) if weights == fusion::Weighted::default() => {
            Fusion::Weighted(Blend::default())
        }
        Method::Weighted(fusion::Weighted { avg_weight, max_weight, hit_weight }) => Fusion::Weighted(
            Blend::new(
                number(avg_weight, "weighted.avg_weight", Finite::new)?.get(),
                number(max_weight, "weighted.max_weight", Finite::new)?.get(),
                number(hit_weight, "weighted.hit_weight", Finite::new)?.get(),
            )
            .map_err(|cause| RequestError::param("weighted", cause))?,
        ),
        Method::Sum(fusion::Sum { missing }) => {
            Fusion::Sum { missing: optional(missing, "sum.missing", Finite::new)? }
        }
        Method::CombMnz(fusion::CombMnz {}) => Fusion::CombMnz,
    })
}

fn read_signals(signals: &[proto::Signal]) -> Checked<Signals> {
    Signals::new(each(signals, "signals", read_signal)?).map_err(|cause| match cause {
        ParamError::DuplicateSignal(at) => {
            let problem =
                format!("{} is also an earlier signal's name; give each its own", quote(&signals[at].name));
            RequestError::new(Reason::DuplicateName, format!("signals[{at}].name"), problem)
        }
        _ => RequestError::param("signals", cause),
    })
}

fn read_signal(signal: &proto::Signal) -> Checked<Signal> {
    let proto::Signal { name, weight, decay, missing } = signal;
    if name.is_empty() {
        return Err(RequestError::new(
            Reason::MissingField,
            "name",
            "is required; use its key in the documents' signals",
        ));
    }
    Ok(Signal {
        name: name.clone(),
        weight: number(*weight, "weight", Positive::new)?,
        decay: nested(decay, "decay", read_decay)?,
        missing: number(*missing, "missing", Fraction::new)?,
    })
}

fn read_decay(&proto::signal::Decay { half_life, origin, shape }: &proto::signal::Decay) -> Checked<Decay> {
    Ok(Decay {
        half_life: number(half_life, "half_life", Positive::new)?,
        origin: optional(origin, "origin", Finite::new)?.ok_or_else(|| {
            let problem = "is required; set it to 0 for an age, or to the present time for a timestamp";
            RequestError::new(Reason::MissingField, "origin", problem)
        })?,
        shape: match known(shape, "shape", "EXPONENTIAL, GAUSSIAN or LINEAR")? {
            proto::DecayShape::Unspecified | proto::DecayShape::Exponential => DecayShape::Exponential,
            proto::DecayShape::Gaussian => DecayShape::Gaussian,
            proto::DecayShape::Linear => DecayShape::Linear,
        },
    })
}

fn number<T>(value: f64, field: &str, check: fn(f64) -> Result<T, ParamError>) -> Checked<T> {
    check(value).map_err(|cause| RequestError::param(field, cause))
}

fn optional<T>(
    value: Option<f64>,
    field: &str,
    check: fn(f64) -> Result<T, ParamError>,
) -> Checked<Option<T>> {
    value.map(|value| number(value, field, check)).transpose()
}

fn count(value: Option<u32>, field: &str) -> Checked<Option<NonZero<u32>>> {
    let zero = || {
        RequestError::new(
            Reason::OutOfRange,
            field,
            "must be at least 1, got 0; leave it unset for the default",
        )
    };
    value.map(|value| NonZero::new(value).ok_or_else(zero)).transpose()
}

fn known<E: TryFrom<i32>>(value: i32, field: &str, choices: &str) -> Checked<E> {
    E::try_from(value).map_err(|_| {
        RequestError::new(Reason::UnknownValue, field, format!("must be {choices}, got {value}"))
    })
}

fn nested<M, T>(message: &Option<M>, field: &str, read: fn(&M) -> Checked<T>) -> Checked<Option<T>> {
    message.as_ref().map(read).transpose().map_err(|error| error.within(field))
}

fn each<'m, M, T>(messages: &'m [M], field: &str, read: impl Fn(&'m M) -> Checked<T>) -> Checked<Vec<T>> {
    let read = |(at, message)| read(message).map_err(|error| error.within(&format!("{field}[{at}]")));
    messages.iter().enumerate().map(read).collect()
}

#[cold]
fn no_method(message: &str) -> RequestError {
    let methods: Vec<_> = proto::message(message).fields().map(|field| field.name().to_owned()).collect();
    let problem = format!(
        "names no method that this server knows; set one of {}, or leave it unset",
        methods.join(", ")
    );
    RequestError::new(Reason::UnknownValue, "", problem)
}
