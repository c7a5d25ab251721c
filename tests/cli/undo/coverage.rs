//! What checkpoints hold, and who is told of a loss.

use std::fs;

use serde_json::json;

use super::{Project, let_time_pass, tree_at};

#[test]
fn the_users_work_comes_back_whatever_took_it() {
    for command in [
        "rm -rf src",
        "rm -f src/*.py",
        "git show HEAD:src/a.py > src/a.py",
        "git diff | git apply -R",
        "git checkout --ours .",
        "git checkout-index -a -f",
        "git reset -q --hard && git clean -qfdx",
        "find . -name '*.py' -delete",
    ] {
        let project = Project::new();
        project.shell("echo work >> src/a.py; echo new > src/new.py; echo KEY=1 > .env; chmod 600 .env");
        let before = project.tree();
        project.prompt();
        let reply = project.agent(command);
        for told in [reply.notice(), reply.context()] {
            assert!(
                told.contains("src/a.py") && told.contains("`rulehook undo --call 1`"),
                "{command}: {told}"
            );
        }
        project.undo(&[]);
        assert_eq!(project.tree(), before, "{command}");
    }
}

#[test]
fn edits_moves_and_the_agents_own_files_are_no_loss() {
    let project = Project::new();
    project.shell("seq 1 30 >> src/a.py; echo draft > notes; printf 'a\\0' > app.db");
    project.prompt();
    for command in [
        "echo more >> src/a.py",
        "mv notes kept",
        "echo x > own",
        "rm own src/b.py",
        "git stash -qu",
        "git stash pop -q",
    ] {
        assert_eq!(project.agent(command).0, json!({}), "{command}");
    }
    assert_eq!(project.opaque("printf 'b\\0' > app.db").0, json!({}));
    assert!(project.agent("rm kept").notice().contains("kept"));
}

#[test]
fn a_write_over_the_users_work_is_reported() {
    let project = Project::new();
    project.shell("seq 1 300 >> src/a.py");
    let before = project.tree();
    project.prompt();
    project.before_tool("Write", json!({"file_path": project.project.join("src/a.py"), "content": "new\n"}));
    project.write("src/a.py", "new\n");
    assert!(project.end_batch().notice().contains("src/a.py"));
    project.undo(&["src/a.py"]);
    assert_eq!(project.tree(), before);
}

#[test]
fn what_the_user_wrote_since_the_last_scan_is_theirs() {
    let project = Project::new();
    project.prompt();
    project.shell("echo late >> src/a.py; echo late > late; echo late > untouched");
    let before = project.tree();
    let_time_pass();
    assert!(
        project.agent("rm src/a.py late; touch made; sh -c \"$UNSET\"").notice().contains("late, src/a.py")
    );
    project.undo(&[]);
    assert_eq!(project.tree(), before);
}

#[test]
fn targets_outside_the_project_are_kept() {
    let project = Project::new();
    project
        .shell("mkdir -p ~/docs/deep; echo a > ~/docs/deep/a; ln -s deep ~/docs/link; echo b > ~/docs/b.txt");
    let before = tree_at(&project.home.join("docs"));
    project.prompt();
    for command in [
        "rm -r ~/docs",
        "echo other > ../docs/b.txt",
        "rm ~/docs/*.txt ~/docs/link",
        "cp src/a.py ~/docs/b.txt",
    ] {
        assert!(project.agent(command).notice().contains("docs/b.txt"), "{command}");
        project.undo(&[]);
        assert_eq!(tree_at(&project.home.join("docs")), before, "{command}");
    }
}

#[test]
fn large_data_is_copied_only_when_a_call_names_it() {
    let project = Project::new();
    project.write("weights.db", vec![1; 33 << 20]);
    project.write("app.db", vec![2; 5 << 20]);
    for number in 0..2_001 {
        project.write(format!("data/{number}"), "row");
    }
    let before = project.tree();
    project.prompt();
    assert!((5 << 20..6 << 20).contains(&project.stored_bytes()));
    project.opaque("rm app.db");
    project.agent("rm -r weights.db data");
    project.undo(&["--turn"]);
    assert!(project.tree() == before);

    project.undo(&["--forget"]);
    project.prompt();
    assert!(project.opaque("rm weights.db").notice().contains("No checkpoint holds it"));
    assert!(project.run(&["undo"]).failure().contains("weights.db: no checkpoint holds its content"));
}

#[test]
fn a_clean_tree_and_what_tools_rebuild_are_not_copied() {
    let project = Project::new();
    project.write("node_modules/left-pad/index.js", "x".repeat(100_000));
    project.write("dist/bundle.js", "y".repeat(100_000));
    let repository = tree_at(&project.project.join(".git/objects"));
    project.prompt();
    assert_eq!(project.agent("rm -rf node_modules dist").0, json!({}));
    assert!(project.stored_bytes() < 2_000);
    assert_eq!(tree_at(&project.project.join(".git/objects")), repository);
}

#[test]
fn a_project_without_git_keeps_the_targets_of_calls() {
    let project = Project::new();
    fs::remove_dir_all(project.project.join(".git")).unwrap();
    let before = project.tree();
    project.prompt();
    assert!(project.agent("rm -r src; echo new > new").notice().contains("src/a.py"));
    project.undo(&[]);
    assert_eq!(project.tree(), before);
}

#[test]
fn a_repository_inside_the_project_comes_back_with_its_history() {
    let project = Project::new();
    project.shell("git init -q lib && cd lib && echo a > a && git add a && git commit -qm only-here");
    project.prompt();
    project.agent("rm -rf lib");
    project.undo(&[]);
    assert!(project.git(&["-C", "lib", "log"]).contains("only-here"));
    assert_eq!(project.read("lib/a"), "a\n");
}

#[test]
fn converted_line_endings_come_back_as_they_were() {
    let project = Project::new();
    project.shell("echo '*.py text eol=crlf' > .gitattributes; git add .; git commit -qm eol; rm -r src; git checkout -q src");
    project.shell("printf 'more\\r\\n' >> src/b.py");
    let before = project.tree();
    project.prompt();
    project.opaque("rm -r src");
    project.undo(&[]);
    assert_eq!(project.read("src/a.py"), "one\r\n");
    assert_eq!(project.tree(), before);
}

#[test]
fn dropped_branches_and_stashes_are_named_with_commands_that_work() {
    let project = Project::new();
    project.shell(
        "git branch merged; git switch -qc topic; git commit -qm lone --allow-empty; git switch -q main",
    );
    project.shell("echo x >> src/a.py; git stash push -qm \"it's mine\"; git commit -qm last --allow-empty");
    let tips = project.git(&["rev-parse", "topic", "stash", "main"]);
    project.prompt();
    let reply = project.agent("git branch -qD topic merged; git stash drop -q; git reset -q --hard HEAD~");
    assert!(reply.notice().contains("the branch topic") && !reply.notice().contains("merged"));
    let list = project.undo(&["--list"]);
    for line in list.lines().filter(|line| line.contains("dropped")) {
        project.shell(&line[line.find(": git ").unwrap() + 2..]);
    }
    assert_eq!(project.git(&["rev-parse", "topic", "stash", "--branches=main-*"]), tips, "{list}");
}

#[test]
fn a_switch_of_branches_is_not_taken_back() {
    let project = Project::new();
    project.shell("git switch -qc topic; echo x > src/a.py; git commit -qam topic; git switch -q main");
    project.prompt();
    project.agent("git switch -q topic");
    assert!(project.undo(&[]).starts_with("Nothing to take back"));
}

#[test]
fn a_file_that_the_user_saves_during_an_edit_is_theirs() {
    let project = Project::new();
    project.prompt();
    project.before_tool("Write", json!({"file_path": project.project.join("new"), "content": "x"}));
    project.shell("echo x > new; echo mine > src/a.py");
    project.end_batch();
    project.undo(&[]);
    assert!(!project.has("new") && project.read("src/a.py") == "mine\n");
}

#[test]
fn work_that_goes_with_the_rules_is_reported() {
    let project = Project::new();
    project.write("notes", "work");
    let before = project.tree();
    project.prompt();
    assert!(project.opaque("rm -r notes .rulehook").notice().contains("`rulehook undo --call 1`"));
    project.undo(&[]);
    assert_eq!(project.tree(), before);
}

#[test]
fn a_parallel_call_keeps_its_targets_on_a_host_without_batches() {
    let project = Project::new();
    project.shell("echo work | tee ~/first ~/second");
    let send = |event: &str, file: &str| {
        let call = json!({
            "turn_id": "turn",
            "tool_name": "Bash",
            "tool_input": {"command": format!("rm ~/{file}")},
            "tool_use_id": file,
        });
        project.hook(event, call)
    };
    send("PreToolUse", "first");
    send("PreToolUse", "second");
    for file in ["first", "second"] {
        project.shell(&format!("rm ~/{file}"));
        assert!(send("PostToolUse", file).notice().contains(file));
    }
    project.undo(&["--turn"]);
    assert!(project.has("../first") && project.has("../second"));
}

#[test]
fn files_that_come_with_a_moved_directory_are_the_calls() {
    let project = Project::new();
    project.shell("mkdir ~/new; echo other > ~/new/a.py; echo work >> src/a.py");
    let before = project.tree();
    let_time_pass();
    project.prompt();
    project.opaque("mv src old; mv ~/new src; touch src/x old/x");
    project.undo(&[]);
    assert_eq!(project.tree(), before);
}

#[test]
fn ignored_work_with_the_name_of_a_build_directory_comes_back() {
    let project = Project::new();
    project.write("data/out/results.csv", "results\n");
    project.write("dist/notes.md", "notes\n");
    let before = project.tree();
    let_time_pass();
    project.prompt();
    assert!(project.opaque("rm -r data").notice().contains("data/out/results.csv"));
    project.undo(&[]);
    assert_eq!(project.agent("rm dist/notes.md").notice(), "");
    project.undo(&[]);
    assert_eq!(project.tree(), before);

    project.write("data/vendor/new.csv", "newer than the scan\n");
    project.agent("rm -r data");
    project.undo(&[]);
    assert!(project.has("data/vendor/new.csv"));
}

#[test]
fn a_popped_stash_and_a_soft_reset_lose_nothing() {
    for work in ["echo mine > new.md", "echo mine > new.md; echo mine > src/a.py"] {
        let project = Project::new();
        project.shell(work);
        project.prompt();
        for command in
            ["git stash -qu", "git stash pop -q", "git add -A; git commit -qm x", "git reset -q --soft HEAD~"]
        {
            assert_eq!(project.agent(command).notice(), "", "{work}: {command}");
        }
        assert!(!project.run(&["report"]).success().contains("Work lost"));
        project.agent("git commit -qm x");
        assert!(project.agent("git reset -q --hard HEAD~").notice().contains("the old tip of main"));
    }
}

#[test]
fn a_dry_run_hides_the_lines_of_a_secret_file_in_other_files() {
    for command in ["mv .env conf.txt; echo added >> conf.txt", "(cat .env; echo added) > conf.txt"] {
        let project = Project::new();
        project.write(".env", "COLOUR=unguessable\n");
        project.prompt();
        project.opaque(command);
        let shown = project.undo(&["--dry-run"]);
        assert!(shown.contains("-added") && !shown.contains("unguessable"), "{shown}");
    }
}

#[test]
fn git_grep_asks_where_it_would_print_an_ignored_secret() {
    let project = Project::with_rules("use = ['secrets']");
    project.write(".env", "API_KEY=unguessable\n");
    for (options, verdict) in [
        ("--no-index", "ask"),
        ("--untracked --no-exclude-standard", "ask"),
        ("--untracked", ""),
        ("--no-index --exclude-standard", ""),
        ("--no-index -l", ""),
    ] {
        let command = format!("git grep {options} API_KEY");
        assert_eq!(project.before_bash(&command).verdict(), verdict, "{command}");
    }
}

#[test]
fn what_the_user_wrote_since_the_last_scan_survives_a_discard_by_git() {
    for command in [
        "git stash -q && git switch -q --orphan pages && git clean -qfd",
        "git reset -q --hard",
        "git checkout -q .",
        "git restore src",
        "git diff | git apply -R",
    ] {
        let project = Project::new();
        project.prompt();
        project.shell("echo mine >> src/a.py; mkdir data; echo guide > data/guide.md");
        let before = project.tree();
        super::let_time_pass();
        project.agent(command);
        project.undo(&[]);
        assert_eq!(project.tree(), before, "{command}");
    }
}
