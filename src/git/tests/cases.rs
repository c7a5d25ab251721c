//! Tests for cases that random operations would seldom or never reach.

use std::fs;

use super::ChangeKind::{Added, Deleted, Modified};
use super::{Checkout, contents};
use crate::git::{Error, Repo, TreeState, branch, main_checkout, worktree_root};

const CONFLICT: &str =
    "echo 1 > a; commit; git checkout -qb side; echo 2 > a; commit; git checkout -q main; echo 3 > a; commit";

#[test]
fn a_snapshot_has_the_branch_the_rows_and_the_line_counts() {
    let checkout = Checkout::after(
        "seq 9 > old; seq 3 > edited; printf '\\0' > binary; commit; git branch base; git branch -qu base; commit
         git mv old new; echo 10 >> new; seq 2 5 > edited; echo >> binary; mkdir notes; touch notes/a notes/b",
    );
    let expected = format!(
        "## main...base [ahead 1]\nHEAD {:.7} work\n M binary\n M edited | +2 -1\nRM old -> new | +1 -0\n?? notes/\n\
         3 files changed, +3 -1",
        checkout.sh("git rev-parse HEAD")
    );
    assert_eq!(checkout.snapshot(), expected);
    assert_eq!(checkout.repo().staged().unwrap(), ["new", "old"]);
}

#[test]
fn an_operation_in_progress_is_named() {
    for operation in ["merge", "rebase", "cherry-pick"] {
        let checkout = Checkout::after(&format!("{CONFLICT}; ! git {operation} side"));
        assert_eq!(checkout.status(), ["UU a"]);
        assert!(checkout.snapshot().contains(&format!("\n{operation} in progress\n")));
    }
}

#[test]
fn a_snapshot_is_bounded() {
    let checkout = Checkout::after("touch $(seq 1200); commit; rm $(seq 300); touch $(seq -f new%g 50)");
    let snapshot = checkout.snapshot();
    assert!(snapshot.contains("… and 270 more changed") && snapshot.contains("… and 40 more untracked"));
    assert!(snapshot.ends_with("300 files changed") && snapshot.lines().count() < 50);
}

#[test]
fn a_file_name_stays_on_its_own_line() {
    let checkout = Checkout::new();
    fs::write(checkout.root.join("a\n## \"b\" \x1b[2J"), "").unwrap();
    assert_eq!(checkout.snapshot().lines().last(), Some(r#"?? "a\n## \"b\" \u{1b}[2J""#));
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_is_still_followed() {
    let checkout = Checkout::after(r"echo 1 > $(printf 'caf\351'); commit");
    let baseline = checkout.repo().baseline().unwrap();
    assert!(baseline.is_clean());
    checkout.sh("echo 2 | tee caf*");
    assert_eq!(checkout.changes(&baseline), [("caf\u{fffd}".into(), Modified)]);
}

#[test]
fn ignore_files_are_read_as_git_reads_them() {
    let checkout = Checkout::after(
        r"mkdir -p sub/deep build only-logs; touch sub/kept build/kept; commit
          printf '\357\273\277*.log\r\n/build/\n!build/new\n{a,b}\nsub/**/gen\n' > .gitignore
          echo '!wanted.log' > sub/.gitignore; echo private >> .git/info/exclude
          touch a '{a,b}' x.log sub/x.log sub/wanted.log sub/deep/gen sub/build build/new only-logs/x.log private
          mkfifo pipe; git init -q nested; touch nested/file",
    );
    let untracked = [".gitignore", "a", "nested/", "sub/.gitignore", "sub/build", "sub/wanted.log"];
    assert_eq!(checkout.status(), untracked.map(|path| format!("?? {path}")));
    assert!(!checkout.repo().files().unwrap().iter().any(|path| path.starts_with("nested")));
}

#[test]
fn index_flags_and_settings_are_honoured() {
    let checkout = Checkout::after(
        "touch assumed skipped mode; commit; echo 1 | tee assumed skipped intended; chmod +x mode; touch new
         git update-index --assume-unchanged assumed; git update-index --skip-worktree skipped; git add -N intended
         git config core.fileMode false; git config status.showUntrackedFiles no",
    );
    assert_eq!(checkout.status(), [" A intended"]);
}

#[test]
fn converted_files_count_as_git_would_store_them() {
    let checkout = Checkout::after(
        r"git config filter.upper.clean 'tr a-z A-Z'; printf '*.bat eol=crlf\n*.up filter=upper\n' > .gitattributes
          printf 'a\r\nb\r\n' | tee same.bat edited.bat; echo abc > same.up; commit
          touch same.bat same.up; printf 'c\r\n' >> edited.bat",
    );
    assert_eq!(checkout.status(), [" M edited.bat"]);
    assert!(checkout.snapshot().contains("edited.bat | +1 -0"));
    let baseline = checkout.repo().baseline().unwrap();
    checkout.sh("commit");
    assert_eq!(checkout.changes(&baseline), []);
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let checkout =
        Checkout::after("echo 1 > a; touch -t 203701010000 a; commit; git config core.trustCtime false");
    checkout.sh("echo 2 > a; touch -t 203701010000 a");
    assert_eq!(checkout.status(), [" M a"]);
}

#[test]
fn a_submodule_changes_with_its_commit_and_its_files() {
    let checkout = Checkout::after(
        "git init -q ../lib; (cd ../lib; touch a; commit); git submodule -q add ../lib; commit",
    );
    assert_eq!(checkout.status(), [""; 0]);
    for step in ["touch lib/new", "echo 1 > lib/a", "echo 2 > lib/a", "cd lib; commit"] {
        let baseline = checkout.repo().baseline().unwrap();
        checkout.sh(step);
        assert_eq!(checkout.status(), [" M lib"]);
        assert_eq!(checkout.changes(&baseline), [("lib".into(), Modified)]);
    }
    checkout.sh("commit; touch lib/more; git config -f .gitmodules submodule.lib.ignore dirty; commit");
    assert_eq!(checkout.status(), [""; 0]);
    checkout.sh("git submodule -q deinit -f lib");
    assert_eq!(checkout.status(), [""; 0]);
}

#[test]
fn a_linked_worktree_has_its_own_state() {
    let main =
        Checkout::after("mkdir src; touch src/a; commit; git worktree add -qb topic/x ../linked; rm src/a");
    let linked = main.beside("linked");
    linked.sh("touch b; git add b");
    assert_eq!(linked.status(), ["A  b"]);
    let inside = linked.root.join("src/deleted");
    assert_eq!(Repo::discover(&inside).unwrap().unwrap().root(), linked.root);
    assert_eq!(worktree_root(&inside), Some(linked.root));
    assert_eq!(main_checkout(&inside), Some(main.root));
    assert_eq!(branch(&inside).unwrap().as_deref(), Some("topic/x"));
}

#[test]
fn the_branch_is_found_in_every_reference_format() {
    for checkout in ["", "--ref-format=reftable"].into_iter().filter_map(Checkout::init) {
        assert_eq!(branch(&checkout.root).unwrap().as_deref(), Some("main"));
        checkout.sh("commit; git checkout -q --detach");
        assert_eq!(branch(&checkout.root).unwrap(), None);
    }
}

#[test]
fn shallow_and_partial_clones_are_read() {
    let origin = Checkout::after(&format!("{CONFLICT}; git config uploadpack.allowFilter true"));
    for (name, option) in [("shallow", "--depth=1"), ("partial", "--filter=blob:none")] {
        origin.sh(&format!(
            "git clone -q {option} \"file://$PWD\" ../{name}; cd ../{name}; commit; echo 4 > a"
        ));
        assert_eq!(origin.beside(name).status(), [" M a"]);
    }
}

#[test]
fn commits_count_as_changes_and_older_dirt_does_not() {
    let checkout =
        Checkout::after("echo 1 | tee kept edited removed reverted; commit; echo 2 | tee dirt reverted");
    let baseline = checkout.repo().baseline().unwrap();
    checkout.sh("echo 3 | tee edited added; rm removed; git checkout reverted");
    let print = || checkout.repo().listing(&baseline).unwrap().content.now();
    let uncommitted = print();
    checkout.sh("commit");

    let expected = [("added", Added), ("edited", Modified), ("removed", Deleted), ("reverted", Modified)];
    assert_eq!(checkout.changes(&baseline), expected.map(|(path, kind)| (path.to_owned(), kind)));
    assert_eq!(print(), uncommitted);
    checkout.sh("echo 4 > added");
    assert_ne!(print(), uncommitted);
}

#[test]
fn a_large_file_is_followed_without_being_read() {
    let checkout = Checkout::new();
    let file = fs::File::create(checkout.root.join("large")).unwrap();
    file.set_len(64 << 20).unwrap();
    let baseline = checkout.repo().baseline().unwrap();
    assert_eq!(checkout.changes(&baseline), []);
    file.set_len(65 << 20).unwrap();
    assert_eq!(checkout.changes(&baseline), [("large".into(), Modified)]);
}

#[test]
fn an_export_gives_back_the_baseline_or_says_what_it_lost() {
    let checkout = Checkout::after(
        "mkdir d; echo 1 | tee d/a gone; chmod +x d/a; ln -s d link; commit; rm gone; echo 2 > dirt",
    );
    let (baseline, before) = (checkout.repo().baseline().unwrap(), contents(&checkout.root));
    checkout.sh("echo 3 | tee d/a new");
    let copy = checkout.beside("copy").root;
    assert!(checkout.repo().export(&baseline, &copy).unwrap().inexact.is_empty());
    assert_eq!(contents(&copy), before);
    assert_eq!(checkout.repo().content_at(&baseline, "d/a").unwrap(), b"1\n");

    checkout.sh("echo 4 > dirt");
    assert_eq!(checkout.repo().export(&baseline, &checkout.beside("again").root).unwrap().inexact, ["dirt"]);
    assert_eq!(checkout.repo().content_at(&baseline, "dirt"), None);
}

#[test]
fn reading_writes_nothing_and_needs_no_lock() {
    let checkout =
        Checkout::after("touch a b; commit; touch a; git mv b c; echo 1 > new; touch .git/index.lock");
    let (before, repo) = (checkout.times(), checkout.repo());
    repo.snapshot().unwrap();
    repo.changes_since(&repo.baseline().unwrap()).unwrap();
    assert_eq!(checkout.times(), before);
}

#[test]
fn a_damaged_index_is_an_error_and_never_a_panic() {
    let checkout = Checkout::after("mkdir d; touch a d/b; commit; git update-index --index-version 4");
    let path = checkout.root.join(".git/index");
    let (sound, repo) = (fs::read(&path).unwrap(), checkout.repo());
    fs::write(&path, &sound[..sound.len() / 2]).unwrap();
    assert!(matches!(repo.snapshot(), Err(Error::Index)));
    for (at, byte) in (0..sound.len()).flat_map(|at| [0, b'/', 0xff].map(|byte| (at, byte))) {
        fs::write(&path, [&sound[..at], &[byte], &sound[at + 1..]].concat()).unwrap();
        let _ = repo.snapshot();
    }
}

#[test]
fn a_bare_repository_has_no_working_tree() {
    let checkout = Checkout::after("git init -q --bare ../bare");
    assert!(Repo::discover(&checkout.beside("bare").root).unwrap().is_none());
}

#[test]
fn an_untracked_file_is_read_again_only_once_it_is_touched() {
    // Sleep so that the file is not racily clean, which would make every scan read it again.
    let checkout = Checkout::after("echo one > photo; sleep 0.1");
    let scan = |last: &TreeState| checkout.repo().scan(last).unwrap().state;
    let id = |state: &TreeState| state.uncommitted().next().unwrap().1.replace("100644:", "");
    let first = scan(&TreeState::default());
    let planted = "1".repeat(40);
    let last = serde_json::to_string(&first).unwrap().replace(&id(&first), &planted);
    let last: TreeState = serde_json::from_str(&last).unwrap();
    assert_eq!(id(&scan(&last)), planted);
    checkout.sh("touch photo");
    assert_eq!(id(&scan(&last)), id(&first));
}
