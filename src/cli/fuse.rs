//! `rankmeld fuse` and `rankmeld rank`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::params::{Pipeline, RankFlags};
use super::{input, output};
use crate::eval::answers::{self, Format};
use crate::wire::Rpc;

pub const FUSE_EXAMPLES: &str = "Examples:
  rankmeld fuse keyword.run vector.run > fused.run
  rankmeld fuse keyword.run vector.run --fusion sum --weight keyword=0.3 --weight vector=0.7
  rankmeld fuse bm25=a.run.gz l2=b.json --lower-is-better l2 --fusion rrf:k=20 --top-k 10 --explain
  rankmeld fuse keyword.run vector.run --config rankmeld.toml --profile docs";

pub const RANK_EXAMPLES: &str = "Examples:
  rankmeld rank mail.run wiki.run --kind mail=mail --kind wiki=wiki --normalization global
  rankmeld rank --requests queries.jsonl --signal quality=0.2 --token-budget 4000 --explain";

#[derive(Clone, Copy, Eq, PartialEq, clap::ValueEnum)]
enum FormatName {
    Trec,
    #[value(alias = "json")]
    Jsonl,
}

#[derive(clap::Args)]
pub struct Args {
    /// Writes to this file, whole or not at all, gzipped if it ends in .gz
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// trec, a run whose scores keep its order in any evaluator, or jsonl, stream responses with exact scores
    /// [default: trec, or jsonl with --explain or an output that ends in .jsonl]
    #[arg(long, hide_possible_values = true)]
    format: Option<FormatName>,
    /// Short for --format jsonl
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Adds the parts of each score
    #[arg(long)]
    explain: bool,
    /// Skips this many results of each query
    #[arg(long, value_name = "N")]
    offset: Option<String>,
    /// The last column of a TREC run
    #[arg(long, default_value = "rankmeld")]
    tag: String,
    #[command(flatten)]
    pipeline: Pipeline,
}

pub fn run(args: &Args, rpc: Rpc, rank: &RankFlags) -> Result<()> {
    let Pipeline { runs, requests, config, .. } = &args.pipeline;
    input::check_files(runs, &[requests.as_ref(), config.as_ref()], &[args.output.as_ref()])?;
    let path = args.output.as_deref().unwrap_or(Path::new("-"));
    let named_jsonl = path.to_string_lossy().trim_end_matches(".gz").ends_with(".jsonl");
    let format =
        if args.format.map_or(args.json || args.explain || named_jsonl, |name| name == FormatName::Jsonl) {
            Format::JsonLines
        } else {
            ensure!(!args.explain, "a TREC run cannot hold explanations; use --format jsonl");
            ensure!(answers::is_column(args.tag.as_bytes()), "--tag must be one word");
            Format::Trec(args.tag.clone())
        };
    let explain = args.explain.then(|| "true".to_owned());
    output::check_writable(path)?;
    let (source, overrides, settings) =
        args.pipeline.load(rank, &[("offset", &args.offset), ("explain", &explain)])?;
    source.with_queries(rpc, &overrides, &settings, |queries| {
        output::write_file(path, |out| answers::write(queries, rpc, &format, out))
    })
}
