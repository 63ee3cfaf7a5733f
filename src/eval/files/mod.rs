//! Reads runs, judgments and requests.
//!
//! Each reader takes any [`std::io::Read`], a slice of bytes included, plain or gzipped, and tells the
//! format from the contents.

mod json;
mod qrels;
mod requests;
mod run;
mod text;
mod trec;

pub use qrels::{Judgments, Qrels, read_qrels};
pub use requests::{Recorded, read_requests};
pub use run::{Ranking, Run, read_run};
pub(super) use text::is_comment;

/// Why a file was refused. The caller knows its name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{line}: {cause}")]
pub struct FileError {
    pub line: usize,
    pub cause: String,
}

impl FileError {
    #[cold]
    fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }
}

/// A number that is whole, however it is written: `3`, `+3`, `3.0`.
#[inline]
fn whole_number(text: &str) -> Option<i32> {
    text.parse().ok().or_else(|| whole(text.parse().ok()?))
}

fn whole(number: f64) -> Option<i32> {
    Some(number as i32).filter(|&whole| f64::from(whole) == number)
}
