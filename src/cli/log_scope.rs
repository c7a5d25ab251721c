//! Which part of the audit log a command looks at.

use std::io;

use jiff::{Span, Timestamp, ZonedDateTime, civil, tz::TimeZone};
use miette::{IntoDiagnostic, WrapErr};

use super::project;
use crate::audit::{Lines, Log, Summary};
use crate::paths;
use crate::rules::Layer;

#[derive(Debug, clap::Args)]
#[group(id = "selection")]
pub struct Args {
    /// Include every project, not only the one that the current directory is in
    #[arg(long)]
    all: bool,
    /// Only the sessions whose id starts with this
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this agent
    #[arg(long, value_parser = clap::builder::PossibleValuesParser::new(crate::host::names()))]
    host: Option<String>,
    /// Only what is newer than this, such as 30m, 2d or 2026-01-31
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
}

#[derive(Debug)]
pub struct LogScope<'a> {
    args: &'a Args,
    /// The directory that records must have been made in, or for.
    pub project: Option<String>,
}

impl Args {
    /// `layers` are those of the current directory.
    pub fn resolve(&self, layers: &[Layer]) -> miette::Result<LogScope<'_>> {
        let project = project::root(layers)?;
        Ok(LogScope { args: self, project: project.filter(|_| !self.all && self.session.is_none()) })
    }
}

impl LogScope<'_> {
    /// Drops most of the lines that [`includes`](Self::includes) would refuse, without parsing them.
    pub fn narrow(&self, lines: Lines) -> Lines {
        // On a drive, the case of a path may differ.
        let project = self.project.as_ref().filter(|project| !paths::has_drive(project));
        project.into_iter().chain(&self.args.session).fold(lines, |lines, text| lines.mentioning(text))
    }

    pub fn includes(&self, record: &Summary<'_>) -> bool {
        let Args { all: _, session, host, since } = self.args;
        let is_in = |root: &String| {
            [&record.cwd, &record.project].iter().any(|path| paths::below(path, root).is_some())
        };
        self.project.as_ref().is_none_or(is_in)
            && session.as_ref().is_none_or(|session| record.session.starts_with(session))
            && host.as_ref().is_none_or(|host| record.host == *host)
            && since.is_none_or(|since| record.time >= since.as_millisecond())
    }

    /// What to say when nothing is selected.
    pub fn nothing_found(&self) -> &'static str {
        match self.project {
            Some(_) => "No such events are logged for this project. `--all` looks at every project.",
            None => "No such events are logged.",
        }
    }
}

/// Runs `read` on the user's log, and names the log if that fails.
pub fn with_log<T>(read: impl FnOnce(&Log) -> io::Result<T>) -> miette::Result<T> {
    let log = Log::open().into_diagnostic()?;
    read(&log).into_diagnostic().wrap_err_with(|| format!("can't read {}", log.current().display()))
}

/// A length of time before now, or a moment.
fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>()?.abs());
    let local = || text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::system());
    (text.parse().or_else(|_| ago().or_else(|_| local()).map(|time| time.timestamp())))
        .map_err(|_| "expected a length of time such as 30m or 2d, or a date such as 2026-01-31")
}
