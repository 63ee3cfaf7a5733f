//! A table of text, for a terminal or a report.

use std::fmt;

use unicode_width::UnicodeWidthStr;

pub struct Table {
    /// The first row is the header.
    pub(super) rows: Vec<Vec<String>>,
    /// How many columns, from the left, hold names. The rest hold numbers.
    pub(super) labels: usize,
}

impl Table {
    pub(super) fn new(labels: usize, header: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { rows: vec![header.into_iter().map(|title| title.to_string()).collect()], labels }
    }

    pub(super) fn push(&mut self, labels: &[&str], numbers: impl IntoIterator<Item = String>) {
        self.rows.push(labels.iter().map(|label| printable(label)).chain(numbers).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest = |column| {
            self.rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max()
        };
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        for row in &self.rows {
            let mut line = String::new();
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let gap = " ".repeat(width - cell.width());
                line.extend(if column < self.labels { [cell, &*gap, "  "] } else { [&*gap, cell, "  "] });
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// A name or an id, with its control characters escaped so that it cannot break a line or drive a terminal.
pub fn printable(text: &str) -> String {
    let escaped =
        |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    text.chars().map(escaped).collect()
}

pub(super) fn fixed(value: f64) -> String {
    format!("{value:.4}")
}

pub(super) fn signed(value: f64) -> String {
    format!("{value:+.4}")
}

/// `1 query`, `2 queries`.
pub(super) fn count_queries(count: usize) -> String {
    format!("{count} {}", if count == 1 { "query" } else { "queries" })
}
