//! Counts lines as an editor does. The csv crate's own count lags after CRLF and blank lines.

use std::io::{self, BufRead, Read};

/// Hands out at most one line at a time, so that the CSV parser is never ahead of the count.
pub(super) struct Lines<R> {
    source: R,
    line: u64,
    previous: u8,
    exhausted: bool,
}

impl<R> Lines<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source, line: 0, previous: b'\n', exhausted: false }
    }

    /// The line of the last byte handed out, from 1.
    pub(super) fn line(&self) -> u64 {
        self.line
    }

    /// Whether more was asked for after the last byte.
    pub(super) fn is_exhausted(&self) -> bool {
        self.exhausted
    }
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let available = self.source.fill_buf()?;
        self.exhausted = available.is_empty();
        let available = &available[..available.len().min(buffer.len())];
        let Some(&first) = available.first() else { return Ok(0) };
        let end = available.iter().position(|&byte| matches!(byte, b'\r' | b'\n'));
        let len = end.map_or(available.len(), |end| end + 1);
        buffer[..len].copy_from_slice(&available[..len]);
        self.line +=
            u64::from(self.previous == b'\n' || (self.previous == b'\r' && first != b'\n'));
        self.previous = available[len - 1];
        self.source.consume(len);
        Ok(len)
    }
}

/// The number of line breaks in `text`, where CRLF is one.
pub(super) fn line_breaks(text: &str) -> u64 {
    (text.matches(['\r', '\n']).count() - text.matches("\r\n").count()) as u64
}
