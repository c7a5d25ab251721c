//! The same rules and the same checks on each client.

use serde_json::json;

use crate::session::{Session, call, project, shell, write};

macro_rules! on_every_client {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            on_every_client!(@each $check: claude codex gemini copilot opencode);
        }
    )*};
    (@each $check:ident: $($client:ident)*) => {$(
        #[test]
        #[ignore = "needs the real client"]
        fn $client() {
            super::$check(stringify!($client));
        }
    )*};
}

on_every_client!(
    calls_are_refused_or_rewritten,
    injected_text_reaches_the_next_request,
    the_gate_blocks_and_then_gives_up,
    a_denied_prompt_never_reaches_the_model,
    lost_work_is_reported_and_brought_back,
);

fn calls_are_refused_or_rewritten(client: &str) {
    let sandbox = project(
        client,
        r#"rule = [
            { id = "deny", command = "touch denied", deny = "DENY-REASON é" },
            { id = "ask", command = "touch asked", ask = "ASK-REASON" },
            { id = "path", writes = "generated.*", deny = "PATH-REASON" },
            { id = "rewrite", command = "touch old", rewrite = "touch new" },
            { id = "after", on = "PostToolUse", writes = "*.txt", run = "cp {file} copy" },
            { id = "tell", on = "PostToolUse", writes = "*.txt", notify = "FOR-THE-USER" },
        ]"#,
    );
    let turns = [
        shell(client, "echo fine && touch denied"),
        shell(client, "touch asked"),
        write(client, &sandbox, "generated.rs", "x"),
        shell(client, "touch old kept"),
        write(client, &sandbox, "a b.txt", "x"),
    ];
    let run = Session::new(client, &sandbox, &turns).run();

    let made = sandbox.git(&["ls-files", "--others", "--exclude-standard"]);
    assert_eq!(made, "a b.txt\ncopy\nkept\nnew\n", "{}", run.output);
    let shown =
        ["DENY-REASON é", "ASK-REASON", "PATH-REASON", "FOR-THE-USER"].map(|text| run.first_showing(text));
    assert_eq!(shown, [Some(1), Some(2), Some(3), None]);
    // The others print no notices when headless.
    if matches!(client, "claude" | "copilot" | "opencode") {
        assert!(run.output.contains("FOR-THE-USER"), "{}", run.output);
    }
    // The driver has trusted the project as a user would, and `doctor` must be able to tell.
    assert!(sandbox.run(&["doctor"]).success().contains("last fired"));
}

fn injected_text_reaches_the_next_request(client: &str) {
    let sandbox = project(
        client,
        r#"rule = [
            { id = "start", on = "SessionStart", inject = "AT-START" },
            { id = "prompt", on = "UserPromptSubmit", inject = "AT-PROMPT" },
            { id = "before", command = "touch", inject = "BEFORE-TOOL" },
            { id = "after", on = "PostToolUse", command = "touch", inject = { run = "echo AFTER-$((1+1))" } },
            { id = "failed", on = "PostToolUseFailure", inject = "AFTER-FAILURE" },
            { id = "snapshot", on = "PostToolBatch", inject = "SNAPSHOT {git.snapshot}" },
        ]"#,
    );
    let missing = sandbox.project.join("missing");
    let failing = match client {
        "claude" => call("Read", json!({"file_path": missing})),
        "gemini" => call("read_file", json!({"file_path": missing})),
        "copilot" => call("view", json!({"path": missing})),
        "opencode" => call("read", json!({"filePath": missing})),
        _ => shell(client, "false"),
    };
    let turns = [shell(client, "touch fresh.txt"), shell(client, "echo nothing changes"), failing];
    let run = Session::new(client, &sandbox, &turns).run();

    let shown = ["AT-START", "AT-PROMPT", "AFTER-2", "?? fresh.txt"].map(|text| run.first_showing(text));
    assert_eq!(shown, [Some(0), Some(0), Some(1), Some(1)]);
    assert_eq!(run.times_shown("SNAPSHOT"), 1);
    // What a host can't do, `check` has to say.
    let limits = sandbox.run(&["check"]).success();
    for (rule, text, request) in [("before:", "BEFORE-TOOL", 1), ("failed:", "AFTER-FAILURE", 3)] {
        assert_eq!(run.first_showing(text), (!limits.contains(rule)).then_some(request), "{text}: {limits}");
    }
}

fn the_gate_blocks_and_then_gives_up(client: &str) {
    let rules =
        r#"rule = [{ id = "gate", on = "Stop", gate = { run = "echo STILL-$((1+1)); test ! -e 0" } }]"#;
    let sandbox = project(client, rules);
    // Work between the stops resets the clients' own counts, where they have any.
    let attempts =
        (0..8).flat_map(|attempt| [shell(client, &format!("touch {attempt}")), json!("Finished.")]);
    let run = Session::new(client, &sandbox, &attempts.collect::<Vec<_>>()).run();

    assert_eq!(run.first_showing("STILL-2"), Some(2));
    assert_eq!(run.conversation("main").len(), 2 * 4, "three refusals, then the agent may stop");
    sandbox.run(&["log", "--check"]).failure();
}

fn a_denied_prompt_never_reaches_the_model(client: &str) {
    let rules = r#"rule = [{ id = "no", on = "UserPromptSubmit", prompt = "scripted", deny = "Not now." }]"#;
    let sandbox = project(client, rules);
    let run = Session::new(client, &sandbox, &[]).run_to_any_end();
    assert_eq!(run.conversation("main").len(), 0);
    assert!(sandbox.run(&["log", "--json"]).success().contains("Not now."), "{}", run.output);
}

#[test]
#[ignore = "needs the real client"]
fn copilot_takes_each_rule_once_through_either_hosts_entries() {
    let rules = r#"rule = [
        { id = "count", command = "true", run = "echo once >> count" },
        { id = "deny", command = "touch denied", deny = "No." },
        { id = "start", on = "SessionStart", inject = "AT-START" },
    ]"#;
    for (hosts, for_user) in [("claude", false), ("claude,copilot", false), ("copilot", true)] {
        let sandbox = project(hosts, rules);
        if for_user {
            sandbox.run(&["sync", "--user", "--host", hosts]).success();
            sandbox.run(&["trust"]).success();
        }
        let run =
            Session::new("copilot", &sandbox, &["true", "touch denied"].map(|it| shell("copilot", it))).run();
        assert_eq!((sandbox.read("count").as_str(), run.times_shown("AT-START")), ("once\n", 1), "{hosts}");
        assert!(!sandbox.project.join("denied").exists());
    }
}

#[test]
#[ignore = "needs the real client"]
fn allow_skips_the_approval_that_no_opinion_does_not() {
    for client in ["claude", "copilot"] {
        let sandbox =
            project(client, r#"rule = [{ id = "fine", command = "touch allowed", allow = "Harmless." }]"#);
        let turns = ["touch allowed", "touch other"].map(|command| shell(client, command));
        Session::new(client, &sandbox, &turns).needing_approval().run();
        assert_eq!(sandbox.git(&["status", "--short"]), "?? allowed\n", "{client}");
    }
}

#[test]
#[ignore = "needs the real client"]
fn codex_patches_through_the_shell_are_guarded_too() {
    let sandbox =
        project("codex", r#"rule = [{ id = "path", writes = "generated.*", deny = "PATH-REASON" }]"#);
    let command =
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: generated.rs\n+x\n*** End Patch\nEOF\n";
    let run = Session::new("codex", &sandbox, &[shell("codex", command)]).run();
    assert_eq!(
        (run.first_showing("PATH-REASON"), sandbox.project.join("generated.rs").exists()),
        (Some(1), false)
    );
}

fn lost_work_is_reported_and_brought_back(client: &str) {
    let sandbox = project(client, "use = ['self']");
    sandbox.write(".git/info/exclude", "local.db");
    let files = [("drafts/plan.md", "a day of work"), ("local.db", "rows")];
    for (path, content) in files {
        sandbox.write(path, content);
    }
    sandbox.write("tidy", "rm -r drafts local.db");
    let run = Session::new(client, &sandbox, &[shell(client, "cat tidy | sh")]).run();

    assert!(!sandbox.project.join("drafts").exists(), "{}", run.output);
    assert_eq!(run.first_showing("`rulehook undo --call 1` brings it back"), Some(1));
    if matches!(client, "claude" | "copilot") {
        assert!(run.output.contains("drafts/plan.md, local.db"), "{}", run.output);
    }
    sandbox.run(&["undo", "--call", "1"]).success();
    assert_eq!(files.map(|(path, _)| sandbox.read(path)), files.map(|(_, content)| content));
}

#[test]
#[ignore = "needs the real client"]
fn the_users_entries_beside_the_projects_act_once() {
    for client in ["gemini", "opencode"] {
        let sandbox =
            project(client, r#"rule = [{ id = "count", command = "true", run = "echo once >> count" }]"#);
        sandbox.run(&["sync", "--user", "--host", client]).success();
        sandbox.run(&["trust"]).success();
        Session::new(client, &sandbox, &[shell(client, "true")]).run();
        assert_eq!(sandbox.read("count"), "once\n", "{client}");
    }
}

#[test]
#[ignore = "needs the real client"]
fn a_lasting_opencode_session_is_sent_back_by_the_gate() {
    let rules =
        r#"rule = [{ id = "gate", on = "Stop", gate = { run = "echo STILL-$((1+1)); test ! -e bug" } }]"#;
    let sandbox = project("opencode", rules);
    let turns = [shell("opencode", "touch bug"), json!("Finished."), shell("opencode", "mv bug done")];
    let run = Session::new("opencode-server", &sandbox, &turns).run();
    assert_eq!(run.first_showing("STILL-2"), Some(2), "{}", run.output);
    assert!(sandbox.project.join("done").exists());
}
