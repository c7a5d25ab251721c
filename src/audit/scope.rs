//! Which part of the log a command looks at.

use super::read::Line;
use super::{Lines, Summary};
use crate::paths;

/// A record is in scope if it meets every condition that is set.
#[derive(Debug)]
pub struct LogScope {
    /// Only records whose working directory or project is at or below this directory are in scope.
    pub project: Option<String>,
    /// The start of the session's id.
    pub session: Option<String>,
    pub host: Option<String>,
    /// The earliest time, in milliseconds since 1970.
    pub since: Option<i64>,
}

impl LogScope {
    /// Drops most of the lines that are out of scope, without parsing them.
    pub fn narrow(&self, lines: Lines) -> Lines {
        // A Windows path may be logged in another case, so a search for its text could miss it.
        let project = self.project.as_ref().filter(|project| !paths::has_drive(project));
        project.into_iter().chain(&self.session).fold(lines, |lines, text| lines.mentioning(text))
    }

    /// The summary of the record on `line`, if that record is in scope.
    pub fn summary<'a>(&self, line: Line<'a>) -> Option<Summary<'a>> {
        line.summary().filter(|record| {
            let is_in =
                |root| paths::below(&record.cwd, root).or(paths::below(&record.project, root)).is_some();
            self.project.as_deref().is_none_or(is_in)
                && self.session.as_ref().is_none_or(|session| record.session.starts_with(session))
                && self.host.as_ref().is_none_or(|host| record.host == *host)
                && self.since.is_none_or(|since| record.time >= since)
        })
    }
}
