//! The commands that work on files.

mod config;
mod eval;
mod files;
mod fuse;
mod tune;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const A: &str = "1 Q0 x 1 9 a\n1 Q0 y 2 5 a\n1 Q0 z 3 1 a\n2 Q0 007 1 2 a\n2 Q0 7 2 1 a\n";
const B: &str = "1 Q0 z 1 0.9 b\n1 Q0 x 2 0.5 b\n";
const QRELS: &str = "1 0 y 2\n1 0 z 1\n1 0 x 0\n2 0 7 1\n";

/// A folder to run commands in, with two small runs and their judgments.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("a.run", A).write("b.run", B).write("qrels.txt", QRELS);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` holds the arguments, between spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rankmeld"));
        command.args(line.split_whitespace()).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// Standard output, or if the command failed standard error.
    fn run(&self, line: &str) -> Result<String, String> {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        match output.status.code() {
            Some(0) => Ok(text(output.stdout)),
            Some(1 | 2) => Err(text(output.stderr)),
            _ => panic!("{line} crashed: {}", text(output.stderr)),
        }
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        self.run(line).unwrap()
    }

    /// The first JSON value that the command prints.
    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::Deserializer::from_str(&self.ok(line)).into_iter().next().unwrap().unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, message: &str) {
        let error = self.run(line).unwrap_err();
        assert!(error.contains(message), "{line}: no {message:?} in {error:?}");
    }
}

#[test]
fn every_command_has_examples_and_completions() {
    let folder = Folder::new();
    for command in ["", "fuse", "rank", "eval", "tune", "check", "completions"] {
        assert!(folder.ok(&format!("{command} --help")).contains("Examples:"), "{command}");
    }
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(folder.ok(&format!("completions {shell}")).contains("lower-is-better"), "{shell}");
    }
}
