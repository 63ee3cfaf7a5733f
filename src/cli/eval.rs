//! `rankmeld eval`.

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexSet;
use rayon::prelude::*;

use super::input::{self, RUN_HELP, RunFile};
use super::output;
use super::params::Directions;
use crate::config::Overrides;
use crate::eval::compare::{Evaluation, Scored};
use crate::eval::files::read_qrels;
use crate::eval::metric::Metric;
use crate::eval::queries::{direction, named_lists};
use crate::eval::report;
use crate::proto::Direction;

pub const EXAMPLES: &str = "Examples:
  rankmeld eval --qrels qrels.txt vector.run fused.run
  rankmeld eval --qrels qrels.txt --metric ndcg@10,recall@100 --relevance-level 2 --json a.run b.run
  rankmeld fuse a.run b.run | rankmeld eval --qrels qrels.txt a.run fused=- --report report.html";

pub const METRICS: &str =
    "ndcg, map, mrr, precision, recall, success or judged, with any cutoff, as in ndcg@10";

/// The flags that `eval` and `tune` share.
#[derive(clap::Args)]
pub struct Judging {
    /// The judgments: TREC qrels, BEIR's qrels, or JSON {query: {document: grade}}
    #[arg(long, value_name = "FILE")]
    pub qrels: PathBuf,
    /// The least grade that is relevant. nDCG uses the grades themselves
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(i32).range(0..))]
    pub relevance_level: i32,
    /// Seeds the tests of significance, and the folds of tune
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Prints JSON
    #[arg(long)]
    pub json: bool,
    /// Also writes a self-contained HTML page with plots
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
}

impl Judging {
    pub fn write_report(&self, page: impl FnOnce() -> String) -> Result<()> {
        self.report
            .as_ref()
            .map_or(Ok(()), |path| output::write_file(path, |out| Ok(out.write_all(page().as_bytes())?)))
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "RUN", help = RUN_HELP, required = true, value_hint = clap::ValueHint::FilePath)]
    runs: Vec<RunFile>,
    #[command(flatten)]
    judging: Judging,
    #[arg(short, long, help = METRICS, value_delimiter = ',', default_value = "ndcg@10,map,mrr,recall@100")]
    metric: Vec<Metric>,
    /// Adds each query's scores
    #[arg(long)]
    per_query: bool,
    #[command(flatten)]
    directions: Directions,
}

pub fn run(args: &Args) -> Result<()> {
    let Args { runs, judging, .. } = args;
    input::check_files(runs, &[Some(&judging.qrels)], &[judging.report.as_ref()])?;
    judging.report.iter().try_for_each(|path| output::check_side_file(path))?;
    let overrides = Overrides::new(&Vec::from_iter(args.directions.flags()))?;
    let lists = named_lists(runs.iter().map(|run| &run.name));
    overrides.check_names(lists.lists.iter())?;
    let metrics = Vec::from_iter(args.metric.iter().copied().collect::<IndexSet<_>>());
    let qrels = input::read(&judging.qrels, read_qrels)?;

    // Each run is dropped once scored, so that memory does not grow with their number.
    let scored = runs.par_iter().zip(overrides.onto(&lists).lists).map(|(file, list)| {
        let run = file.read()?;
        let lower_is_better = direction(&file.name, &run, list.direction())? == Direction::LowerIsBetter;
        Ok(Scored::new(&file.name, &run, lower_is_better, &qrels, &metrics, judging.relevance_level))
    });
    let scored = scored.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
    let evaluation = Evaluation::new(&qrels, metrics, scored, judging.seed);

    judging.write_report(|| report::evaluation(&evaluation))?;
    if judging.json {
        output::print_json(&evaluation.to_json(args.per_query))
    } else if args.per_query {
        output::print(format!("{}\n{evaluation}", evaluation.by_query()))
    } else {
        output::print(evaluation.to_string())
    }
}
