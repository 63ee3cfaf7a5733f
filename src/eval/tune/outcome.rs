//! What a search found, as text and as JSON.

use serde_json::{Value, json};

use super::{Goal, Setting};
use crate::config::profile_toml;
use crate::eval::stats::{Difference, mean};
use crate::eval::table::{Table, count_queries, fixed, signed};
use crate::proto::RankRequest;
use crate::wire::Rpc;

/// The quality on all queries as one setting varies, with the others at their best.
pub struct Sweep {
    pub title: String,
    pub values: Vec<(Setting, f64)>,
}

pub struct Tuning {
    pub goal: Goal,
    pub(super) rounds: usize,
    pub(super) trials: usize,
    pub queries: Vec<String>,
    /// By query.
    pub present: Vec<f64>,
    pub held_out: Vec<f64>,
    /// The best settings' quality on the queries that chose them.
    pub(super) fitted: f64,
    pub(super) alone: Vec<(String, f64)>,
    pub(super) difference: Difference,
    pub(super) interval: [f64; 2],
    pub(super) best: RankRequest,
    /// The present settings, where the gain is within noise.
    pub(super) kept: Option<RankRequest>,
    pub sweeps: Vec<Sweep>,
    pub notes: Vec<String>,
}

impl Tuning {
    /// The recommended settings.
    pub fn profile(&self) -> &RankRequest {
        self.kept.as_ref().unwrap_or(&self.best)
    }

    fn rpc(&self) -> &'static str {
        if self.goal.rpc == Rpc::Fuse { "Fuse" } else { "Rank" }
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new(1, ["settings", &self.goal.metric.to_string()]);
        self.alone.iter().for_each(|(name, value)| table.push(&[&format!("{name} alone")], [fixed(*value)]));
        table.push(&["present"], [fixed(mean(&self.present))]);
        table.push(&["tuned, held out"], [fixed(mean(&self.held_out))]);
        table
    }

    pub fn gain(&self) -> String {
        let Difference { difference, wins, ties, losses, p_value } = self.difference;
        let [difference, low, high] = [difference, self.interval[0], self.interval[1]].map(signed);
        format!(
            "Gain {difference} (95% interval {low} to {high}, p {p_value:.4}); wins {wins}, ties {ties}, losses {losses}."
        )
    }

    pub fn method(&self) -> String {
        let (Goal { folds, seed, level, .. }, queries) = (self.goal, count_queries(self.queries.len()));
        let (rpc, trials, rounds) = (self.rpc(), self.trials, self.rounds);
        format!(
            "{rpc} on {queries}, relevance level {level}; {trials} settings tried; {rounds} x {folds} folds, seed {seed}."
        )
    }

    pub fn verdict(&self) -> &'static str {
        match self.kept {
            Some(_) => "Keep the present settings: any gain is within noise.",
            None => "Use the tuned settings.",
        }
    }

    /// The measurement, for a comment above the profile.
    pub fn comment(&self) -> String {
        let (present, held_out) = (fixed(mean(&self.present)), fixed(mean(&self.held_out)));
        let which = if self.kept.is_some() { "The present settings, kept" } else { "Tuned" };
        let metric = self.goal.metric;
        format!(
            "{which} by rankmeld tune: {metric} {present} at present, {held_out} tuned and held out.\n{}\n{}",
            self.gain(),
            self.method()
        )
    }

    /// `name` is the profile's.
    pub fn to_text(&self, name: &str) -> String {
        let notes: String = self.notes.iter().map(|note| format!("{note}\n")).collect();
        let profile =
            if self.kept.is_some() { String::new() } else { format!("\n{}", profile_toml(name, &self.best)) };
        format!(
            "{}\n{}\n{}\n{notes}\n{}\n{profile}",
            self.table(),
            self.gain(),
            self.method(),
            self.verdict()
        )
    }

    pub fn to_json(&self, name: &str) -> Value {
        let Difference { difference, wins, ties, losses, p_value } = self.difference;
        json!({
            "default": mean(&self.present),
            "held_out": mean(&self.held_out),
            "recommend": if self.kept.is_some() { "default" } else { "tuned" },
            "metric": self.goal.metric.to_string(),
            "gain": difference,
            "interval": self.interval,
            "p_value": p_value,
            "wins": wins,
            "ties": ties,
            "losses": losses,
            "lists": self.alone.iter().cloned().collect::<Value>(),
            "fitted": self.fitted,
            "rpc": self.rpc(),
            "queries": self.queries.len(),
            "folds": self.goal.folds,
            "rounds": self.rounds,
            "seed": self.goal.seed,
            "trials": self.trials,
            "profile": profile_toml(name, self.profile()),
            "best_found": profile_toml(name, &self.best),
            "sweeps": self.sweeps.iter().map(|sweep| (&*sweep.title, json!(sweep.values))).collect::<Value>(),
            "notes": self.notes,
        })
    }
}
