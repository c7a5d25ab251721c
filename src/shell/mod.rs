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

mod diff;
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

use std::collections::{BTreeMap, BTreeSet};

pub use interpret::patched;
pub use limits::PastLimit;
pub use program::Program;

use self::interpret::{Interpretation, PosixShell};
use self::program::{Language, Role, Style};
use crate::effects::{Command, Effects};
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
///
/// A payload does not say which shell runs the text. Where zsh and Bash differ, the effects of both are returned.
pub fn analyze(text: &str, dialect: Dialect, context: &Context) -> Result<Effects, PastLimit> {
    let Interpretation { mut effects, depends_on_shell } =
        interpret_as(PosixShell::Bash, text, dialect, context)?;
    if depends_on_shell {
        let in_zsh = interpret_as(PosixShell::Zsh, text, dialect, context)?.effects;
        let key = |command: &Command| {
            let paths = command.paths.iter().map(|used| used.path.clone());
            command.words.iter().map(|word| word.text.clone()).chain(paths).collect::<Vec<_>>()
        };
        let known: BTreeSet<_> = effects.commands.iter().map(key).collect();
        effects.commands.extend(in_zsh.commands.into_iter().filter(|command| !known.contains(&key(command))));
        if in_zsh.paths != effects.paths {
            effects.paths.extend(in_zsh.paths);
        }
    }
    Ok(effects)
}

/// Whether the program called `name` is known to remove files, or runs code that could.
pub fn can_delete(name: &str) -> bool {
    let no_tables = BTreeMap::new();
    let tables = table::ProgramTables(&no_tables);
    [false, true].into_iter().filter_map(|windows_first| tables.program(name, windows_first)).any(|entry| {
        let program = entry.program;
        let operands =
            program.when.iter().filter_map(|when| when.operands.as_ref()).chain([&program.operands]);
        program.style == Style::Find
            || program.language.is_some_and(|language| language != Language::Shell)
            || operands
                .flat_map(|operands| &operands.slots)
                .any(|slot| matches!(slot.role, Role::Delete | Role::Move))
    })
}

fn interpret_as(
    shell: PosixShell,
    text: &str,
    dialect: Dialect,
    context: &Context,
) -> Result<Interpretation, PastLimit> {
    let language = match dialect {
        Dialect::Posix => Language::Shell,
        Dialect::PowerShell => Language::PowerShell,
    };
    let source = sentinels::escape(text);
    let [cwd, home, temp] = [context.cwd, context.home, context.temp].map(sentinels::escape_sentinels);
    interpret::effects(&source, language, shell, &Context { cwd: &cwd, home: &home, temp: &temp, ..*context })
}
