//! Follows a package's `test` script through the scripts that it calls, to learn what a run would start.

use std::collections::BTreeSet;

use super::invocation::{Invocation, option_values};
use super::packages::Package;
use super::words::commands;
use crate::affected::model::path;
use crate::affected::model::patterns::globs;
use crate::paths::file_name;

pub const MANAGERS: &[&str] = &["npm", "pnpm", "yarn", "bun"];
const INSTALLING: &[&str] = &["install", "i", "ci", "add", "install-test", "it", "update", "upgrade", "dlx"];

/// Programs that run other packages' scripts, and cache the results.
const TASK_RUNNERS: &[&str] = &["turbo", "nx", "lerna"];

/// Programs whose arguments are the names of scripts, or globs for them.
const SCRIPT_RUNNERS: &[&str] = &["npm-run-all", "npm-run-all2", "run-s", "run-p"];

/// Programs whose arguments are commands.
const SHELLS: &[&str] =
    &["sh", "bash", "concurrently", "cross-env-shell", "start-server-and-test", "start-test"];

/// Words by which a package manager is told to run a script in every member of the workspace.
const RECURSIVE: &[&str] = &["-r", "--recursive", "--workspaces", "-ws", "--ws", "workspaces"];

/// Options whose value selects the packages that a script runs in.
const SELECTING: &[&str] =
    &["--filter", "-F", "--workspace", "-w", "workspace", "--scope", "--prefix", "--cwd", "--dir", "-C"];

/// Programs that run no tests, so that their success says nothing about any.
const NOT_TESTING: &[&str] = &[
    ":", "true", "false", "exit", "echo", "export", "cd", "rm", "rimraf", "mkdir", "cp", "tsc", "vue-tsc",
    "eslint", "prettier", "biome", "oxlint", "standard", "xo",
];

/// A command that is no call of another script.
#[derive(Debug)]
pub struct Step {
    /// The place of the package that it runs in.
    pub package: usize,
    pub words: Vec<String>,
    pub invocation: Option<Invocation>,
}

impl Step {
    /// Whether it may write source files that tests load.
    pub fn may_generate(&self) -> bool {
        self.may_test() || self.words.iter().any(|word| word == "cp")
    }

    /// The wrappers and variables in front of its runner, split also at the spaces and `=` inside them.
    pub fn words_before_runner(&self) -> impl Iterator<Item = &str> {
        let count = self.invocation.as_ref().map_or(0, |it| self.words.len() - it.arguments.len() - 1);
        self.words[..count].iter().flat_map(|word| word.split([' ', '=']))
    }

    pub fn may_test(&self) -> bool {
        let program = self.words.iter().find(|word| !word.contains('=') && *word != "npx");
        program.is_some_and(|program| !NOT_TESTING.contains(&program.as_str()))
    }
}

/// All that a `test` script reaches.
#[derive(Debug, Default)]
pub struct Script {
    /// The text of each script, in the order that they start.
    pub texts: Vec<String>,
    pub steps: Vec<Step>,
    /// The first command that installs packages.
    pub install: Option<String>,
    /// The programs that `npx` or its like would download if they are missing, with their package's place.
    pub fetched: Vec<(usize, String)>,
    /// A task runner may replay an earlier result, and would store a partial run as a whole one.
    pub is_cached: bool,
    /// The `test` script itself ends with a runner, which gets any further arguments.
    pub ends_with_runner: bool,
    /// All that it does is run other packages' `test` scripts, so each of those can run by itself.
    pub only_delegates: bool,
}

impl Script {
    pub fn read(packages: &[Package], package: usize) -> Self {
        let mut walker = Walker { packages, seen: BTreeSet::new(), script: Self::default() };
        walker.run(package, "test");
        let Walker { mut script, seen, .. } = walker;

        let own = &packages[package].scripts;
        let is_alone = !own.contains_key("pretest") && !own.contains_key("posttest");
        let commands = own.get("test").map(|text| commands(text)).unwrap_or_default();
        script.ends_with_runner =
            script.steps.iter().any(|it| it.invocation.is_some() && Some(&it.words) == commands.last());
        let is_bare = matches!(&commands[..], [words] if is_bare_delegation(words));
        let has_task_graph = script.is_cached && packages[package].has_task_graph;
        let reaches_others = seen.iter().any(|(other, _)| *other != package);
        script.only_delegates = is_alone && is_bare && reaches_others && !has_task_graph;
        script
    }

    pub fn may_test(&self) -> bool {
        self.steps.iter().any(Step::may_test)
    }
}

/// Whether `words` hand `test` on with no wrapper, variable or further argument.
fn is_bare_delegation(words: &[String]) -> bool {
    let starts_bare =
        words.first().is_some_and(|it| [MANAGERS, TASK_RUNNERS].concat().contains(&it.as_str()));
    let selectors: Vec<&str> = option_values(words, SELECTING).collect();
    let is_exact = !selectors.iter().any(|it| it.contains(['*', '!', '[', '{']) || it.contains("..."));
    let operands =
        words.iter().skip(1).filter(|it| !it.starts_with('-') && !selectors.contains(&it.as_str()));
    let names: Vec<_> =
        operands.filter(|it| !["run", "workspace", "workspaces", "foreach"].contains(&it.as_str())).collect();
    let passes_options = words
        .iter()
        .any(|word| word == "--" || word.starts_with("--ignore") || word.starts_with("--exclude"));
    starts_bare && is_exact && !passes_options && names == ["test"]
}

struct Walker<'a> {
    packages: &'a [Package],
    seen: BTreeSet<(usize, String)>,
    script: Script,
}

impl Walker<'_> {
    /// Follows the script called `name` with its `pre` and `post` scripts, and says whether there is one.
    fn run(&mut self, package: usize, name: &str) -> bool {
        let scripts = &self.packages[package].scripts;
        if !scripts.contains_key(name) {
            return false;
        }
        if self.seen.insert((package, name.to_owned())) {
            for text in ["pre", "", "post"].iter().filter_map(|start| scripts.get(&format!("{start}{name}")))
            {
                self.script.texts.push(text.clone());
                self.follow_text(package, text);
            }
        }
        true
    }

    fn follow_text(&mut self, mut package: usize, text: &str) {
        for words in commands(text) {
            match &words[..] {
                [cd, directory] if cd == "cd" => package = self.at(package, directory).unwrap_or(package),
                _ if self.follow_calls(package, &words) => {}
                _ => self.script.steps.push(Step { package, invocation: Invocation::find(&words), words }),
            }
        }
    }

    /// Follows the scripts that a command calls, and says whether it calls any.
    fn follow_calls(&mut self, package: usize, words: &[String]) -> bool {
        if words.first().is_some_and(|program| program == "echo") {
            return false;
        }
        for (place, word) in words.iter().enumerate() {
            let (program, arguments) = (file_name(word), &words[place + 1..]);
            let mut operands = arguments.iter().filter(|it| !it.starts_with('-'));
            if MANAGERS.contains(&program) && self.follow_manager(package, program, arguments) {
                return true;
            } else if ["npx", "bunx", "pnpx"].contains(&program) {
                self.script.fetched.extend(operands.next().map(|name| (package, name.clone())));
            } else if TASK_RUNNERS.contains(&program) {
                self.script.is_cached = true;
                let targets = arguments.iter().flat_map(|it| it.rsplit('=').next().unwrap_or(it).split(','));
                let members = self.selected(package, arguments);
                return self.run_all(&members, &targets.collect::<Vec<_>>());
            } else if SCRIPT_RUNNERS.contains(&program) {
                let wanted =
                    globs(operands.filter_map(|it| it.split(' ').next()).map(|it| it.replace(':', "/")));
                let names = self.packages[package].scripts.keys().map(String::as_str);
                let names: Vec<_> = names.filter(|name| wanted.is_match(name.replace(':', "/"))).collect();
                return self.run_all(&[package], &names);
            } else if SHELLS.contains(&program) {
                for operand in operands {
                    match operand.split_once(':').filter(|(manager, _)| MANAGERS.contains(manager)) {
                        Some((_, glob)) => self.follow_text(package, &format!("run-s {glob}")),
                        None if self.run(package, operand) => {}
                        None => self.follow_text(package, operand),
                    }
                }
                return true;
            }
        }
        false
    }

    fn follow_manager(&mut self, package: usize, manager: &str, arguments: &[String]) -> bool {
        let own = arguments.split(|word| word == "--").next().unwrap_or_default();
        let selectors: Vec<&str> = option_values(own, SELECTING).collect();
        let is_operand = |word: &&str| {
            !word.starts_with('-')
                && !selectors.contains(word)
                && !["workspace", "workspaces", "foreach"].contains(word)
        };
        let operands: Vec<&str> = own.iter().map(String::as_str).filter(is_operand).collect();
        let name = match operands[..] {
            ["run" | "run-script", name, ..] => name,
            ["test", ..] if manager == "bun" && selectors.is_empty() => return false,
            ["t"] => "test",
            ["exec" | "x", name, ..] if ["npm", "bun"].contains(&manager) => {
                self.script.fetched.push((package, name.to_owned()));
                return false;
            }
            [name, ..] => name,
            [] if manager == "yarn" && !own.iter().any(|it| it == "--version" || it == "-v") => "install",
            [] => return false,
        };
        let is_builtin = operands.first().is_none_or(|first| *first == name);
        let is_script =
            manager != "npm" && name != "install" && self.packages[package].scripts.contains_key(name);
        if is_builtin && !is_script && INSTALLING.contains(&name) {
            self.script.install.get_or_insert_with(|| format!("{manager} {name}"));
            return true;
        }
        let is_spread = !selectors.is_empty() || own.iter().any(|word| RECURSIVE.contains(&word.as_str()));
        let packages = if is_spread { self.selected(package, own) } else { vec![package] };
        self.run_all(&packages, &[name])
    }

    fn run_all(&mut self, packages: &[usize], names: &[&str]) -> bool {
        let mut has_any = false;
        for &package in packages {
            for name in names {
                has_any |= self.run(package, name);
            }
        }
        has_any
    }

    /// The packages that `arguments` select. A selector that can't be read may select any member.
    fn selected(&self, package: usize, arguments: &[String]) -> Vec<usize> {
        let find = |selector: &str| {
            self.packages.iter().position(|it| it.name == selector).or_else(|| self.at(package, selector))
        };
        match option_values(arguments, SELECTING).map(find).collect::<Option<Vec<_>>>() {
            Some(named) if !named.is_empty() => named,
            _ => (0..self.packages.len())
                .filter(|it| self.packages[package].has_member(&self.packages[*it]))
                .collect(),
        }
    }

    fn at(&self, package: usize, relative: &str) -> Option<usize> {
        let directory = path::follow(&self.packages[package].directory, relative)?;
        self.packages.iter().position(|it| it.directory == directory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(scripts: &[(&str, &str)]) -> Script {
        let scripts = scripts.iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned())).collect();
        Script::read(&[Package { scripts, ..Package::default() }], 0)
    }

    #[test]
    fn runners_are_found_behind_wrappers_and_other_scripts() {
        for (test, expected) in [
            ("tsc&&cross-env TZ=UTC node --expose-gc node_modules/jest/bin/jest.js 2>&1", "jest"),
            ("dotenv -e .env -- npm run unit; node --test", "mocha node"),
            ("run-s 'check:*'", "vitest"),
            ("concurrently 'npm:check:*' \"bun test\"", "vitest bun"),
            ("yarn jest && npm test", "jest"),
            ("node tools/jest.js", ""),
        ] {
            let script =
                read(&[("test", test), ("unit", "nyc mocha"), ("check:a", "vitest"), ("test:e2e", "ava")]);
            let programs: Vec<_> =
                script.steps.iter().filter_map(|it| Some(it.invocation.as_ref()?.program)).collect();
            assert_eq!(programs.join(" "), expected, "{test}");
        }
    }

    #[test]
    fn an_install_is_found_wherever_the_script_reaches_it() {
        for install in ["npm ci", "cd x && yarn", "pnpm --silent install", "sh -c 'bun i'", "pnpm dlx jest"] {
            assert!(
                read(&[("test", "jest"), ("pretest", "npm run a"), ("a", install)]).install.is_some(),
                "{install}"
            );
        }
        assert_eq!(
            read(&[("test", "echo npm install && npm run ci"), ("ci", "jest"), ("a", "npm i")]).install,
            None
        );
    }
}
