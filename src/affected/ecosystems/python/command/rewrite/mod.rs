//! Follows a test command into the tasks and scripts that it calls, and takes out the steps that a gate must not run.

mod calls;

use std::collections::HashMap;

use super::super::environment;
use super::super::framework::Framework;
use super::Run;
use super::programs::{self, KEYWORDS, NOT_WRAPPERS, ProgramKind};
use super::tasks::{self, Tool};
use crate::affected::ecosystems::shell_words::{self, assignment, unquoted};
use crate::affected::model::path;
use crate::affected::model::tree::Tree;
use crate::paths::{RepoPath, file_name};
use crate::process::quote;

const MAX_CALL_DEPTH: usize = 8;
const MAX_CALLS: usize = 200;

/// The shell's no-op command, which takes the place of a step that is left out.
const NOTHING: &str = ":";

/// Put in front of a script's own `PYTHONPATH` value, so that rulehook's helper modules stay importable. It expands to
/// nothing outside the gate.
const PYTHONPATH_START: &str = "PYTHONPATH=\"${RULEHOOK_HELPERS:+$RULEHOOK_HELPERS:}\"";

pub struct Rewriter<'a> {
    tree: &'a Tree,
    /// Where the step at hand runs.
    directory: RepoPath,
    variables: HashMap<String, String>,
    skips_checks: bool,
    depth: usize,
    calls: usize,
    /// The number of steps that were changed. A task or script in which none changed is run as it is.
    changes: usize,
    /// An install step was removed, and later test runs in the script would need it.
    has_missed_install: bool,
    pub runs: Vec<Run>,
    /// The roles of the steps that were left out.
    pub skipped: Vec<ProgramKind>,
    /// The steps that remain, with those of the tasks and scripts that they call.
    pub reached: String,
    /// Some step that remains is neither a test run nor the shell's own.
    pub has_other_steps: bool,
    /// Names the part of the command that could not be rewritten with certainty.
    pub doubt: Option<String>,
}

impl<'a> Rewriter<'a> {
    pub fn new(tree: &'a Tree, directory: &str, skips_checks: bool) -> Self {
        Self {
            tree,
            directory: RepoPath::new(directory),
            variables: HashMap::new(),
            skips_checks,
            depth: 0,
            calls: 0,
            changes: 0,
            has_missed_install: false,
            runs: Vec::new(),
            skipped: Vec::new(),
            reached: String::new(),
            has_other_steps: false,
            doubt: None,
        }
    }

    /// Shell text that does what `text` does, less what must not run.
    pub fn text(&mut self, text: &str) -> String {
        let (mut result, mut outer_directories) = (String::new(), Vec::new());
        for step in shell_words::steps(text) {
            let is_installer =
                step.separator == "|" && step.words.iter().any(|it| it == "curl" || it == "wget");
            let line = if is_installer { self.skip(ProgramKind::Install) } else { self.step(step.words) };
            match step.separator.as_str() {
                "(" => outer_directories.push(self.directory.clone()),
                ")" => self.directory = outer_directories.pop().unwrap_or_else(|| self.directory.clone()),
                _ => {}
            }
            if line == NOTHING && step.separator == "&&" && !result.ends_with("| ") {
                continue;
            }
            // Drop `set -x`. Its trace would fill the failure report and push out the test runner's error.
            let line = match line.as_str() {
                "set -x" => NOTHING,
                "set -ex" => "set -e",
                other => other,
            };
            result += line;
            result += &if step.separator == "\n" { step.separator } else { format!(" {} ", step.separator) };
        }
        result.trim().trim_end_matches(" && :").to_owned()
    }

    /// Shell text for the task, if `tool` declares one called `name`.
    pub fn task(&mut self, tool: Tool, name: &str, arguments: &[String]) -> Option<String> {
        let task = tasks::find(self.tree, &self.directory, tool, name)?;
        let text = format!("{} {}", task.commands.join(" && "), arguments.join(" "));
        let (changes, runs, skipped) = (self.changes, self.runs.len(), self.skipped.len());
        let rewritten = self.call(&text);
        if matches!(tool, Tool::Make | Tool::Just)
            && self.changes == changes
            && which::which(tool.to_string()).is_ok()
        {
            return Some(format!("{tool} {}", quote(name)));
        }
        self.changes += 1;
        // Treat a target such as `.venv/installed` as a marker file. Running it without its install step would wrongly
        // record the install as done.
        let is_marker = name.contains(['.', '/']) || environment::DIRECTORIES.contains(&name);
        if is_marker && self.runs.len() == runs && self.skipped[skipped..].contains(&ProgramKind::Install) {
            return Some(NOTHING.to_owned());
        }
        self.doubt = self.doubt.take().or(task.doubt);
        Some(if rewritten.is_empty() { NOTHING.to_owned() } else { rewritten })
    }

    /// Rewrites text that runs in a shell of its own.
    fn call(&mut self, text: &str) -> String {
        self.calls += 1;
        if self.depth >= MAX_CALL_DEPTH || self.calls > MAX_CALLS {
            self.doubt = Some("scripts that call too many others".to_owned());
            return self.skip(ProgramKind::Install);
        }
        let directory = self.directory.clone();
        self.depth += 1;
        let rewritten = self.text(text);
        self.depth -= 1;
        self.directory = directory;
        rewritten
    }

    fn skip(&mut self, role: ProgramKind) -> String {
        self.changes += 1;
        self.has_missed_install |= role == ProgramKind::Install && !self.runs.is_empty();
        self.skipped.push(role);
        NOTHING.to_owned()
    }

    fn step(&mut self, mut words: Vec<String>) -> String {
        let keywords = words.iter().take_while(|word| KEYWORDS.contains(&word.as_str())).count();
        let mut command = words.split_off(keywords);
        for word in &mut command {
            if let Some((name, value)) = assignment(word) {
                self.variables.insert(name.to_owned(), self.expand(value));
            }
            if let Some(value) = word.strip_prefix("PYTHONPATH=") {
                *word = format!("{PYTHONPATH_START}{value}");
                self.changes += 1;
            }
        }
        let line = self.command(command);
        self.reached += &format!("{line}\n");
        words.push(line);
        words.join(" ")
    }

    fn command(&mut self, mut words: Vec<String>) -> String {
        let start = words.iter().take_while(|word| assignment(word).is_some()).count();
        for at in start.. {
            let Some(word) = words.get(at) else { break };
            let value = self.expand(word);
            if at == start && word.starts_with('$') && value.contains(' ') && !value.contains("$(") {
                words.splice(at..=at, value.split_whitespace().map(str::to_owned));
            }
            let value = self.expand(&words[at]);
            // Call a program in the virtual environment by its bare name. The environment is first on the `PATH`, and a
            // temporary copy of the tree has no `.venv` directory.
            let is_in_environment =
                value.contains("bin/") && path::passes_through(&value, environment::DIRECTORIES);
            if value.ends_with("bin/activate") {
                self.changes += 1;
                return NOTHING.to_owned();
            } else if is_in_environment && at == start {
                self.changes += 1;
                words[at] = quote(file_name(&value));
            }
            if at == start && value == "cd" {
                let target = words.get(at + 1).map(|word| self.expand(word)).filter(|it| !it.contains('$'));
                let target = target.and_then(|target| path::follow(&self.directory, &target));
                self.directory = target.unwrap_or_else(|| self.directory.clone());
            }
            if at == start && NOT_WRAPPERS.contains(&value.as_str()) {
                break;
            }
            if let Some(line) = self.program(&words[..at], &words[at..]) {
                return line;
            }
        }
        let is_inert = words.get(start).is_none_or(|name| programs::INERT.contains(&name.as_str()));
        if is_inert { words.join(" ") } else { self.keep(words.join(" ")) }
    }

    /// Leaves a step that is no test run as it is.
    fn keep(&mut self, line: String) -> String {
        self.has_other_steps = true;
        line
    }

    /// Rewrites the line if `words` start with a known program. Variables and wrappers come `before` it.
    fn program(&mut self, before: &[String], words: &[String]) -> Option<String> {
        let names: Vec<String> = words.iter().map(|word| file_name(&self.expand(word)).to_owned()).collect();
        let line = [before, words].concat().join(" ");
        let is_python = programs::is_python(&names[0]);
        let start = if is_python { after_options(words, 1) } else { 0 };
        let start = start + usize::from(is_python && names.get(start).is_some_and(|name| name == "-m"));
        let Some((role, length)) = programs::role(&names[start..]) else {
            let is_own_runner =
                |name: &String| name.ends_with(".py") && name.replace('_', "").contains("runtests");
            if names.get(start).is_some_and(is_own_runner) {
                return Some(self.run(None, &[], line));
            }
            return if is_python { Some(self.keep(line)) } else { self.script(before, words) };
        };
        let rest = &words[start + length..];
        Some(match role {
            ProgramKind::Tests(framework) => self.run(Some(framework), rest, line),
            ProgramKind::Task(tool) => self.task_call(tool, before, rest).unwrap_or_else(|| self.keep(line)),
            ProgramKind::Manager => self.managed(&names[start], before, rest),
            ProgramKind::Coverage => {
                self.changes += 1;
                let is_target = |word: &String| word == "-m" || self.expand(word).ends_with(".py");
                let target = rest.iter().position(is_target).unwrap_or_else(|| after_options(rest, 0));
                self.command([before, &["python".to_owned()], &rest[target..]].concat())
            }
            ProgramKind::Check if !self.skips_checks => self.keep(line),
            _ => self.skip(role),
        })
    }

    fn run(&mut self, framework: Option<Framework>, arguments: &[String], line: String) -> String {
        if self.has_missed_install {
            return self.skip(ProgramKind::Install);
        }
        // A variable may be set on only one branch of the script, so it stays unknown here.
        let arguments = arguments.iter().map(|word| unquoted(word)).collect();
        self.runs.push(Run { framework, directory: self.directory.clone(), arguments, line: line.clone() });
        line
    }

    /// The likely value of `word`. A variable that the script does not set is taken to be empty.
    fn expand(&self, word: &str) -> String {
        let word = unquoted(word);
        let mut parts = word.split('$');
        let mut value = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let end = part.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(part.len());
            let (name, rest) =
                part.strip_prefix('{').and_then(|it| it.split_once('}')).unwrap_or(part.split_at(end));
            let (name, default) = name.split_once(":-").unwrap_or((name, ""));
            value +=
                if name.is_empty() { "$" } else { self.variables.get(name).map_or(default, String::as_str) };
            value += rest;
        }
        value
    }
}

/// The place of the first word from `start` on that is neither an option nor its value. `-m` and `-c` end the options.
fn after_options(words: &[String], start: usize) -> usize {
    let mut at = start;
    while let Some(word) =
        words.get(at).filter(|word| word.starts_with('-') && *word != "-m" && *word != "-c")
    {
        at += 1 + usize::from(programs::takes_value(word));
    }
    at.min(words.len())
}
