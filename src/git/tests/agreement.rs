//! After random operations on every kind of repository, git and this module see the same thing.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{ChangeKind, Checkout, contents};

/// Some of these paths are parents of others, and some sort differently as files and as directories.
const PATHS: &[&str] = &["a", "a.b", "a/b", "a/c d", "d/e/f", "d/e", "d/g", "d-e", "x/y.log", "x/z", "é"];

/// `$P` and `$Q` are paths, and `$N` a number. An operation may fail.
const OPERATIONS: &[&str] = &[
    r#"fresh "$P"; seq -f "$N line %g" 9 > "$P""#,
    r#"fresh "$P"; seq -f "$N line %g" 9 > "$P"; git add "$P""#,
    r#"test ! -L "$P"; test -f "$P"; echo "more $N" >> "$P""#,
    r#"test ! -L "$P"; test -f "$P"; echo "more $N" >> "$P"; commit"#,
    r#"fresh "$P"; ln -s "nowhere$N" "$P""#,
    r#"fresh "$P"; mkdir "$P""#,
    r#"rm -r "$P""#,
    r#"touch -c "$P""#,
    r#"test -f "$P"; chmod +x "$P""#,
    r#"git add "$P""#,
    r#"git add -A"#,
    r#"git rm -rq --cached "$P""#,
    r#"fresh "$Q"; git mv "$P" "$Q""#,
    r#"git commit -qm work"#,
    r#"commit"#,
    r#"git reset -q HEAD~"#,
    r#"git reset -q --soft HEAD~"#,
    r#"git stash -q"#,
    r#"git stash pop -q"#,
    r#"git checkout -q -"#,
    r#"git checkout -q --detach HEAD~"#,
    r#"git merge -q --no-edit side"#,
    r#"git cherry-pick side"#,
    r#"git rebase side"#,
];

/// A shell function that removes whatever is at `$1`, and creates the parent directory.
const FRESH: &str = r#"fresh() { rm -rf "./$1"; mkdir -p "$(dirname "$1")"; }"#;

/// Two branches that conflict in several ways.
const HISTORY: &str = r#"
    mkdir -p a d/e x
    for path in a.b a/b d/e/f d/g x/z; do seq -f "$path %g" 9 > $path; done
    commit; git checkout -qb side
    echo side >> a/b; echo side >> d/g; git rm -q a.b; echo side > d-e; commit
    git checkout -q main; git branch -qu side
    echo main >> a/b; git rm -q d/g; echo main >> a.b; echo main > d-e; commit
"#;

fn operation() -> impl Strategy<Value = String> {
    (select(OPERATIONS), select(PATHS), select(PATHS), 0..1_000_000)
        .prop_map(|(operation, p, q, n)| format!("P='{p}' Q='{q}' N={n}; {operation}"))
}

/// Checks random operations against git. Set `PROPTEST_CASES` to run more cases.
fn agrees(seed: u64, init_options: &str, setup: &str) {
    if Checkout::init(init_options).is_none() {
        return println!("skipped: this git does not know {init_options}");
    }
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { Config::default().cases } else { 3 };
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(operation(), 1..30), |operations| {
        let checkout = Checkout::init(init_options).unwrap();
        checkout.sh(setup);
        let (earlier, later) = operations.split_at(operations.len() / 2);
        apply(&checkout, earlier);
        let (baseline, before) = (checkout.repo().baseline().unwrap(), contents(&checkout.root));
        apply(&checkout, later);
        // Git moves the files of a sparse checkout on and off the disk without changing them.
        if !setup.contains("sparse-checkout") {
            let now = contents(&checkout.root);
            let paths: BTreeSet<_> = before.keys().chain(now.keys()).collect();
            let changes = paths.into_iter().filter_map(|path| match (before.get(path), now.get(path)) {
                (before, now) if before == now => None,
                (None, _) => Some((path.clone(), ChangeKind::Added)),
                (_, None) => Some((path.clone(), ChangeKind::Deleted)),
                _ => Some((path.clone(), ChangeKind::Modified)),
            });
            assert_eq!(checkout.changes(&baseline), changes.collect::<Vec<_>>());
            let listing = checkout.repo().listing(&baseline).unwrap();
            assert!(listing.files.iter().eq(now.keys().map(String::as_str)), "{listing:?}");
            assert!(
                listing
                    .symlinks
                    .iter()
                    .eq(now.keys().filter(|path| now[*path].starts_with("link")).map(String::as_str))
            );
        }
        Ok(())
    });
    outcome.unwrap();
}

fn apply(checkout: &Checkout, operations: &[String]) {
    for operation in operations {
        checkout.attempt(&format!("{FRESH}; {operation}"));
        checkout.status();
    }
}

#[test]
fn in_a_plain_repository() {
    agrees(1, "", HISTORY);
}

#[test]
fn on_an_unborn_branch() {
    agrees(2, "", "true");
}

#[test]
fn with_sha256() {
    agrees(3, "--object-format=sha256", HISTORY);
}

#[test]
fn with_reftables() {
    agrees(4, "--ref-format=reftable", HISTORY);
}

#[test]
fn with_index_version_4() {
    agrees(5, "", &format!("git config feature.manyFiles true; {HISTORY}"));
}

#[test]
fn with_a_split_index() {
    let split = "git config core.splitIndex true; git config splitIndex.maxPercentChange 100";
    agrees(6, "", &format!("{HISTORY} {split}; git update-index --split-index"));
}

#[test]
fn in_a_sparse_checkout() {
    agrees(7, "", &format!("{HISTORY} git sparse-checkout set --cone a"));
}

#[test]
fn with_a_sparse_index() {
    agrees(8, "", &format!("{HISTORY} git sparse-checkout set --cone --sparse-index a"));
}
