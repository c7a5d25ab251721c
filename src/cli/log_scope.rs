//! Which part of the audit log a command looks at.

use std::io;

use jiff::{Span, Timestamp, ZonedDateTime, civil, tz::TimeZone};
use miette::{IntoDiagnostic, WrapErr};

use super::project;
use crate::audit::{Log, LogScope};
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

impl Args {
    /// Turns the arguments into a log scope. `layers` are the rule layers of the current directory.
    pub fn resolve(&self, layers: &[Layer]) -> miette::Result<LogScope> {
        let project = project::root(layers)?.filter(|_| !self.all && self.session.is_none());
        let since = self.since.map(|since| since.as_millisecond());
        Ok(LogScope { project, session: self.session.clone(), host: self.host.clone(), since })
    }
}

/// What to say when no record is in `scope`.
pub fn nothing_found(scope: &LogScope) -> &'static str {
    match scope.project {
        Some(_) => "No such events are logged for this project. `--all` looks at every project.",
        None => "No such events are logged.",
    }
}

/// Runs `read` on the user's log, and names the log if that fails.
pub fn with_log<T>(read: impl FnOnce(&Log) -> io::Result<T>) -> miette::Result<T> {
    let log = Log::open().into_diagnostic()?;
    read(&log).into_diagnostic().wrap_err_with(|| format!("can't read {}", log.current().display()))
}

/// Parses a `--since` value, which is either a length of time before now or a date and time.
fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>()?.abs());
    let local = || text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::system());
    (text.parse().or_else(|_| ago().or_else(|_| local()).map(|time| time.timestamp())))
        .map_err(|_| "expected a length of time such as 30m or 2d, or a date such as 2026-01-31")
}
