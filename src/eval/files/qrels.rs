//! Relevance judgments.

use std::collections::BTreeMap;
use std::io::Read;

use super::text::{Block, Blocks};
use super::{FileError, json, whole, whole_number};
use crate::wire::quote;

/// One query's judgments.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Judgments {
    grades: foldhash::HashMap<Box<[u8]>, i32>,
    /// Every grade, highest first.
    pub ideal: Vec<i32>,
}

impl Judgments {
    pub fn grade(&self, id: &[u8]) -> Option<i32> {
        self.grades.get(id).copied()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Qrels {
    /// By id, so that the order of a file's lines changes no seeded result.
    pub queries: BTreeMap<String, Judgments>,
}

impl Qrels {
    fn add(&mut self, query: &str, id: &str, grade: Result<i32, &str>) -> Result<(), String> {
        let grade = grade.map_err(|got| format!("the grade must be a whole number, got {}", quote(got)))?;
        if query.is_empty() || id.is_empty() {
            return Err("an id must not be empty".into());
        }
        let judgments = match self.queries.get_mut(query) {
            Some(known) => known,
            None => self.queries.entry(query.to_owned()).or_default(),
        };
        match judgments.grades.insert(id.as_bytes().into(), grade) {
            None => judgments.ideal.push(grade),
            Some(earlier) if earlier == grade => {}
            Some(earlier) => {
                let (id, query) = (quote(id), quote(query));
                return Err(format!(
                    "{id} is graded {grade} for query {query}, and {earlier} earlier; keep one"
                ));
            }
        }
        Ok(())
    }

    /// `columns` are those of the query, the document and the grade.
    fn add_row(&mut self, row: &[&str], width: usize, columns: [usize; 3]) -> Result<(), String> {
        if row.len() != width {
            return Err(format!(
                "the first line has {width} columns, and this one {}: {}",
                row.len(),
                quote(row.join(" "))
            ));
        }
        let [query, id, grade] = columns.map(|at| row[at]);
        self.add(query, id, whole_number(grade).ok_or(grade))
    }

    fn add_lines(&mut self, block: &Block) -> Result<(), FileError> {
        let (line, first) = block.lines()?.next().unwrap_or_default();
        let delimiter = first.bytes().find(|byte| b"\t,;|".contains(byte));
        let names: Vec<_> = match delimiter {
            Some(delimiter) => first.split(char::from(delimiter)).collect(),
            None => first.split_ascii_whitespace().collect(),
        };
        let (width, columns, headers) = match (
            header(&names),
            delimiter,
            first.split_ascii_whitespace().count(),
        ) {
            (Some(columns), Some(delimiter), _) => {
                return self.add_records(block, delimiter, names.len(), columns);
            }
            (Some(columns), None, width) => (width, columns, 1),
            (None, _, 4) => (4, [0, 2, 3], 0),
            (None, _, 3) => (3, [0, 1, 2], 0),
            (None, _, width) => {
                let cause = format!(
                    "qrels have 4 columns between spaces or tabs (query, 0, document, grade), or the header \
                     \"query-id corpus-id score\"; got {width} in {}",
                    quote(first)
                );
                return Err(FileError::new(line, cause));
            }
        };
        let mut row = Vec::new();
        block.lines()?.skip(headers).try_for_each(|(line, text)| {
            row.clear();
            row.extend(text.split_ascii_whitespace());
            self.add_row(&row, width, columns).map_err(|cause| FileError::new(line, cause))
        })
    }

    /// BEIR's qrels are CSV with tabs: an id may hold a space, or stand in quotes.
    fn add_records(
        &mut self,
        block: &Block,
        delimiter: u8,
        width: usize,
        columns: [usize; 3],
    ) -> Result<(), FileError> {
        let (numbers, lines): (Vec<usize>, Vec<&str>) = block.lines()?.unzip();
        let text = lines.join("\n");
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        let number = |at: Option<&csv::Position>| {
            at.and_then(|at| numbers.get(at.line() as usize - 1)).map_or(block.line, |&line| line)
        };
        for record in reader.records() {
            let record =
                record.map_err(|error| FileError::new(number(error.position()), error.to_string()))?;
            let row: Vec<&str> = record.iter().collect();
            if row.iter().any(|cell| !cell.is_empty()) && header(&row).is_none() {
                self.add_row(&row, width, columns)
                    .map_err(|cause| FileError::new(number(record.position()), cause))?;
            }
        }
        Ok(())
    }
}

/// Where a header has the query, the document and the grade.
fn header(names: &[&str]) -> Option<[usize; 3]> {
    let find = |known: &[&str]| {
        let letters = |name: &str| name.to_ascii_lowercase().replace(['-', '_', ' ', '"'], "");
        names.iter().position(|name| known.contains(&&*letters(name)))
    };
    Some([
        find(&["queryid", "qid", "query", "topic"])?,
        find(&["corpusid", "docid", "documentid", "docno", "document"])?,
        find(&["score", "relevance", "rel", "label", "grade"])?,
    ])
}

/// Reads TREC qrels, BEIR's qrels, or JSON of the form `{query: {document: grade}}`.
pub fn read_qrels(input: impl Read + Send) -> Result<Qrels, FileError> {
    let (first, rest) = Blocks::open(input, "judgments")?;
    let (is_json, block, mut qrels) = (first.holds_json()?, rest.join(first)?, Qrels::default());
    if is_json {
        json::read_nested(block, &mut |query, id, grade| {
            qrels.add(query, id, whole(grade).ok_or(&grade.to_string()))
        })?;
    } else {
        qrels.add_lines(&block)?;
    }
    if qrels.queries.is_empty() {
        return Err(FileError::new(1, "the file holds no judgments"));
    }
    qrels.queries.values_mut().for_each(|judgments| judgments.ideal.sort_unstable_by(|a, b| b.cmp(a)));
    Ok(qrels)
}
