//! The input and the ranking parameters that `fuse`, `rank` and `tune` share. Flags carry the contract's names.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use rayon::prelude::*;

use super::input::{self, RUN_HELP, RunFile};
use super::output::remark;
use crate::config::{Flag, Overrides, Settings};
use crate::eval::files::read_requests;
use crate::eval::queries::Source;

#[derive(Args)]
pub struct Pipeline {
    #[arg(value_name = "RUN", help = RUN_HELP, required_unless_present = "requests", value_hint = clap::ValueHint::FilePath)]
    pub runs: Vec<RunFile>,
    /// Reads stream requests, as grpcurl sends them, in place of runs. They can carry documents and signals
    #[arg(long, value_name = "FILE", conflicts_with = "runs")]
    pub requests: Option<PathBuf>,
    /// Takes what the flags leave unset from this configuration
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A profile of that configuration
    #[arg(long, value_name = "NAME", requires = "config")]
    profile: Option<String>,

    /// rrf (the default), sum, comb_mnz, average, maximum or weighted; with parameters, as in rrf:k=20
    #[arg(long, value_name = "METHOD", help_heading = FUSION)]
    fusion: Option<String>,
    /// raw, min_max, max, z_score, dbsf, l2, sigmoid or arctan; with parameters, as in min_max:min=0,max=1
    #[arg(long, value_name = "METHOD", help_heading = FUSION)]
    scaling: Option<String>,
    /// Pools a repeated id: log_sum_exp (the default), max, avg, sum or weighted_top_k; with parameters, as in
    /// log_sum_exp:temperature=50
    #[arg(long, value_name = "METHOD", help_heading = FUSION)]
    combiner: Option<String>,
    /// The most results for a query [default: all]
    #[arg(long, value_name = "N", help_heading = FUSION)]
    top_k: Option<String>,

    /// How much a list counts; 0 leaves it out
    #[arg(long, value_name = "NAME=W", help_heading = LISTS)]
    weight: Vec<String>,
    /// The kind of content that a list holds
    #[arg(long, value_name = "NAME=KIND", help_heading = LISTS)]
    kind: Vec<String>,
    /// Drops a list's scores that are worse than this
    #[arg(long, value_name = "NAME=SCORE", help_heading = LISTS)]
    floor: Vec<String>,
    /// A list's own k for RRF
    #[arg(long, value_name = "NAME=K", help_heading = LISTS)]
    rrf_k: Vec<String>,
    /// A list's own scaling
    #[arg(long, value_name = "NAME=METHOD", help_heading = LISTS)]
    list_scaling: Vec<String>,
    /// A list's own combiner
    #[arg(long, value_name = "NAME=METHOD", help_heading = LISTS)]
    list_combiner: Vec<String>,
    #[command(flatten)]
    directions: Directions,
}

const FUSION: &str = "Fusion";
const LISTS: &str = "Each list, by its name";
const RANK: &str = "Rank";

#[derive(Args)]
pub struct Directions {
    /// The list's scores are distances
    #[arg(long, value_name = "NAME", help_heading = LISTS)]
    lower_is_better: Vec<String>,
    /// The list's scores are similarities, even if they rise with rank
    #[arg(long, value_name = "NAME", help_heading = LISTS)]
    higher_is_better: Vec<String>,
}

impl Directions {
    pub fn flags(&self) -> impl Iterator<Item = Flag> {
        let lower = self.lower_is_better.iter().map(|list| Flag::direction("lower_is_better", list));
        lower.chain(self.higher_is_better.iter().map(|list| Flag::direction("higher_is_better", list)))
    }
}

#[derive(Args, Default)]
pub struct RankFlags {
    /// per_kind (the default) or global
    #[arg(long, value_name = "RULE", help_heading = RANK)]
    normalization: Option<String>,
    /// A term of the score, as in quality=0.2 or age:weight=0.1,decay.half_life=30,decay.origin=0
    #[arg(long, value_name = "NAME=W", help_heading = RANK)]
    signal: Vec<String>,
    /// Drops results whose score, from 0 to 1, is lower
    #[arg(long, value_name = "SCORE", help_heading = RANK)]
    min_score: Option<String>,
    /// The most tokens to select
    #[arg(long, value_name = "N", help_heading = RANK)]
    token_budget: Option<String>,
    /// The most results from one group
    #[arg(long, value_name = "N", help_heading = RANK)]
    max_per_group: Option<String>,
    /// The most results of one kind
    #[arg(long, value_name = "KIND=N", help_heading = RANK)]
    max_per_kind: Vec<String>,
    /// Selects by maximal marginal relevance, with this weight, from 0 to 1, on the score
    #[arg(long, value_name = "LAMBDA", help_heading = RANK)]
    mmr_lambda: Option<String>,
}

impl Pipeline {
    /// Validates the flags, then the configuration, and only then reads the lists. `more` are the command's
    /// own flags, by field.
    pub fn load(
        &self,
        rank: &RankFlags,
        more: &[(&str, &Option<String>)],
    ) -> Result<(Source, Overrides, Settings)> {
        let overrides = Overrides::new(&self.flags(rank, more)?)?;
        let parsed = self.config.as_deref().map(input::config).transpose()?;
        parsed.iter().flat_map(|parsed| &parsed.warnings).for_each(remark);
        let settings = parsed.map(|parsed| parsed.settings).unwrap_or_default();
        let source = if let Some(path) = &self.requests {
            Source::Requests { file: input::shown(path), queries: input::read(path, read_requests)? }
        } else {
            ensure!(rank.signal.is_empty(), "--signal needs --requests, since a run carries no signals");
            let runs: Vec<_> = self.runs.par_iter().map(|run| Ok((run.name.clone(), run.read()?))).collect();
            Source::Runs(runs.into_iter().collect::<Result<_>>()?)
        };
        Ok((source, overrides, settings))
    }

    fn flags(&self, rank: &RankFlags, more: &[(&str, &Option<String>)]) -> Result<Vec<Flag>> {
        let of_request = [
            ("profile", &self.profile),
            ("fusion", &self.fusion),
            ("scaling", &self.scaling),
            ("combiner", &self.combiner),
            ("top_k", &self.top_k),
            ("normalization", &rank.normalization),
            ("min_score", &rank.min_score),
            ("token_budget", &rank.token_budget),
            ("max_per_group", &rank.max_per_group),
            ("mmr_lambda", &rank.mmr_lambda),
        ];
        let of_lists = [
            ("weight", "weight", &self.weight),
            ("kind", "kind", &self.kind),
            ("floor", "floor", &self.floor),
            ("rrf-k", "rrf_k", &self.rrf_k),
            ("list-scaling", "scaling", &self.list_scaling),
            ("list-combiner", "combiner", &self.list_combiner),
        ];
        let of_request = of_request
            .iter()
            .chain(more)
            .filter_map(|(field, text)| Some(Flag::request(field, text.as_ref()?)));
        let of_lists = of_lists
            .into_iter()
            .flat_map(|(name, field, texts)| texts.iter().map(move |text| Flag::list(name, field, text)));
        of_request
            .chain(of_lists)
            .chain(self.directions.flags().map(Ok))
            .chain(rank.signal.iter().map(|text| Flag::signal(text)))
            .chain(rank.max_per_kind.iter().map(|text| Flag::max_per_kind(text)))
            .collect()
    }
}
