//! Finds the addresses that env files and compose files give, and tells whether tests replace them.
//!
//! Values can hold passwords. They are compared here, and never put in a message.

use super::sources::{self, Code, Source, Sources};
use super::table::{Pattern, SourceKind, Store, TABLE};
use crate::affected::model::path;
use crate::text::is_variable_name;

/// The ends of variables that choose a database on the server that a `…HOST` variable names.
const DATABASE_SUFFIXES: &[&str] = &["DB", "NAME", "DATABASE", "CONNECTION", "PORT"];

/// A variable as a file sets it.
pub struct Variable {
    pub name: String,
    pub file: String,
    value: String,
}

/// The variables that the env files and compose files around a suite set.
pub struct Environment {
    /// The variables that the developer's own processes get.
    pub variables: Vec<Variable>,
    /// The variables in the env files that the test command names.
    from_command: Vec<Variable>,
    /// The variables in the env files that are named for tests, such as `.env.test`.
    for_tests: Vec<Variable>,
}

impl Environment {
    /// Reads from disk, since env files are mostly ignored and so not part of the tree.
    pub fn read(sources: &Sources<'_>) -> Self {
        let directories = directories(sources);
        let read_all = |names: &[String]| -> Vec<Variable> {
            let files =
                directories.iter().flat_map(|place| names.iter().map(|name| path::child(place, name)));
            files.flat_map(|file| variables_in(sources, &file)).collect()
        };
        let mut variables = read_all(&TABLE.env_files);
        variables.extend(read_all(&TABLE.compose_files));
        let mut from_command = Vec::new();
        for command in sources.matching(|source| source.role == SourceKind::Command) {
            let named = sources::words(&command.text).filter(|word| word.contains(".env"));
            for file in named.filter_map(|word| path::follow(&sources.suite.directory, word)) {
                let list = if is_named_for_tests(&file) { &mut from_command } else { &mut variables };
                list.extend(variables_in(sources, &file));
            }
        }
        Self { variables, from_command, for_tests: read_all(&TABLE.test_env_files) }
    }

    /// Whether the tests replace the value of `variable` for the whole suite, in an env file or in the code in
    /// `readers`.
    pub fn is_replaced(&self, variable: &Variable, sources: &Sources<'_>, readers: &[&Code]) -> bool {
        let names = variable.related_names();
        let is_own = |other: &&Variable| names.contains(&other.name);
        let differs = |other: &Variable| {
            !self.variables.iter().any(|own| own.name == other.name && own.value == other.value)
        };
        let loads_test_env = || {
            let is_loader = |text: &str| TABLE.loads_test_env.is_match(text);
            sources.any(|source| is_loader(&source.text))
                || sources.code(is_loader).iter().any(|code| sources.loads(code.file))
        };
        self.variables
            .iter()
            .filter(is_own)
            .any(|own| own.file == variable.file && is_named_for_tests(&own.value))
            || self.from_command.iter().filter(is_own).any(differs)
            || (self.for_tests.iter().filter(is_own).any(differs) && loads_test_env())
            || self.prefers_test_variable(variable, sources, readers)
            || readers.iter().any(|code| TABLE.test_switch.is_match(&code.text))
    }

    /// Whether the tests take their address from a variable such as `TEST_DATABASE_URL`.
    fn prefers_test_variable(&self, variable: &Variable, sources: &Sources<'_>, readers: &[&Code]) -> bool {
        let name = &variable.name;
        let names = format!(
            r"(?i:\b(test_{name} | {name}_test | \w+_test_ur[il] | test_(db|database)_(ur[il]|name))\b)"
        );
        // With `TEST_DATABASE_URL or DATABASE_URL`, the tests still use the real database unless the first variable is
        // set.
        let falls_back =
            Pattern::from(format!(r"{names} [^\n:]* (\|\| | \?\? | \bor\b | ,) [^\n]* \b{name}\b"));
        let names = Pattern::from(names);
        let is_set =
            self.variables.iter().any(|other| names.is_match(&other.name) && !other.value.is_empty());
        let prefers = |text: &str| names.is_match(text) && (is_set || !falls_back.is_match(text));
        sources.any(|source| prefers(&source.text))
            || readers.iter().any(|code| prefers(&code.text) && TABLE.test_mode.is_match(&code.text))
    }
}

impl Variable {
    pub fn is_address_of(&self, store: &Store) -> bool {
        let is_disposable =
            self.value.is_empty() || self.value.contains("memory") || self.name.contains("TEST");
        !is_disposable && (store.value.is_match(&self.value) || store.variable.is_match(&self.name))
    }

    pub fn is_web_address(&self) -> bool {
        self.value.starts_with("http")
            && !self.name.contains("TEST")
            && TABLE.web_variables.is_match(&self.name)
    }

    /// Matches code that reads it. Settings classes read a variable by a field of its name, or by its prefix.
    pub fn reads(&self) -> Pattern {
        let (name, field) = (&self.name, self.name.to_lowercase());
        let prefix = field.split('_').next().unwrap_or_default();
        format!(
            r#"['"`.{{]{name}\b | \b{name}\s*[:,}}] | (?s:BaseSettings.*\n\s+{field}\s*:)
            | (?i:env_prefix\s*=\s*['"]{prefix}_)"#
        )
        .into()
    }

    /// Matches code that takes it from the environment and makes a request.
    pub fn calls(&self) -> Pattern {
        let name = &self.name;
        let read = format!(r#"(environ(\.get)?|[gG]etenv|\benv)[.(\[]['"]?{name}\b"#);
        let request = r"\b(fetch|axios|requests|httpx|urlopen|request)[.(]";
        format!("(?s) {read} .* {request} | {request} .* {read}").into()
    }

    pub fn assignments(&self) -> Assignments {
        Assignments::of(&self.related_names())
    }

    /// This variable's name, and the names of the variables that could point its reader at another database.
    fn related_names(&self) -> Vec<String> {
        let mut names = vec![self.name.clone()];
        if let Some(prefix) =
            ["HOST", "HOSTNAME", "SERVER"].iter().find_map(|end| self.name.strip_suffix(end))
        {
            names.extend(DATABASE_SUFFIXES.iter().map(|suffix| format!("{prefix}{suffix}")));
        }
        names
    }
}

/// The ways to set any of some variables.
pub struct Assignments {
    code: Pattern,
    /// Matches `NAME=value`, which sets a variable in commands and settings files. In code it only defines a constant.
    plain: Pattern,
}

impl Assignments {
    /// `names` hold only letters, digits and underscores.
    pub fn of(names: &[String]) -> Self {
        let names = names.join("|");
        let code = format!(
            r#"(?i) (environ|env|config)\[['"]({names})['"]\]\s*=[^=] | \b(env|settings|config)\.({names})\s*=[^=]
            | (setenv|stubEnv|setdefault|set_var|setattr|setProperty|putenv)\([^)\n]*['"]({names})['"=]
            | (environ\.update|patch\.dict|\benv\s*:|assign\(process\.env)[^}})]*\b({names})['"]?\s*[:=]
            | <(env|server)\s+name="({names})""#
        );
        Self { code: code.into(), plain: format!(r"\b({names})\s*=\s*[^\s$=]").into() }
    }

    pub fn is_in(&self, source: &Source) -> bool {
        let is_plain = source.role == SourceKind::Command
            || ["ini", "toml", "cfg"].contains(&path::extension(&source.name));
        if is_plain { self.plain.is_match(&source.text) } else { self.code.is_match(&source.text) }
    }
}

/// Whether the last part of a path or an address has `test` as a word, as in `postgres://host/app_test`.
pub fn is_named_for_tests(address: &str) -> bool {
    let location = address.split('?').next().unwrap_or_default();
    let name = location.rsplit(['/', '@']).next().unwrap_or_default().to_lowercase();
    name.split(|c: char| !c.is_ascii_alphabetic())
        .any(|word| ["test", "tests", "testing", "testdb"].contains(&word))
}

/// Whether a compose file runs a `store` and publishes ports.
pub fn is_run_by_compose(store: &Store, sources: &Sources<'_>) -> bool {
    let places = path::upward(&sources.suite.directory);
    let mut files =
        places.flat_map(|place| TABLE.compose_files.iter().map(move |name| path::child(place, name)));
    files.any(|file| {
        let text = sources::read(sources.tree, &file).unwrap_or_default();
        let mut images = text.lines().filter_map(|line| line.trim_start().strip_prefix("image:"));
        text.contains("ports:") && images.any(|image| store.image.is_match(image))
    })
}

/// The directories to search for env files: the suite's own, its parents, and its children other than tests and
/// examples.
fn directories(sources: &Sources<'_>) -> Vec<String> {
    let (tree, own) = (sources.tree, sources.suite.directory.as_str());
    let mut children: Vec<&str> = tree
        .below(own)
        .filter_map(|file| Some(path::within(tree.path(file), own)?.split_once('/')?.0))
        .collect();
    children.dedup();
    children.retain(|name| {
        !name.starts_with("example") && !path::is_among_tests(name) && !path::is_fixture(name)
    });
    let below = children.into_iter().map(|name| path::child(own, name));
    path::upward(own).map(str::to_owned).chain(below).collect()
}

/// Reads `NAME=value` as env files have it, and `NAME: value` or `- NAME=value` as compose files do.
fn variables_in(sources: &Sources<'_>, file: &str) -> Vec<Variable> {
    let text = sources::read(sources.tree, file).unwrap_or_default();
    let variable = |line: &str| {
        let line = line.trim().trim_start_matches("export ").trim_start_matches(['-', ' ', '"', '\'']);
        let (name, value) = line.split_once(['=', ':'])?;
        let name = name.trim();
        let is_name = name.starts_with(|c: char| c.is_ascii_uppercase()) && is_variable_name(name);
        let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
        is_name.then(|| Variable { name: name.to_owned(), file: file.to_owned(), value: value.to_owned() })
    };
    text.lines().filter_map(variable).collect()
}
