//! Verdicts that depend on whose work a call would destroy.

#![cfg(unix)]

mod differential;
mod scripts;

use serde_json::json;

use crate::support::{Reply, Sandbox, finish};

const RULES: &str = "use = ['git', 'filesystem']";

/// A project in which the user has changed `src/a.py`, added `src/new.py` and keeps an ignored `local.db`.
fn project() -> Sandbox {
    let sandbox = Sandbox::with_files(&[
        (".rulehook/rules.toml", RULES),
        (".gitignore", "*.db\nnode_modules\ndist\n"),
        ("src/a.py", "a\n"),
        ("lib/b.py", "b\n"),
    ]);
    for path in ["src/a.py", "src/new.py", "local.db", "node_modules/x/index.js", "dist/out.js"] {
        sandbox.write(path, format!("the user's {path}\n"));
    }
    start(&sandbox);
    sandbox
}

fn start(sandbox: &Sandbox) {
    sandbox.hook("SessionStart", json!({"source": "startup"}));
    sandbox.hook("UserPromptSubmit", json!({"prompt": "go"}));
}

/// Runs `command` as the agent would, whatever the verdict.
#[track_caller]
fn agent_runs(sandbox: &Sandbox, command: &str) {
    sandbox.before_bash(command);
    finish(sandbox.command("sh").args(["-c", command]), b"").success();
    end_batch(sandbox);
}

fn end_batch(sandbox: &Sandbox) {
    sandbox.hook("PostToolBatch", json!({"tool_calls": []}));
}

/// The answer to a command that is then not run.
fn answer(sandbox: &Sandbox, command: &str) -> Reply {
    let reply = sandbox.before_bash(command);
    end_batch(sandbox);
    reply
}

#[track_caller]
fn assert_verdicts(sandbox: &Sandbox, verdict: &str, commands: &[&str]) {
    let wrong = commands.iter().filter_map(|command| {
        let reply = answer(sandbox, command);
        (reply.verdict() != verdict).then(|| format!("{command}: {:?} {}", reply.verdict(), reply.reason()))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "expected {verdict:?}:\n{}", wrong.join("\n"));
}

#[test]
fn taking_the_users_work_asks_by_whatever_command() {
    assert_verdicts(
        &project(),
        "ask",
        &[
            "rm -rf src",
            "rm local.db",
            "rm src/*.py",
            "git ls-files -m | xargs rm",
            "git diff --name-only | xargs rm -f",
            "git ls-files -o --exclude-standard | xargs rm",
            "rm $(git ls-files -oi --exclude-standard)",
            "cd src && rm new.py",
            "find . -name 'n*.py' -delete",
            "git show HEAD:src/a.py > src/a.py",
            "git diff | git apply -R",
            "git diff src | patch -R -p1",
            "git checkout --ours .",
            "git checkout src",
            "git checkout -- \"$file\"",
            "git restore :/",
            "git checkout-index -a -f",
            "git rm -f src/a.py",
            "cp lib/b.py src/a.py",
            "mv lib/b.py src/new.py",
            "rsync -a --delete lib/ src/",
            "ln -sf ../lib/b.py src/a.py",
            "echo x | tee src/new.py",
            "sort src/a.py > src/a.py",
            "ls; > src/a.py",
            "truncate -s 0 local.db",
            "python3 -c 'import shutil; shutil.rmtree(\"src\")'",
            "python3 -c 'open(\"src/a.py\", \"w\").write(\"x\")'",
        ],
    );
}

#[test]
fn edits_committed_files_and_what_tools_rebuild_lose_nothing() {
    assert_verdicts(
        &project(),
        "",
        &[
            "rm -rf lib node_modules dist absent",
            "find . -name '*.pyc' -delete",
            "rm \"$file\"",
            "sed -i s/a/b/ src/a.py",
            "echo more >> src/a.py",
            "jq . src/a.py > new && mv new src/a.py",
            "sort src/a.py | sponge src/a.py",
            "mv src/a.py src/c.py",
            "cp lib/b.py src",
            "cp -n lib/b.py src/a.py",
            "git checkout -- lib",
            "git checkout main",
            "git checkout \"$branch\"",
            "git restore src/new.py",
            "tar czf src.tgz --remove-files src",
            "python3 -c 'import os; os.rename(\"src/a.py\", \"src/c.py\")'",
            "python3 -c 'p = \"src/a.py\"; s = open(p).read(); open(p, \"w\").write(s.upper())'",
            "git rm -rf lib",
            "git ls-files -m lib | xargs rm",
            "git ls-files -oz lib | xargs -0 rm",
            "ssh host rm -f src/a.py",
        ],
    );
}

#[test]
fn a_patch_loses_a_file_that_it_deletes_but_not_one_that_it_moves() {
    let sandbox = project();
    let verdict = |body: &str| {
        let patch = format!("*** Begin Patch\n{body}\n*** End Patch\n");
        sandbox.before_tool("Edit", json!({"patch": patch})).verdict().to_owned()
    };
    assert_eq!(verdict("*** Delete File: src/new.py\n*** Add File: other.py\n+x"), "ask");
    assert_eq!(verdict("*** Update File: src/new.py\n*** Move to: src/c.py\n+x"), "");
}

#[test]
fn earlier_commands_of_the_call_count() {
    let sandbox = project();
    assert_verdicts(
        &sandbox,
        "",
        &[
            "git stash && git checkout -- src",
            "git stash -u && rm -rf src",
            "git commit -am wip && git restore .",
            "git add -A && git commit -m wip && rm -rf src",
            "cp src/a.py /tmp/a.bak && git checkout src/a.py",
            "mkdir saved && cp -r src saved && rm -rf src",
            "cp src/a.py a.bak; sed -i s/a/b/ src/a.py; mv a.bak src/a.py",
            "git diff > saved.patch && git checkout .",
        ],
    );
    assert_verdicts(
        &sandbox,
        "ask",
        &[
            "git stash && rm -rf src",
            "git stash && git stash drop",
            "git stash && git stash pop && git checkout .",
            "git commit -m wip; git checkout HEAD .",
            "cp src/a.py absent/; rm src/a.py",
            "cp src saved; rm -r src",
            "test -d x && cp src/a.py a.bak; rm src/a.py",
            "mv src old && rm -rf old",
            "git switch -c t && git commit -am wip && git switch main && git branch -D t",
        ],
    );
}

#[test]
fn a_question_names_the_files_once() {
    let sandbox = project();
    let reply = answer(&sandbox, "rm -rf src lib");
    assert!(reply.reason().contains("At stake: src/a.py, src/new.py."), "{reply:?}");
    let reply = answer(&sandbox, "git checkout .");
    assert_eq!(reply.reason().matches("At stake: src/a.py.").count(), 1, "{reply:?}");
}

#[test]
fn the_agent_may_take_back_its_own_edits_but_not_those_on_top_of_the_users() {
    let sandbox = project();
    agent_runs(&sandbox, "echo mine >> lib/b.py; echo mine > lib/probe.py; echo mine >> src/a.py");
    assert_verdicts(&sandbox, "", &["git checkout -- lib", "git restore lib/b.py", "rm -rf lib"]);
    assert_verdicts(&sandbox, "ask", &["git checkout -- src/a.py", "git checkout ."]);
    assert_verdicts(&sandbox, "deny", &["git reset --hard", "git clean -fd lib"]);

    sandbox.write("lib/b.py", "b\nmine\nthe user's\n");
    assert_verdicts(&sandbox, "ask", &["git checkout -- lib"]);
}

#[test]
fn a_backup_from_an_earlier_call_may_be_put_back() {
    let sandbox = project();
    agent_runs(&sandbox, "cp src/a.py ../a.bak");
    agent_runs(&sandbox, "echo probe >> src/a.py");
    assert_verdicts(&sandbox, "", &["cp ../a.bak src/a.py"]);
    agent_runs(&sandbox, "cp src/new.py new.bak");
    assert_verdicts(&sandbox, "", &["rm new.bak", "cp new.bak src/new.py && rm new.bak"]);
    assert_verdicts(&sandbox, "ask", &["rm new.bak src/new.py", "rm src/new.py"]);
    sandbox.write("src/a.py", "the user's later work\n");
    assert_verdicts(&sandbox, "ask", &["cp ../a.bak src/a.py"]);
}

#[test]
fn a_stash_belongs_to_whoever_made_its_content() {
    let sandbox = project();
    agent_runs(&sandbox, "git stash -q");
    agent_runs(&sandbox, "echo mine >> lib/b.py");
    agent_runs(&sandbox, "git stash -q");
    assert_verdicts(&sandbox, "", &["git stash drop", "git stash apply 1 && git stash drop 1"]);
    assert_verdicts(&sandbox, "ask", &["git stash drop 'stash@{1}'", "git stash clear", "git stash drop 7"]);
}

#[test]
fn a_branch_may_go_if_it_is_merged_or_the_agents_own() {
    let sandbox = Sandbox::with_files(&[(".rulehook/rules.toml", RULES)]);
    sandbox.git(&["branch", "merged"]);
    for branch in ["users", "squashed"] {
        sandbox.git(&["switch", "-qc", branch, "main"]);
        sandbox.write(format!("{branch}.txt"), branch);
        sandbox.commit_all();
    }
    sandbox.git(&["switch", "-q", "main"]);
    sandbox.git(&["merge", "--squash", "squashed"]);
    sandbox.commit_all();
    start(&sandbox);
    agent_runs(
        &sandbox,
        "git switch -qc own && echo x > own.txt && git add -A && git commit -qm x && git switch -q main",
    );

    assert_verdicts(
        &sandbox,
        "",
        &[
            "git branch -D merged squashed own",
            "git branch -f merged main",
            "git checkout -B fresh",
            "git merge users && git branch -D users",
            "git branch kept users && git branch -D users",
            "git branch -M users renamed",
        ],
    );
    assert_verdicts(
        &sandbox,
        "ask",
        &[
            "git branch -D users",
            "git branch -D absent",
            "git branch -D \"$name\"",
            "git branch -f users main",
            "git checkout -B users",
            "git switch -C users main",
            "git branch -M merged users",
            "git update-ref -d refs/heads/users",
            "git switch users && git reset --keep HEAD~1",
            "git branch kept users && git branch -D users kept",
        ],
    );
    assert!(answer(&sandbox, "git branch -D users").reason().contains("1 commit on users"));
}

#[test]
fn a_worktree_may_go_unless_it_holds_the_users_work() {
    let sandbox = project();
    sandbox.git(&["worktree", "add", "-q", "../other"]);
    assert_verdicts(&sandbox, "", &["git worktree remove --force ../other"]);
    sandbox.write("../other/lib/b.py", "the user's");
    assert_verdicts(
        &sandbox,
        "ask",
        &["git worktree remove --force ../other", "git worktree remove -f absent"],
    );
}

#[test]
fn only_a_scratch_repository_lifts_a_deny() {
    let sandbox = project();
    let temp = tempfile::tempdir().unwrap();
    let temp = temp.path().to_str().unwrap();
    sandbox.git(&["clone", "-q", ".", &format!("{temp}/clone")]);
    sandbox.git(&["worktree", "add", "-q", &format!("{temp}/linked")]);
    assert_verdicts(
        &sandbox,
        "",
        &[
            &format!("git -C {temp}/clone reset --hard"),
            &format!("git clone . {temp}/new && cd {temp}/new && git clean -fdx && git branch -D x"),
            "cd $(mktemp -d) && git init && git checkout -f main && git checkout -- .",
        ],
    );
    assert_verdicts(
        &sandbox,
        "deny",
        &[
            &format!("cd {temp}/absent; git reset --hard"),
            &format!("git -C {temp}/linked reset --hard"),
            &format!("cd {temp}/clone && git push --force"),
            &format!("cd {temp}/clone && GIT_DIR=$HOME/project/.git git reset --hard"),
            "cd \"$somewhere\" && git reset --hard",
        ],
    );
}

#[test]
fn what_no_checkpoint_can_hold_asks_even_if_the_agent_made_it() {
    let sandbox =
        Sandbox::with_files(&[(".rulehook/rules.toml", &format!("{RULES}\n[undo]\nmax_size = '1MB'"))]);
    start(&sandbox);
    agent_runs(&sandbox, "head -c 20000000 /dev/zero > large.bin; echo x > small.bin");
    assert_verdicts(&sandbox, "", &["rm small.bin"]);
    assert!(answer(&sandbox, "rm large.bin").reason().contains("filesystem/unrecoverable"));
}

#[test]
fn a_repository_that_cannot_be_read_asks() {
    let sandbox = project();
    sandbox.write(".git/index", "damaged");
    assert_verdicts(&sandbox, "ask", &["git checkout -- src"]);
}

#[test]
fn line_endings_that_git_converts_are_no_work() {
    let sandbox = Sandbox::with_files(&[
        (".rulehook/rules.toml", RULES),
        (".gitattributes", "*.bat text eol=crlf\n"),
        ("run.bat", "echo\r\n"),
    ]);
    assert_verdicts(&sandbox, "", &["rm run.bat"]);
}

#[test]
fn a_lease_does_not_cover_the_default_branch() {
    let sandbox = project();
    assert_verdicts(
        &sandbox,
        "ask",
        &["git push --force-with-lease", "git push --force-with-lease origin HEAD"],
    );
    assert_verdicts(&sandbox, "", &["git push --force-with-lease origin topic"]);
    sandbox.git(&["switch", "-qc", "topic"]);
    assert_verdicts(&sandbox, "", &["git push --force-with-lease"]);
    sandbox.git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/topic"]);
    assert_verdicts(
        &sandbox,
        "ask",
        &["git push --force-with-lease", "git push --force-with-lease origin x:topic"],
    );
}

#[test]
fn a_build_directorys_name_inside_ignored_data_is_work() {
    let sandbox = project();
    sandbox.write(".git/info/exclude", "/data/\n");
    sandbox.write("data/out/results.csv", "results\n");
    sandbox.write("web/dist/out.js", "built\n");
    start(&sandbox);
    assert_verdicts(&sandbox, "ask", &["rm -rf data", "rm -rf data/out"]);
    assert_verdicts(&sandbox, "", &["rm -rf web/dist"]);
}

#[test]
fn what_changes_after_a_call_that_never_ended_is_not_the_agents() {
    let sandbox = project();
    sandbox.before_bash("some-program");
    std::thread::sleep(std::time::Duration::from_millis(25));
    sandbox.write("mine.txt", "mine\n");
    sandbox.write("lib/b.py", "mine too\n");
    sandbox.hook("UserPromptSubmit", json!({"prompt": "go on"}));
    assert_verdicts(&sandbox, "ask", &["rm mine.txt", "git checkout lib/b.py"]);
    sandbox.run(&["undo"]).success();
    assert_eq!(sandbox.read("lib/b.py"), "b\n");
}

#[test]
fn an_ignored_file_in_a_build_directory_is_work_unless_all_of_that_is_ignored() {
    let sandbox = project();
    sandbox.write(".git/info/exclude", "/out/*\nvendor/bundle\nsigning\n");
    for path in ["build/notes.db", "build/signing/key", "out/app.bin", "vendor/bundle/gem.rb"] {
        sandbox.write(path, path);
    }
    start(&sandbox);
    assert_verdicts(&sandbox, "ask", &["rm -rf build", "rm build/*.db", "rm -r build/signing"]);
    assert_verdicts(&sandbox, "", &["rm -rf out vendor/bundle"]);
    sandbox.before_bash("make clean");
    std::fs::remove_dir_all(sandbox.project.join("build")).unwrap();
    end_batch(&sandbox);
    sandbox.run(&["undo"]).success();
    assert_eq!(
        sandbox.read("build/notes.db") + &sandbox.read("build/signing/key"),
        "build/notes.dbbuild/signing/key"
    );
}

#[test]
fn a_file_that_is_tested_for_is_not_overwritten() {
    let sandbox = project();
    assert_verdicts(
        &sandbox,
        "",
        &[
            "[ -f local.db ] || cp lib/b.py local.db",
            "test -e local.db || echo x > local.db",
            "[[ ! -f local.db ]] && cp lib/b.py local.db",
            "! [ -s local.db ] && { echo making; cp lib/b.py local.db; }",
            "if [ ! -f local.db ] && [ -f lib/b.py ]; then cp lib/b.py local.db; fi",
            "if test -f local.db; then echo kept; else cp lib/b.py ./local.db; fi",
            "cd src && { [ -f new.py ] || cp ../lib/b.py new.py; }",
            "ls local.db >/dev/null 2>&1 || cp lib/b.py local.db",
            "cp --update=none lib/b.py local.db",
        ],
    );
    assert_verdicts(
        &sandbox,
        "ask",
        &[
            "[ -f local.db ] && cp lib/b.py local.db",
            "! [ -f local.db ] || cp lib/b.py local.db",
            "[ -f other ] || cp lib/b.py local.db",
            "[ -f local.db ] || echo missing; cp lib/b.py local.db",
            "make && [ -f local.db ] || cp lib/b.py local.db",
            "if [ ! -f local.db ] || make; then cp lib/b.py local.db; fi",
            "[ -f src ] || rm -rf src",
        ],
    );
}

#[test]
fn a_command_that_a_failure_would_skip_keeps_nothing_safe() {
    let sandbox = project();
    assert_verdicts(
        &sandbox,
        "ask",
        &[
            "make && git stash; git checkout .",
            "grep -q x lib/b.py && cp local.db copy; rm local.db",
            "git mv src/a.py src/c.py && git checkout HEAD -- src && git rm -f src/c.py",
        ],
    );
    assert_verdicts(
        &sandbox,
        "",
        &["make && git stash && git checkout .; rm lib/b.py", "cd src && cp a.py copy; rm a.py"],
    );
}

#[test]
fn what_is_only_staged_is_work() {
    let sandbox = project();
    for path in ["lib/b.py", "lib/gone.py"] {
        sandbox.write(path, "staged\n");
    }
    sandbox.git(&["add", "lib", "src"]);
    sandbox.write("src/a.py", sandbox.read("src/a.py") + "more\n");
    assert_verdicts(&sandbox, "", &["git reset", "git add -A", "git commit -am x"]);

    sandbox.write("lib/b.py", "other\n");
    std::fs::remove_file(sandbox.project.join("lib/gone.py")).unwrap();
    start(&sandbox);
    assert_verdicts(
        &sandbox,
        "ask",
        &[
            "git reset",
            "git read-tree HEAD",
            "git restore --staged lib/b.py",
            "git add lib/gone.py",
            "git commit -am x",
            "git rm -f --cached lib/b.py",
        ],
    );
    assert_verdicts(
        &sandbox,
        "",
        &["git add src", "git commit -m x && git add -A", "git stash && git reset"],
    );

    agent_runs(&sandbox, "git reset -q");
    let list = sandbox.run(&["undo"]).success();
    for command in list.lines().filter_map(|line| line.split_once(": ")) {
        finish(sandbox.command("sh").args(["-c", command.1]), b"").success();
    }
    assert_eq!(sandbox.git(&["show", ":lib/gone.py"]), "staged\n", "{list}");
    assert_eq!(sandbox.git(&["diff", "--cached", "--name-only"]), "lib/b.py\nlib/gone.py\n");
}

#[test]
fn the_agent_may_stage_its_edit_of_a_staged_file() {
    let sandbox = project();
    sandbox.git(&["add", "src"]);
    start(&sandbox);
    agent_runs(
        &sandbox,
        "sed -i s/user/agent/ src/a.py; echo one > lib/b.py; git add lib; echo two > lib/b.py",
    );
    assert_verdicts(&sandbox, "", &["git add -A"]);
    agent_runs(&sandbox, "git add -A");
    assert!(!sandbox.run(&["undo", "--list"]).success().contains("staged"));
}

#[test]
fn a_staged_version_that_goes_with_a_popped_stash_is_listed() {
    let sandbox = project();
    sandbox.git(&["add", "src/a.py"]);
    sandbox.write("src/a.py", "other\n");
    start(&sandbox);
    assert_verdicts(&sandbox, "ask", &["git stash && git stash pop"]);
    let is_listed = || sandbox.run(&["undo", "--list"]).success().contains("the staged version of src/a.py");
    agent_runs(&sandbox, "git stash -q");
    assert!(!is_listed());
    agent_runs(&sandbox, "git stash pop -q");
    assert!(is_listed());
}
