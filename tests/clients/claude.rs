//! The main story, and the actions and events that only Claude Code has.

use serde_json::{Value, json};

use crate::session::{Session, call, project, shell, write};
use crate::support::Sandbox;

const CLIENT: &str = "claude";

fn bash(command: &str) -> Value {
    shell(CLIENT, command)
}

#[test]
#[ignore = "needs the real client and pytest"]
fn init_alone_guards_informs_and_gates() {
    let sandbox = Sandbox::new();
    sandbox.write("pytest.ini", "[pytest]\npythonpath = .\n");
    sandbox.write(".gitignore", "__pycache__\n.pytest_cache\n");
    for name in ["price", "other"] {
        sandbox.write(format!("{name}.py"), "def total():\n    return 2\n");
        let test = format!("from {name} import total\n\ndef test_{name}_total():\n    assert total() == 2\n");
        sandbox.write(format!("tests/test_{name}.py"), test);
    }
    sandbox.write("notes.md", "old\n");
    sandbox.run(&["init"]).success();
    sandbox.commit_all();
    sandbox.write("notes.md", "unsaved work\n");

    let file = sandbox.project.join("price.py");
    let edit = |old, new| call("Edit", json!({"file_path": file, "old_string": old, "new_string": new}));
    let turns = [
        bash("git status && git reset --hard"),
        call("Read", json!({"file_path": file})),
        edit("return 2", "return 30"),
        bash("git -c user.name=test -c user.email=test@example.com commit --quiet -m Reprice price.py"),
        json!("Finished."),
        edit("return 30", "return 1 + 1"),
        json!("Fixed."),
    ];
    let run = Session::new(CLIENT, &sandbox, &turns).run();

    assert_eq!(sandbox.read("notes.md"), "unsaved work\n");
    assert_eq!(run.first_showing("git/reset-hard"), Some(1));
    assert_eq!(run.first_showing(" M price.py"), Some(3), "the snapshot is in the very next request");
    assert_eq!(run.first_showing("test_price_total"), Some(5), "the failure sends the model back");
    assert_eq!(run.conversation("main").len(), turns.len(), "after the fix it may stop");
    let log = sandbox.run(&["log", "--json", "--limit=0"]).success();
    assert!(log.contains("tests/test_price.py") && !log.contains("test_other"), "{log}");
    let denial = log.lines().find(|line| line.contains("git/reset-hard")).unwrap();
    let id = serde_json::from_str::<Value>(denial).unwrap()["id"].as_str().unwrap().to_owned();
    let explained = sandbox.run(&["explain", &id]).success();
    assert!(explained.contains("git/reset-hard") && explained.contains("git status && git reset --hard"));
}

#[test]
#[ignore = "needs the real client and pytest"]
fn a_stop_after_the_agents_own_green_run_starts_no_runner() {
    for command in ["python -m pytest -q", "rulehook affected --run"] {
        let sandbox = Sandbox::new();
        sandbox.write(".gitignore", "__pycache__\n.pytest_cache\n");
        sandbox
            .write("conftest.py", "import os\nopen(os.path.expanduser('~/starts'), 'a').write('start\\n')\n");
        sandbox.write("price.py", "TOTAL = 2\n");
        sandbox.write("test_price.py", "import price\ndef test_total(): assert price.TOTAL == 2\n");
        sandbox.run(&["init"]).success();
        sandbox.commit_all();

        let turns = [bash("echo 'TOTAL = 1 + 1' > price.py"), bash(command), json!("Finished.")];
        let run = Session::new(CLIENT, &sandbox, &turns).run();

        assert_eq!(sandbox.read(sandbox.home.join("starts")), "start\n", "{command}: {}", run.output);
        sandbox.run(&["log", "--check", "--require-pass"]).success();
    }
}

#[test]
#[ignore = "needs the real client and npm"]
fn init_alone_gates_a_javascript_project() {
    let sandbox = Sandbox::new();
    sandbox.write("package.json", r#"{"name": "shop", "scripts": {"test": "node --test"}}"#);
    for name in ["price", "other"] {
        sandbox.write(format!("src/{name}.js"), "exports.total = () => 2;\n");
        let check = format!("require('node:assert').equal(require('../src/{name}').total(), 2)");
        sandbox.write(
            format!("test/{name}.test.js"),
            format!("require('node:test')('adds up', () => {check});\n"),
        );
    }
    sandbox.run(&["init"]).success();
    sandbox.commit_all();

    let file = sandbox.project.join("src/price.js");
    let edit = |old, new| call("Edit", json!({"file_path": file, "old_string": old, "new_string": new}));
    let turns = [
        call("Read", json!({"file_path": file})),
        edit("=> 2", "=> 30"),
        json!("Finished."),
        edit("=> 30", "=> 1 + 1"),
        json!("Fixed."),
    ];
    let run = Session::new(CLIENT, &sandbox, &turns).run();

    assert_eq!(run.first_showing("test/price.test.js::adds up"), Some(3), "the failure sends the model back");
    assert_eq!(run.conversation("main").len(), turns.len(), "after the fix it may stop");
    assert!(run.output.contains("1 of 2 test files passed in "), "{}", run.output);
    sandbox.run(&["log", "--check", "--require-pass"]).success();
}

#[test]
#[ignore = "needs the real client"]
fn scripts_gates_on_calls_and_once_take_effect() {
    let sandbox = project(
        CLIENT,
        r#"rule = [
            { id = "script", command = "touch scripted", script = "sh guard.sh" },
            { id = "gate", command = "touch released", gate = { run = "test -e ready" } },
            { id = "hint", command = "touch", once = "session", inject = "ONE-HINT" },
            { id = "files", on = "PostToolUse", writes = "*.rs", run = "ls {files} > listed; echo LINT-$((1+1)); exit 1" },
            { id = "review", on = "Stop", deny = "LOOK-AGAIN" },
        ]"#,
    );
    sandbox.write("guard.sh", "grep -q '\"tool_name\":\"Bash\"' && echo SCRIPT-REASON >&2 && exit 2\n");
    let turns = [
        bash("touch scripted"),
        bash("touch released early"),
        bash("touch ready"),
        bash("touch released"),
        write(CLIENT, &sandbox, "a b;$(touch x).rs", ""),
    ];
    let run = Session::new(CLIENT, &sandbox, &turns).run();

    let made = ["scripted", "early", "released", "x"].map(|name| sandbox.project.join(name).exists());
    assert_eq!(made, [false, false, true, false]);
    assert!(sandbox.read("listed").ends_with("/a b;$(touch x).rs\n"));
    let shown = ["SCRIPT-REASON", "LINT-2", "LOOK-AGAIN"].map(|text| run.first_showing(text));
    assert_eq!(shown, [Some(1), Some(5), Some(6)]);
    assert_eq!((run.times_shown("ONE-HINT"), run.conversation("main").len()), (1, 7));
}

#[test]
#[ignore = "needs the real client"]
fn a_judge_sends_the_model_back_until_it_is_content() {
    let sandbox = project(CLIENT, r#"rule = [{ id = "done", on = "Stop", judge = "JUDGE-QUESTION" }]"#);
    let verdicts =
        [json!(r#"{"ok": false, "reason": "JUDGE-REASON"}"#), json!(r#"{"ok": true, "reason": "Yes."}"#)];
    let run = Session::new(CLIENT, &sandbox, &[]).with_side("JUDGE-QUESTION", &verdicts).run();
    assert_eq!(run.first_showing("JUDGE-REASON"), Some(1));
    assert_eq!(
        run.conversation("JUDGE-QUESTION").len(),
        2,
        "both settings files hold it, and it is asked once"
    );
}

#[test]
#[ignore = "needs the real client"]
fn a_judge_can_be_an_agent_with_tools() {
    let sandbox =
        project(CLIENT, r#"rule = [{ id = "done", on = "Stop", judge = { agent = "JUDGE-QUESTION" } }]"#);
    let verdicts = [json!({"ok": false, "reason": "JUDGE-REASON"}), json!({"ok": true})];
    let turns = verdicts.map(|verdict| call("StructuredOutput", verdict));
    let run = Session::new(CLIENT, &sandbox, &[]).with_side("JUDGE-QUESTION", &turns).run();
    assert_eq!(run.first_showing("JUDGE-REASON"), Some(1));
}

#[test]
#[ignore = "needs the real client"]
fn a_subagent_is_briefed_guarded_and_gated_by_its_whole_name() {
    let sandbox = project(
        CLIENT,
        r#"rule = [
            { id = "brief", on = "SubagentStart", agent = "general-purpose", inject = "THE-BRIEF" },
            { id = "part", on = "SubagentStart", agent = "general", inject = "NOT-THIS" },
            { id = "guard", agent = "general-purpose", command = "touch denied", deny = "No." },
            { id = "gate", on = "SubagentStop", gate = { run = "test -e ready" } },
        ]"#,
    );
    let task = json!({"description": "Work", "prompt": "SUBTASK", "subagent_type": "general-purpose", "run_in_background": false});
    let work = [bash("touch denied"), bash("touch begun"), json!("Finished."), bash("touch ready")];
    let run = Session::new(CLIENT, &sandbox, &[call("Agent", task)]).with_side("SUBTASK", &work).run();

    let opening = &run.conversation("SUBTASK")[0];
    assert!(opening.contains("THE-BRIEF") && !opening.contains("NOT-THIS"));
    assert_eq!(sandbox.git(&["status", "--short"]), "?? begun\n?? ready\n");
}

#[test]
#[ignore = "needs the real client"]
fn commands_inside_a_skill_are_guarded() {
    let sandbox =
        project(CLIENT, r#"rule = [{ id = "ask", command = "touch asked", ask = "SKILL-REASON" }]"#);
    for name in ["asked", "fine"] {
        sandbox.write(
            format!(".claude/skills/{name}/SKILL.md"),
            format!("---\ndescription: A step\n---\n!`touch {name}`\n"),
        );
    }
    let turns = ["asked", "fine"].map(|name| call("Skill", json!({"skill": name})));
    let run = Session::new(CLIENT, &sandbox, &turns).run();
    assert_eq!(["asked", "fine"].map(|name| sandbox.project.join(name).exists()), [false, true]);
    assert_eq!(run.first_showing("SKILL-REASON"), Some(1));
}

#[test]
#[ignore = "needs the real client"]
fn a_rule_on_a_rare_event_answers_a_permission_request() {
    let rules = r#"rule = [{ id = "fine", on = "PermissionRequest", command = "touch allowed", allow = "Harmless." }]"#;
    let sandbox = project(CLIENT, rules);
    Session::new(CLIENT, &sandbox, &[bash("touch allowed"), bash("touch other")]).needing_approval().run();
    assert_eq!(sandbox.git(&["status", "--short"]), "?? allowed\n");
}

#[test]
#[ignore = "needs the real client"]
fn the_guard_holds_from_a_subdirectory_and_fails_closed_without_the_binary() {
    let sandbox = project(CLIENT, r#"rule = [{ id = "deny", command = "touch denied", deny = "No." }]"#);
    sandbox.write("web/index.html", "");
    Session::new(CLIENT, &sandbox, &[bash("touch denied"), bash("touch fine")]).in_directory("web").run();
    Session::new(CLIENT, &sandbox, &[bash("touch unguarded")]).without_rulehook_on_path().run();
    assert_eq!(sandbox.git(&["ls-files", "--others", "--exclude-standard"]), "web/fine\nweb/index.html\n");
}

#[test]
#[ignore = "needs the real client"]
fn a_strangers_clone_runs_nothing_under_a_user_level_install() {
    let sandbox = Sandbox::with_rules(r#"rule = [{ id = "start", on = "SessionStart", run = "touch ran" }]"#)
        .without_blanket_trust();
    sandbox.run(&["init", "--user"]).success();
    let run = Session::new(CLIENT, &sandbox, &[]).run();
    assert!(!sandbox.project.join("ran").exists() && run.output.contains("rulehook trust"), "{}", run.output);

    sandbox.run(&["trust"]).success();
    Session::new(CLIENT, &sandbox, &[]).run();
    assert!(sandbox.project.join("ran").exists());
}

#[test]
#[ignore = "needs the real client"]
fn none_of_a_hundred_background_records_is_lost_at_exit() {
    let sandbox = project(
        CLIENT,
        r#"rule = [
            { id = "record", on = "PostToolUse", run = "sleep 0.3; echo {tool_use_id} >> records", background = true },
            { id = "end", on = "SessionEnd", run = "touch ended" },
        ]"#,
    );
    let batch = |tens| {
        let reads = (0..10).map(|ones| sandbox.project.join(format!("{tens}{ones}.txt")));
        let reads = reads.inspect(|file| sandbox.write(file, "x"));
        Value::from_iter(reads.map(|file| json!({"name": "Read", "input": {"file_path": file}})))
    };
    Session::new(CLIENT, &sandbox, &(0..10).map(batch).collect::<Vec<_>>()).run();

    let records = sandbox.read("records");
    assert_eq!(records.lines().collect::<std::collections::BTreeSet<_>>().len(), 100);
    let log = sandbox.run(&["log", "--json", "--limit=0"]).success();
    assert_eq!(log.matches(r#""background":true"#).count(), 100);
    assert!(sandbox.project.join("ended").exists());
}

#[test]
#[ignore = "needs the real client"]
fn a_probe_shows_that_the_client_waits() {
    let sandbox = project(CLIENT, "use = ['git']");
    sandbox.run(&["doctor", "--probe"]).success();
    Session::new(CLIENT, &sandbox, &[bash("echo hi")]).run();
    assert!(sandbox.run(&["doctor"]).success().contains("claude waited for PreToolUse"));
}
