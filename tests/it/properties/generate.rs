//! Seeded requests, as JSON. Few ids and few scores make repeats and ties common.

use fastrand::Rng;
use serde_json::{Value, json};

/// Eighths, whose sums are exact, so that the reference and the engine see the same ties.
pub const ORDINARY: &[f64] = &[-1.5, -0.25, -0.0, 0.0, 0.125, 0.25, 0.5, 0.625, 0.875, 1.0, 3.0, 12.5];
pub const EXTREME: &[f64] =
    &[-1e100, -1.0, -1e-200, -5e-324, 0.0, 5e-324, 1e-300, 1e-170, 0.1, 1.0, 1.0000000000000002, 1e17, 1e100];

pub struct Generator {
    pub rng: Rng,
    numbers: &'static [f64],
}

impl Generator {
    pub fn new(seed: u64, numbers: &'static [f64]) -> Self {
        Self { rng: Rng::with_seed(seed), numbers }
    }

    fn number(&mut self) -> f64 {
        *self.rng.choice(self.numbers).unwrap()
    }

    fn positive(&mut self) -> f64 {
        std::iter::repeat_with(|| self.number()).find(|&number| number > 0.0).unwrap()
    }

    fn one_of<const N: usize>(&mut self, choices: [Value; N]) -> Value {
        self.rng.choice(choices).unwrap()
    }

    /// Null, which means unset, but for one time in `odds`.
    fn rarely<T: Into<Value>>(&mut self, odds: u32, make: impl FnOnce(&mut Self) -> T) -> Value {
        if self.rng.u32(..odds) == 0 { make(self).into() } else { Value::Null }
    }

    fn combiner(&mut self, distances: bool) -> Value {
        let top = json!({"k": self.rng.u32(1..4), "decay": 0.5, "normalize": distances || self.rng.bool()});
        let smooth = json!({"temperature": self.rarely(2, Self::positive)});
        let adding = if distances { json!({"max": {}}) } else { json!({"sum": {}}) };
        self.one_of([
            adding,
            json!({"max": {}}),
            json!({"avg": {}}),
            json!({"log_sum_exp": smooth}),
            json!({"weighted_top_k": top}),
        ])
    }

    fn scaling(&mut self) -> Value {
        let (flag, flat, low) = (self.rng.bool(), self.rarely(2, Self::number), self.number().min(0.5));
        let bounds = json!({"min": self.rarely(2, |_| low), "max": self.rarely(2, |_| 0.875), "flat": flat});
        self.one_of([
            json!({"raw": {}}),
            json!({"min_max": bounds}),
            json!({"max": {}}),
            json!({"z_score": {"population": flag}}),
            json!({"dbsf": {"population": flag, "flat": flat}}),
            json!({"l2": {}}),
            json!({"sigmoid": {}}),
            json!({"arctan": {"one_sided": flag}}),
        ])
    }

    fn fusion(&mut self) -> Value {
        let rrf = json!({"k": self.rarely(2, Self::positive), "share_tied_ranks": self.rng.bool()});
        let sum = json!({"missing": self.rarely(3, Self::number)});
        self.one_of([
            json!({"rrf": rrf}),
            json!({"average": {}}),
            json!({"maximum": {}}),
            json!({"weighted": {"avg_weight": 0.5, "max_weight": 0.375, "hit_weight": 0.125}}),
            json!({"sum": sum}),
            json!({"comb_mnz": {}}),
        ])
    }

    fn list(&mut self, name: String, ids: usize, may_lack_scores: bool) -> Value {
        let length = self.rng.usize(..=ids * 3 / 2);
        let mut members: Vec<String> = (0..length).map(|_| format!("d{}", self.rng.usize(..ids))).collect();
        if self.rng.bool() {
            let mut seen = std::collections::HashSet::new();
            members.retain(|id| seen.insert(id.clone()));
        }
        let weight = self.rarely(2, |this| this.number().abs());
        if may_lack_scores && self.rng.u32(..4) == 0 {
            return json!({"name": name, "ids": members, "weight": weight});
        }
        let direction = self.rng.u32(..3);
        let mut scores: Vec<f64> = members.iter().map(|_| self.number()).collect();
        if direction == 0 || self.rng.bool() {
            scores.sort_by(|a, b| if direction == 2 { a.total_cmp(b) } else { b.total_cmp(a) });
        }
        json!({
            "name": name, "ids": members, "scores": scores, "direction": direction, "weight": weight,
            "floor": self.rarely(4, Self::number),
            "combiner": if direction == 2 { self.combiner(true) } else { self.rarely(3, |this| this.combiner(false)) },
            "scaling": self.rarely(4, Self::scaling),
            "rrf_k": self.rarely(5, Self::positive),
        })
    }

    /// A valid `FuseRequest` over the ids `d0`, `d1` and so on, and how many of those there are.
    pub fn fuse(&mut self) -> (Value, usize) {
        let (fusion, ids) = (self.fusion(), self.rng.choice([2, 6, 12, 70]).unwrap());
        let by_rank = fusion.get("rrf").is_some();
        let lists: Vec<Value> =
            (0..self.rng.usize(..6)).map(|at| self.list(format!("l{at}"), ids, by_rank)).collect();
        (
            json!({"lists": lists, "fusion": fusion, "scaling": self.scaling(), "combiner": self.combiner(false)}),
            ids,
        )
    }

    /// A valid `RankRequest`, with no rule of selection.
    pub fn rank(&mut self) -> Value {
        let (mut request, ids) = self.fuse();
        let dimensions = self.rng.choice([2, 19]).unwrap();
        let document = |this: &mut Self, id: usize| {
            let mut signals =
                json!({"age": this.number(), "trust": f64::from(this.rng.u8(..5)) / 4.0, "unused": 7});
            signals.as_object_mut().unwrap().retain(|_, _| this.rng.u32(..4) > 0);
            let size =
                if this.numbers == EXTREME { this.rng.choice([0.0, 1e-44, 1.0, 3e38]).unwrap() } else { 1.0 };
            let embedding: Vec<f32> = (0..dimensions).map(|_| size * (this.rng.f32() * 2.0 - 1.0)).collect();
            json!({
                "id": format!("d{id}"), "kind": this.rng.choice(["", "faq", "file"]), "group": this.rng.choice(["", "g", "h"]),
                "tokens": this.rng.u32(..40), "signals": signals, "embedding": embedding,
            })
        };
        request["documents"] = (0..ids).map(|id| document(self, id)).collect();
        request["normalization"] = self.rng.u32(..3).into();
        let decay =
            json!({"half_life": self.positive(), "origin": self.number(), "shape": self.rng.u32(..4)});
        let signals = [
            json!({"name": "age", "weight": 0.3, "decay": decay}),
            json!({"name": "trust", "weight": 0.7, "missing": 0.5}),
        ];
        request["signals"] = signals.into_iter().filter(|_| self.rng.bool()).collect();
        request
    }

    pub fn add_rules(&mut self, request: &mut Value) {
        request["min_score"] = self.rarely(3, |this| this.rng.f64() / 2.0);
        request["token_budget"] = self.rarely(3, |this| this.rng.u32(..900));
        request["max_per_group"] = self.rarely(3, |this| this.rng.u32(1..4));
        request["max_per_kind"] = self.rarely(3, |this| json!({"faq": this.rng.u32(..3)}));
        request["mmr_lambda"] = self.rarely(3, |this| this.rng.choice([0.0, 0.37, 0.71, 1.0]));
        request["top_k"] = self.rarely(2, |this| this.rng.u32(1..12));
    }
}
