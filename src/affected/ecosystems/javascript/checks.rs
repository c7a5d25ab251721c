//! Finds the steps of a test script that only check the code, and so can run beside the tests instead of before them.

use super::invocation::option_values;
use super::packages::Package;
use super::script::{MANAGERS, Script, Step};
use super::{settings, words};
use crate::affected::model::path;
use crate::affected::model::tree::Tree;
use crate::rules::test_settings::RunnerName;

const COMPILERS: &[&str] = &["tsc", "vue-tsc"];
const LINTERS: &[&str] = &["biome", "eslint", "oxlint", "prettier", "standard", "xo"];

/// How the options start with which one of these programs writes files, or does not end.
const WRITING: &[&str] = &["--apply", "--build", "--fix", "--watch", "--write", "-b", "-w"];

/// How many `extends` of a `tsconfig.json` are followed.
const MAX_EXTENDS: usize = 8;

/// The words of each check that stands right before the first runner, which has to be Jest or Vitest.
pub fn before_tests(tree: &Tree, packages: &[Package], script: &Script) -> Vec<Vec<String>> {
    let Some(first) = script.steps.iter().position(|step| step.invocation.is_some()) else {
        return Vec::new();
    };
    let runner = &script.steps[first];
    let waits_for_checks = runner.invocation.as_ref().is_some_and(|it| {
        matches!(it.runner, RunnerName::Jest | RunnerName::Vitest)
            && runner.words.iter().find(|word| !word.contains('=')).is_some_and(|word| word == it.program)
    });
    if !waits_for_checks || !is_one_chain(script) {
        return Vec::new();
    }
    let is_unique = |step: &Step| script.steps.iter().filter(|other| other.words == step.words).count() == 1;
    let earlier = script.steps[..first].iter().rev();
    let checks = earlier.take_while(|step| is_unique(step) && is_check(tree, &packages[step.package], step));
    checks.map(|step| step.words.clone()).collect()
}

/// Whether some step is neither a runner nor a check.
pub fn may_build(tree: &Tree, packages: &[Package], script: &Script) -> bool {
    script
        .steps
        .iter()
        .any(|step| step.invocation.is_none() && !is_check(tree, &packages[step.package], step))
}

/// Whether the steps run one after another, and the first that fails ends the script.
fn is_one_chain(script: &Script) -> bool {
    let is_plain = |words: &Vec<String>| {
        let calls_script = MANAGERS.contains(&words[0].as_str()) || words[0] == "run-s";
        (calls_script && !words.iter().any(|word| word.starts_with('-')))
            || script.steps.iter().any(|step| step.words == *words)
    };
    script.texts.iter().all(|text| {
        !text.replace("&&", "").contains(['&', '|', ';', '<', '>', '(', '`', '!', '\n'])
            && words::commands(text).iter().all(is_plain)
    })
}

fn is_check(tree: &Tree, package: &Package, step: &Step) -> bool {
    let Some((program, arguments)) = step.words.split_first() else { return false };
    if arguments.iter().any(|word| WRITING.iter().any(|option| word.starts_with(option))) {
        return false;
    }
    if !COMPILERS.contains(&program.as_str()) {
        return LINTERS.contains(&program.as_str());
    }
    if let Some(place) = arguments.iter().position(|word| word == "--noEmit") {
        return arguments.get(place + 1).is_none_or(|value| value != "false");
    }
    let project = match arguments {
        [] => Some("."),
        [_, _] => option_values(arguments, &["-p", "--project"]).next(),
        _ => None,
    };
    project.and_then(|project| emits_nothing(tree, &package.directory, project)).unwrap_or(false)
}

/// The value of `noEmit` in the `project` that is named from `directory`, if it can be read.
fn emits_nothing(tree: &Tree, directory: &str, project: &str) -> Option<bool> {
    let mut named = path::follow(directory, project)?;
    for _ in 0..MAX_EXTENDS {
        let guesses = [named.to_string(), format!("{named}.json"), path::child(&named, "tsconfig.json")];
        let file = guesses.iter().find(|file| tree.find(file).is_some())?;
        let settings = settings::read(file, &tree.read(file)?, path::parent(file));
        if let Some(setting) = settings.iter().find(|it| it.keys == ["compilerOptions", "noEmit"]) {
            return Some(setting.value == "true");
        }
        named = settings.iter().rfind(|it| it.keys == ["extends"])?.path()?;
    }
    None
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::paths::RepoPath;

    #[test]
    fn only_checks_that_must_pass_and_write_nothing_are_found() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            ("tsconfig.json", "{}"),
            ("base.json", "{\"compilerOptions\": {\"noEmit\": true}}"),
            ("spec.json", "{\n// For tests.\n\"extends\": \"./base\"}"),
        ];
        files.iter().for_each(|(name, text)| fs::write(root.path().join(name), text).unwrap());
        let tree = Tree::new(root.path(), files.map(|(name, _)| RepoPath::new(name)).into(), Vec::new());
        for (test, expected) in [
            ("tsc --noEmit && jest", "tsc"),
            ("npm run lint && tsc -p spec.json && TZ=UTC vitest run", "tsc eslint"),
            ("eslint . && tsc && jest", ""),
            ("tsc && prettier --check . && jest", "prettier"),
            ("eslint --fix . && jest", ""),
            ("eslint . || true && jest", ""),
            ("eslint .; jest", ""),
            ("run-p lint unit", ""),
            ("eslint . && mocha", ""),
            ("jest && eslint .", ""),
        ] {
            let scripts = [("test", test), ("lint", "eslint src"), ("unit", "jest")];
            let scripts = scripts.map(|(name, text)| (name.to_owned(), text.to_owned())).into();
            let packages = [Package { scripts, ..Package::default() }];
            let found = before_tests(&tree, &packages, &Script::read(&packages, 0));
            assert_eq!(Vec::from_iter(found.iter().map(|it| it[0].as_str())).join(" "), expected, "{test}");
        }
    }
}
