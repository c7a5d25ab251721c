//! A gate on `git commit` checks what would be committed.

use super::*;

fn gated(check: &str) -> Sandbox {
    let sandbox = project(&format!("command = 'git commit'\ngate = {{ run = '{check}' }}"));
    prompt(&sandbox, "work");
    sandbox
}

#[test]
fn the_check_sees_the_files_of_the_commit() {
    let sandbox = gated("! grep -r broken a.py src");
    shell(&sandbox, "echo broken > a.py; git add a.py; echo mended > a.py");
    let reply = sandbox.before_bash("git commit -m x");
    assert!(
        reply.reason().contains("a.py:broken") && reply.reason().contains("changes to a.py."),
        "{}",
        reply.0
    );
    answers(&sandbox, "", &["git commit -am x", "git add a.py && git commit -m x", "git commit -m x a.py"]);

    shell(&sandbox, "git add a.py; echo broken > src/new.py");
    answers(&sandbox, "", &["git commit -am x"]);
    answers(
        &sandbox,
        "deny",
        &["git add -A && git commit -m x", "git commit -m x && git add src && git commit -m y"],
    );
    assert_eq!(sandbox.git(&["status", "--short"]), "M  a.py\n?? src/new.py\n");
}

#[test]
fn a_copy_has_the_index_the_ignored_files_and_the_script_but_no_forgotten_file() {
    let sandbox = gated("sh check.sh");
    sandbox.write("check.sh", "git diff --cached --name-status; ls; exit 1");
    shell(&sandbox, "echo x > a.py; git rm -q notes.md; touch forgotten.py kept.log");
    let reply = sandbox.before_bash("git commit -am x");
    assert!(reply.reason().contains("M\ta.py\nD\tnotes.md\na.py\ncheck.sh\nkept.log\nsrc\n"), "{}", reply.0);
}

#[test]
fn a_package_that_is_installed_from_the_working_tree_is_imported_from_the_copy() {
    let sandbox = gated(".venv/bin/python -c \"import b\"");
    shell(&sandbox, "python3 -m venv --without-pip .venv; echo .venv >> .git/info/exclude");
    shell(&sandbox, "echo $PWD/src > \"$(echo .venv/lib/*/site-packages)/project.pth\"");
    shell(&sandbox, "echo 'raise KeyError' > src/b.py; git add src; echo pass > src/b.py");
    assert!(sandbox.before_bash("git commit -m x").reason().contains("KeyError"));
    answers(&sandbox, "", &["git commit -am x"]);
}

#[test]
fn the_affected_tests_run_on_what_is_staged() {
    let rules = "[[rule]]\nid = 'a'\ncommand = 'git commit'\ngate = 'affected-tests'\n\
                 [[tests.map]]\npaths = ['*.txt']\nrun = 'grep good state.txt'";
    let sandbox = Sandbox::with_files(&[(".rulehook/rules.toml", rules), ("state.txt", "good\n")]);
    shell(&sandbox, "echo broken > state.txt; git add state.txt; echo good too > state.txt");
    assert!(sandbox.before_bash("git commit -m x").reason().contains("a copy of what would be committed"));
    answers(&sandbox, "", &["git commit -am x"]);
    shell(&sandbox, "git add state.txt; echo broken > state.txt");
    answers(&sandbox, "", &["git commit -m x"]);
    answers(&sandbox, "deny", &["git commit -am x"]);
}

#[test]
fn nothing_that_may_write_can_come_before_the_commit() {
    let sandbox = gated("true");
    for writer in [
        "sed -i s/a/b/ a.py",
        "python fix.py",
        "cargo fmt",
        "git apply p.diff",
        "git stash pop",
        "git switch topic",
    ] {
        let reply = sandbox.before_bash(&format!("{writer} && git commit -am x"));
        assert!(reply.verdict() == "deny" && reply.reason().contains("Make the change first"), "{writer}");
    }
    answers(
        &sandbox,
        "",
        &[
            "git status && git switch -c new && git add -A && git commit -m \"$(cat <<'E'\nx\nE\n)\" && make",
            "echo x > ../message && bash -c 'git commit -F ../message'",
        ],
    );
    sandbox.write("a.py", "edited");
    answers(&sandbox, "ask", &["git add \"$F\" && git commit -m x", "cd \"$DIR\" && git commit -m x"]);
}

#[test]
fn a_projects_gate_leaves_an_unrelated_repository_alone() {
    let sandbox = gated("false");
    sandbox.git(&["init", "--quiet", "../unrelated"]);
    answers(&sandbox, "", &["git -C ../unrelated commit -m x"]);
    answers(&sandbox, "deny", &["git commit -m x"]);
}
