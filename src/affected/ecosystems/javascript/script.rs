//! Finds the runner in a package's scripts, with the options that say how its tests must run.

use super::packages::Package;
use crate::affected::settings::RunnerName;
use crate::paths::file_name;

/// Options that are kept, with a value. All others are dropped: watching, coverage, reporters, updating.
const VALUED: &[&str] = &[
    "-c",
    "--config",
    "--project",
    "--projects",
    "--selectProjects",
    "--root",
    "--rootDir",
    "--dir",
    "--env",
    "--environment",
    "--pool",
    "--mode",
    "--exclude",
    "--testTimeout",
    "--testPathIgnorePatterns",
    "--maxWorkers",
    "--setupFilesAfterEnv",
    "--import",
    "-r",
    "--require",
    "--loader",
    "--experimental-loader",
    "--conditions",
    "--env-file",
    "--test-timeout",
    "--test-concurrency",
];

/// How the options start that are kept and have no value.
const PLAIN: &[&str] = &[
    "--globals",
    "--dom",
    "--typecheck",
    "--runInBand",
    "-i",
    "--forceExit",
    "--no-isolate",
    "--no-file-parallelism",
    "--no-threads",
    "--experimental-vm",
    "--experimental-strip",
    "--experimental-transform",
    "--experimental-test-module",
    "--expose",
    "--no-warnings",
    "--test-force-exit",
    "--no-experimental",
];

/// Dropped options that take a value, which must not be taken for a test file.
const DROPPED_VALUED: &[&str] = &["--test-reporter", "--test-reporter-destination", "--test-name-pattern"];

/// Words that show a script to do no more than run other packages' scripts.
const DELEGATING: &[&str] =
    &["turbo", "nx", "lerna", "-r", "--recursive", "--filter", "--workspaces", "-ws", "workspaces"];

/// How a package starts its runner.
#[derive(Debug, Clone, PartialEq)]
pub struct Invocation {
    pub runner: RunnerName,
    /// The program in `node_modules/.bin`, or `node`.
    pub program: String,
    pub variables: Vec<(String, String)>,
    /// Options for Node itself.
    pub node_options: Vec<String>,
    pub options: Vec<String>,
    /// The files and globs that it is given.
    pub operands: Vec<String>,
}

impl Invocation {
    pub fn plain(runner: RunnerName) -> Self {
        let program = runner.to_string();
        Self {
            runner,
            program,
            variables: Vec::new(),
            node_options: Vec::new(),
            options: Vec::new(),
            operands: Vec::new(),
        }
    }

    /// The first invocation of a known runner in `test`, or failing that, in a script named like it.
    pub fn of(package: &Package) -> Option<Self> {
        let is_like = |name: &&str| ["test", "unit", "vitest", "jest"].iter().any(|word| name.contains(word));
        let scripts = package.scripts.keys().map(String::as_str).filter(is_like);
        let test = package.scripts.get("test");
        // Where `test` starts another runner itself, a side script says nothing about the main tests.
        let is_reached = |name: &&str| {
            test.is_none_or(|test| test.contains(*name) || test.contains(":*") || delegates(test))
        };
        let names = ["test"].into_iter().chain(["test:unit"].into_iter().chain(scripts).filter(is_reached));
        names.filter_map(|name| shlex::split(package.scripts.get(name)?)).find_map(|words| {
            words.split(|word| matches!(word.as_str(), "&&" | "||" | ";" | "|")).find_map(Self::in_command)
        })
    }

    fn in_command(words: &[String]) -> Option<Self> {
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        let runner = |(place, word): (usize, &String)| {
            let is_script_name = place > 0 && words[place - 1] == "run";
            match file_name(word).split('.').next()? {
                _ if is_script_name || word.contains(['=', ':']) || word.contains(".config") => None,
                "vitest" => Some((place, RunnerName::Vitest, "vitest")),
                "jest" => Some((place, RunnerName::Jest, "jest")),
                "react-scripts" if has("test") => Some((place, RunnerName::Jest, "react-scripts")),
                "node" if has("--test") => Some((place, RunnerName::Node, "node")),
                "tsx" if has("--test") => Some((place, RunnerName::Node, "tsx")),
                _ => None,
            }
        };
        let (place, runner, program) = words.iter().enumerate().find_map(runner)?;
        let mut found = Self { program: program.to_owned(), ..Self::plain(runner) };
        for word in &words[..place] {
            match word.split_once('=') {
                _ if word.starts_with("--experimental") => found.node_options.push(word.clone()),
                Some((name, value)) if !name.starts_with('-') => {
                    found.variables.push((name.to_owned(), value.to_owned()))
                }
                _ => {}
            }
        }
        found.options.extend((program == "react-scripts").then(|| "test".to_owned()));
        let mut rest = words[place + 1..].iter();
        while let Some(word) = rest.next() {
            let (name, value) =
                word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
            if VALUED.contains(&name) {
                let value = value.or_else(|| rest.next().map(String::as_str)).unwrap_or_default();
                found.options.extend(if name.starts_with("--") {
                    vec![format!("{name}={value}")]
                } else {
                    vec![name.to_owned(), value.to_owned()]
                });
            } else if PLAIN.iter().any(|start| name.starts_with(start)) {
                found.options.push(word.clone());
            } else if DROPPED_VALUED.contains(&word.as_str()) {
                rest.next();
            } else if !word.starts_with('-') {
                found.operands.push(word.clone());
            }
        }
        Some(found)
    }

    /// The values of the options called one of `names`.
    pub fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.options.iter().enumerate().filter_map(|(place, option)| match option.split_once('=') {
            Some((name, value)) => names.contains(&name).then_some(value),
            None => {
                self.options.get(place + 1).filter(|_| names.contains(&option.as_str())).map(String::as_str)
            }
        })
    }
}

pub fn delegates(script: &str) -> bool {
    let is_manager = |word: &str| ["pnpm", "npm", "yarn", "turbo", "nx", "lerna"].contains(&word);
    script.split("&&").any(|command| {
        let words = || command.split_whitespace();
        words().any(is_manager) && words().any(|word| DELEGATING.contains(&word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn invocation(scripts: &[(&str, &str)]) -> Option<Invocation> {
        let scripts = scripts.iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned())).collect();
        Invocation::of(&Package { scripts, ..Package::default() })
    }

    #[test]
    fn options_that_watch_or_update_are_dropped_and_needed_ones_kept() {
        let script = "tsc && cross-env TZ=UTC node --experimental-vm-modules node_modules/jest/bin/jest.js \
                      --watch -u --coverage --config conf/j.js -i";
        let found = invocation(&[("test", script)]).unwrap();
        assert_eq!(found.runner, RunnerName::Jest);
        assert_eq!(found.variables, [("TZ".to_owned(), "UTC".to_owned())]);
        assert_eq!(found.node_options, ["--experimental-vm-modules"]);
        assert_eq!(found.options, ["--config=conf/j.js", "-i"]);
    }

    #[test]
    fn a_side_script_counts_only_if_the_test_script_leads_to_it() {
        assert!(invocation(&[("test", "npm run lint && npm run test:js"), ("test:js", "vitest")]).is_some());
        assert!(invocation(&[("test", "mocha"), ("test:browser", "vitest")]).is_none());
    }
}
