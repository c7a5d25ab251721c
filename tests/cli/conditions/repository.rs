//! `branch`, `staged`, `changed` and `content` see what the call will find.

use super::*;

const NOT_ON_MAIN: &str = "command = 'git commit'\nbranch = 'main'\ndeny = 'Not on {git.branch}.'";
const NO_PYTHON: &str = "command = 'git commit'\nstaged = '*.py'\ndeny = 'no'";

#[test]
fn the_branch_is_that_after_the_switches_in_the_call() {
    let sandbox = project(NOT_ON_MAIN);
    answers(
        &sandbox,
        "deny",
        &[
            "git commit -m x",
            "git checkout a.py && git commit -m x",
            "git switch topic && git switch - && git commit -m x",
            "git switch -c topic; git commit -m x",
            "git switch missing && git switch topic; git commit -m x",
            "git commit -m x && git switch topic",
            "cargo fmt && git commit -am x",
        ],
    );
    answers(
        &sandbox,
        "",
        &[
            "git switch topic && git commit -m x",
            "git -c a.b=c checkout -qb fix-$ID && git commit -m x",
            "git checkout -b topic || git checkout topic; git commit -m x",
            "git checkout new 2>/dev/null || git checkout -b new; git commit -m x",
            "if [ -f x ]; then git switch topic; git commit -m x; fi",
            "git worktree add ../other -b other && cd ../other && git commit -m x",
            "git branch -m trunk && git commit -m x",
            "cd .. && git commit -m x",
        ],
    );
    answers(
        &sandbox,
        "ask",
        &[
            "git switch \"$B\" && git commit -m x",
            "[ -f x ] && git switch topic; git commit -m x",
            "if [ -f x ]; then git switch topic; fi; git commit -m x",
            "cd \"$DIR\" && git commit -m x",
            "git --git-dir=../other/.git commit -m x",
            "make && git switch topic; git commit -m x",
            "git add missing && git switch topic; git commit -m x",
            "gh pr checkout 7 && git commit -m x",
            "git co topic && git commit -m x",
        ],
    );
    sandbox.git(&["switch", "--quiet", "topic"]);
    for command in ["git checkout main && git merge topic && git commit", "git checkout - && git commit"] {
        assert!(sandbox.before_bash(command).reason().starts_with("Not on main."), "{command}");
    }
}

#[test]
fn the_repository_is_that_of_the_command_or_the_path() {
    let sandbox = project(NOT_ON_MAIN);
    sandbox.git(&["worktree", "add", "--quiet", "../topic", "topic"]);
    answers(&sandbox, "", &["git -C ../topic commit -m x", "cd ../topic/src && git commit -m x"]);
    answers(&sandbox, "deny", &["git -C ../topic switch -c new && git commit -m x"]);

    sandbox.write(".rulehook/rules.toml", "[[rule]]\nid = 'a'\ntool = 'Write'\nbranch = 'main'\ndeny = 'no'");
    let verdict = |path| sandbox.before_tool("Write", json!({"file_path": path})).verdict().to_owned();
    assert_eq!(["a.py", "../topic/a.py"].map(verdict), ["deny", ""]);

    sandbox.write(
        ".rulehook/rules.toml",
        "[[rule]]\nid = 'a'\ncommand = 'git commit'\nstaged = 'src/*.py'\ndeny = 'no'",
    );
    sandbox.write("../topic/src/b.py", "edited");
    answers(&sandbox, "deny", &["git -C ../topic commit -am x"]);
    answers(&sandbox, "", &["git commit -am x", "git -C ../topic add -A && git commit -m x"]);
}

#[test]
fn staged_is_what_the_commit_will_take() {
    let sandbox = project(NO_PYTHON);
    answers(
        &sandbox,
        "deny",
        &["echo x > new.py && git add . && git commit -m x", "git rm -q a.py && git commit -m x"],
    );
    sandbox.write("a.py", "edited");
    sandbox.write("notes.md", "edited");
    answers(
        &sandbox,
        "deny",
        &[
            "git add -A && git commit -m x",
            "git add a.py && git commit -m x",
            "git commit -am x",
            "git commit a.py -m x",
            "cargo fmt && git commit -am x",
        ],
    );
    answers(
        &sandbox,
        "",
        &[
            "git commit -m x",
            "git add notes.md && git commit -m x",
            "git add . ':!*.py' && git commit -m x",
            "./generate && git add notes.md && git commit -m x",
        ],
    );
    answers(
        &sandbox,
        "ask",
        &[
            "git add \"$F\" && git commit -m x",
            "git add -p && git commit -m x",
            "./generate && git add src && git commit -m x",
            "git reset --soft HEAD~ && git commit -m x",
        ],
    );
    sandbox.git(&["add", "a.py"]);
    answers(&sandbox, "deny", &["git commit -m x", "git commit -i notes.md -m x"]);
    answers(&sandbox, "", &["git commit notes.md -m x", "git restore --staged a.py && git commit -m x"]);
}

#[test]
fn changed_counts_what_the_call_writes_first() {
    let sandbox = project("command = 'git push'\nchanged = 'src/'\nunless.changed = 'notes.md'\ndeny = 'no'");
    prompt(&sandbox, "work");
    answers(&sandbox, "deny", &["echo x >> src/b.py && git push"]);
    write(&sandbox, "src/b.py", "edited");
    answers(&sandbox, "deny", &["git commit -am x && git push"]);
    answers(&sandbox, "", &["echo x >> notes.md && git push"]);
    answers(&sandbox, "ask", &["./write-notes && git push"]);
}

#[test]
fn a_repository_that_git_cannot_read_is_a_question() {
    for (file, command) in
        [(".git/index", "git commit -m x"), (".git/index", "git commit -am x"), (".git/config", "git commit")]
    {
        let sandbox = project(NO_PYTHON);
        sandbox.write(file, "[damaged");
        assert_ne!(finish(sandbox.command("git").arg("status"), b"").code, Some(0));
        let reply = sandbox.before_bash(command);
        assert_eq!(reply.verdict(), "ask", "{file}");
        assert!(reply.reason().contains("can't read the repository"), "{}", reply.reason());
        answers(&sandbox, "", &["git status"]);
    }
}

#[test]
fn content_sees_only_new_lines_with_every_tool() {
    let sandbox = project("writes = '*.py'\ncontent = '# noqa'\ndeny = 'no'");
    let old = "import a  # noqa";
    sandbox.write("a.py", format!("\u{feff}{old}\r\nrun()\r\n"));
    for (new, verdict) in [
        (format!("import os\n{old}"), ""),
        (format!("{old}\nb  # noqa"), "deny"),
        (format!("{old}\n{old}"), "deny"),
    ] {
        let patch = format!(
            "*** Begin Patch\n*** Update File: a.py\n@@\n-{old}\n+{}\n*** End Patch",
            new.replace('\n', "\n+")
        );
        for (tool, input) in [
            ("Write", json!({"file_path": "a.py", "content": new})),
            ("Edit", json!({"file_path": "a.py", "old_string": old, "new_string": new})),
            ("MultiEdit", json!({"file_path": "a.py", "edits": [{"old_string": old, "new_string": new}]})),
            ("mcp__fs__edit_file", json!({"path": "a.py", "edits": [{"oldText": old, "newText": new}]})),
            ("Edit", json!({"patch": patch})),
            ("Bash", json!({"command": format!("cat > a.py <<'E'\n{new}\nE")})),
        ] {
            assert_eq!(sandbox.before_tool(tool, input.clone()).verdict(), verdict, "{tool} {input}");
        }
    }
    answers(&sandbox, "deny", &["echo 'import a  # noqa' >> a.py", "echo 'import a  # noqa' | tee -a a.py"]);
    answers(
        &sandbox,
        "deny",
        &[
            "sed -i 's/^run()$/&  # noqa/' a.py",
            "sed -i -e 1d -e '/run/a b  # noqa' a.py",
            "perl -pi -e 's|n|n # noqa|g' a.py",
        ],
    );
    answers(&sandbox, "", &["sed -i 's/ # noqa//' a.py", "sed -i '/# noqa/d;s/a/b/' a.py"]);
}
