//! Fits text to the terminal.

use std::io;

use anstyle::Style;
use terminal_size::{Height, Width, terminal_size_of};
use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::output::{WARN, paint};
use crate::text::printable;

/// The width of the output: the terminal's, or else `COLUMNS`, kept within a range that reads well.
pub fn width() -> usize {
    let columns = |size: Option<(Width, Height)>| size.map(|(width, _)| usize::from(width.0));
    columns(terminal_size_of(io::stdout()))
        .or_else(|| std::env::var("COLUMNS").ok()?.parse().ok())
        // Output that is piped to `less` or `head` still ends on the terminal, whose size standard error can tell.
        .or_else(|| columns(terminal_size_of(io::stderr())))
        .unwrap_or(usize::MAX)
        .clamp(30, 120)
}

/// Wraps `text` at spaces. The first line starts with `lead`, and the others are indented to match.
pub fn paragraph(lead: &str, style: Style, text: &str) -> String {
    let indent = display_width(lead);
    let options = Options::new(width().saturating_sub(indent))
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(false);
    let lines: Vec<String> =
        textwrap::wrap(&printable(text), options).iter().map(|line| paint(style, line)).collect();
    format!("{lead}{}\n", lines.join(&format!("\n{:indent$}", "")))
}

/// `text` as one printable line of at most `columns`.
pub fn clip(text: &str, columns: usize) -> String {
    let line = printable(text).replace('\n', "⏎").replace('\t', " ");
    if display_width(&line) <= columns {
        return line;
    }
    let mut used = 1;
    let fits = |character: &char| {
        used += display_width(character.encode_utf8(&mut [0; 4]));
        used <= columns
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

/// `text` with spaces after it, up to `columns`.
pub fn pad(text: &str, columns: usize) -> String {
    format!("{text}{}", " ".repeat(columns.saturating_sub(display_width(text))))
}

/// Formats `notes` as warnings, with a blank line to set them off from the report above.
pub fn notes(notes: &[String]) -> String {
    let lead = format!("{} ", paint(WARN, "!"));
    let paragraphs = notes.iter().map(|note| paragraph(&lead, Style::new(), note));
    (!notes.is_empty()).then(|| "\n".to_owned()).into_iter().chain(paragraphs).collect()
}
