//! Turns a rule's command into jobs in which every value stays one argument.
//!
//! On Unix no value is ever part of the shell text. Each travels in a variable, so even a quote that
//! is misread below can't make it run.

use std::io;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::RuleRun;
use super::fill::Files;
use crate::process::{self, Finished, Job};
use crate::rules::CommandSpec;
use crate::rules::template::Placeholder;
use crate::text::shorten;
use crate::{host, paths};

/// More files than this go to the command in several runs, to stay within the system's limit.
const MAX_FILES_PER_RUN: usize = if cfg!(windows) { 40 } else { 1000 };

/// How much of a failed command's output the model gets.
const MAX_OUTPUT_BYTES: usize = 4000;

/// One run of a rule's command.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Invocation {
    text: String,
    variables: Vec<(String, String)>,
    cwd: String,
    pub timeout: Duration,
    /// The command as someone would type it.
    pub shown: String,
}

/// The quotes that are open at some point of a command.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Quoting {
    Bare,
    Single,
    Double,
}

impl RuleRun<'_> {
    /// The runs that `shell` comes to: one for each file if it takes them singly, and none without the files that it wants.
    pub(super) fn invocations(&self, shell: &CommandSpec) -> Vec<Invocation> {
        self.invocations_in(&self.layer.anchor, shell, || self.existing_files())
    }

    /// The same for the project at `anchor`, and for its `files`.
    pub(super) fn invocations_in<'s>(
        &self,
        anchor: &str,
        shell: &'s CommandSpec,
        files: impl Fn() -> Vec<String>,
    ) -> Vec<Invocation> {
        let uses = |test: fn(Placeholder<'s>) -> bool| {
            shell.command.uses(test) || shell.cwd.as_ref().is_some_and(|cwd| cwd.uses(test))
        };
        if !uses(Placeholder::is_about_files) {
            return vec![self.invocation(anchor, shell, Files { all: &[], one: "" })];
        }
        let files = files();
        if !uses(Placeholder::is_per_file) {
            return files
                .chunks(MAX_FILES_PER_RUN)
                .map(|all| self.invocation(anchor, shell, Files { all, one: "" }))
                .collect();
        }
        let mut seen = std::collections::HashSet::new();
        let each = files
            .iter()
            .map(|one| self.invocation(anchor, shell, Files { all: std::slice::from_ref(one), one }));
        each.filter(|invocation| seen.insert(invocation.clone())).collect()
    }

    fn invocation(&self, anchor: &str, shell: &CommandSpec, files: Files) -> Invocation {
        let mut variables = Vec::new();
        let mut typed = Vec::new();
        let mut text = shell.command.fill(|placeholder, before| {
            let values = self.values(placeholder, files);
            typed.push(values.as_ref().map(|values| as_typed(values, before)));
            let names = values?.into_iter().map(|value| {
                let name = format!("RULEHOOK_VALUE_{}", variables.len());
                variables.push((name.clone(), value.replace('\0', "")));
                name
            });
            Some(references(&names.collect::<Vec<_>>(), before))
        });
        let mut typed = typed.into_iter();
        let shown = shell.command.fill(|_, _| typed.next().flatten());
        if cfg!(windows) {
            // cmd.exe expands variables before it parses, so there quoting is the safe way.
            (text, variables) = (shown.clone(), Vec::new());
        }
        variables.push(("RULEHOOK_PROJECT_DIR".into(), anchor.to_owned()));
        if anchor != self.layer.anchor || std::env::var_os(host::SCRIPT_PROJECT_VARIABLE).is_none() {
            variables.push((host::SCRIPT_PROJECT_VARIABLE.into(), anchor.to_owned()));
        }
        let cwd = shell
            .cwd
            .as_ref()
            .map(|cwd| cwd.fill(|placeholder, _| Some(self.values(placeholder, files)?.join(" "))));
        let cwd = paths::tidy(&paths::join(anchor, cwd.as_deref().unwrap_or(".")));
        Invocation { text, variables, cwd, timeout: shell.timeout, shown }
    }
}

impl Invocation {
    /// The job, to end at its own timeout or at `deadline`, whichever comes first.
    pub fn job(&self, deadline: Instant) -> Job<'static> {
        let job = Job::shell(&self.text)
            .cwd(&self.cwd)
            .timeout(self.timeout.min(deadline.saturating_duration_since(Instant::now())));
        self.variables.iter().fold(job, |job, (name, value)| job.env(name, value))
    }

    /// Whether it runs in the tree at `root` without spelling that out, so that it can run in a copy.
    pub fn is_confined_to(&self, root: &str) -> bool {
        paths::below(&self.cwd, root).is_some() && !self.text.contains(root)
    }

    /// The same run in a `copy` of the tree at `root`.
    pub fn moved(&self, root: &str, copy: &str) -> Self {
        let moved = |path: &str| {
            paths::below(path, root)
                .map_or_else(|| path.to_owned(), |rest| paths::tidy(&paths::join(copy, rest)))
        };
        let name = host::SCRIPT_PROJECT_VARIABLE;
        let inherited = std::env::var(name).ok().map(|value| (name.to_owned(), value));
        let variables =
            inherited.iter().chain(&self.variables).map(|(name, value)| (name.clone(), moved(value)));
        Self { cwd: moved(&self.cwd), variables: variables.collect(), ..self.clone() }
    }

    /// What went wrong, with the end of the output; none if nothing did.
    pub fn failure(&self, ran: &io::Result<Finished>) -> Option<String> {
        let command = shorten(&self.shown, 300);
        match ran {
            Ok(finished) if finished.succeeded() => None,
            Ok(finished) => {
                // Masked first, as a cut could hide what marks a secret.
                let output = crate::mask::mask(&finished.output()).into_owned();
                let colon = if output.is_empty() { "." } else { ":\n" };
                Some(format!("`{command}` {}{colon}{}", finished.ending, shorten(&output, MAX_OUTPUT_BYTES)))
            }
            Err(error) => Some(format!("`{command}` could not start in {}: {error}.", self.cwd)),
        }
    }
}

/// Shell text that stands for the variables `names`, as one word each, after the text `before`.
fn references(names: &[String], before: &str) -> String {
    let each = |form: &dyn Fn(&String) -> String, between: &str| {
        names.iter().map(form).collect::<Vec<_>>().join(between)
    };
    let quoted = || each(&|name| format!("\"${{{name}}}\""), " ");
    match quoting(before) {
        // In the script of a nested shell, that shell must be the one to expand them.
        (outer @ (Quoting::Single | Quoting::Double), start) if starts_a_script(&before[..start]) => {
            let script = &before[start + 1..];
            match outer {
                Quoting::Single => references(names, script).replace('\'', r"'\''"),
                _ => {
                    references(names, &script.replace("\\\"", "\"")).replace('"', "\\\"").replace('$', "\\$")
                }
            }
        }
        (Quoting::Bare, _) => quoted(),
        (Quoting::Single, _) => format!("'{}'", quoted()),
        (Quoting::Double, _) => each(&|name| format!("${{{name}}}"), "\" \""),
    }
}

/// `values` quoted for the platform's shell, after the text `before`.
fn as_typed(values: &[String], before: &str) -> String {
    let words = values.iter().map(|value| process::quote(value)).collect::<Vec<_>>().join(" ");
    match quoting(before).0 {
        _ if words == values.concat() => words,
        Quoting::Double => format!("\"{words}\""),
        Quoting::Single if cfg!(unix) => format!("'{words}'"),
        _ => words,
    }
}

/// The quotes that are open at the end of `text`, and where they were opened.
fn quoting(text: &str) -> (Quoting, usize) {
    let mut current = (Quoting::Bare, 0);
    let mut around = Vec::new();
    let mut in_backticks = false;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (current.0, character) {
            (Quoting::Single, '\'') | (Quoting::Double, '"') => current = (Quoting::Bare, at),
            (Quoting::Single, _) => {}
            (_, '\\') if cfg!(unix) => drop(characters.next()),
            (Quoting::Bare, '\'') if cfg!(unix) => current = (Quoting::Single, at),
            (Quoting::Bare, '"') => current = (Quoting::Double, at),
            (outer, '(') if cfg!(unix) && (outer == Quoting::Bare || text[..at].ends_with('$')) => {
                around.push(std::mem::replace(&mut current, (Quoting::Bare, at)));
            }
            (_, '`') if cfg!(unix) => {
                in_backticks = !in_backticks;
                match in_backticks {
                    true => around.push(std::mem::replace(&mut current, (Quoting::Bare, at))),
                    false => current = around.pop().unwrap_or(current),
                }
            }
            // An apostrophe in a comment opens nothing.
            (Quoting::Bare, '#')
                if cfg!(unix) && text[..at].chars().next_back().is_none_or(char::is_whitespace) =>
            {
                characters.find(|(_, character)| *character == '\n');
            }
            (Quoting::Bare, ')') => current = around.pop().unwrap_or(current),
            _ => {}
        }
    }
    current
}

/// Whether the word after `text` is run as shell code.
fn starts_a_script(text: &str) -> bool {
    let mut words = text.split_whitespace().rev();
    match words.next() {
        Some("eval") => true,
        Some(flags) if flags.starts_with('-') && flags.ends_with('c') => {
            words.take(4).any(|word| matches!(paths::file_name(word), "sh" | "bash" | "dash" | "zsh" | "ksh"))
        }
        _ => false,
    }
}
