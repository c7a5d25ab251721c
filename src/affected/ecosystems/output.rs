//! A test's or a command's output, kept whole so that two failures can be compared.

use regex::Regex;

use crate::affected::model::index;
use crate::affected::model::runner::OutputExcerpt;

const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, Default, Clone)]
pub struct Output {
    text: String,
    /// A hash of the lines that did not fit, so that outputs which differ only there still differ.
    overflow: Option<u64>,
}

impl Output {
    pub fn push(&mut self, line: &str) {
        let line = line.trim_end();
        if self.text.len() >= MAX_BYTES {
            self.overflow = Some(index::hash_of((self.overflow, line)));
        } else if !line.is_empty() {
            self.text.extend([line, "\n"]);
        }
    }

    pub fn text(&self) -> String {
        match self.overflow {
            Some(hash) => format!("{}[more output, with the hash {hash:x}]", self.text),
            None => self.text.trim_end().to_owned(),
        }
    }
}

/// A regex for lines of output, from fixed alternatives.
#[expect(clippy::unwrap_used, reason = "the patterns are fixed")]
pub fn regex(alternatives: &[&str]) -> Regex {
    Regex::new(&alternatives.join("|")).unwrap()
}

/// The start and the end of `text`, for the model.
pub fn excerpt(text: &str) -> String {
    let mut transcript = OutputExcerpt::default();
    text.lines().for_each(|line| transcript.push(line));
    transcript.text()
}
