//! `rulehook report`.

use serde_json::{Value, json};

use crate::support::Sandbox;

const RULES: &str = "[[rule]]\nid = 'deploy'\ncommand = 'deploy'\nask = 'It goes live.'\n\
                     [[rule]]\nid = 'same'\non = 'Stop'\ngate.run = 'git diff --no-index expected file'";

/// The agent's call of a program that rulehook can't see into, which does `work`.
fn call(sandbox: &Sandbox, command: &str, work: impl FnOnce()) {
    let call = json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": command});
    sandbox.hook("PreToolUse", call.clone());
    work();
    sandbox.hook("PostToolBatch", json!({"tool_calls": [call]}));
}

#[test]
fn the_page_tells_what_was_lost_checked_refused_and_changed() {
    let sandbox = Sandbox::with_files(&[("expected", ""), ("file", "")]);
    sandbox.write_user_rules(RULES);
    assert!(sandbox.run(&["report"]).success().contains("No session"));
    sandbox.write(".env", "TOKEN=hunter2hunter2");
    sandbox.hook("UserPromptSubmit", json!({"prompt": "Tidy up."}));
    call(&sandbox, "./tidy", || {
        std::fs::remove_file(sandbox.project.join(".env")).unwrap();
        sandbox.write("file", "wrong");
        sandbox.write("new", "");
    });
    sandbox.before_bash("deploy \u{1b}[2J");
    sandbox.before_bash("deploy \u{1b}[2J");
    assert_eq!(sandbox.hook("Stop", json!({})).verdict(), "block");
    sandbox.hook("SessionStart", json!({"session_id": "idle", "source": "startup"}));

    let page = sandbox.run(&["report"]).success();
    for part in [
        "Session session\n",
        "> Tidy up.",
        "Work lost\n  .env\n    by ./tidy\n    To bring it back: rulehook undo --call ",
        "✗ same still fails",
        "needed you Bash deploy",
        "deploy · 2 times",
        "Changes\n  deleted .env\n  changed file\n  created new\n",
    ] {
        assert!(page.contains(part), "{part} is not in\n{page}");
    }
    assert!(!page.contains("hunter2") && !page.contains('\u{1b}'), "{page}");

    call(&sandbox, "./mend", || sandbox.write("file", ""));
    sandbox.hook("Stop", json!({}));
    sandbox.run(&["undo", ".env"]).success();
    let report: Value = serde_json::from_str(&sandbox.run(&["report", "sess", "--json"]).success()).unwrap();
    assert_eq!(report["lost"], json!([]));
    assert_eq!(report["changes"].as_array().unwrap().len(), 1, "{report}");
    assert_eq!(
        (&report["gates"][0]["last"]["outcome"], &report["gates"][0]["refusals"]),
        (&json!("passed"), &json!(1))
    );

    call(&sandbox, "./again", || sandbox.write("file", "wrong"));
    assert!(sandbox.run(&["report"]).success().contains("passed, but files have changed since"));
    assert!(sandbox.run(&["report", "nobody"]).failure().contains("no session `nobody`"));
}
