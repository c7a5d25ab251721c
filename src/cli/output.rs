//! How commands write to the terminal. Colour is dropped for pipes and under `NO_COLOR`.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use miette::{Diagnostic, IntoDiagnostic, MietteHandlerOpts};
use serde::Serialize;
use textwrap::{WordSeparator, WordSplitter};

use crate::event::Verdict;
use crate::host_config::{CheckResult, Severity};
use crate::text::printable;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// The reader closed the pipe, as `head` does.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("the output was closed")]
struct ClosedPipe;

/// `text` in `style`, with its control characters spelled out.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", printable(&text.to_string()))
}

/// Writes `text` to standard output as it is. A closed pipe is ignored, so that the command still finishes its work and
/// sets its exit code.
pub fn print(text: impl Display) -> miette::Result<()> {
    stream(text).or_else(|error| if error.is::<ClosedPipe>() { Ok(()) } else { Err(error) })
}

/// Like [`print()`], but a closed pipe quietly ends the command. Use this for long or endless output.
pub fn stream(text: impl Display) -> miette::Result<()> {
    match write!(anstream::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        other => other.into_diagnostic(),
    }
}

/// Writes one line to standard output.
pub fn line(text: impl Display) -> miette::Result<()> {
    print(format_args!("{text}\n"))
}

/// Writes the `--json` form of a report.
pub fn json(report: &impl Serialize) -> miette::Result<()> {
    line(serde_json::to_string_pretty(report).into_diagnostic()?)
}

/// Writes `report` as JSON, or else by calling `print`.
pub fn report<R: Serialize>(
    as_json: bool,
    report: &R,
    print: fn(&R) -> miette::Result<()>,
) -> miette::Result<()> {
    if as_json { json(report) } else { print(report) }
}

pub fn exit_code(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn verdict_style(verdict: Option<Verdict>) -> Style {
    match verdict {
        Some(Verdict::Deny) => BAD,
        Some(Verdict::Ask) => WARN,
        Some(Verdict::Allow) | None => GOOD,
    }
}

/// Stops miette from wrapping lines at `/` or `-`, since errors name paths and commands that users copy.
pub fn keep_words_whole_in_errors() {
    let options = MietteHandlerOpts::new()
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(false);
    // This fails only if a handler is in place already.
    let _ = miette::set_hook(Box::new(move |_| Box::new(options.clone().build())));
}

/// Reports the error that ended a command.
pub fn fail(error: &miette::Report) -> ExitCode {
    if error.is::<ClosedPipe>() {
        return ExitCode::SUCCESS;
    }
    // If standard error is closed, there is nowhere left to report the failure.
    let _ = writeln!(anstream::stderr(), "{error:?}");
    ExitCode::FAILURE
}

/// Prints a finding under its heading, with the fix below it.
pub fn finding(CheckResult { severity, message, fix }: &CheckResult) -> miette::Result<()> {
    let mark = match severity {
        Severity::Ok => paint(GOOD, "✓"),
        Severity::Warning => paint(WARN, "!"),
        Severity::Problem => paint(BAD, "✗"),
    };
    line(format_args!("  {mark} {}", printable(message).replace('\n', "\n      ")))?;
    fix.iter().try_for_each(|fix| line(format_args!("    {}", paint(FAINT, fix))))
}
