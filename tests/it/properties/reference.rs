//! The contract's formulas, written as plainly as they can be, with no thought for speed.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use rankmeld::proto::{
    CandidateList, DecayShape, Direction, Document, Normalization, RankRequest, combiner, fusion, scaling,
};

fn highest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(f64::NEG_INFINITY, f64::max)
}

fn lowest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(f64::INFINITY, f64::min)
}

fn combine(method: combiner::Method, mut scores: Vec<f64>) -> f64 {
    scores.sort_by(|a, b| b.total_cmp(a));
    let weighted = |weights: Vec<f64>| {
        (scores.iter().zip(&weights).map(|(s, w)| s * w).sum::<f64>(), weights.iter().sum::<f64>())
    };
    match method {
        combiner::Method::Sum(_) => scores.iter().sum(),
        combiner::Method::Max(_) => scores[0],
        combiner::Method::Avg(_) => scores.iter().sum::<f64>() / scores.len() as f64,
        combiner::Method::LogSumExp(smooth) => {
            let weights = scores.iter().map(|s| (smooth.temperature.unwrap_or(1.5) * (s - scores[0])).exp());
            let (total, weight) = weighted(weights.collect());
            if scores[0] == scores[scores.len() - 1] { scores[0] } else { total / weight }
        }
        combiner::Method::WeightedTopK(top) => {
            let (total, weight) = weighted(
                (0..scores.len().min(top.k() as usize)).map(|i| top.decay().powi(i as i32)).collect(),
            );
            if top.normalize { total / weight } else { total }
        }
    }
}

fn scale(method: scaling::Method, s: f64, all: &[f64], distances: bool) -> f64 {
    let (low, high, n) = (lowest(all.to_vec()), highest(all.to_vec()), all.len() as f64);
    let z = |population: bool| {
        let mean = all.iter().sum::<f64>() / n;
        (s - mean)
            / (all.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / if population { n } else { n - 1.0 })
                .sqrt()
    };
    let over = |divisor: f64| if divisor == 0.0 { 0.0 } else { s / divisor };
    match method {
        scaling::Method::Raw(_) => s,
        scaling::Method::MinMax(m) => {
            let (worst, best) =
                if distances { (m.max.map(|x| -x), m.min.map(|x| -x)) } else { (m.min, m.max) };
            match (worst, best) {
                (Some(worst), _) if s <= worst => 0.0,
                (_, Some(best)) if s >= best => 1.0,
                (None, None) if low == high => m.flat.unwrap_or(1.0),
                _ => (s - worst.unwrap_or(low)) / (best.unwrap_or(high) - worst.unwrap_or(low)),
            }
        }
        scaling::Method::Max(_) => over(high.abs().max(low.abs())),
        scaling::Method::ZScore(_) if low == high => 0.0,
        scaling::Method::ZScore(m) => z(m.population),
        scaling::Method::Dbsf(m) if low == high => m.flat.unwrap_or(0.5),
        scaling::Method::Dbsf(m) => 0.5 + z(m.population) / 6.0,
        scaling::Method::L2(_) => over(all.iter().map(|x| x * x).sum::<f64>().sqrt()),
        scaling::Method::Sigmoid(_) => 1.0 / (1.0 + (-s).exp()),
        scaling::Method::Arctan(m) if m.one_sided => 2.0 * s.atan() / PI,
        scaling::Method::Arctan(_) => 0.5 + s.atan() / PI,
    }
}

struct Place {
    rank: usize,
    shared_rank: usize,
    scaled: f64,
}

fn places(request: &RankRequest, list: &CandidateList) -> BTreeMap<String, Place> {
    let distances = list.direction() == Direction::LowerIsBetter;
    let mut chunks: Vec<(String, Vec<f64>)> = Vec::new();
    for (at, id) in list.ids.iter().enumerate() {
        let score = list.scores.get(at).copied().unwrap_or(0.0);
        if list.floor.is_some_and(|floor| if distances { score > floor } else { score < floor }) {
            continue;
        }
        if !chunks.iter().any(|(known, _)| known == id) {
            chunks.push((id.clone(), Vec::new()));
        }
        chunks.iter_mut().find(|(known, _)| known == id).unwrap().1.push(if distances {
            -score
        } else {
            score
        });
    }
    let combiner = list.combiner.or(request.combiner).unwrap().method.unwrap();
    let mut documents: Vec<(String, f64)> =
        chunks.into_iter().map(|(id, scores)| (id, combine(combiner, scores))).collect();
    documents.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap());
    let all: Vec<f64> = documents.iter().map(|document| document.1).collect();
    let scaling = list.scaling.or(request.scaling).unwrap().method.unwrap();
    let place = |at: usize, score: f64| Place {
        rank: at + 1,
        shared_rank: 1 + if list.scores.is_empty() {
            at
        } else {
            all.iter().filter(|&&other| other > score).count()
        },
        scaled: scale(scaling, score, &all, distances),
    };
    documents.iter().enumerate().map(|(at, (id, score))| (id.clone(), place(at, *score))).collect()
}

/// Each document's fused score.
pub fn fuse(request: &RankRequest) -> BTreeMap<String, f64> {
    let weight = |list: &CandidateList| list.weight.unwrap_or(1.0);
    let lists: Vec<_> = request
        .lists
        .iter()
        .filter(|list| weight(list) > 0.0)
        .map(|list| (list, places(request, list)))
        .collect();
    let score = |id: &String| {
        let held: Vec<_> = lists.iter().filter_map(|(list, places)| Some((*list, places.get(id)?))).collect();
        let shares = || held.iter().map(|(list, place)| weight(list) * place.scaled);
        let held_weight: f64 = held.iter().map(|(list, _)| weight(list)).sum();
        let (average, maximum) = (shares().sum::<f64>() / held_weight, highest(shares()));
        match request.fusion.unwrap().method.unwrap() {
            fusion::Method::Rrf(rrf) => held
                .iter()
                .map(|(list, place)| {
                    let rank = if rrf.share_tied_ranks { place.shared_rank } else { place.rank };
                    weight(list) / (list.rrf_k.or(rrf.k).unwrap_or(60.0) + rank as f64)
                })
                .sum(),
            fusion::Method::Average(_) => average,
            fusion::Method::Maximum(_) => maximum,
            fusion::Method::Weighted(w) => {
                let hits = held_weight / lists.iter().map(|(list, _)| weight(list)).sum::<f64>();
                w.avg_weight * average + w.max_weight * maximum + w.hit_weight * hits
            }
            fusion::Method::Sum(sum) => lists
                .iter()
                .map(|(list, places)| {
                    let missing =
                        sum.missing.unwrap_or(lowest(places.values().map(|place| place.scaled)).min(0.0));
                    weight(list) * places.get(id).map_or(missing, |place| place.scaled)
                })
                .sum(),
            fusion::Method::CombMnz(_) => shares().sum::<f64>() * held.len() as f64,
        }
    };
    lists.iter().flat_map(|(_, places)| places.keys()).map(|id| (id.clone(), score(id))).collect()
}

fn document<'r>(request: &'r RankRequest, id: &str) -> &'r Document {
    request.documents.iter().find(|document| document.id == id).unwrap()
}

/// A document's composite score, given every fused score.
pub fn score(request: &RankRequest, fused: &BTreeMap<String, f64>, id: &str) -> f64 {
    let own = document(request, id);
    let global = request.normalization() == Normalization::Global;
    let best = highest(
        fused
            .iter()
            .filter(|(other, _)| global || document(request, other).kind == own.kind)
            .map(|(_, raw)| *raw),
    );
    let base = lowest(fused.values().copied()).min(0.0);
    let relevance = if best == base { 1.0 } else { (fused[id] - base) / (best - base) };
    let mut score = relevance;
    for signal in &request.signals {
        let term = match (own.signals.get(&signal.name), signal.decay) {
            (None, _) => signal.missing,
            (Some(value), None) => *value,
            (Some(value), Some(decay)) => {
                let x = (value - decay.origin()).abs() / decay.half_life;
                match decay.shape() {
                    DecayShape::Gaussian => 0.5_f64.powf(x * x),
                    DecayShape::Linear => (1.0 - x / 2.0).max(0.0),
                    _ => 0.5_f64.powf(x),
                }
            }
        };
        score += signal.weight * (term - relevance);
    }
    score
}

fn cosine(a: &Document, b: &Document) -> f64 {
    let dot = |a: &Document, b: &Document| {
        a.embedding.iter().zip(&b.embedding).map(|(&x, &y)| f64::from(x) * f64::from(y)).sum::<f64>()
    };
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

/// The ids selected, and those passed over with the reason, given every document in score order.
pub fn select(
    request: &RankRequest,
    mut waiting: Vec<(String, f64)>,
) -> (Vec<String>, Vec<(String, String)>) {
    let (mut picked, mut excluded): (Vec<&Document>, _) = (Vec::new(), Vec::new());
    while !waiting.is_empty() && picked.len() < request.top_k.unwrap_or(u32::MAX) as usize {
        let margin = |(id, score): &(String, f64)| match request.mmr_lambda {
            Some(lambda) if !picked.is_empty() => {
                lambda * score
                    - (1.0 - lambda) * highest(picked.iter().map(|pick| cosine(pick, document(request, id))))
            }
            _ => *score,
        };
        let margins: Vec<f64> = waiting.iter().map(margin).collect();
        let best = highest(margins.clone());
        let (id, score) = waiting.remove(margins.iter().position(|&margin| margin == best).unwrap());
        let own = document(request, &id);
        let count = |same: &dyn Fn(&Document) -> bool| picked.iter().filter(|pick| same(pick)).count() as u32;
        let reason = if score < request.min_score() {
            "MIN_SCORE"
        } else if request
            .max_per_kind
            .get(&own.kind)
            .is_some_and(|&cap| count(&|pick| pick.kind == own.kind) >= cap)
        {
            "KIND_FULL"
        } else if !own.group.is_empty()
            && request.max_per_group.is_some_and(|cap| count(&|pick| pick.group == own.group) >= cap)
        {
            "GROUP_FULL"
        } else if request
            .token_budget
            .is_some_and(|most| picked.iter().map(|pick| pick.tokens()).sum::<u32>() + own.tokens() > most)
        {
            "OVER_BUDGET"
        } else {
            picked.push(own);
            continue;
        };
        excluded.push((id, format!("EXCLUSION_REASON_{reason}")));
    }
    (picked.iter().map(|pick| pick.id.clone()).collect(), excluded)
}
