//! Holds a job's output in bounded memory, however much of it comes.

use std::collections::VecDeque;

/// The start and the end of one output stream. Past the size limit, the middle is dropped.
#[derive(Debug)]
pub struct Capture {
    half_limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { half_limit: limit / 2, head: Vec::new(), tail: VecDeque::new(), omitted: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.half_limit - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.half_limit);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        if self.omitted > 0 {
            self.head.extend(format!("\n[… {} bytes left out …]\n", self.omitted).bytes());
        }
        self.head.extend(self.tail);
        self.head
    }

    pub fn into_text(self) -> String {
        String::from_utf8_lossy(&self.into_bytes()).into_owned()
    }
}

/// Puts lines together from the pieces in which output arrives.
#[derive(Debug, Default)]
pub struct LineBuffer(Vec<u8>);

impl LineBuffer {
    /// A line is cut to this many bytes.
    const MAX_LINE_BYTES: usize = 1 << 20;

    /// Calls `each` for every line that `bytes` completes. Empty `bytes` means that the output has ended.
    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) {
        let bytes = if bytes.is_empty() && !self.0.is_empty() { b"\n" } else { bytes };
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.0.extend(&piece[..piece.len().min(Self::MAX_LINE_BYTES - self.0.len())]);
            if piece.ends_with(b"\n") {
                each(String::from_utf8_lossy(&self.0).trim_end_matches(['\r', '\n']));
                self.0.clear();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_output_past_the_limit_loses_its_middle() {
        for (output, kept) in [("abcdef", "abcdef"), ("abcdefgh", "abc\n[… 2 bytes left out …]\nfgh")] {
            let mut capture = Capture::new(6);
            output.as_bytes().chunks(2).for_each(|piece| capture.push(piece));
            assert_eq!(capture.into_text(), kept);
        }
    }

    #[test]
    fn lines_do_not_depend_on_how_the_output_is_split() {
        let (mut buffer, mut lines) = (LineBuffer::default(), Vec::new());
        for piece in "é\r\n\nlast".as_bytes().chunks(1).chain([&[][..]]) {
            buffer.push(piece, |line| lines.push(line.to_owned()));
        }
        assert_eq!(lines, ["é", "", "last"]);
    }
}
