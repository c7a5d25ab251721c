//! Works out what shell text would do, without running it or touching the disk.
//!
//! This is an abstract interpreter. [`syntax`] parses Bash, PowerShell or cmd to one kind of tree.
//! [`interpret`] walks that tree as a shell would, but records each command instead of starting it.
//! [`options`] gives the command's arguments their roles from its [`Program`] table, and the roles say
//! which paths it touches and what it runs in turn. Nested shell text goes back to the parser, and code
//! in other languages goes to [`inline`].
//!
//! Values are ordinary strings, in which [`UNKNOWN`](crate::text::UNKNOWN) stands for what only a real
//! run could tell and [`sentinels`] stand for wildcards. All work is charged to a budget ([`limits`]).
//! `docs/internals/shell.md` works through an example.

mod find;
mod inline;
mod interpret;
mod limits;
mod options;
mod program;
mod sentinels;
mod spanned;
mod syntax;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use limits::PastLimit;
pub use program::Program;

use crate::effects::Effects;
use crate::event::Dialect;

/// Where the text would run.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub cwd: &'a str,
    /// The home directory, or [`UNKNOWN`](crate::text::UNKNOWN).
    pub home: &'a str,
    pub temp: &'a str,
    /// The user's own `[program.NAME]` tables.
    pub programs: &'a BTreeMap<String, Program>,
}

/// The commands that `text` would run and the paths that it would touch.
pub fn analyze(text: &str, dialect: Dialect, context: &Context) -> Result<Effects, PastLimit> {
    let language = match dialect {
        Dialect::Posix => program::Language::Shell,
        Dialect::PowerShell => program::Language::PowerShell,
    };
    let source = sentinels::escape(text);
    let [cwd, home, temp] = [context.cwd, context.home, context.temp].map(sentinels::escape_sentinels);
    interpret::effects(&source, language, &Context { cwd: &cwd, home: &home, temp: &temp, ..*context })
}
