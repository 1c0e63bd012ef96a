//! Splits a file into records that know their lines.

use super::layout::{Layout, parser};
use super::lines::{Lines, line_breaks};
use anyhow::{Result, bail, ensure};
use csv::{ErrorKind, Reader, StringRecord};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{BufRead, BufReader, Cursor, Read};

/// How much of the file's start decides its layout.
const SAMPLE_BYTES: u64 = 1 << 20;

pub(super) struct Records<'a> {
    reader: Reader<Lines<Box<dyn BufRead + 'a>>>,
    current: Record,
}

#[derive(Default)]
pub(super) struct Record {
    fields: StringRecord,
    last_line: u64,
}

impl<'a> Records<'a> {
    /// The records from the header on, which is likely to name `response`.
    pub(super) fn new(source: impl Read + 'a, response: Option<&str>) -> Result<(Self, Layout)> {
        let mut source =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut sample = Vec::new();
        source.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        let layout = Layout::of(&sample, response);
        // With a final line break, only an open quote makes a record run into the end of the file.
        let whole = BufReader::new(Cursor::new(sample).chain(source).chain(&b"\n"[..]));
        let lines = Lines::new(Box::new(whole) as Box<dyn BufRead>);
        let reader = parser(layout.delimiter).from_reader(lines);
        let mut records = Self { reader, current: Record::default() };
        for _ in 0..layout.titles {
            records.next()?;
        }
        Ok((records, layout))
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

    /// The line on which a field starts.
    pub(super) fn line_of(&self, index: usize) -> u64 {
        self.last_line - self.fields.iter().skip(index).map(line_breaks).sum::<u64>()
    }
}
