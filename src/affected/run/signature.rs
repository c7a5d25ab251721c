//! Tells whether two failures, from two copies of a tree, are the same.
//!
//! Two failures are the same if the same test fails at the same place with the same error and values. The comparison
//! ignores what differs between any two runs: the copy's directory, line numbers, addresses, times and temporary names.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::affected::model::index::{hash, hash_of};
use crate::affected::model::path;
use crate::affected::model::runner::{Failure, FailureKind};

/// Patterns for text that differs between runs, each with its replacement. They apply to every message.
const VOLATILE: &[(&str, &str)] = &[
    (r"\b0x[0-9a-fA-F]{6,16}\b", "0x"),
    (r"(\.[A-Za-z]\w*)(?::[0-9]+(?::[0-9]+)?|\([0-9]+,[0-9]+\)|:\[[0-9]+,[0-9]+\])", "$1"),
    (r#"(", line )[0-9]+"#, "$1"),
    (r"(thread '[^']*') \([0-9]+\)", "$1"),
    (
        r"(?:/private)?(?:/tmp|/var/folders/[^/]+/[^/]+/T)/(?:pytest-of-[^/]+/pytest-[0-9]+|[^/\s'\x22]+)",
        "/tmp",
    ),
    (r"\b(Mock\b[^>]* id=)'[0-9]+'", "$1"),
];

/// Further patterns for the output of a whole command. They replace times, and counts other than of failures.
const VOLATILE_IN_OUTPUT: &[(&str, &str)] = &[
    (r"(?i)\b[0-9]+(?:[.,][0-9]+)? ?(?:[mµn]?s|secs?|seconds?|min|minutes?|[kmg]i?b)\b", "T"),
    (r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:._Z+-]+\S*|\b[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?:\.[0-9]+)?", "T"),
    (
        r"(?i)\b[0-9]+ (pass|ok\b|test|item|example|run|assertion|total|skip|(?:source )?file|suite|spec)",
        "N $1",
    ),
    (r"(?i)\b(tests?|run|pass(?:ed)?|total|assertions|seed|duration_ms|ok)([: ]+)[0-9.]+", "$1$2"),
    (r"\[ *[0-9]+%\]|[.=_ -]{2,}|^\s*[0-9]+ *\|", " "),
];

/// A line of output that matches `PROGRESS` but not `TROUBLE` only reports progress, and is ignored.
const PROGRESS: &str =
    r"(?i)\b(?:ok|pass(?:ed|ing)?|compiling|checking|building|running|finished|info)\b|[✓✔]|\.\s*(?:\[.*)?$";
const TROUBLE: &str = r"(?i)fail|error|warn|panic|assert|expect|not ok|[✗✖×]";

/// Errors that say a service or a package is missing. A test that meets one has not tested the code.
const MISSING_ENVIRONMENT: &str = "(?i)connection refused|ECONNREFUSED|could not connect|can't connect to|\
    could not translate host name|no module named|cannot find (?:module|package)|command not found";

/// `path:line`, or Python's `File "path", line N`.
const FRAME: &str = r#"([^\s"'():]+\.[A-Za-z]\w*)(?::|", line )([0-9]+)"#;

struct CompiledPatterns {
    volatile: Vec<(Regex, &'static str)>,
    volatile_in_output: Vec<(Regex, &'static str)>,
    progress: Regex,
    trouble: Regex,
    missing_environment: Regex,
    frame: Regex,
    set: Regex,
}

#[expect(clippy::unwrap_used, reason = "the patterns are constants, and a test compiles them")]
static PATTERNS: LazyLock<CompiledPatterns> = LazyLock::new(|| {
    let regex = |pattern: &str| Regex::new(pattern).unwrap();
    let table = |rows: &[(&str, &'static str)]| rows.iter().map(|(from, to)| (regex(from), *to)).collect();
    CompiledPatterns {
        volatile: table(VOLATILE),
        volatile_in_output: table(VOLATILE_IN_OUTPUT),
        progress: regex(PROGRESS),
        trouble: regex(TROUBLE),
        missing_environment: regex(MISSING_ENVIRONMENT),
        frame: regex(FRAME),
        set: regex(r"\{([^{}:]*)\}"),
    }
});

/// A failure, in a form that is the same in every copy of the tree. It holds only hashes, so it can be cached.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    /// A hash of the test and its failing line. All set-up errors get 0, since a broken set-up hits new tests too.
    site: u64,
    /// The words of a test's error, or the lines of a set-up error.
    parts: Vec<u64>,
    is_setup: bool,
}

impl Signature {
    /// The signature of `failure`, which came from the suite in `directory` of the tree at `root`.
    ///
    /// `roots` are the tree's possible directories, which are removed from the failure's text.
    pub fn of(failure: &Failure, root: &Path, directory: &str, roots: &[&Path]) -> Self {
        if failure.kind == FailureKind::Setup {
            return Self::of_output(&failure.message, roots);
        }
        let test = without_roots(&failure.test, roots);
        let place = place(&without_roots(&failure.detail, roots), &failure.unit, root, directory);
        let message = normalize(&failure.message, roots);
        let parts = message.split_inclusive(|it: char| !it.is_alphanumeric()).map(hash).collect();
        Self { site: hash_of((&failure.unit, test, place)), parts, is_setup: false }
    }

    /// The signature of what a failing command printed.
    pub fn of_output(output: &str, roots: &[&Path]) -> Self {
        let is_progress = |line: &&str| PATTERNS.progress.is_match(line) && !PATTERNS.trouble.is_match(line);
        let output = normalize(output, roots);
        let lines = output.lines().filter(|line| !is_progress(line));
        let lines = lines.map(|line| replace_all(line, &PATTERNS.volatile_in_output));
        let parts = lines.filter(|line| line.contains(char::is_alphanumeric)).map(|line| hash(line.trim()));
        Self { site: 0, parts: parts.collect(), is_setup: true }
    }

    pub fn is_setup(&self) -> bool {
        self.is_setup
    }

    /// Whether the failure has no text by which to recognise it.
    pub fn is_blank(&self) -> bool {
        self.parts.is_empty()
    }

    /// Whether this is the same failure as `before`. A set-up error still matches if it lacks some
    /// of the earlier lines.
    pub fn matches(&self, before: &Self) -> bool {
        self.site == before.site
            && if self.is_setup {
                contains_all(&before.parts, &self.parts)
            } else {
                self.parts == before.parts
            }
    }

    /// Whether this failure is in the same test and at the same place as `before`, whatever the error is.
    pub fn has_same_site(&self, before: &Self) -> bool {
        self.site == before.site
    }

    /// Whether this matches a failure whose text differed between two runs of the baseline, as a random value does.
    ///
    /// This failure must contain every part that `first` and `second` share, and be no longer than the longer of them.
    pub fn matches_unstable(&self, first: &Self, second: &Self) -> bool {
        let stable = common(&first.parts, &second.parts);
        self.site == first.site
            && self.site == second.site
            && first.parts != second.parts
            && contains_all(&self.parts, &stable)
            && self.parts.len() <= first.parts.len().max(second.parts.len())
    }
}

/// Whether `failure` comes from a missing service or package.
pub fn is_missing_environment(failure: &Failure) -> bool {
    PATTERNS.missing_environment.is_match(&failure.message)
}

fn normalize(text: &str, roots: &[&Path]) -> String {
    let text = replace_all(&without_roots(text, roots), &PATTERNS.volatile);
    // The order in which Python prints a set differs between processes.
    let sorted = |set: &Captures<'_>| {
        let mut items: Vec<&str> = set[1].split(", ").collect();
        items.sort_unstable();
        format!("{{{}}}", items.join(", "))
    };
    PATTERNS.set.replace_all(&text, sorted).into_owned()
}

fn replace_all(text: &str, table: &[(Regex, &str)]) -> String {
    table.iter().fold(text.to_owned(), |text, (from, to)| from.replace_all(&text, *to).into_owned())
}

fn without_roots(text: &str, roots: &[&Path]) -> String {
    roots.iter().fold(text.to_owned(), |text, root| text.replace(root.to_string_lossy().as_ref(), ""))
}

/// The text of the line at which a test failed. The line's number is not used, since any edit above would change it.
///
/// The line is the first that `detail` names in the test's own file, or else in any file of the project.
fn place(detail: &str, unit: &str, root: &Path, directory: &str) -> Option<String> {
    let line_of = |frame: &Captures<'_>| {
        let file = frame[1].trim_start_matches('/');
        let candidates = [path::follow(directory, file)?, path::follow("", file)?];
        let text = candidates.iter().find_map(|file| fs::read_to_string(root.join(file)).ok())?;
        let line = text.lines().nth(frame[2].parse::<usize>().ok()?.checked_sub(1)?)?;
        Some(line.split_whitespace().collect())
    };
    let is_installed =
        |frame: &Captures<'_>| path::passes_through(&frame[1], &["node_modules", "site-packages"]);
    let (own, others): (Vec<_>, Vec<_>) = (PATTERNS.frame.captures_iter(detail))
        .filter(|frame| !is_installed(frame))
        .partition(|frame| frame[1].ends_with(unit));
    own.iter().chain(&others).find_map(line_of)
}

/// The parts that are in both lists, as often as they are in both.
fn common(left: &[u64], right: &[u64]) -> Vec<u64> {
    let mut counts: BTreeMap<u64, usize> = BTreeMap::new();
    for part in left {
        *counts.entry(*part).or_default() += 1;
    }
    let mut common = Vec::new();
    for part in right {
        if let Some(count) = counts.get_mut(part).filter(|count| **count > 0) {
            *count -= 1;
            common.push(*part);
        }
    }
    common
}

fn contains_all(whole: &[u64], parts: &[u64]) -> bool {
    common(whole, parts).len() == parts.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOTS: [&str; 2] = ["/real", "/copy"];

    fn of_test(message: &str) -> Signature {
        let failure = Failure { kind: FailureKind::Test, message: message.to_owned(), ..Failure::default() };
        Signature::of(&failure, Path::new("/real"), "", &ROOTS.map(Path::new))
    }

    fn of_output(output: &str) -> Signature {
        Signature::of_output(output, &ROOTS.map(Path::new))
    }

    #[test]
    fn only_what_differs_between_any_two_runs_is_left_out() {
        for (now, before, is_same) in [
            ("OSError: /real/a.txt at 0x7f3a11c0", "OSError: /copy/a.txt at 0x55c1f0e8", true),
            ("a_test.go:12: got 3", "a_test.go:15: got 3", true),
            ("no /tmp/tmpab12/x", "no /tmp/tmpzz98/x", true),
            ("{'a', 'b'} is not empty", "{'b', 'a'} is not empty", true),
            ("assert 99 == 4", "assert 3 == 4", false),
            ("assert 4 == 3", "assert 3 == 4", false),
            ("assert -3 == 4", "assert 3 == 4", false),
            ("assert 0xff == 4", "assert 0x0f == 4", false),
            ("waited 5s", "waited 3s", false),
            ("KeyError: a", "OSError: a", false),
        ] {
            assert_eq!(of_test(now).matches(&of_test(before)), is_same, "{now}");
        }
    }

    #[test]
    fn a_value_may_differ_only_where_it_differs_on_the_baseline() {
        let (first, second) = (of_test("user 81f3 has 2 rows"), of_test("user 07aa has 2 rows"));
        assert!(of_test("user c9d0 has 2 rows").matches_unstable(&first, &second));
        assert!(!of_test("user c9d0 has 5 rows").matches_unstable(&first, &second));
        assert!(!of_test("user c9d0 has 2 rows").matches_unstable(&first, &first));
    }

    #[test]
    fn a_place_moves_with_its_line() {
        let root = tempfile::tempdir().unwrap();
        let signature = |source: &str, line: u32| {
            fs::write(root.path().join("t.py"), source).unwrap();
            let failure = Failure {
                kind: FailureKind::Test,
                unit: "t.py".into(),
                detail: format!("t.py:{line}: in test"),
                ..Failure::default()
            };
            Signature::of(&failure, root.path(), "", &[])
        };
        let before = signature("assert a\nassert b\n", 2);
        assert!(signature("\nassert a\nassert b\n", 3).matches(&before));
        assert!(!signature("assert a\nassert b\n", 1).matches(&before));
    }

    #[test]
    fn output_is_the_same_with_more_passes_but_not_with_more_failures() {
        let before = of_output("ok 1 - a\nnot ok 2 - b\n  got: 3\n1 failed, 1 passed in 0.12s");
        let more_passes = "ok 1 - a\nok 2 - c\nnot ok 3 - b\n  got: 3\n1 failed, 2 passed in 1.50s";
        assert!(of_output(more_passes).matches(&before));
        assert!(!of_output("not ok 1 - a\nnot ok 2 - b\n  got: 3\n2 failed in 0.1s").matches(&before));
        assert!(!of_output("ok 1 - a\nnot ok 2 - b\n  got: 4\n1 failed, 1 passed in 0.1s").matches(&before));
    }
}
