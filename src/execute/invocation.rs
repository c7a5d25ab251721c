//! Turns a rule's command into jobs in which every value stays one argument.
//!
//! In a POSIX shell no value is ever part of the shell text. Each is passed in a variable, so it can't run as
//! code even if the command's quotes are misread.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{ActionContext, quoting};
use crate::process::{Ending, Finished, Job};
use crate::rules::template::Placeholder;
use crate::rules::{CommandSpec, Shell};
use crate::text::shorten;
use crate::{affected, host, paths};

pub const NO_FILES: &str = "none of the matched files exists";

/// The shell's exit codes for a command that it can't find or start.
pub const NOT_STARTED: [Ending; 2] = [Ending::Exited(126), Ending::Exited(127)];

/// More files than this go to the command in several runs, to stay within the system's limit.
const MAX_FILES_PER_RUN: usize = if cfg!(windows) { 40 } else { 1000 };

/// How much of a failed command's output the model gets.
const MAX_OUTPUT_BYTES: usize = 4000;

/// One run of a rule's command.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Invocation {
    text: String,
    shell: Shell,
    variables: Vec<(String, String)>,
    cwd: String,
    pub timeout: Duration,
    /// The command as someone would type it.
    pub display: String,
}

/// The runs of `command` for the rule's own project and matched files.
pub(super) fn expand(context: &ActionContext, command: &CommandSpec) -> Vec<Invocation> {
    expand_in(context, command, &context.rule.layer.anchor, || context.placeholders.existing_files())
}

/// The runs of `command` for the project at `anchor`. A command that takes one file runs once for each file. A command
/// that takes files does not run if there are none.
pub(super) fn expand_in<'c>(
    context: &ActionContext,
    command: &'c CommandSpec,
    anchor: &str,
    files: impl Fn() -> Vec<String>,
) -> Vec<Invocation> {
    let uses = |test: fn(Placeholder<'c>) -> bool| {
        command.command.uses(test) || command.cwd.as_ref().is_some_and(|cwd| cwd.uses(test))
    };
    let for_files = |files: &[String]| Invocation::new(context, command, anchor, files);
    if !uses(Placeholder::is_about_files) {
        return vec![for_files(&[])];
    }
    if !uses(Placeholder::is_per_file) {
        return files().chunks(MAX_FILES_PER_RUN).map(for_files).collect();
    }
    let mut seen = HashSet::new();
    files().chunks(1).map(for_files).filter(|invocation| seen.insert(invocation.clone())).collect()
}

impl Invocation {
    fn new(context: &ActionContext, spec: &CommandSpec, anchor: &str, files: &[String]) -> Self {
        let file = files.first().map_or("", String::as_str);
        let values = |placeholder: Placeholder| {
            let values = context.placeholders.values(placeholder, files, file)?;
            let spell =
                |value: String| if placeholder.is_about_files() { paths::to_native(&value) } else { value };
            Some(values.into_iter().map(spell).collect::<Vec<_>>())
        };
        let mut variables = Vec::new();
        let mut typed = Vec::new();
        let mut text = spec.command.fill(|placeholder, before| {
            let values = values(placeholder);
            typed.push(values.as_ref().map(|values| quoting::as_typed(values, before)));
            let mut names = Vec::new();
            for value in values? {
                let name = format!("RULEHOOK_VALUE_{}", variables.len());
                variables.push((name.clone(), value.replace('\0', "")));
                names.push(name);
            }
            Some(quoting::references(&names, before))
        });
        let mut typed = typed.into_iter();
        let display = spec.command.fill(|_, _| typed.next().flatten());
        if !spec.shell.is_posix() {
            // cmd.exe expands variables before it parses a command, so passing values in variables is unsafe there.
            // Quote them instead.
            text.clone_from(&display);
            variables.clear();
        }
        variables.push(("RULEHOOK_PROJECT_DIR".into(), paths::to_native(anchor)));
        if anchor != context.rule.layer.anchor || std::env::var_os(host::SCRIPT_PROJECT_VARIABLE).is_none() {
            variables.push((host::SCRIPT_PROJECT_VARIABLE.into(), paths::to_native(anchor)));
        }
        let cwd =
            spec.cwd.as_ref().map(|cwd| cwd.fill(|placeholder, _| Some(values(placeholder)?.join(" "))));
        let cwd = paths::tidy(&paths::join(anchor, cwd.as_deref().unwrap_or(".")));
        Self { text, shell: spec.shell, variables, cwd, timeout: spec.timeout, display }
    }

    /// Builds the job, which ends at the command's timeout or at `deadline`, whichever comes first.
    pub fn job(&self, deadline: Instant) -> Job<'static> {
        let job = match self.shell {
            Shell::Native => Job::shell(&self.text),
            Shell::Posix => Job::posix_shell(&self.text),
        };
        let job =
            job.cwd(&self.cwd).timeout(self.timeout.min(deadline.saturating_duration_since(Instant::now())));
        self.variables.iter().fold(job, |job, (name, value)| job.env(name, value))
    }

    /// Whether the command runs inside `root` and does not name that path, so that it can run in a copy.
    pub fn is_confined_to(&self, root: &str) -> bool {
        paths::below(&self.cwd, root).is_some() && !self.text.contains(&paths::to_native(root))
    }

    /// This invocation, changed to run in a `copy` of the tree at `root`.
    pub fn moved(&self, root: &str, copy: &str) -> Self {
        let moved = |path: &str| match paths::below(&paths::standard(path), root) {
            Some(rest) => paths::to_native(&paths::tidy(&paths::join(copy, rest))),
            None => path.to_owned(),
        };
        let name = host::SCRIPT_PROJECT_VARIABLE;
        let inherited = std::env::var(name).ok().map(|value| (name.to_owned(), value));
        let variables =
            inherited.iter().chain(&self.variables).map(|(name, value)| (name.clone(), moved(value)));
        let variables = variables.chain(affected::variables_for_copy(root, copy, &self.cwd));
        Self { cwd: moved(&self.cwd), variables: variables.collect(), ..self.clone() }
    }

    /// Describes a failed run, with the end of its output.
    pub fn failure(&self, run: &io::Result<Finished>) -> Option<String> {
        let command = shorten(&self.display, 300);
        match run {
            Ok(finished) if finished.succeeded() => None,
            Ok(finished) => {
                // Masking comes first, since shortening could cut off the name that marks a secret.
                let output = crate::mask::mask(&finished.output()).into_owned();
                let colon = if output.is_empty() { "." } else { ":\n" };
                Some(format!("`{command}` {}{colon}{}", finished.ending, shorten(&output, MAX_OUTPUT_BYTES)))
            }
            Err(error) => Some(format!("`{command}` could not start in {}: {error}.", self.cwd)),
        }
    }
}
