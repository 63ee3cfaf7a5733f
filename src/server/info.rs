//! The answer to `GetInfo`.

use crate::config::Settings;
use crate::engine;
use crate::proto::{Combiner, Fusion, GetInfoResponse, Normalization, combiner, fusion};
use crate::wire::Limit;

pub(super) fn describe(settings: &Settings) -> GetInfoResponse {
    let mut defaults = settings.broker.clone();
    let temperature = Some(engine::Combiner::DEFAULT_TEMPERATURE.get());
    defaults.combiner.get_or_insert(Combiner {
        method: Some(combiner::Method::LogSumExp(combiner::LogSumExp { temperature })),
    });
    let rrf = fusion::Rrf { k: Some(engine::Fusion::DEFAULT_RRF_K.get()), share_tied_ranks: false };
    defaults.fusion.get_or_insert(Fusion { method: Some(fusion::Method::Rrf(rrf)) });
    if defaults.normalization() == Normalization::Unspecified {
        defaults.set_normalization(Normalization::PerKind);
    }
    GetInfoResponse {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        defaults: Some(defaults),
        profiles: settings.profiles.clone(),
        limits: Limit::ALL.iter().map(|&limit| (limit.key().to_owned(), settings.limits[limit])).collect(),
    }
}
