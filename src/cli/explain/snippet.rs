//! Draws text with parts of it underlined.
//!
//! miette's snippets are not used because they can't wrap or shorten a line, and commands and reasons are often long.

use std::fmt::Write;

use anstyle::Style;
use textwrap::core::display_width;

use crate::cli::output::{FAINT, paint};
use crate::effects::Span;
use crate::text::printable;

/// Text of up to this many rows is shown whole.
const FEW_ROWS: usize = 8;
const MAX_ROWS: usize = 24;

/// Text to draw.
#[derive(Default)]
pub struct Snippet<'a> {
    pub text: &'a str,
    /// The bytes to underline.
    pub marks: &'a [Span],
    pub style: Style,
    /// The first line's number, if the text is a TOML table. A long table shows only unindented and marked lines.
    pub first_line: Option<usize>,
    /// Any line that overlaps one of these spans is left out.
    pub omitted: &'a [Span],
}

/// One character as it is shown.
struct Cell {
    shown: String,
    width: usize,
    is_marked: bool,
}

/// One row of the terminal.
struct Row {
    /// The index of the line of text that starts in this row. `None` if the row continues a wrapped line.
    line: Option<usize>,
    cells: Vec<Cell>,
}

impl Snippet<'_> {
    pub fn render(&self, width: usize) -> String {
        let last_line = self.first_line.map(|first| first + self.text.lines().count());
        let gutter = last_line.map_or(1, |last| last.to_string().len() + 2);
        let rows = self.rows(width - gutter - 3);
        let margin = |label: &str, bar: char| paint(FAINT, format_args!("{label:>gutter$} {bar}"));
        let mut page = String::new();
        let mut shown = 0;
        let mut is_in_gap = false;
        for (index, row) in rows.iter().enumerate() {
            let was_in_gap =
                std::mem::replace(&mut is_in_gap, shown == MAX_ROWS || !self.shows(&rows, index));
            if is_in_gap {
                page.extend((!was_in_gap).then(|| margin("", '┆') + "\n"));
                continue;
            }
            shown += 1;
            let number = self.first_line.zip(row.line).map(|(first, line)| (first + line).to_string());
            let _ = writeln!(page, "{} {}", margin(&number.unwrap_or_default(), '│'), row.text(self.style));
            if row.is_marked() {
                let _ = writeln!(page, "{} {}", margin("", '│'), paint(self.style, row.underline()));
            }
        }
        page
    }

    fn shows(&self, rows: &[Row], index: usize) -> bool {
        let row = &rows[index];
        let is_beside_mark = || rows[index.saturating_sub(1)..].iter().take(3).any(Row::is_marked);
        let is_outline = || row.line.is_some() && row.cells.first().is_some_and(|cell| cell.shown != " ");
        match self.first_line {
            _ if rows.len() <= FEW_ROWS || row.is_marked() => true,
            Some(_) => is_outline(),
            None => index < if self.marks.is_empty() { FEW_ROWS } else { 2 } || is_beside_mark(),
        }
    }

    fn rows(&self, width: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut end = 0;
        for (index, line) in self.text.split_inclusive('\n').enumerate() {
            let start = end;
            end += line.len();
            if self.omitted.iter().any(|span| span.start < end && start < span.end) {
                continue;
            }
            let characters = line.trim_end_matches('\n').char_indices();
            let cells = characters.map(|(at, character)| Cell::new(character, self.is_marked(start + at)));
            let mut wrapped = wrap(Row { line: Some(index), cells: Vec::new() }, cells, width);
            if self.first_line.is_some() && wrapped.len() > 1 && !wrapped.iter().any(Row::is_marked) {
                wrapped.truncate(1);
                wrapped[0].cells.push(Cell::new('…', false));
            }
            rows.append(&mut wrapped);
        }
        rows
    }

    /// Whether the byte at `at` is underlined. A single space between two marks is underlined too.
    fn is_marked(&self, at: usize) -> bool {
        let is_in_mark = |at: usize| self.marks.iter().any(|mark| mark.contains(&at));
        is_in_mark(at)
            || (self.text[at..].starts_with(' ') && at > 0 && is_in_mark(at - 1) && is_in_mark(at + 1))
    }
}

/// Fills `row` and further ones with `cells`, breaking after a space where there is one. One column stays free.
fn wrap(mut row: Row, cells: impl Iterator<Item = Cell>, width: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut used = 0;
    for cell in cells {
        if used + cell.width >= width {
            let space =
                row.cells.iter().rposition(|cell| cell.shown == " ").filter(|at| *at > row.cells.len() / 2);
            let rest = row.cells.split_off(space.map_or(row.cells.len(), |at| at + 1));
            used = rest.iter().map(|cell| cell.width).sum();
            rows.push(std::mem::replace(&mut row, Row { line: None, cells: rest }));
        }
        used += cell.width;
        row.cells.push(cell);
    }
    rows.push(row);
    rows
}

impl Cell {
    fn new(character: char, is_marked: bool) -> Self {
        let shown = printable(&character.to_string()).replace('\t', "    ");
        Self { width: display_width(&shown), shown, is_marked }
    }
}

impl Row {
    fn is_marked(&self) -> bool {
        self.cells.iter().any(|cell| cell.is_marked)
    }

    fn text(&self, style: Style) -> String {
        let run = |cells: &[Cell]| {
            let text: String = cells.iter().map(|cell| cell.shown.as_str()).collect();
            if cells[0].is_marked { paint(style, text) } else { text }
        };
        self.cells.chunk_by(|left, right| left.is_marked == right.is_marked).map(run).collect()
    }

    fn underline(&self) -> String {
        let strokes = self.cells.iter().map(|cell| if cell.is_marked { "^" } else { " " }.repeat(cell.width));
        strokes.collect::<String>().trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(text: &str, marked: &str, width: usize) -> String {
        let start = text.find(marked).unwrap();
        let marks = std::iter::once(start..start + marked.len()).collect::<Vec<_>>();
        let page = Snippet { text, marks: &marks, ..Snippet::default() }.render(width);
        anstream::adapter::strip_str(&page).to_string()
    }

    #[test]
    fn the_underline_follows_wide_and_escaped_characters() {
        assert_eq!(drawn("漢\u{1b} rm", "rm", 40), "  │ 漢\\u{1b} rm\n  │          ^^\n");
    }

    #[test]
    fn the_underline_follows_a_wrapped_line() {
        let page = drawn("echo one two three && git reset --hard", "git reset --hard", 32);
        assert_eq!(
            page,
            "  │ echo one two three && git \n  │                       ^^^^\n  │ reset --hard\n  │ ^^^^^^^^^^^^\n"
        );
    }

    #[test]
    fn a_long_text_is_cut_down_to_the_rows_around_its_marks() {
        let text = format!("{0}rm -rf /\n{0}", "true\n".repeat(1000));
        let page = drawn(&text, "rm", 40);
        assert_eq!(page, "  │ true\n  │ true\n  ┆\n  │ true\n  │ rm -rf /\n  │ ^^\n  │ true\n  ┆\n");
    }
}
