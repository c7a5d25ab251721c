//! Reads a project's own `go test` line, so that only its list of packages has to change.

use crate::affected::ecosystems::task_runner::Invocation;
use crate::affected::model::path;
use crate::paths::file_name;

const SWITCHES: &[&str] =
    &["a", "asan", "cover", "fullpath", "msan", "race", "short", "trimpath", "benchmem"];
const VALUED: &[&str] = &[
    "asmflags",
    "buildvcs",
    "count",
    "covermode",
    "coverpkg",
    "cpu",
    "exec",
    "gcflags",
    "ldflags",
    "mod",
    "modfile",
    "p",
    "parallel",
    "run",
    "shuffle",
    "skip",
    "tags",
    "timeout",
    "vet",
];

/// Switches that only change what is printed, or that would let an old failure hide later tests.
const DROPPED: &[&str] = &["v", "json", "failfast"];

#[derive(Debug)]
pub struct GoCommand {
    invocation: Invocation,
    /// The options, each joined to its value as in `-tags=x`.
    options: Vec<String>,
    patterns: Vec<String>,
}

impl GoCommand {
    /// A bare `go test ./...`.
    pub fn plain() -> Self {
        let invocation = Invocation { words: vec!["go".to_owned()], ..Invocation::default() };
        Self { invocation, options: Vec::new(), patterns: vec!["./...".to_owned()] }
    }

    /// Reads `invocation`, unless one of its words is not understood.
    pub fn parse(invocation: &Invocation) -> Option<Self> {
        let [program, verb, arguments @ ..] = &invocation.words[..] else { return None };
        if file_name(program) != "go" || verb != "test" {
            return None;
        }
        let (mut options, mut patterns) = (Vec::new(), Vec::new());
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                let is_plain = !word.trim_end_matches("/...").contains("..") && !word.ends_with(".go");
                patterns.push(Some(word.clone()).filter(|_| is_plain && word != "all")?);
                continue;
            }
            let option = word.trim_start_matches('-');
            let (name, value) = option.split_once('=').map_or((option, None), |(name, it)| (name, Some(it)));
            if SWITCHES.contains(&name) {
                options.push(word.clone());
            } else if VALUED.contains(&name) {
                options.push(format!("-{name}={}", value.or_else(|| words.next().map(String::as_str))?));
            } else if name == "coverprofile" {
                // Measure coverage but write no profile. One from a partial run must not overwrite the project's full
                // one.
                value.or_else(|| words.next().map(String::as_str))?;
                options.push("-cover".to_owned());
            } else if !DROPPED.contains(&name) {
                return None;
            }
        }
        if patterns.is_empty() {
            patterns.push(".".to_owned());
        }
        Some(Self { invocation: invocation.clone(), options, patterns })
    }

    pub fn program(&self) -> &str {
        &self.invocation.words[0]
    }

    pub fn sets_count(&self) -> bool {
        self.options.iter().any(|option| option.starts_with("-count="))
    }

    /// Whether it tests the package with the import path `name`, which lies at `inside` in its module.
    pub fn includes(&self, name: &str, inside: &str) -> bool {
        self.patterns.iter().any(|pattern| {
            let start = pattern.strip_suffix("/...");
            let written = start.unwrap_or(pattern).trim_end_matches('/');
            let (package, wanted) = match written.starts_with('.') {
                true => (inside, path::follow("", written).unwrap_or_default().into()),
                false => (name, written.to_owned()),
            };
            package == wanted || (start.is_some() && path::within(package, &wanted).is_some())
        })
    }

    /// The command without its packages, as shell text.
    pub fn test_line(&self) -> String {
        self.line("test", |_| true)
    }

    /// Shell text that prints the packages which have files to build under the command's settings.
    pub fn list_line(&self) -> String {
        let is_for_build = |option: &str| ["-tags=", "-mod", "-race"].iter().any(|it| option.starts_with(it));
        self.line("list", is_for_build) + " -e -find ./..."
    }

    fn line(&self, verb: &str, is_kept: impl Fn(&str) -> bool) -> String {
        let options = self.options.iter().map(String::as_str).filter(|option| is_kept(option));
        self.invocation.shell_text(&[self.program(), verb].into_iter().chain(options).collect::<Vec<_>>())
    }
}
