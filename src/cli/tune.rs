//! `rankmeld tune`.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::eval::{Judging, METRICS};
use super::params::{Pipeline, RankFlags};
use super::{input, output};
use crate::config::{self, OnClash};
use crate::eval::files::read_qrels;
use crate::eval::metric::Metric;
use crate::eval::report;
use crate::eval::tune::{self, Goal, Tuning};
use crate::proto::RankRequest;
use crate::wire::{Rpc, quote};

pub const EXAMPLES: &str = "The ranking flags, or --config and --profile, give the present settings.

Examples:
  rankmeld tune --qrels qrels.txt keyword.run vector.run
  rankmeld tune --qrels qrels.txt keyword.run vector.run --output rankmeld.toml --name docs --report tune.html
  rankmeld tune --qrels qrels.txt --requests queries.jsonl --config rankmeld.toml --profile docs";

#[derive(Clone, Copy, clap::ValueEnum)]
enum RpcName {
    Fuse,
    Rank,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    judging: Judging,
    #[arg(short, long, help = METRICS, default_value = "ndcg@10")]
    metric: Metric,
    /// Adds the recommended settings to this configuration file as a profile, and keeps all that it holds
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The new profile's name
    #[arg(long, value_name = "PROFILE", default_value = "tuned", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    /// Takes the name even if a profile has it; that one stays, as PROFILE-old-1
    #[arg(long, requires = "output")]
    replace: bool,
    /// How many folds the cross-validation has
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(2..))]
    folds: u16,
    /// The RPC to tune for [default: rank if there are kinds, documents or rules of selection, otherwise fuse]
    #[arg(long, ignore_case = true)]
    rpc: Option<RpcName>,
    #[command(flatten)]
    pipeline: Pipeline,
    #[command(flatten)]
    rank: RankFlags,
}

pub fn run(args: &Args) -> Result<()> {
    let (Args { judging, name, .. }, Pipeline { runs, requests, config, .. }) = (args, &args.pipeline);
    // The output may be the configuration, to which it adds.
    let inputs = [Some(&judging.qrels), requests.as_ref(), config.as_ref()];
    input::check_files(runs, &inputs[..2], &[args.output.as_ref(), judging.report.as_ref()])?;
    input::check_files(runs, &inputs, &[judging.report.as_ref()])?;
    args.output.iter().chain(&judging.report).try_for_each(|path| output::check_side_file(path))?;
    if let Some(path) = &args.output {
        ensure!(path.extension().is_none_or(|last| last != "gz"), "a configuration cannot be gzipped");
        args.with_profile(path, &RankRequest::default(), "")?;
    }
    let (source, overrides, settings) = args.pipeline.load(&args.rank, &[])?;
    let qrels = input::read(&judging.qrels, read_qrels)?;

    let rpc = args.rpc.map(|name| if matches!(name, RpcName::Fuse) { Rpc::Fuse } else { Rpc::Rank });
    let tuning = source.with_queries(rpc.unwrap_or(Rpc::Rank), &overrides, &settings, |queries| {
        let rpc = rpc.unwrap_or_else(|| tune::rpc_for(queries));
        let (level, seed) = (judging.relevance_level, judging.seed);
        let goal = Goal { metric: args.metric, level, rpc, folds: args.folds.into(), seed };
        let tuning = tune::tune(queries, &settings.broker, &qrels, goal, &|done, trials| {
            show_progress(&format!("tuning: {:.0}% of the folds, {trials} settings tried", 100.0 * done));
        });
        show_progress("");
        tuning
    })?;

    judging.write_report(|| report::tuning(&tuning, name))?;
    args.output.iter().try_for_each(|path| args.save(path, &tuning))?;
    if judging.json { output::print_json(&tuning.to_json(name)) } else { output::print(tuning.to_text(name)) }
}

fn show_progress(line: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r{line:60}\r");
    }
}

impl Args {
    /// The contents of the file at `path` with the profile added, and the new name of one that made way.
    fn with_profile(
        &self,
        path: &Path,
        profile: &RankRequest,
        comment: &str,
    ) -> Result<(String, Option<String>)> {
        let old = output::regular_target(path).filter(|target| target.exists()).map(fs::read).transpose();
        let old = old.with_context(|| format!("cannot read {}", path.display()))?.unwrap_or_default();
        let on_clash = if self.replace { OnClash::KeepAside } else { OnClash::Refuse };
        config::add_profile(path, &old, (&self.name, profile), comment, on_clash)
    }

    fn save(&self, path: &Path, tuning: &Tuning) -> Result<()> {
        // Where the system can lock a folder, two commands that add to one file take turns.
        let folder =
            output::regular_target(path).and_then(|target| File::open(output::folder_of(&target)).ok());
        let _turn = folder.filter(|folder| folder.lock().is_ok());
        let (text, aside) = self.with_profile(path, tuning.profile(), &tuning.comment())?;
        output::write_file(path, |out| Ok(out.write_all(text.as_bytes())?))?;
        let aside = aside.map(|aside| format!("; the old one is now {}", quote(aside))).unwrap_or_default();
        output::remark(format_args!("wrote the profile {} to {}{aside}", quote(&self.name), path.display()));

        if self.pipeline.config.as_deref().map(|config| config.canonicalize().ok())
            != Some(path.canonicalize().ok())
        {
            let broker = config::parse(path, text.as_bytes())?.settings.broker;
            let own = config::set_fields("RankRequest", tuning.profile());
            let mut inherited = config::set_fields("RankRequest", &broker);
            inherited.retain(|field| !own.contains(field));
            if !inherited.is_empty() {
                let (fields, path) = (inherited.join(", "), path.display());
                output::remark(format_args!(
                    "the profile inherits {fields} from [broker]; to measure with that, pass --config {path}"
                ));
            }
        }
        Ok(())
    }
}
