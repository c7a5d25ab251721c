//! Compares this module's answers with those of the `git` program.

mod agreement;
mod cases;
mod configuration;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Baseline, ChangeKind, Repo};
use crate::process::{Finished, Job};

/// Overrides what libgit2 would otherwise take from the configuration of whoever runs the tests.
const NEUTRAL_CONFIG: &str = "
[core]
    excludesFile = /dev/null
    attributesFile = /dev/null
    autocrlf = false
    quotePath = false
[status]
    showUntrackedFiles = normal
";

struct Checkout {
    _scratch: Option<TempDir>,
    root: PathBuf,
}

impl Checkout {
    fn new() -> Self {
        Self::init("").unwrap()
    }

    /// `None` if the installed git does not know `options`.
    fn init(options: &str) -> Option<Self> {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("repo");
        fs::create_dir(&root).unwrap();
        let checkout = Self { _scratch: Some(scratch), root };
        let script = format!("git init -q -b main {options} && printf %s '{NEUTRAL_CONFIG}' >> .git/config");
        checkout.attempt(&script).succeeded().then_some(checkout)
    }

    fn after(script: &str) -> Self {
        let checkout = Self::new();
        checkout.sh(script);
        checkout
    }

    /// Another working tree, which a script has made beside this one.
    fn beside(&self, name: &str) -> Self {
        Self { _scratch: None, root: self.root.with_file_name(name) }
    }

    fn attempt(&self, script: &str) -> Finished {
        let prelude = "commit() { git add -A && git commit -q --allow-empty -m work; }";
        let mut job = Job::shell(&format!("set -e; {prelude}; {script}")).cwd(&self.root);
        for (name, value) in [
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_ALLOW_PROTOCOL", "file"),
            ("GIT_AUTHOR_NAME", "test"),
            ("GIT_COMMITTER_NAME", "test"),
            ("EMAIL", "test@example.com"),
        ] {
            job = job.env(name, value);
        }
        job.run().unwrap()
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let finished = self.attempt(script);
        assert!(finished.succeeded(), "{script}: {}", finished.output());
        finished.stdout
    }

    fn repo(&self) -> Repo {
        Repo::discover(&self.root).unwrap().unwrap()
    }

    fn snapshot(&self) -> String {
        self.repo().snapshot().unwrap()
    }

    /// Checks the branch line and every row against git's, and gives the rows.
    #[track_caller]
    fn status(&self) -> Vec<String> {
        let snapshot = self.snapshot();
        let is_row = |line: &&str| line.get(2..3) == Some(" ") && !line.contains(" changed");
        let rows = snapshot.lines().filter(is_row).map(|line| line.split(" | ").next().unwrap().to_owned());
        let rows: Vec<_> = rows.collect();
        assert_eq!(rows, self.sh("git status --porcelain --branch").lines().collect::<Vec<_>>());
        rows[1..].to_vec()
    }

    fn changes(&self, baseline: &Baseline) -> Vec<(String, ChangeKind)> {
        let changes = self.repo().changes_since(baseline).unwrap();
        changes.into_iter().map(|change| (change.path.into(), change.kind)).collect()
    }

    /// Every file and directory, those of git included, with its time of change.
    fn times(&self) -> BTreeMap<PathBuf, SystemTime> {
        let files = WalkDir::new(&self.root).into_iter().map(Result::unwrap);
        files.map(|file| (file.path().to_owned(), file.metadata().unwrap().modified().unwrap())).collect()
    }
}

/// Each file below `root` that is not git's own, with its kind and content.
fn contents(root: &Path) -> BTreeMap<String, String> {
    let files =
        WalkDir::new(root).into_iter().filter_entry(|file| file.file_name() != ".git").map(Result::unwrap);
    let describe = |file: walkdir::DirEntry| {
        let executable = fs::symlink_metadata(file.path()).unwrap().permissions().mode() & 0o100;
        let content = match fs::read_link(file.path()) {
            Ok(target) => format!("link to {}", target.display()),
            Err(_) => format!("{executable} {}", fs::read_to_string(file.path()).unwrap()),
        };
        (file.path().strip_prefix(root).unwrap().to_string_lossy().into_owned(), content)
    };
    files.filter(|file| !file.file_type().is_dir()).map(describe).collect()
}
