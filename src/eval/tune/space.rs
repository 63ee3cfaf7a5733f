//! The settings that the search may try. They follow from the queries' shape, never from the judgments.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::case::Case;
use crate::config::{Flag, Overrides};
use crate::proto::{Normalization, RankRequest, Signal};
use crate::wire::{Rpc, quote};

/// Each fusion with its scaling. Of two that do about as well, the search takes the earlier.
const METHODS: &[(&str, &str)] = &[
    ("rrf", ""),
    ("rrf:k=20", ""),
    ("rrf:k=5", ""),
    ("rrf:k=1", ""),
    ("rrf:k=200", ""),
    ("sum", "min_max"),
    ("sum", "z_score"),
    ("sum", "dbsf"),
    ("sum", "max"),
    ("sum", "l2"),
    ("comb_mnz", "min_max"),
    ("weighted", "min_max"),
    ("average", "min_max"),
    ("maximum", "min_max"),
    ("maximum", "sigmoid"),
    ("maximum", "raw"),
];

const COMBINERS: &[&str] = &[
    "max",
    "log_sum_exp",
    "log_sum_exp:temperature=0.3",
    "log_sum_exp:temperature=10",
    "log_sum_exp:temperature=50",
    "avg",
    "sum",
    "weighted_top_k",
    "weighted_top_k:k=3,decay=0.3",
    "weighted_top_k:k=2,decay=0.1",
    "weighted_top_k:k=2,decay=0.03",
    "weighted_top_k:k=3,decay=0.3,normalize=true",
    "weighted_top_k:k=5,decay=0.7,normalize=true",
];

/// In hundredths.
const SHARES: [u8; 11] = [0, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100];
const SIGNAL_WEIGHTS: [u8; 11] = [0, 2, 5, 10, 15, 20, 30, 40, 50, 65, 80];

/// Changes to the present settings. The default changes nothing.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Point {
    method: Option<usize>,
    combiner: Option<usize>,
    normalization: Option<Normalization>,
    /// By list, in hundredths.
    weights: Option<Vec<u8>>,
    /// By signal, in hundredths.
    signals: Option<Vec<u8>>,
}

/// One thing to vary.
#[derive(Clone, Copy)]
pub(super) enum Axis {
    Combiner,
    Normalization,
    Weight(usize),
    Method,
    Signal(usize),
}

/// A value on an axis.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(untagged)]
pub enum Setting {
    Named(String),
    Weight(f64),
}

pub(super) struct Space {
    pub axes: Vec<Axis>,
    /// Where a search begins.
    pub starts: Vec<Point>,
    /// Each named list, with its present weight.
    pub lists: IndexMap<String, f64>,
    /// What cannot be searched, and why.
    pub notes: Vec<String>,
    methods: Vec<RankRequest>,
    combiners: Vec<RankRequest>,
    /// A weight of 0 stands for one that only the documents have.
    signals: Vec<Signal>,
    /// Those of `[broker]`, which a profile with none of its own gets.
    inherited_signals: Vec<Signal>,
}

fn from_flags(flags: &[(&str, &str)]) -> RankRequest {
    let set =
        flags.iter().filter(|(_, text)| !text.is_empty()).map(|(field, text)| Flag::request(field, text));
    set.collect::<Result<Vec<_>, _>>()
        .and_then(|flags| Overrides::new(&flags))
        .expect("the grid is valid")
        .params
}

impl Space {
    pub fn new(cases: &[&Case<'_>], rpc: Rpc, broker: &RankRequest) -> Self {
        let all_lists = || cases.iter().flat_map(|case| &case.query.params.lists);
        let mut lists = IndexMap::new();
        for list in all_lists() {
            lists.entry(list.name.clone()).or_insert(list.weight.unwrap_or(1.0));
        }
        let several = cases.iter().any(|case| case.query.params.lists.len() > 1);
        let (mut axes, mut notes) = (Vec::new(), Vec::new());
        let unnamed = lists.shift_remove("").is_some();
        if unnamed && several {
            notes.push(
                "List weights were not searched: a profile matches lists by name, and some have none.".into(),
            );
        }
        let documents = cases.iter().flat_map(|case| case.query.documents);
        let kinds = all_lists().map(|list| &*list.kind).chain(documents.map(|document| document.kind));
        let has_kinds = rpc == Rpc::Rank && kinds.collect::<BTreeSet<_>>().len() > 1;
        let signals = if rpc == Rpc::Rank { signals(cases, &mut notes) } else { Vec::new() };

        axes.extend(cases.iter().any(|case| case.repeats).then_some(Axis::Combiner));
        axes.extend(has_kinds.then_some(Axis::Normalization));
        if several && !unnamed {
            // One of two weights settles the other.
            axes.extend((0..if lists.len() == 2 { 1 } else { lists.len() }).map(Axis::Weight));
        }
        axes.extend((several || has_kinds || !signals.is_empty()).then_some(Axis::Method));
        axes.extend((0..signals.len()).map(Axis::Signal));

        // Good weights for one fusion are poor ones for another, so a search from one start can be trapped.
        let with =
            |method| Point { method: METHODS.iter().position(|known| *known == method), ..Point::default() };
        let mut starts = vec![Point::default()];
        starts.extend(several.then(|| with(("sum", "min_max"))));
        starts.extend(has_kinds.then(|| with(("maximum", "raw"))));
        let methods = METHODS
            .iter()
            .map(|&(fusion, scaling)| from_flags(&[("fusion", fusion), ("scaling", scaling)]))
            .collect();
        let combiners = COMBINERS.iter().map(|&combiner| from_flags(&[("combiner", combiner)])).collect();
        Self {
            axes,
            starts,
            lists,
            notes,
            methods,
            combiners,
            signals,
            inherited_signals: broker.signals.clone(),
        }
    }

    pub fn title(&self, axis: Axis) -> String {
        match axis {
            Axis::Combiner => "combiner".into(),
            Axis::Normalization => "normalization".into(),
            Axis::Method => "fusion, scaling".into(),
            Axis::Weight(at) => format!("weight of {}", self.lists.keys()[at]),
            Axis::Signal(at) => format!("weight of the signal {}", self.signals[at].name),
        }
    }

    /// The points that differ from `from` on `axis` alone.
    pub fn along(&self, axis: Axis, from: &Point) -> Vec<(Setting, Point)> {
        let named = |name: &str, point| (Setting::Named(name.trim_end_matches(", ").into()), point);
        let weighed = |weight: u8, point| (Setting::Weight(fraction(weight)), point);
        match axis {
            Axis::Combiner => COMBINERS
                .iter()
                .zip(0..)
                .map(|(name, at)| named(name, Point { combiner: Some(at), ..from.clone() }))
                .collect(),
            Axis::Normalization => [("per_kind", Normalization::PerKind), ("global", Normalization::Global)]
                .map(|(name, rule)| named(name, Point { normalization: Some(rule), ..from.clone() }))
                .into(),
            Axis::Method => {
                let method = |((fusion, scaling), at)| {
                    named(&format!("{fusion}, {scaling}"), Point { method: Some(at), ..from.clone() })
                };
                METHODS.iter().copied().zip(0..).map(method).collect()
            }
            Axis::Weight(at) => SHARES
                .map(|share| {
                    weighed(share, Point { weights: Some(self.shares(from, at, share)), ..from.clone() })
                })
                .into(),
            Axis::Signal(at) => {
                let present =
                    || self.signals.iter().map(|signal| (100.0 * signal.weight).round() as u8).collect();
                let with = |weight| {
                    let mut signals = from.signals.clone().unwrap_or_else(present);
                    signals[at] = weight;
                    weighed(weight, Point { signals: Some(signals), ..from.clone() })
                };
                SIGNAL_WEIGHTS.map(with).into()
            }
        }
    }

    /// Gives the list `at` this `share`, and the others the rest in their proportions at `from`.
    fn shares(&self, from: &Point, at: usize, share: u8) -> Vec<u8> {
        let mut weights: Vec<f64> = match &from.weights {
            Some(weights) => weights.iter().copied().map(f64::from).collect(),
            None => self.lists.values().copied().collect(),
        };
        weights[at] = 0.0;
        if weights.iter().all(|&weight| weight == 0.0) {
            weights.fill(1.0);
            weights[at] = 0.0;
        }
        // Round weights read well, and let the folds share their trials.
        let step = if weights.len() <= 6 { 5.0 } else { 1.0 };
        let (rest, total) = (f64::from(100 - share), weights.iter().sum::<f64>());
        let mut shares: Vec<u8> =
            weights.iter().map(|weight| ((weight / total * rest / step).round() * step) as u8).collect();
        shares[at] = share;
        shares
    }

    pub fn apply(&self, point: &Point, present: &RankRequest) -> RankRequest {
        let mut params = present.clone();
        if let Some(at) = point.method {
            (params.fusion, params.scaling) = (self.methods[at].fusion, self.methods[at].scaling);
        }
        params.combiner = point.combiner.map_or(params.combiner, |at| self.combiners[at].combiner);
        params.normalization = point.normalization.map_or(params.normalization, i32::from);
        if let Some(weights) = &point.weights {
            for list in &mut params.lists {
                list.weight =
                    self.lists.get_index_of(&list.name).map(|at| fraction(weights[at])).or(list.weight);
            }
        }
        if let Some(weights) = &point.signals {
            // A query keeps its own decay, whose origin may be the time at which it was asked.
            let weighted = |(known, &weight): (&Signal, &u8)| {
                let own = present.signals.iter().find(|own| own.name == known.name).unwrap_or(known);
                Signal { weight: fraction(weight), ..own.clone() }
            };
            params.signals =
                self.signals.iter().zip(weights).filter(|(_, weight)| **weight > 0).map(weighted).collect();
            if params.signals.is_empty() {
                params.signals.clone_from(&self.inherited_signals);
            }
        }
        params
    }
}

fn fraction(hundredths: u8) -> f64 {
    f64::from(hundredths) / 100.0
}

/// The signals that the settings name, and those of the documents that need no decay.
fn signals(cases: &[&Case<'_>], notes: &mut Vec<String>) -> Vec<Signal> {
    let mut signals = IndexMap::new();
    for signal in cases.iter().flat_map(|case| &case.query.params.signals) {
        signals.entry(&*signal.name).or_insert_with(|| signal.clone());
    }
    let mut fractions = BTreeMap::new();
    for &(name, value) in
        cases.iter().flat_map(|case| case.query.documents).flat_map(|document| document.signals)
    {
        *fractions.entry(name).or_insert(true) &= (0.0..=1.0).contains(&value);
    }
    fractions.retain(|name, _| !name.is_empty() && !signals.contains_key(name));
    for (name, is_fraction) in fractions {
        if is_fraction {
            signals.insert(name, Signal { name: name.into(), ..Signal::default() });
        } else {
            notes.push(format!(
                "The signal {} was not searched: its values leave 0 to 1. Give it a decay with --signal.",
                quote(name)
            ));
        }
    }
    signals.into_values().collect()
}
