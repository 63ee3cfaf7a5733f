//! Opens the files that a command names.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::config::{self, Parsed};
use crate::eval::files::{FileError, Run, read_run};
use crate::wire::quote;

pub const RUN_HELP: &str = "A TREC run or JSON {query: {document: score}}, plain or gzipped, as FILE or NAME=FILE; - is standard input";

/// A `RUN` argument.
#[derive(Clone)]
pub struct RunFile {
    pub name: String,
    pub path: PathBuf,
}

impl From<OsString> for RunFile {
    fn from(argument: OsString) -> Self {
        let path = PathBuf::from(argument);
        // A file's own name may hold an equals sign, as `k1=0.9.run` does.
        let named = path.to_str().filter(|_| !path.exists()).and_then(|text| text.split_once('='));
        if let Some((name, file)) = named.filter(|(name, file)| !name.is_empty() && !file.is_empty()) {
            return Self { name: name.into(), path: file.into() };
        }
        let plain = if path.extension().is_some_and(|last| last.eq_ignore_ascii_case("gz")) {
            path.with_extension("")
        } else {
            path.clone()
        };
        let stem = plain.file_stem().unwrap_or(plain.as_os_str()).to_string_lossy();
        Self { name: if is_stdin(&path) { "stdin".into() } else { stem.into() }, path }
    }
}

impl RunFile {
    pub fn read(&self) -> Result<Run> {
        read(&self.path, read_run)
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Checks that the runs' names differ, that standard input is read once at most, and that no output would
/// replace an input or another output.
pub fn check_files(
    runs: &[RunFile],
    others: &[Option<&PathBuf>],
    outputs: &[Option<&PathBuf>],
) -> Result<()> {
    for (at, run) in runs.iter().enumerate() {
        if let Some(earlier) = runs[..at].iter().find(|earlier| earlier.name == run.name) {
            let (earlier, path) = (earlier.path.display(), run.path.display());
            bail!("{earlier} and {path} are both named {}; name each as NAME=FILE", quote(&run.name));
        }
    }
    let inputs: Vec<&PathBuf> =
        runs.iter().map(|run| &run.path).chain(others.iter().flatten().copied()).collect();
    ensure!(inputs.iter().filter(|path| is_stdin(path)).count() <= 1, "only one file can be standard input");
    let identity = |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let mut taken: Vec<_> = inputs.into_iter().filter(|path| path.is_file()).filter_map(identity).collect();
    for output in outputs.iter().flatten().filter(|path| path.is_file() || !path.exists()) {
        let own = identity(output).with_context(|| format!("cannot write {}", output.display()))?;
        ensure!(
            !taken.contains(&own),
            "{} is also another of the command's files; write to a new one",
            output.display()
        );
        taken.push(own);
    }
    Ok(())
}

fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
}

/// How messages name the file.
pub fn shown(path: &Path) -> String {
    if is_stdin(path) { "stdin".into() } else { path.display().to_string() }
}

pub fn read<T>(path: &Path, reader: impl FnOnce(Box<dyn Read + Send>) -> Result<T, FileError>) -> Result<T> {
    reader(open(path)?).map_err(|error| anyhow!("{}:{error}", shown(path)))
}

pub fn config(path: &Path) -> Result<Parsed> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", shown(path)))?;
    Ok(config::parse(shown(path).as_ref(), &bytes)?)
}
