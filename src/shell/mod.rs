//! Works out what shell text would do, without running it or touching the disk.

mod program;

use std::collections::BTreeMap;

pub use program::Program;

use crate::effects::{Command, Effects, Flag, Operand, Word};
use crate::event::Dialect;

/// Where the text would run.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    /// The working directory.
    pub cwd: &'a str,
    /// The home directory, or [`UNKNOWN`](crate::text::UNKNOWN).
    pub home: &'a str,
    /// The directory for temporary files.
    pub temp: &'a str,
    /// The user's own `[program.NAME]` tables.
    pub programs: &'a BTreeMap<String, Program>,
}

/// The text is past a limit of the analysis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PastLimit {
    /// Too much nesting.
    #[error("the command nests too deeply")]
    Depth,
}

/// The commands that `text` would run and the paths that it would touch.
pub fn analyze(text: &str, _dialect: Dialect, _context: &Context) -> Result<Effects, PastLimit> {
    let command = |line: &str| {
        let words = shlex::split(line)?;
        let (flags, operands): (Vec<_>, Vec<_>) =
            words.iter().skip(1).cloned().partition(|word| word.starts_with('-'));
        Some(Command {
            program: words.first()?.clone(),
            flags: flags.into_iter().map(|name| Flag { name, ..Flag::default() }).collect(),
            operands: operands.into_iter().map(|text| Operand { text, ..Operand::default() }).collect(),
            words: words.into_iter().map(|text| Word { text, span: 0..0 }).collect(),
            ..Command::default()
        })
    };
    Ok(Effects {
        commands: text.split(['\n', ';', '&', '|']).filter_map(command).collect(),
        ..Effects::default()
    })
}
