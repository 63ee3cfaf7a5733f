//! Turns a file's bytes into blocks of whole lines, so that a large file is never held at once.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::FileError;

const BLOCK_BYTES: usize = 256 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Whole lines of a file.
pub(super) struct Block {
    pub bytes: Vec<u8>,
    /// The number of the first.
    pub line: usize,
}

impl Block {
    pub fn text(&self) -> Result<&str, FileError> {
        simdutf8::compat::from_utf8(&self.bytes).map_err(|error| {
            let cause = "is not UTF-8; the file must be UTF-8 text, plain or gzipped";
            FileError::new(self.line + count_lines(&self.bytes[..error.valid_up_to()]), cause)
        })
    }

    /// Each line that is neither blank nor a comment, with its number.
    pub fn lines(&self) -> Result<impl Iterator<Item = (usize, &str)>, FileError> {
        let text = self.text()?;
        let ends = memchr::memchr_iter(b'\n', &self.bytes).chain([text.len()]);
        let lines = ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end]));
        Ok((self.line..).zip(lines.map(trim)).filter(|(_, line)| !line.is_empty() && !is_comment(line)))
    }

    pub fn holds_json(&self) -> Result<bool, FileError> {
        Ok(self
            .lines()?
            .next()
            .is_some_and(|(_, line)| line.starts_with('{') || line == "[" || line.starts_with("[{")))
    }
}

/// Files joined by `cat` have a byte order mark where each began.
#[inline]
pub(super) fn trim(line: &str) -> &str {
    line.strip_prefix('\u{feff}').unwrap_or(line).trim_ascii()
}

#[inline]
pub fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("//")
}

pub(super) fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

pub(super) struct Blocks<'r> {
    reader: Box<dyn Read + Send + 'r>,
    /// The start of a line that the last block cut.
    carried: Vec<u8>,
    line: usize,
}

impl<'r> Blocks<'r> {
    /// Gives the first block that has more than blank lines and comments, and the rest.
    pub fn open(mut input: impl Read + Send + 'r, holds: &str) -> Result<(Block, Self), FileError> {
        let mut magic = Vec::new();
        input.by_ref().take(2).read_to_end(&mut magic).map_err(|error| unreadable(1, &error))?;
        let gzipped = magic == GZIP_MAGIC;
        let input = io::Cursor::new(magic).chain(input);
        let bytes: Box<dyn Read + Send> =
            if gzipped { Box::new(flate2::read::MultiGzDecoder::new(input)) } else { Box::new(input) };
        let reader =
            Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
        let mut blocks = Self { reader, carried: Vec::new(), line: 1 };
        loop {
            let block =
                blocks.next().ok_or_else(|| FileError::new(1, format!("the file holds no {holds}")))??;
            if block.lines()?.next().is_some() {
                return Ok((block, blocks));
            }
        }
    }

    /// Appends the rest of the file to `block`.
    pub fn join(self, mut block: Block) -> Result<Block, FileError> {
        for more in self {
            block.bytes.extend(more?.bytes);
        }
        Ok(block)
    }
}

impl Iterator for Blocks<'_> {
    type Item = Result<Block, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut bytes = std::mem::take(&mut self.carried);
        loop {
            let start = bytes.len();
            bytes.reserve(BLOCK_BYTES);
            let read = self.reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut bytes);
            if !read.as_ref().is_ok_and(|&count| count == BLOCK_BYTES) {
                // A terminal would wait for more after its end.
                self.reader = Box::new(io::empty());
                match read {
                    Ok(_) => break,
                    Err(error) => return Some(Err(unreadable(self.line + count_lines(&bytes), &error))),
                }
            }
            if let Some(end) = memchr::memrchr(b'\n', &bytes[start..]) {
                self.carried = bytes.split_off(start + end + 1);
                break;
            }
        }
        if !bytes.contains(&b'\n') {
            // Some spreadsheets end each line with a carriage return alone.
            bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        let line = self.line;
        self.line += count_lines(&bytes);
        (!bytes.is_empty()).then_some(Ok(Block { bytes, line }))
    }
}

fn unreadable(line: usize, error: &io::Error) -> FileError {
    let cause = match error.kind() {
        io::ErrorKind::UnexpectedEof => "the gzip data is cut off; copy or write the file again".to_owned(),
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            format!("the gzip data is damaged: {error}")
        }
        _ => format!("cannot be read: {error}"),
    };
    FileError::new(line, cause)
}
