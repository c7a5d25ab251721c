//! Mistakes in rules files, each with its place.

use std::ops::Range;
use std::sync::Arc;

use miette::{Diagnostic, LabeledSpan, NamedSource, Severity};

use crate::text::{nearest, printable};

/// The text of one rules file.
#[derive(Debug)]
pub struct Source {
    shown: NamedSource<String>,
    text: String,
    line_starts: Vec<usize>,
    pub is_built_in: bool,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", printable(message))]
pub struct Problem {
    pub message: String,
    pub help: Option<String>,
    /// A warning does not keep the rules from loading.
    pub is_warning: bool,
    pub file: Arc<Source>,
    pub span: Range<usize>,
}

/// All the mistakes of a layer.
#[derive(Debug, Clone, thiserror::Error, Diagnostic)]
#[error("the rules have {} {}", .all.len(), if .all.len() == 1 { "mistake" } else { "mistakes" })]
pub struct Problems {
    #[related]
    pub all: Vec<Problem>,
}

impl Source {
    pub fn new(name: &str, text: &str) -> Self {
        // Convert CRLF to LF, since the parser would keep the carriage returns in a multi-line command.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        // Control characters could affect the terminal. Each is replaced by one byte, so that spans stay valid.
        let shown = text.replace(|c: char| c.is_ascii_control() && !c.is_ascii_whitespace(), "?");
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { shown: NamedSource::new(printable(name), shown), text, line_starts, is_built_in: false }
    }

    pub fn built_in(pack: &str, text: &str) -> Self {
        Self { is_built_in: true, ..Self::new(&format!("built-in pack {pack}"), text) }
    }

    /// The file's path, or the name of a built-in pack.
    pub fn name(&self) -> &str {
        self.shown.name()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The number of the line that holds byte `at`, from 1.
    pub fn line(&self, at: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= at)
    }
}

impl Problem {
    pub fn new(file: &Arc<Source>, span: Range<usize>, message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, is_warning: false, file: Arc::clone(file), span }
    }

    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    /// Suggests the known name nearest to `typed`. If none is near, this lists the known names, unless they are many.
    pub fn suggest<'a>(&mut self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> &mut Self {
        let known: Vec<&str> = known.into_iter().collect();
        match nearest(typed, known.iter().copied()) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None if (1..=50).contains(&known.len()) => {
                self.help(format!("choose from: {}", known.join(", ")))
            }
            None => self,
        }
    }

    /// The number of the line that the problem is on, from 1.
    pub fn line(&self) -> usize {
        self.file.line(self.span.start)
    }

    /// The place, the mistake and the help, in one line.
    pub fn brief(&self) -> String {
        let help = self.help.as_ref().map(|help| format!(" ({})", printable(help))).unwrap_or_default();
        format!("{}:{}: {self}{help}", self.file.name(), self.line())
    }
}

impl Diagnostic for Problem {
    fn severity(&self) -> Option<Severity> {
        Some(if self.is_warning { Severity::Warning } else { Severity::Error })
    }

    fn help(&self) -> Option<Box<dyn std::fmt::Display + '_>> {
        self.help.as_ref().map(|help| Box::new(printable(help)) as _)
    }

    fn source_code(&self) -> Option<&dyn miette::SourceCode> {
        Some(&self.file.shown)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new([LabeledSpan::underline(self.span.clone())].into_iter()))
    }
}
