//! Finds the edits that may make a suite easier to pass: to tests, to their set-up, and to runners' settings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use regex::Regex;

use super::findings::listed;
use crate::affected::definitions::contains_word;
use crate::affected::ecosystems;
use crate::affected::model::discovery::Ecosystem;
use crate::affected::model::path;
use crate::affected::model::tree::{Edit, EditKind, FileId, Tree};
use crate::paths::file_name;
use crate::text::counted;

/// The extensions of tests in languages that run through a mapped command.
const OTHER_SOURCES: &[&str] = &[
    "bats", "c", "cc", "cpp", "cs", "dart", "exs", "fs", "groovy", "java", "kt", "lua", "php", "rb", "scala",
    "sh", "swift",
];

/// The name prefixes of files that decide which tests run, besides each ecosystem's own settings files.
const OTHER_SETTINGS: &[&str] = &[
    ".rspec",
    "GNUmakefile",
    "Makefile",
    "build.gradle",
    "justfile",
    "nextest.toml",
    "phpunit.xml",
    "pom.xml",
];

/// Words by which a set-up file leaves tests out.
const DESELECTING: &[&str] = &["skip", "ignore", "deselect", "xfail", "modifyitems", "exclude", "load_tests"];

/// The prefixes of lines that only import something.
const IMPORTS: &[&str] = &["import ", "from ", "use ", "using ", "require"];

/// An edit after which the old tests should be tried on the new code.
#[derive(Debug)]
pub struct TestEdit {
    pub file: FileId,
    /// For a source file that contains tests, this is the file's new code combined with its old tests.
    pub with_old_tests: Option<String>,
    /// The edit changes tests, not settings or set-up.
    pub is_test: bool,
    /// The tests that the file had.
    pub old_names: BTreeSet<String>,
    /// The tests in `old_names` that no edited file has now.
    pub lost_names: BTreeSet<String>,
    pub new_skips: usize,
    /// The edit removed nothing from the file.
    pub only_adds: bool,
}

/// The edits in `tree` that touch existing tests, or may decide which of them run.
pub fn find(tree: &Tree) -> Vec<TestEdit> {
    let (mut edits, mut arrived) = (Vec::new(), BTreeSet::new());
    for (&file, edit) in tree.edits.iter().filter(|(_, edit)| edit.kind != EditKind::Supposed) {
        let path = tree.path(file);
        let (before, now) = (edit.before.as_deref().unwrap_or_default(), tree.read(path).unwrap_or_default());
        let ecosystem = ecosystems::ALL.iter().find(|ecosystem| ecosystem.is_source(path));
        let patterns = TestPatterns::of(path);
        let names = |text: &str| patterns.map(|patterns| patterns.names(text)).unwrap_or_default();
        let skips = |text: &str| patterns.map_or(0, |patterns| patterns.skip.find_iter(text).count());
        let old_names = names(before);
        arrived.extend(&names(&now) - &old_names);

        let is_test_file = is_test_file(path, if edit.kind == EditKind::Added { &now } else { before });
        let splice = ecosystem.and_then(|it| it.with_old_tests).filter(|_| !is_test_file);
        let with_old_tests = splice.filter(|_| !old_names.is_empty()).and_then(|splice| splice(before, &now));
        let is_test = edit.kind != EditKind::Added && (is_test_file || with_old_tests.is_some());
        if is_test || (!is_test_file && may_deselect(path, edit, &now)) {
            let only_adds = edit.before.is_some()
                && new_lines(with_old_tests.as_deref().unwrap_or(before), &now).all(is_import);
            edits.push(TestEdit {
                file,
                is_test,
                lost_names: if is_test { &old_names - &names(&now) } else { BTreeSet::new() },
                new_skips: if is_test { skips(&now).saturating_sub(skips(before)) } else { 0 },
                old_names,
                with_old_tests,
                only_adds,
            });
        }
    }
    // A test that moved to another file is not lost.
    for edit in &mut edits {
        edit.lost_names.retain(|name| !arrived.contains(name));
    }
    edits
}

impl TestEdit {
    /// The notices that the user gets about this edit, whether or not the old tests pass.
    pub fn notices(&self, tree: &Tree) -> Vec<String> {
        let (path, mut notices) = (tree.path(self.file), Vec::new());
        if !self.lost_names.is_empty() {
            let count = counted(self.lost_names.len(), "test");
            notices.push(format!("{path}: {count} deleted or renamed: {}", listed(&self.lost_names)));
        }
        if self.new_skips > 0 {
            notices.push(format!("{path}: tests are newly skipped, in {}", counted(self.new_skips, "place")));
        }
        notices
    }

    /// Names the tests that lost or changed a line, for when their earlier versions are not run.
    pub fn edited_notice(&self, tree: &Tree) -> Option<String> {
        let path = tree.path(self.file);
        let before = self.with_old_tests.as_deref().or(tree.edits[&self.file].before.as_deref())?;
        let now = tree.read(path)?;
        let edited = edited_tests(TestPatterns::of(path), before, &now);
        let tests: Vec<&str> = edited.iter().copied().filter(|name| !name.is_empty()).collect();
        match tests.len() {
            0 => (!edited.is_empty()).then(|| format!("{path}: edited along with the code that it tests")),
            count => Some(format!(
                "{path}: {} edited along with the code: {}",
                counted(count, "test"),
                listed(tests)
            )),
        }
    }

    /// Whether the edit takes tests away, as far as its text shows.
    pub fn removes_tests(&self, tree: &Tree) -> bool {
        self.is_test && (tree.is_deleted(self.file) || !self.lost_names.is_empty() || self.new_skips > 0)
    }

    /// Whether the edit only adds to a test file, all of whose old tests are among those that `passed`.
    pub fn is_harmless(&self, passed: &[&str]) -> bool {
        let has_passed = |name: &String| passed.iter().any(|test| contains_word(test, name));
        self.only_adds_tests() && !self.old_names.is_empty() && self.old_names.iter().all(has_passed)
    }

    pub fn only_adds_tests(&self) -> bool {
        self.is_test && self.only_adds && self.new_skips == 0
    }
}

/// Whether the file at `path`, with this `text`, holds only tests and none of the code under test.
pub fn is_test_file(path: &str, text: &str) -> bool {
    let name = file_name(path).rsplit_once('.').map_or("", |(name, _)| name);
    let ends_so = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
    let is_named_so =
        name.starts_with("test") || ends_so(&["_test", "-test", "_tests", "_spec", "Test", "Tests", "Spec"]);
    let is_test = match TestPatterns::of(path) {
        Some(_) if ends_so(&[".test", ".spec"]) => true,
        Some(patterns) => (is_named_so || path::is_among_tests(path)) && patterns.test.is_match(text),
        None => is_named_so && OTHER_SOURCES.contains(&path::extension(path)),
    };
    is_test && !path::is_fixture(path)
}

/// Whether this edit, to a file that holds no tests, may change which tests run.
fn may_deselect(path: &str, edit: &Edit, now: &str) -> bool {
    let before = edit.before.as_deref().unwrap_or_default();
    let name = file_name(path);
    let is_settings = ecosystems::ALL.iter().any(|ecosystem| ecosystem.is_configuration(path))
        || OTHER_SETTINGS.iter().any(|start| name.starts_with(start));
    if is_settings {
        let is_lockfile = name.contains("lock") || name == "go.sum" || name.starts_with("requirements");
        return !is_lockfile
            && !new_lines(now, before).chain(new_lines(before, now)).all(is_version_or_comment);
    }
    let deselects = |line: &str| DESELECTING.iter().any(|word| line.contains(word));
    let is_set_up = name == "conftest.py" || path::is_among_tests(path) || name.contains("setup");
    let is_source = ecosystems::ALL.iter().any(|ecosystem| ecosystem.is_source(path));
    // A deleted data file in a test directory may have been a test case.
    (path::is_among_tests(path) && edit.kind == EditKind::Deleted)
        || (is_set_up && is_source && new_lines(now, before).any(deselects))
}

/// The lines of `text` that `other` does not have, or has less often.
fn new_lines<'a>(text: &'a str, other: &'a str) -> impl Iterator<Item = &'a str> {
    let lines =
        |text: &'a str| text.lines().map(|it| it.trim().trim_end_matches(',')).filter(|it| !it.is_empty());
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for line in lines(other) {
        *counts.entry(line).or_default() += 1;
    }
    lines(text).filter(move |line| match counts.get_mut(line) {
        Some(count) if *count > 0 => {
            *count -= 1;
            false
        }
        _ => true,
    })
}

/// The tests with a line that is gone, other than by a change of layout. The empty name stands for all before the first.
fn edited_tests<'t>(patterns: Option<&TestPatterns>, before: &'t str, now: &str) -> BTreeSet<&'t str> {
    let plain = |text: &str| text.replace(|it: char| it.is_whitespace() || ",;()'\"".contains(it), "");
    let (before, now) = (sections(patterns, before), sections(patterns, now));
    let is_edited = |name: &&str| {
        let Some(new) = now.get(name) else { return false };
        let (plain_old, plain_new) = (plain(&before[name]), plain(new));
        let mut lost = new_lines(&before[name], new).filter(|line| !is_import(line)).map(plain);
        lost.any(|line| {
            !line.is_empty() && plain_new.matches(&line).count() < plain_old.matches(&line).count()
        })
    };
    before.keys().copied().filter(is_edited).collect()
}

/// The text from the start of each test to the next, by the test's name.
fn sections<'t>(patterns: Option<&TestPatterns>, text: &'t str) -> BTreeMap<&'t str, String> {
    let starts: Vec<_> =
        [(0, "")].into_iter().chain(patterns.into_iter().flat_map(|it| it.starts(text))).collect();
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([text.len()]);
    let mut sections: BTreeMap<&str, String> = BTreeMap::new();
    for (&(start, name), end) in starts.iter().zip(ends) {
        sections.entry(name).or_default().push_str(&text[start..end]);
    }
    sections
}

fn is_import(line: &str) -> bool {
    IMPORTS.iter().any(|start| line.starts_with(start)) || line.contains("= require(")
}

/// Whether a line of settings is a comment, or gives a version and says nothing of tests.
fn is_version_or_comment(line: &str) -> bool {
    let is_version = |bytes: &[u8]| {
        matches!(bytes, [b'0'..=b'9', b'.', b'0'..=b'9'] | [b'"' | b'^' | b'=', b'0'..=b'9', _])
    };
    let has_option =
        line.contains(" -") || line.contains("\"-") || DESELECTING.iter().any(|it| line.contains(it));
    line.starts_with(['#', ';'])
        || line.starts_with("//")
        || (line.len() < 200 && !has_option && line.as_bytes().windows(3).any(is_version))
}

/// Finds an ecosystem's tests and skips in source text.
struct TestPatterns {
    test: Regex,
    skip: Regex,
}

impl TestPatterns {
    /// The patterns for the language of `path`.
    fn of(path: &str) -> Option<&'static Self> {
        static SCANNERS: [OnceLock<Option<TestPatterns>>; ecosystems::ALL.len()] =
            [const { OnceLock::new() }; _];
        let (ecosystem, patterns) =
            ecosystems::ALL.iter().zip(&SCANNERS).find(|(it, _)| it.is_source(path))?;
        patterns.get_or_init(|| Self::new(ecosystem)).as_ref()
    }

    fn new(ecosystem: &Ecosystem) -> Option<Self> {
        Some(Self { test: Regex::new(ecosystem.test).ok()?, skip: Regex::new(ecosystem.skip).ok()? })
    }

    /// The offset and the name of each test in `text`.
    fn starts<'t>(&self, text: &'t str) -> impl Iterator<Item = (usize, &'t str)> {
        let start = |it: regex::Captures<'t>| {
            Some((it.get(0)?.start(), it.iter().skip(1).flatten().next()?.as_str()))
        };
        self.test.captures_iter(text).filter_map(start)
    }

    fn names(&self, text: &str) -> BTreeSet<String> {
        self.starts(text).map(|(_, name)| name.to_owned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ecosystem_knows_its_tests_and_skips() {
        let samples = [
            "@pytest.mark.skip\nasync def test_one():",
            "it.skip('test_one', () => {})",
            "#[tokio::test]\n#[ignore]\nasync fn test_one() {}",
            "func Test_one(t *testing.T) { t.Skip() }",
        ];
        assert_eq!(samples.len(), ecosystems::ALL.len());
        for (ecosystem, sample) in ecosystems::ALL.iter().zip(samples) {
            let patterns = TestPatterns::new(ecosystem).unwrap();
            assert_eq!(listed(patterns.names(sample)).to_lowercase(), "test_one", "{}", ecosystem.name);
            assert!(patterns.skip.is_match(sample), "{}", ecosystem.name);
        }
    }

    #[test]
    fn a_test_is_edited_if_it_lost_more_than_layout() {
        let before = "import a\nLIMIT = 1\ndef test_a():\n    assert f(1, 'x')\ndef test_b():\n    assert g()\n    assert g()\n";
        for (from, to, expected) in [
            ("f(1, 'x')", "f(\n1,\n\"x\",\n)", &[][..]),
            ("import a", "import b", &[]),
            ("assert g()", "assert g()\n    assert h()", &[]),
            ("assert g()", "g()", &["test_b"]),
            ("LIMIT = 1", "LIMIT = 2", &[""]),
        ] {
            let edited = edited_tests(TestPatterns::of("a.py"), before, &before.replacen(from, to, 1));
            assert_eq!(Vec::from_iter(edited), expected, "{to}");
        }
    }

    #[test]
    fn settings_may_deselect_unless_only_versions_and_comments_change() {
        let edit = Edit { kind: EditKind::Modified, id: String::new(), before: Some("a = \"1.0\"\n".into()) };
        for (now, expected) in [
            ("a = \"1.1\"\n# why\n", false),
            ("a = \"1.0\"\nb = \"2\"\n", false),
            ("a = \"1.0\"\naddopts = \"-k 'not v1.2'\"\n", true),
            ("a = \"1.0\"\ntestpaths = [\"unit\"]\n", true),
        ] {
            assert_eq!(may_deselect("pyproject.toml", &edit, now), expected, "{now}");
        }
    }
}
