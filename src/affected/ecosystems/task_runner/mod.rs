//! Reads Makefiles and justfiles, and finds out what a project's `test` target runs.

mod just;
mod make;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::shell_words::{assignment, unquoted};
use crate::affected::model::path;
use crate::affected::model::runner::command_line;
use crate::affected::model::tree::Tree;
use crate::paths::RepoPath;
use crate::process;

const TARGET: &str = "test";

/// Programs that run the tests of one language.
const RUNNERS: &[&str] =
    &["pytest", "unittest", "tox", "npm", "pnpm", "yarn", "jest", "vitest", "cargo", "go", "mvn", "gradlew"];

#[expect(clippy::unwrap_used, reason = "the pattern is fixed")]
static INSTALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^[^#'\x22\n]*\b(go (get|install)|cargo b?install|rustup \w+ (add|install)|pip3? install|(uv|poetry|pdm) (sync|install)|npm (ci|install)|(pnpm|yarn|bundle|composer|brew|apt|apt-get) install)\b",
    )
    .unwrap()
});

/// A project's `test` target.
#[derive(Debug, Clone)]
pub struct Recipe {
    /// `make` or `just`.
    pub program: &'static str,
    /// Where its file lies.
    pub directory: RepoPath,
    /// Every line that the target may run, including those of its prerequisites and of the shell scripts that it names.
    pub text: String,
    /// The target's command, if it certainly runs one simple command and nothing else.
    pub invocation: Option<Invocation>,
}

/// One simple command, with no expansion left in it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Invocation {
    /// The directory that the command runs in, from the repository's root.
    pub directory: RepoPath,
    pub variables: Vec<(String, String)>,
    pub words: Vec<String>,
}

/// Why a task file is read, which decides how much may be assumed about it.
#[derive(Clone, Copy, Default)]
pub enum Purpose<'a> {
    /// The target's one command will be run with fewer tests. Variables that the file does not set get their current
    /// values.
    #[default]
    Narrow,
    /// The target's commands will be run without some steps, such as installs. Included files are read from
    /// `directory`, and variables that the file does not set are left to the shell.
    Rewrite { tree: &'a Tree, directory: &'a str },
}

/// What is known of a Makefile or a justfile.
#[derive(Debug, Default)]
pub struct TaskFile {
    pub targets: BTreeMap<String, TaskTarget>,
    /// The variables that commands inherit.
    pub exports: Vec<(String, String)>,
    /// The env file that is loaded for every command.
    pub env_file: Option<String>,
    /// All lines of a target run in one shell.
    pub shares_shell: bool,
    /// Names an exported variable whose value is not known.
    pub doubt: Option<String>,
    /// The file holds something that may change any command, such as an `include`.
    is_uncertain: bool,
}

#[derive(Debug, Default)]
pub struct TaskTarget {
    pub prerequisites: Vec<String>,
    /// Shell text, with the variables expanded whose values are known.
    pub lines: Vec<String>,
    /// The lines are one script, which starts with `#!`.
    pub is_script: bool,
    /// Names the part of the recipe that `lines` may not render as the real tool would.
    pub doubt: Option<String>,
    /// The target has conditions, arguments or attributes that may change how it runs.
    is_uncertain: bool,
}

impl Purpose<'_> {
    fn is_narrowing(self) -> bool {
        matches!(self, Self::Narrow)
    }
}

impl TaskTarget {
    /// Adds a line of the recipe without its prefixes. After the prefix `-`, the command may fail.
    fn add_line(&mut self, line: &str) {
        let command = line.trim().trim_start_matches(['@', '-', '+', ' ']);
        let may_fail = line.trim_start_matches([' ', '\t', '@', '+']).starts_with('-');
        if !command.is_empty() && !command.starts_with('#') {
            self.lines.push(if may_fail { format!("{command} || true") } else { command.to_owned() });
        }
    }
}

impl Recipe {
    /// The `test` target in `directory`.
    pub fn find(tree: &Tree, directory: &str) -> Option<Self> {
        let (program, file) = ["make", "just"].into_iter().find_map(|program| {
            let file = TaskFile::read(tree, directory, program, TARGET, Purpose::Narrow)?;
            file.targets.contains_key(TARGET).then_some((program, file))
        })?;

        let reached = file.reached();
        let lines: Vec<&str> = reached.iter().flat_map(|target| &target.lines).map(String::as_str).collect();
        let mut text: String = file.exports.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
        text += &lines.join("\n");
        for script in lines.iter().flat_map(|line| line.split_whitespace()).filter(|it| it.ends_with(".sh")) {
            if let Some(content) = path::follow(directory, script).and_then(|script| tree.read(&script)) {
                text = format!("{text}\n{content}");
            }
        }

        // A prerequisite that is not a target may be a file that a pattern rule builds, by commands that we can't see.
        let is_known = |target: &&TaskTarget| {
            !target.is_uncertain
                && !target.is_script
                && target.doubt.is_none()
                && target.prerequisites.iter().all(|name| file.targets.contains_key(name))
        };
        let is_echo =
            |line: &str| line.starts_with("echo ") && !line.contains(['>', '|', ';', '&', '`', '$']);
        let commands: Vec<&str> = lines.into_iter().filter(|line| !is_echo(line)).collect();
        let mut invocation = match commands[..] {
            [line] if !file.is_uncertain && file.doubt.is_none() && reached.iter().all(is_known) => {
                Invocation::parse(line, directory)
            }
            _ => None,
        };
        if let Some(invocation) = &mut invocation {
            invocation.variables.splice(0..0, file.exports.iter().cloned());
        }
        Some(Self { program, directory: RepoPath::new(directory), text, invocation })
    }

    /// The target that runs the tests of the project in `directory`, whose runner is `program`.
    ///
    /// The target in `directory` counts unless it clearly tests another language. A target further up must name
    /// `program`.
    pub fn for_project(tree: &Tree, directory: &str, program: &str) -> Option<Self> {
        let is_for_another = |recipe: &Self| RUNNERS.iter().any(|runner| recipe.names(runner));
        path::upward(directory).filter_map(|home| Self::find(tree, home)).find(|recipe| {
            recipe.names(program) || (recipe.directory == directory && !is_for_another(recipe))
        })
    }

    /// Whether `program` is one of the words that it runs.
    pub fn names(&self, program: &str) -> bool {
        self.text.split(|it: char| it.is_whitespace() || "/;&|()".contains(it)).any(|word| word == program)
    }

    /// The shell text that runs it whole from `directory`, which lies at or below its own.
    pub fn command(&self, directory: &str) -> String {
        let way_up = path::relative(&self.directory, directory);
        let command = format!("{} {TARGET}", self.program);
        if way_up.is_empty() { command } else { format!("cd {way_up} && {command}") }
    }

    /// The words by which it installs something, if it does.
    pub fn install_command(&self) -> Option<&str> {
        Some(INSTALL.captures(&self.text)?.get(1)?.as_str())
    }
}

impl TaskFile {
    /// The file that `program`, which is `make` or `just`, would read in `directory` to run the target `wanted`.
    pub fn read(
        tree: &Tree,
        directory: &str,
        program: &str,
        wanted: &str,
        purpose: Purpose<'_>,
    ) -> Option<Self> {
        let read =
            |names: [&str; 3]| tree.read_in(directory, names.iter().find(|name| tree.has(directory, name))?);
        Some(match program {
            "make" => make::parse(&read(["GNUmakefile", "makefile", "Makefile"])?, wanted, purpose),
            _ => just::parse(&read(["justfile", "Justfile", ".justfile"])?, purpose),
        })
    }

    /// The `test` target, and each target that it depends on or calls.
    fn reached(&self) -> Vec<&TaskTarget> {
        let (mut names, mut reached) = (vec![TARGET], Vec::new());
        let mut next = 0;
        while let Some(&name) = names.get(next) {
            next += 1;
            let Some(target) = self.targets.get(name) else { continue };
            let calls = target.lines.iter().filter(|line| line.contains("make ") || line.contains("just "));
            let called = calls.flat_map(|line| line.split_whitespace());
            for other in target.prerequisites.iter().map(String::as_str).chain(called) {
                if !names.contains(&other) {
                    names.push(other);
                }
            }
            reached.push(target);
        }
        reached
    }
}

impl Invocation {
    /// Reads `line` if it is one simple command, perhaps after a `cd`. It starts in `directory`.
    pub fn parse(line: &str, directory: &str) -> Option<Self> {
        if let Some((first, rest)) = line.split_once("&&") {
            let [cd, place] = <[String; 2]>::try_from(literal_words(first)?).ok()?;
            return Self::parse(rest, &path::follow(directory, &place).filter(|_| cd == "cd")?);
        }
        let mut invocation = Self { directory: RepoPath::new(directory), ..Self::default() };
        for word in literal_words(line)? {
            match assignment(&word) {
                Some((name, value)) if invocation.words.is_empty() => {
                    invocation.variables.push((name.to_owned(), value.to_owned()));
                }
                _ if invocation.words.is_empty() && word == "env" => {}
                _ => invocation.words.push(word),
            }
        }
        (!invocation.words.is_empty()).then_some(invocation)
    }

    /// Shell text that runs `words` with its variables.
    pub fn shell_text(&self, words: &[impl AsRef<str>]) -> String {
        let assignment = |(name, value): &(String, String)| match cfg!(windows) {
            true => format!("set \"{name}={value}\" &&"),
            false => format!("{name}={}", process::quote(value)),
        };
        let assignments: Vec<String> = self.variables.iter().map(assignment).collect();
        command_line(&assignments.join(" "), words).trim_start().to_owned()
    }
}

/// The words of `text`, unless a shell would expand something in it or take it for more than one command.
fn literal_words(text: &str) -> Option<Vec<String>> {
    let mut quote = None;
    for character in text.chars() {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (Some('"'), '$' | '`' | '\\') => return None,
            (None, _) if "$`\\;&|<>()*?[{~".contains(character) => return None,
            _ => {}
        }
    }
    shlex::split(text)
}

/// The lines of `text`, with those joined that end in a backslash. For a rewrite, a line that starts with one
/// of `include_keywords` is followed by the lines of the files that it names.
fn logical_lines(text: &str, include_keywords: &[&str], purpose: Purpose<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
        lines.push(line.to_owned());
        if let (Purpose::Rewrite { tree, directory }, Some((keyword, files))) =
            (purpose, line.split_once(' '))
            && include_keywords.contains(&keyword)
        {
            let files = files.split(' ').filter_map(|file| path::follow(directory, &unquoted(file)));
            lines.extend(
                files.flat_map(|file| logical_lines(&tree.read(&file).unwrap_or_default(), &[], purpose)),
            );
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recipe(name: &str, text: &str) -> Recipe {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join(name), text).unwrap();
        Recipe::find(&Tree::new(root.path(), vec![RepoPath::new(name)], Vec::new()), "").unwrap()
    }

    fn only_command(name: &str, text: &str) -> Option<String> {
        recipe(name, text).invocation.map(|it| it.shell_text(&it.words))
    }

    #[test]
    #[cfg(unix)]
    fn one_command_is_read_with_its_variables() {
        let makefile = "TOOL ?= go\r\nOPTIONS = -short $(MORE) # why\r\nMORE := -tags\r\nMORE += x\r\nexport TZ = UTC\r\n\
                        .PHONY: test\r\ntest: unit ## Run\r\n\r\nunit:\r\n\t@echo testing\r\n\t@A=1 $(TOOL) test \\\r\n\t${OPTIONS} $(UNSET_HERE) ./...\r\n";
        let expected = Some("TZ=UTC A=1 go test -short -tags x ./...".to_owned());
        assert_eq!(only_command("Makefile", makefile), expected);
        let justfile = "tags := 'x'\nexport TZ := \"UTC\"\n\n# Run\n[group('a')]\ntest *args:\n    A=1 go test -short -tags {{ tags }} {{args}} ./...\n";
        assert_eq!(only_command("justfile", justfile), expected);
    }

    #[test]
    fn anything_more_or_unknown_leaves_no_single_command() {
        for makefile in [
            "test: build\n\tgo test\nbuild:\n\tgo generate",
            "test: data.bin\n\tgo test",
            "test:\n\tgo vet && go test",
            "test:\n\t-go test",
            "test:\n\tgo test | tee log",
            "P = $(shell go list)\ntest:\n\tgo test $(P)",
            "include .env\ntest:\n\tgo test",
            "ifdef CI\nF = -race\nendif\ntest:\n\tgo test $(F)",
            "test:\nifdef CI\n\tgo test\nendif",
            "test: export A=1\ntest:\n\tgo test",
            "export A = $(shell pwd)\ntest:\n\tgo test",
            "A = $(A)\ntest:\n\tgo test $(A)",
        ] {
            assert_eq!(only_command("Makefile", makefile), None, "{makefile}");
        }
        for justfile in
            ["set dotenv-load\ntest:\n  go test", "a := `pwd`\ntest:\n  go test {{a}}", "test a:\n  go test"]
        {
            assert_eq!(only_command("justfile", justfile), None, "{justfile}");
        }
    }

    #[test]
    fn an_install_is_found_in_the_targets_that_are_reached() {
        let makefile = "test:\n\t$(MAKE) tools\ntools:\n\tgo install x@latest\nother:\n\tnpm ci";
        assert_eq!(recipe("Makefile", makefile).install_command(), Some("go install"));
        assert_eq!(recipe("Makefile", &makefile.replace("$(MAKE) tools", "true")).install_command(), None);
    }
}
