//! Reads the project's `package.json` scripts and shell scripts that a call runs, to find their commands.

use std::collections::BTreeMap;

use super::evaluation::Match;
use super::facts::Facts;
use crate::effects::{Access, Command, Effects, Flow, Span};
use crate::event::Dialect;
use crate::paths::{self, generated};
use crate::shell::{self, Program};
use crate::text::{is_known, shell_quote};

/// The limits for one call on how deeply scripts may nest, and on how many scripts are read.
const MAX_DEPTH: usize = 4;
const MAX_SCRIPTS: usize = 32;

const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "source", "."];
const RUN_WORDS: &[&str] = &["run", "run-script", "rum", "urn"];
/// The scripts that npm runs without `run`.
const NPM_SHORTHANDS: &[&str] = &["test", "start", "stop", "restart"];
/// Built-in commands of pnpm, yarn and bun, which take precedence over a script of the same name.
const OWN_COMMANDS: &[&str] = &[
    "add", "install", "i", "remove", "update", "upgrade", "link", "pack", "publish", "version", "exec",
    "dlx", "x",
];
/// Options with which a package manager runs other packages' scripts.
const WORKSPACE_OPTIONS: &[&str] =
    &["-w", "--workspace", "--workspaces", "-ws", "-F", "--filter", "-r", "--recursive"];

/// A call's effects, with the commands of each script inserted after the command that runs it.
#[derive(Default)]
pub struct Expanded {
    pub effects: Effects,
    /// For each command, its index in the original effects. For a script's command, the index of the command that runs
    /// the script.
    origins: Vec<usize>,
    is_from_script: Vec<bool>,
}

pub struct ScriptReader<'a> {
    pub projects: Vec<&'a str>,
    pub programs: &'a BTreeMap<String, Program>,
    pub facts: &'a dyn Facts,
}

/// Shell text, and the directory that it runs in.
struct ShellScript {
    text: String,
    directory: String,
}

impl Expanded {
    /// Keeps the `matches` that are certain and lie in a script, and moves each to the command in `original` that runs
    /// the script. Reads are dropped, since a script may read its own secrets.
    pub fn certain_matches(&self, matches: Vec<Match>, original: &Effects) -> Vec<Match> {
        let moved = |found: Match| {
            let command = found.command.filter(|command| self.is_from_script[*command])?;
            let origin = self.origins[command];
            let spans = vec![original.commands[origin].span.clone()];
            let counts = found.doubt.is_none() && !matches!(found.path, Some((Access::Read, _)));
            counts.then(|| Match { command: Some(origin), spans, words: Vec::new(), ..found })
        };
        matches.into_iter().filter_map(moved).collect()
    }
}

impl ScriptReader<'_> {
    /// Adds the commands of the project's scripts to `effects`. `None` if the call runs no such script.
    pub fn expand(&self, effects: &Effects) -> Option<Expanded> {
        let mut scripts_left = MAX_SCRIPTS;
        let inner = effects.commands.iter().map(|it| self.run_by(it, &it.span, MAX_DEPTH, &mut scripts_left));
        let inner: Vec<Vec<Command>> = inner.collect();
        if inner.iter().all(Vec::is_empty) {
            return None;
        }
        let mut expanded = Expanded::default();
        expanded.effects.paths.clone_from(&effects.paths);
        for (index, (command, inner)) in effects.commands.iter().zip(inner).enumerate() {
            expanded.origins.extend(std::iter::repeat_n(index, 1 + inner.len()));
            expanded.is_from_script.push(false);
            expanded.is_from_script.extend(inner.iter().map(|_| true));
            expanded.effects.commands.push(command.clone());
            expanded.effects.commands.extend(inner);
        }
        Some(expanded)
    }

    /// The commands that are sure to run in the scripts that `command` starts. Each gets `span` as its span.
    fn run_by(&self, command: &Command, span: &Span, depth: usize, scripts_left: &mut usize) -> Vec<Command> {
        let mut commands = Vec::new();
        if depth == 0 || *scripts_left == 0 || command.inert || !is_known(&command.directory) {
            return commands;
        }
        for script in self.package_scripts(command).into_iter().flatten().chain(self.shell_script(command)) {
            *scripts_left = scripts_left.saturating_sub(1);
            let temp = self.facts.temp_directories().first().map_or("/tmp", |temp| temp.as_str());
            let context = shell::Context {
                cwd: &script.directory,
                home: self.facts.home(),
                temp,
                programs: self.programs,
            };
            let variables = command
                .assigns
                .iter()
                .filter(|it| is_known(it))
                .map(|it| format!("export {};", shell_quote(it)));
            let text = variables.collect::<String>() + &script.text;
            let Ok(effects) = shell::analyze(&text, Dialect::Posix, &context) else { continue };
            for mut inner in effects.commands.into_iter().filter(|inner| inner.flow.skippable_from.is_none())
            {
                let deeper = self.run_by(&inner, span, depth - 1, scripts_left);
                (inner.span, inner.flow) = (span.clone(), Flow::default());
                inner.via.splice(..0, command.via.iter().cloned());
                commands.push(inner);
                commands.extend(deeper);
            }
        }
        commands
    }

    fn read(&self, path: &str) -> Option<String> {
        let path = self.facts.resolve(path);
        let is_own = |project: &&str| {
            paths::below(&path, &self.facts.resolve(project))
                .is_some_and(|own| !generated::is_in_tool_directory(own))
        };
        self.projects.iter().any(is_own).then(|| self.facts.script(&path))?
    }

    /// The named script of the nearest `package.json`, with its `pre` and `post` scripts.
    fn package_scripts(&self, command: &Command) -> Option<Vec<ShellScript>> {
        if !["npm", "pnpm", "yarn", "bun"].contains(&command.program.as_str())
            || command.flags.iter().any(|flag| WORKSPACE_OPTIONS.contains(&flag.name.as_str()))
        {
            return None;
        }
        let mut operands = command.operands.iter().map(|operand| operand.text.as_str());
        let name = match (command.program.as_str(), operands.next()?) {
            (_, word) if RUN_WORDS.contains(&word) => operands.next()?,
            ("npm", word) if !NPM_SHORTHANDS.contains(&word) => return None,
            ("bun", "test" | "build") => return None,
            (_, word) if OWN_COMMANDS.contains(&word) => return None,
            (_, word) => word,
        };
        let mut directory = paths::tidy(&command.directory);
        while self.facts.kind(&format!("{directory}/package.json")) == Ok(None) {
            directory.truncate(directory.rfind('/')?);
        }
        let manifest: serde_json::Value =
            serde_json::from_str(&self.read(&format!("{directory}/package.json"))?).ok()?;
        let text_of = |name: &str| manifest["scripts"][name].as_str().map(str::to_owned);

        // npm does not pass the options before `--` on to the script.
        let words = command.words.iter().map(|word| word.text.as_str());
        let mut arguments: Vec<&str> = words.skip_while(|word| *word != name).skip(1).collect();
        let dashes = arguments.iter().position(|word| *word == "--");
        let passed = dashes.map(|at| arguments.drain(at..).skip(1).collect::<Vec<_>>()).unwrap_or_default();
        arguments.retain(|word| command.program != "npm" || !word.starts_with('-'));
        let main = text_of(name)? + &quoted(arguments.into_iter().chain(passed));
        let texts = [text_of(&format!("pre{name}")), Some(main), text_of(&format!("post{name}"))];
        Some(
            texts
                .into_iter()
                .flatten()
                .map(|text| ShellScript { text, directory: directory.clone() })
                .collect(),
        )
    }

    fn shell_script(&self, command: &Command) -> Option<ShellScript> {
        let is_given_to_shell = SHELLS.contains(&command.program.as_str());
        let mut words = command.words.iter().map(|word| word.text.as_str());
        let name = if is_given_to_shell {
            let takes_no_file = command.flags.iter().any(|flag| flag.name == "-c" || flag.name == "-s");
            let name = command.operands.first().filter(|_| !takes_no_file)?;
            words.find(|word| name.text == *word)?
        } else {
            words.next().filter(|name| name.contains('/'))?
        };
        let text = self.read(&paths::join(&command.directory, Some(name).filter(|name| is_known(name))?))?;
        let is_shell = match text.lines().next()?.strip_prefix("#!") {
            Some(line) => line.split_whitespace().any(|word| SHELLS.contains(&paths::file_name(word))),
            None => name.ends_with(".sh"),
        };
        let text = text.replace("\r\n", "\n").replace("BASH_SOURCE[0]", "0").replace("BASH_SOURCE", "0");
        let text = format!("sh -c{}", quoted([text.as_str(), name].into_iter().chain(words)));
        (is_shell || is_given_to_shell)
            .then(|| ShellScript { text, directory: command.directory.to_string() })
    }
}

/// Quotes `words` as shell text, with a space before each. An unknown word stays unknown.
fn quoted<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words
        .map(|word| if is_known(word) { format!(" {}", shell_quote(word)) } else { " \"$unknown\"".into() })
        .collect()
}
