//! Each test is a table of shell text and what the analysis must make of it.
//!
//! The project is `/p` and home is `/home/dev`. `¿` stands for unknown text.

mod against_bash;
mod generated;
mod inline;
mod language;
mod limits;
mod programs;
mod windows;

use std::collections::BTreeMap;

use super::{Context, PastLimit, Program, analyze};
use crate::effects::{Command, Effects, PathUse};
use crate::event::Dialect;
use crate::text::UNKNOWN;

fn analyzed(
    text: &str,
    dialect: Dialect,
    programs: &BTreeMap<String, Program>,
) -> Result<Effects, PastLimit> {
    let context = Context { cwd: "/p", home: "/home/dev", temp: "/tmp", programs };
    super::interpret_as(super::PosixShell::Bash, text, dialect, &context)
        .map(|interpreted| interpreted.effects)
}

fn bash(text: &str) -> Effects {
    analyzed(text, Dialect::Posix, &BTreeMap::new()).unwrap_or_else(|limit| panic!("{text}: {limit}"))
}

/// The last command of `text` that runs `program`.
fn command(text: &str, program: &str) -> Command {
    let found = bash(text).commands.into_iter().rfind(|command| command.program == program);
    found.unwrap_or_else(|| panic!("{text} does not run {program}"))
}

/// Every command, as its words joined by spaces.
fn commands(effects: &Effects) -> String {
    let line = |command: &Command| {
        let arguments = command.words[1..].iter().map(|word| word.text.as_str());
        [command.program.as_str()].into_iter().chain(arguments).collect::<Vec<_>>().join(" ")
    };
    effects.commands.iter().map(line).collect::<Vec<_>>().join("; ")
}

/// Every path, such as `delete tree /etc` or `read glob /p/*.c`.
fn touched(effects: &Effects) -> String {
    let line = |used: &PathUse| {
        let kinds = [
            (used.append, " end"),
            (used.recursive, " tree"),
            (used.glob, " glob"),
            (used.only_if_exists, " maybe"),
        ];
        let kinds: String = kinds.iter().filter(|(holds, _)| *holds).map(|(_, kind)| *kind).collect();
        format!("{}{kinds} {}", used.access, crate::paths::tidy(&used.path))
    };
    effects.all_paths().map(|(_, used)| line(used)).collect::<Vec<_>>().join("; ")
}

/// Checks every row before failing, so that one run shows all that a change broke.
#[track_caller]
fn check(observe: impl Fn(&str) -> String, rows: &[(&str, &str)]) {
    let wrong = rows.iter().filter_map(|(text, expected)| {
        let found = observe(text).replace(UNKNOWN, "¿");
        (found != *expected).then(|| format!("{text}\n  expected: {expected}\n     found: {found}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}

#[track_caller]
fn check_commands(rows: &[(&str, &str)]) {
    check(|text| commands(&parsed(text)), rows);
}

#[track_caller]
fn check_paths(rows: &[(&str, &str)]) {
    check(|text| touched(&parsed(text)), rows);
}

fn parsed(text: &str) -> Effects {
    let effects = bash(text);
    assert_eq!(effects.unparsed, [], "{text}");
    effects
}

#[test]
fn a_wrapped_command_acts_in_the_directory_of_an_earlier_cd() {
    let programs = Default::default();
    let context = Context { cwd: "/srv/app", home: "/home/dev", temp: "/tmp", programs: &programs };
    let effects = analyze("cd ~ && sudo rm -r notes", Dialect::Posix, &context).unwrap();
    assert_eq!(effects.commands[2].program, "rm");
    assert_eq!(effects.commands[2].paths[0].path, "/home/dev/notes");
}
