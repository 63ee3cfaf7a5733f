//! Scores runs against judgments, and compares each with the first.

use std::fmt;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::files::{Qrels, Run};
use super::metric::{Metric, Results};
use super::stats::{self, Difference, SIGNIFICANT, mean};
use super::table::{Table, count_queries, fixed, printable, signed};

/// One run's scores.
pub struct Scored {
    pub(super) name: String,
    /// By metric, then by judged query.
    pub(super) values: Vec<Vec<f64>>,
    /// Judged queries that it lacks.
    missing: usize,
    /// Its queries that have no judgments.
    unjudged: usize,
    repeats: bool,
}

impl Scored {
    pub fn new(
        name: &str,
        run: &Run,
        lower_is_better: bool,
        qrels: &Qrels,
        metrics: &[Metric],
        level: i32,
    ) -> Self {
        let depth = metrics.iter().map(|metric| metric.depth()).max().unwrap_or(0);
        let score = |(query, judgments): (&String, _)| {
            let ranking = run.queries.get(query)?;
            let results = Results { ids: &ranking.ids(), scores: &ranking.scores, lower_is_better };
            let (grades, repeats) = results.grades(judgments, depth);
            Some((metrics.iter().map(|metric| metric.score(&grades, judgments, level)).collect(), repeats))
        };
        let by_query: Vec<Option<(Vec<f64>, bool)>> =
            Vec::from_iter(&qrels.queries).into_par_iter().map(score).collect();
        let column = |metric: usize| {
            by_query.iter().map(|query| query.as_ref().map_or(0.0, |query| query.0[metric])).collect()
        };
        let found = by_query.iter().flatten().count();
        Self {
            name: name.to_owned(),
            values: (0..metrics.len()).map(column).collect(),
            missing: by_query.len() - found,
            unjudged: run.queries.len() - found,
            repeats: by_query.iter().flatten().any(|query| query.1),
        }
    }
}

/// What to say of judged queries that `name` lacks, and of its queries that no one judged.
pub(super) fn coverage_notes(name: &str, missing: usize, unjudged: usize) -> impl Iterator<Item = String> {
    let name = printable(name);
    let lacks = format!("{name} lacks {} of those judged; each counts as 0.", count_queries(missing));
    let extra = format!("{name} has {} with no judgments, left out.", count_queries(unjudged));
    [(missing, lacks), (unjudged, extra)].into_iter().filter(|(count, _)| *count > 0).map(|(_, note)| note)
}

pub struct Evaluation {
    pub(super) queries: Vec<String>,
    pub(super) metrics: Vec<Metric>,
    pub(super) runs: Vec<Scored>,
    /// By metric, then by run after the first: the difference and its corrected p-value.
    differences: Vec<Vec<(Difference, f64)>>,
}

impl Evaluation {
    pub fn new(qrels: &Qrels, metrics: Vec<Metric>, runs: Vec<Scored>, seed: u64) -> Self {
        let compare = |metric: usize| {
            let against_first = |run: &Scored| {
                Difference::of(&stats::gains(&run.values[metric], &runs[0].values[metric]), seed)
            };
            let family: Vec<Difference> = runs.iter().skip(1).map(against_first).collect();
            let corrected =
                stats::holm(&family.iter().map(|difference| difference.p_value).collect::<Vec<_>>());
            family.into_iter().zip(corrected).collect()
        };
        let differences = (0..metrics.len()).into_par_iter().map(compare).collect();
        Self { queries: qrels.queries.keys().cloned().collect(), metrics, runs, differences }
    }

    fn metric_table(&self, labels: &[&str]) -> Table {
        Table::new(
            labels.len(),
            labels.iter().map(ToString::to_string).chain(self.metrics.iter().map(Metric::to_string)),
        )
    }

    pub(super) fn means(&self) -> Table {
        let mut table = self.metric_table(&["run"]);
        self.runs
            .iter()
            .for_each(|run| table.push(&[&run.name], run.values.iter().map(|values| fixed(mean(values)))));
        table
    }

    pub fn by_query(&self) -> Table {
        let mut table = self.metric_table(&["query", "run"]);
        for (at, query) in self.queries.iter().enumerate() {
            for run in &self.runs {
                table.push(&[query, &run.name], run.values.iter().map(|values| fixed(values[at])));
            }
        }
        table
    }

    /// With several runs: the table, and a line that says how to read it.
    pub(super) fn comparison(&self) -> Option<(Table, String)> {
        let (first, others) = self.runs.split_first().filter(|(_, others)| !others.is_empty())?;
        let against = format!("against {}", printable(&first.name));
        let mut table = Table::new(2, [&*against, "metric", "difference", "wins", "ties", "losses", "p", ""]);
        for (at, run) in others.iter().enumerate() {
            for (metric, family) in self.metrics.iter().zip(&self.differences) {
                let (Difference { difference, wins, ties, losses, .. }, p) = family[at];
                let [wins, ties, losses] = [wins, ties, losses].map(|count| count.to_string());
                let mark = if p < SIGNIFICANT { "*" } else { "" };
                table.push(
                    &[&run.name, &metric.to_string()],
                    [signed(difference), wins, ties, losses, fixed(p), mark.into()],
                );
            }
        }
        let corrected = match others.len() {
            1 => String::new(),
            count => format!(", with Holm's correction for {count} comparisons"),
        };
        Some((table, format!("* p < {SIGNIFICANT} in a paired randomization test{corrected}.")))
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = vec![format!("Means over {}.", count_queries(self.queries.len()))];
        for run in &self.runs {
            notes.extend(coverage_notes(&run.name, run.missing, run.unjudged));
            notes.extend(run.repeats.then(|| {
                format!("{} repeats ids; each counts once, at its best score.", printable(&run.name))
            }));
        }
        notes
    }

    pub fn to_json(&self, per_query: bool) -> Value {
        let by_metric = |value: &dyn Fn(usize) -> Value| -> Value {
            self.metrics.iter().enumerate().map(|(at, metric)| (metric.to_string(), value(at))).collect()
        };
        let by_run = |skipped: usize, value: &dyn Fn(usize, &Scored) -> Value| -> Value {
            self.runs.iter().skip(skipped).enumerate().map(|(at, run)| (&*run.name, value(at, run))).collect()
        };
        let compared = |run: usize, metric: usize| {
            let (difference, corrected) = self.differences[metric][run];
            let mut value = json!(Difference { p_value: corrected, ..difference });
            value["p_uncorrected"] = json!(difference.p_value);
            value
        };
        let mut all = json!({
            "runs": by_run(0, &|_, run| by_metric(&|metric| json!(mean(&run.values[metric])))),
            "queries": self.queries.len(),
            "missing_queries": by_run(0, &|_, run| json!(run.missing)),
            "unjudged_queries": by_run(0, &|_, run| json!(run.unjudged)),
            "baseline": self.runs.first().map(|run| &run.name),
            "comparisons": by_run(1, &|run, _| by_metric(&|metric| compared(run, metric))),
        });
        if per_query {
            all["per_query"] = by_run(0, &|_, run| {
                let row = |at: usize| by_metric(&|metric| json!(run.values[metric][at]));
                self.queries.iter().enumerate().map(|(at, query)| (&**query, row(at))).collect()
            });
        }
        all
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.means())?;
        if let Some((table, legend)) = self.comparison() {
            writeln!(out, "{table}\n{legend}")?;
        }
        self.notes().iter().try_for_each(|note| writeln!(out, "{note}"))
    }
}
