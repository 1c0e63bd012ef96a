//! Splits a file into records that know their lines.

use super::lines::{Lines, line_breaks};
use anyhow::{Result, bail, ensure};
use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord};
use std::io::{BufRead, BufReader, Cursor, Read};

/// How much of the file's start chooses the delimiter.
const SAMPLE_BYTES: u64 = 1 << 20;

pub(super) struct Records<'a> {
    reader: Reader<Lines<Box<dyn BufRead + 'a>>>,
    delimiter: u8,
    current: Record,
}

#[derive(Default)]
pub(super) struct Record {
    fields: StringRecord,
    last_line: u64,
}

impl<'a> Records<'a> {
    pub(super) fn new(mut source: impl Read + 'a) -> Result<Self> {
        let mut sample = Vec::new();
        source.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        let delimiter = choose_delimiter(&sample);
        // With a final line break, only an open quote makes a record run into the end of the file.
        let whole = BufReader::new(Cursor::new(sample).chain(source).chain(&b"\n"[..]));
        let reader = parser(delimiter).from_reader(Lines::new(Box::new(whole) as Box<dyn BufRead>));
        Ok(Self { reader, delimiter, current: Record::default() })
    }

    pub(super) fn delimiter(&self) -> u8 {
        self.delimiter
    }

    /// The next record that has anything in it.
    pub(super) fn next(&mut self) -> Result<Option<&Record>> {
        loop {
            let outcome = self.reader.read_record(&mut self.current.fields);
            let lines = self.reader.get_ref();
            self.current.last_line = lines.line();
            match outcome {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(error) if matches!(error.kind(), ErrorKind::Utf8 { .. }) => {
                    bail!("line {} is not UTF-8 text; save the file as CSV in UTF-8", lines.line())
                }
                Err(error) => return Err(error.into()),
            }
            ensure!(
                !lines.is_exhausted(),
                "the quote that opens on line {} is never closed",
                self.current.line_of(self.current.len() - 1) + 1
            );
            if self.current.fields().any(|field| !field.is_empty()) {
                return Ok(Some(&self.current));
            }
        }
    }
}

impl Record {
    pub(super) fn len(&self) -> usize {
        self.fields.len()
    }

    pub(super) fn field(&self, index: usize) -> &str {
        self.fields[index].trim()
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(str::trim)
    }

    pub(super) fn last_line(&self) -> u64 {
        self.last_line
    }

    /// The line on which a field starts.
    pub(super) fn line_of(&self, index: usize) -> u64 {
        self.last_line - self.fields.iter().skip(index).map(line_breaks).sum::<u64>()
    }
}

fn parser(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

/// The delimiter that splits the header, and best of all splits the first row alike.
///
/// The comma loses a tie, because names and numbers hold commas more often than the other two.
fn choose_delimiter(sample: &[u8]) -> u8 {
    let fitness = |&delimiter: &u8| {
        let records = parser(delimiter).from_reader(sample).into_byte_records().flatten();
        let filled = records.filter(|record| !record.as_slice().trim_ascii().is_empty());
        let mut lengths = filled.map(|record| record.len());
        let header = lengths.next().filter(|&fields| fields > 1);
        header.map(|fields| lengths.next() == Some(fields))
    };
    let splitting =
        [b',', b';', b'\t'].into_iter().filter(|candidate| fitness(candidate).is_some());
    splitting.max_by_key(fitness).unwrap_or(b',')
}
