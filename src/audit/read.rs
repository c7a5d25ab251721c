//! Reads the log in either direction, a block at a time, while hooks go on writing it.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use memchr::{memchr, memmem, memrchr};
use serde::Deserialize;

use super::{Log, Record, Summary, next_number};

const BLOCK: u64 = 64 << 10;

/// How every record starts.
const RECORD_START: &[u8] = br#"{"v":"#;

impl Log {
    /// The lines of the log, from its start.
    pub fn oldest_first(&self) -> io::Result<Lines> {
        Ok(Lines::new(self.open_files()?, false))
    }

    /// The lines of the log, from its end.
    pub fn newest_first(&self) -> io::Result<Lines> {
        Ok(Lines::new(self.open_files()?, true))
    }

    /// The lines that were added after `position`, oldest first.
    pub fn after(&self, position: &Position) -> io::Result<Lines> {
        let mut files = self.open_files()?;
        for file in &mut files {
            // A file that has become shorter was replaced, so it is read from its start.
            let seen = position.0.get(&file.number).filter(|seen| **seen <= file.range.end);
            file.range.start = seen.copied().unwrap_or_default();
            if !file.range.is_empty() && !file.ends_in_line_break()? {
                file.range.end = file.range.start;
            }
        }
        Ok(Lines::new(files, false))
    }

    /// The newest record whose id starts with `id`.
    pub fn find(&self, id: &str) -> io::Result<Option<Record>> {
        let mut records = self.newest_first()?.containing(&format!(r#""id":"{id}"#)).records();
        records.find(|record| record.as_ref().map_or(true, |record| record.id.starts_with(id))).transpose()
    }

    /// All the records of one tool call. `id` is the host's id for the call, or the id of one of its records.
    pub fn events_of_call(&self, id: &str) -> io::Result<Vec<Record>> {
        let found = self.find(id)?;
        let call = match &found {
            Some(record) => record.calls.first().and_then(|call| call.id.as_deref()),
            None => Some(id),
        };
        let Some(call) = call else { return Ok(found.into_iter().collect()) };
        let mut records = self.oldest_first()?.mentioning(call).records().collect::<io::Result<Vec<_>>>()?;
        records.retain(|record| record.calls.iter().any(|other| other.id.as_deref() == Some(call)));
        // Some hosts reuse call ids in each new session, so keep only one session's records.
        let session = found.as_ref().or(records.last()).map(|record| record.session.clone());
        records.retain(|record| Some(&record.session) == session.as_ref());
        let starts = super::OpenStarts::read(self)?;
        records.retain(|record| !starts.is_superseded(record));
        records.sort_by_key(|record| record.time);
        Ok(records)
    }

    /// Opens every file, oldest first.
    fn open_files(&self) -> io::Result<VecDeque<Unread>> {
        loop {
            let numbers = or_absent(self.retired_numbers())?.unwrap_or_default();
            let current = (next_number(&numbers), self.current());
            let mut files = VecDeque::new();
            for (number, path) in
                numbers.iter().map(|number| (*number, self.retired(*number))).chain([current])
            {
                if let Some(file) = or_absent(File::open(path))? {
                    files.push_back(Unread { number, range: 0..file.metadata()?.len(), file });
                }
            }
            // If the log was rotated while the files were being opened, one was missed, so try again.
            if or_absent(self.retired_numbers())?.unwrap_or_default() == numbers {
                return Ok(files);
            }
        }
    }
}

/// The length of each log file at some moment, by the file's number.
#[derive(Debug, Default, Clone)]
pub struct Position(BTreeMap<u64, u64>);

fn or_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// One line of the log, not yet parsed.
#[derive(Debug, Clone, Copy)]
pub struct Line<'a>(&'a [u8]);

impl<'a> Line<'a> {
    /// The record on this line, unless it is damaged.
    pub fn record(self) -> Option<Record> {
        self.parse().filter(|record: &Record| !record.id.is_empty())
    }

    /// The record's summary, which is quicker to parse than the whole record.
    pub fn summary(self) -> Option<Summary<'a>> {
        self.parse()
    }

    /// Parses the line. After a write that was cut short, the next record starts in mid-line, so look there too.
    fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        let parse_from = |start| serde_json::from_str(str::from_utf8(&self.0[start..]).ok()?).ok();
        parse_from(0).or_else(|| memmem::find_iter(self.0, RECORD_START).find_map(parse_from))
    }
}

/// The part of one file that is still to be read.
#[derive(Debug)]
struct Unread {
    /// The number that the file has, or will get, in its name when the log is rotated.
    number: u64,
    file: File,
    range: Range<u64>,
}

impl Unread {
    /// Whether the unread part ends in a line break. If not, a hook is still writing the last line.
    fn ends_in_line_break(&mut self) -> io::Result<bool> {
        let mut last = [0];
        self.file.seek(SeekFrom::Start(self.range.end - 1))?;
        Ok(self.file.read(&mut last)? == 1 && last == *b"\n")
    }

    /// Reads about a block of whole lines from one end into `block`, and returns their range in `block`.
    fn take_lines(&mut self, backward: bool, block: &mut Vec<u8>) -> io::Result<Range<usize>> {
        let Range { start, end } = self.range;
        let mut size = BLOCK;
        loop {
            size = size.min(end - start);
            block.clear();
            self.file.seek(SeekFrom::Start(if backward { end - size } else { start }))?;
            (&self.file).take(size).read_to_end(block)?;
            if size == end - start {
                self.range.start = end;
                return Ok(0..block.len());
            }
            if backward && let Some(at) = memchr(b'\n', block) {
                self.range.end = end - size + at as u64;
                return Ok(at + 1..block.len());
            }
            if !backward && let Some(at) = memrchr(b'\n', block) {
                self.range.start += at as u64 + 1;
                return Ok(0..at);
            }
            size *= 2;
        }
    }
}

/// The lines that the log held when it was opened.
#[derive(Debug)]
pub struct Lines {
    files: VecDeque<Unread>,
    end: Position,
    backward: bool,
    wanted: Vec<memmem::Finder<'static>>,
    block: Vec<u8>,
    /// The part of `block` that is still to be given out.
    pending: Range<usize>,
}

impl Lines {
    fn new(files: VecDeque<Unread>, backward: bool) -> Self {
        let end = Position(files.iter().map(|file| (file.number, file.range.end)).collect());
        Self { files, end, backward, wanted: Vec::new(), block: Vec::new(), pending: 0..0 }
    }

    /// Where the log ended when it was opened, for [`Log::after`].
    pub fn end(&self) -> Position {
        self.end.clone()
    }

    /// Makes one reader for each unread file, oldest first, so that threads can share the work.
    pub fn per_file(self) -> Vec<Self> {
        let reader = |file| Self { wanted: self.wanted.clone(), ..Self::new([file].into(), self.backward) };
        self.files.into_iter().map(reader).collect()
    }

    /// Skips the lines whose JSON lacks `text`, which is far cheaper than parsing them.
    #[must_use]
    pub fn containing(mut self, text: &str) -> Self {
        self.wanted.push(memmem::Finder::new(text).into_owned());
        self
    }

    /// Skips the lines on which no string holds `text`.
    #[must_use]
    pub fn mentioning(self, text: &str) -> Self {
        let quoted = serde_json::Value::from(text).to_string();
        self.containing(&quoted[1..quoted.len() - 1])
    }

    /// The records on these lines. Damaged ones are passed over.
    pub fn records(mut self) -> impl Iterator<Item = io::Result<Record>> {
        std::iter::from_fn(move || self.next_line().map(|line| line.map(Line::record)).transpose())
            .filter_map(Result::transpose)
    }

    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        while !self.pending.is_empty() || self.refill()? {
            let line = self.split_line();
            if self.wanted.iter().all(|text| text.find(&self.block[line.clone()]).is_some()) {
                return Ok(Some(Line(&self.block[line])));
            }
        }
        Ok(None)
    }

    fn split_line(&mut self) -> Range<usize> {
        let Range { start, end } = self.pending;
        let rest = &self.block[start..end];
        let (line, pending) = match if self.backward { memrchr(b'\n', rest) } else { memchr(b'\n', rest) } {
            None => (start..end, 0..0),
            Some(at) if self.backward => (start + at + 1..end, start..start + at),
            Some(at) => (start..start + at, start + at + 1..end),
        };
        self.pending = pending;
        line
    }

    fn refill(&mut self) -> io::Result<bool> {
        self.files.retain(|file| !file.range.is_empty());
        let next = if self.backward { self.files.back_mut() } else { self.files.front_mut() };
        let Some(file) = next else { return Ok(false) };
        self.pending = file.take_lines(self.backward, &mut self.block)?;
        Ok(true)
    }
}
