//! Finds a project's own `cargo test` line, so that only its list of targets has to change.

use super::workspace::{CargoTarget, Kind, Package, Workspace};
use crate::affected::ecosystems::task_runner::{Invocation, Recipe};
use crate::affected::model::tree::Tree;

const SWITCHES: &[&str] = &["--locked", "--frozen", "--offline", "--release", "-r"];
const VALUED: &[&str] =
    &["--profile", "-P", "--cargo-profile", "-j", "--jobs", "--retries", "--test-threads"];

/// Options that only change what is printed, or when a run stops.
const DROPPED: &[&str] =
    &["-q", "--quiet", "-v", "--verbose", "--no-fail-fast", "--nocapture", "--no-capture"];

/// How a workspace's tests are run.
#[derive(Debug, Default)]
pub struct CargoCommand {
    pub invocation: Invocation,
    pub uses_nextest: bool,
    /// The project's own options. The options that rulehook adds come after them.
    pub options: Vec<String>,
    /// What follows `--`, for the test binaries.
    pub test_arguments: Vec<String>,
    /// The options that choose packages, as written.
    pub selection: Vec<String>,
    pub sets_features: bool,
    /// The kinds of target that options such as `--lib` limit the command to, if any.
    kinds: Vec<Kind>,
    packages: Vec<String>,
    excluded: Vec<String>,
    is_for_workspace: bool,
}

/// The line behind the alias `name` in the Cargo settings of `directory`.
pub fn alias(tree: &Tree, directory: &str, name: &str) -> Option<Vec<String>> {
    let read = |file: &str| tree.read_in(directory, file);
    let settings: toml::Table = read(".cargo/config.toml").or_else(|| read(".cargo/config"))?.parse().ok()?;
    match settings.get("alias")?.get(name)? {
        toml::Value::String(line) => Some(line.split_whitespace().map(str::to_owned).collect()),
        words => words.clone().try_into().ok(),
    }
}

impl CargoCommand {
    /// The recipe's only command, if it is a test run in `workspace` whose every word is understood.
    pub fn of_recipe(tree: &Tree, recipe: &Recipe, workspace: &Workspace) -> Option<Self> {
        let mut invocation = recipe.invocation.clone().filter(|it| it.directory == workspace.directory)?;
        if let Some(words) = alias(tree, &workspace.directory, invocation.words.get(1)?) {
            invocation.words.splice(1..2, words);
        }
        Self::parse(invocation, workspace)
    }

    pub fn parse(invocation: Invocation, workspace: &Workspace) -> Option<Self> {
        let words: Vec<&str> = invocation.words.iter().map(String::as_str).collect();
        let (uses_nextest, arguments) = match &words[..] {
            ["cargo", "test" | "t", rest @ ..] => (false, rest),
            ["cargo", "nextest", "run", rest @ ..] => (true, rest),
            _ => return None,
        };
        let mut command = Self { invocation: invocation.clone(), uses_nextest, ..Self::default() };
        let mut arguments = arguments.iter().copied();
        while let Some(word) = arguments.next() {
            let (name, attached) = word.split_once('=').map_or((word, None), |(name, it)| (name, Some(it)));
            let mut value = || attached.or_else(|| arguments.next()).map(str::to_owned);
            match name {
                "--workspace" | "--all" => command.is_for_workspace = true,
                "-p" | "--package" => command.packages.push(value()?),
                "--exclude" => command.excluded.push(value()?),
                "--features" | "-F" => command.options.push(format!("--features={}", value()?)),
                "--all-features" | "--no-default-features" => command.options.push(word.to_owned()),
                "--lib" => command.kinds.push(Kind::Lib),
                "--bins" => command.kinds.push(Kind::Bin),
                "--doc" => command.kinds.push(Kind::Doc),
                "--" => command.test_arguments.extend(arguments.by_ref().map(str::to_owned)),
                _ if SWITCHES.contains(&name) => command.options.push(word.to_owned()),
                _ if VALUED.contains(&name) => command.options.extend([name.to_owned(), value()?]),
                _ if DROPPED.contains(&name) => {}
                _ => return None,
            }
        }
        command.test_arguments.retain(|word| !DROPPED.contains(&word.as_str()));
        command.sets_features = command.options.iter().any(|option| option.contains("-features"));
        command.selection.extend(command.is_for_workspace.then(|| "--workspace".to_owned()));
        command.selection.extend(command.packages.iter().map(|name| format!("--package={name}")));
        command.selection.extend(command.excluded.iter().map(|name| format!("--exclude={name}")));
        let is_member = |name: &String| workspace.packages.iter().any(|package| package.name == *name);
        command.packages.iter().chain(&command.excluded).all(is_member).then_some(command)
    }

    /// The command for a project that declares none. Without `default-members`, it tests every member.
    pub fn plain(workspace: &Workspace, uses_nextest: bool) -> Self {
        let is_for_workspace = !workspace.has_default_members;
        let selection = is_for_workspace.then(|| "--workspace".to_owned()).into_iter().collect();
        Self { uses_nextest, is_for_workspace, selection, ..Self::default() }
    }

    pub fn includes_package(&self, package: &Package) -> bool {
        if self.is_for_workspace {
            !self.excluded.contains(&package.name)
        } else if self.packages.is_empty() {
            package.is_default
        } else {
            self.packages.contains(&package.name)
        }
    }

    pub fn includes_target(&self, target: &CargoTarget) -> bool {
        // nextest can't run doctests, so a project whose own command is nextest runs none.
        let omits_doctests = self.uses_nextest && !self.invocation.words.is_empty();
        (self.kinds.is_empty() || self.kinds.contains(&target.kind))
            && !(omits_doctests && target.kind == Kind::Doc)
    }

    /// Whether it builds every member with its usual features, which is what [`CargoTarget::is_enabled`] assumes.
    pub fn has_usual_features(&self, workspace: &Workspace) -> bool {
        !self.sets_features && workspace.packages.iter().all(|package| self.includes_package(package))
    }

    pub fn limits_kinds(&self) -> bool {
        !self.kinds.is_empty()
    }

    pub fn has_all_features(&self) -> bool {
        self.options.iter().any(|option| option == "--all-features")
    }

    /// Whether we can tell which of the targets with `required-features` it builds.
    pub fn can_narrow(&self, workspace: &Workspace) -> bool {
        let mut targets = workspace.packages.iter().flat_map(|package| &package.targets);
        self.has_usual_features(workspace)
            || self.has_all_features()
            || !targets.any(|it| it.requires_features)
    }

    /// The start of a command, as shell text.
    pub fn line(&self, by_nextest: bool) -> String {
        let start: &[&str] = if by_nextest { &["cargo", "nextest", "run"] } else { &["cargo", "test"] };
        let options = self.options.iter().map(String::as_str);
        self.invocation.shell_text(&start.iter().copied().chain(options).collect::<Vec<_>>())
    }
}
