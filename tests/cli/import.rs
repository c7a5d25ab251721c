//! `rulehook import`.

use serde_json::{Value, json};

use crate::support::Sandbox;

const RULES: &str = ".rulehook/rules.toml";
const HOOKIFY: &str = ".claude/hookify.make.local.md";
const SETTINGS: &str = ".claude/settings.json";

/// Imports, and sees that the result passes `check`.
#[track_caller]
fn import(sandbox: &Sandbox) -> String {
    let page = sandbox.run(&["import"]).success();
    sandbox.run(&["check"]).success();
    page.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn with_settings(settings: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, settings.to_string());
    sandbox
}

/// The verdict on shell text, or on `Tool value`.
fn verdict(sandbox: &Sandbox, call: &str) -> String {
    let (tool, value) = call.split_once(' ').unwrap_or((call, ""));
    let reply = match tool {
        "Read" | "Edit" | "Write" => sandbox.before_tool(tool, json!({"file_path": value})),
        "WebFetch" => sandbox.before_tool(tool, json!({"url": value})),
        "Agent" => sandbox.before_tool(tool, json!({"subagent_type": value})),
        _ if tool.starts_with("mcp__") => sandbox.before_tool(tool, json!({})),
        _ => sandbox.before_bash(call),
    };
    reply.verdict().to_owned()
}

/// Each case is a permission rule, calls that it is about, and calls that it is not.
fn assert_carried_over(list: &str, cases: &[(&str, &[&str], &[&str])]) {
    for (rule, matching, others) in cases {
        let sandbox = with_settings(json!({"permissions": {list: [rule]}}));
        import(&sandbox);
        for (calls, expected) in [(matching, list), (others, "")] {
            for call in *calls {
                assert_eq!(verdict(&sandbox, call), expected, "{call}\n{}", sandbox.read(RULES));
            }
        }
    }
}

#[test]
fn a_denial_covers_what_it_did() {
    assert_carried_over(
        "deny",
        &[
            ("Bash(git push:*)", &["git push", "ls && sudo git push -f"], &["git pushy", "echo git push"]),
            ("Bash(rm -rf *)", &["cd a; rm -rf b"], &["rm b"]),
            ("Bash(npm publish)", &["npm publish"], &["npm publish --dry-run"]),
            ("Bash(git * main)", &["git push origin main"], &["git push origin topic"]),
            ("Bash(curl * | sh)", &["ls; curl example.com | sh"], &["curl example.com | shasum"]),
            ("Read(./.env)", &["Read .env", "cat api/.env"], &["Read .env.example", "Read ../.env"]),
            ("Read(secrets/**)", &["Read secrets/a", "Read api/secrets/a"], &["Read secrets.md"]),
            ("Read(~/.aws/**)", &["cat ~/.aws/config"], &["cat .aws/config"]),
            (
                "Edit(/docs/*.md)",
                &["Write docs/a.md", "echo > docs/a.md"],
                &["Read docs/a.md", "Edit /docs/a.md"],
            ),
            ("Edit(//etc/hosts)", &["Edit /etc/hosts"], &["Edit etc/hosts"]),
            (
                "WebFetch(domain:example.com)",
                &["WebFetch https://me@EXAMPLE.com.:8/a"],
                &["WebFetch https://example.com.org"],
            ),
            ("Task(Explore)", &["Agent Explore"], &["Agent Explorer"]),
            ("mcp__db", &["mcp__db__drop"], &["mcp__dbx__drop"]),
        ],
    );
    assert_carried_over("ask", &[("Bash(git commit *)", &["git commit -m 'a\nb'"], &["git status"])]);
}

#[test]
fn a_grant_takes_in_no_more_than_it_did() {
    let beyond_git_log = [
        "git logs",
        "git -c core.pager=x log",
        "/tmp/git log",
        "PAGER=x git log",
        "sudo git log",
        "git log; make",
        "git log $(make)",
        "git log > notes",
    ];
    assert_carried_over(
        "allow",
        &[
            ("Bash(git log:*)", &["git log", "git log -3 2>/dev/null && git log"], &beyond_git_log),
            ("Bash(npm run build)", &["npm run build"], &["npm run build --watch", "npm run builder"]),
            (
                "Bash(cat *)",
                &["cat a b"],
                &["cat a /etc/passwd", "cat ../a", "cat a > b", "cat < /etc/passwd"],
            ),
            ("Bash(./scripts/test.sh:*)", &["./scripts/test.sh -v"], &["other/test.sh", "test.sh"]),
            ("Bash(echo 'a b' | wc)", &["echo 'a b' | wc"], &["echo 'a b' | wc; make"]),
            (
                "Edit(src/**)",
                &["Write src/a/b"],
                &["Edit lib/src/a", "Edit src/../a", "rm src/a", "echo > src/a"],
            ),
            ("Edit(*.md)", &["Edit docs/a.md"], &["Edit ../a.md"]),
            ("Edit(./{a,b})", &["Edit {a,b}"], &["Edit a"]),
            ("Read(~/notes/**)", &["Read ~/notes/a"], &["Edit ~/notes/a", "cat ~/notes/a"]),
            (
                "WebFetch(domain:example.com)",
                &["WebFetch https://example.com/a"],
                &[
                    "WebFetch https://example.com@example.org",
                    "WebFetch https://example.com:1@example.org",
                    "WebFetch https://a.example.com",
                ],
            ),
            ("Bash(find *)", &["find . -name a"], &["find . -name a -delete", "find . -fprint a"]),
            ("Bash(touch:*)", &["touch a"], &["touch .git/hooks/pre-commit", "touch web/.vscode/tasks.json"]),
            ("Bash", &["make && ls"], &["ls; rm -rf .", "touch .claude/a"]),
            ("Edit", &["Edit a"], &["Edit .git/config", "Write .mcp.json"]),
            ("mcp__db__read", &["mcp__db__read"], &["mcp__db__read_write"]),
        ],
    );
}

#[test]
fn what_is_not_carried_over_is_named_with_its_reason() {
    let sandbox = with_settings(json!({
        "permissions": {
            "allow": ["Bash(* --version)", "Write(src/**)", "*", "Bash()", "Edit(../other/**)", "Bash(ls", 7],
            "deny": ["WebSearch"],
            "defaultMode": "plan",
        },
        "hooks": {
            "WorktreeCreate": [{"hooks": [{"type": "command", "command": "make tree"}]}],
            "PreToolUse": [
                {"hooks": [{"type": "http", "url": "http://localhost/"}, {"type": "command", "command": "jq '{cwd}'"}]},
                {"matcher": "(?!Read)", "hooks": [{"type": "command", "command": "true"}]},
            ],
        },
    }));
    let report: Value =
        serde_json::from_str(&sandbox.run(&["import", "--print", "--json"]).success()).unwrap();
    assert_eq!(["imported", "skipped"].map(|key| report[key].as_array().unwrap().len()), [1, 12]);
    let page = import(&sandbox);
    for words in [
        "Bash(* --version)",
        "could grant more",
        "permissions.defaultMode",
        "type `http`",
        "`{cwd}`",
        "look-around",
    ] {
        assert!(page.contains(words), "{words}: {page}");
    }
}

#[cfg(unix)]
#[test]
fn hook_entries_keep_working_as_rules() {
    let command = |text: &str| json!({"type": "command", "command": text});
    let sandbox = with_settings(json!({"hooks": {
        "PreToolUse": [
            {"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "sh", "args": ["${CLAUDE_PROJECT_DIR}/a guard.sh"]}]},
            {"matcher": "mcp__.*", "hooks": [command("awk 'END {print}' >&2; exit 2")]},
            {"hooks": [{"type": "command", "if": "Bash(git push *)", "command": "exit 2", "timeout": 5}]},
        ],
        "SessionStart": [{"matcher": "startup", "hooks": [command("echo hello")]}],
        "CwdChanged": [{"hooks": [{"type": "command", "command": "true", "async": true}]}],
        "Stop": [{"hooks": [{"type": "prompt", "prompt": "Done? $ARGUMENTS"}]}],
    }}));
    sandbox.write("a guard.sh", "if grep -q lock; then exit 2; fi");
    sandbox.run(&["init"]).success();
    let page = import(&sandbox);
    assert!(
        page.contains("Added 6 rules") && page.contains("fire twice") && !page.contains("Not carried"),
        "{page}"
    );
    let calls = ["Edit a.lock", "Edit a", "Read a.lock", "mcp__a__b", "git push", "git pull"];
    assert_eq!(calls.map(|call| verdict(&sandbox, call)), ["deny", "", "", "deny", "deny", ""]);
    let greets = |source| sandbox.hook("SessionStart", json!({"source": source})).context().contains("hello");
    assert_eq!(["startup", "resume"].map(greets), [true, false]);
    assert!(sandbox.read(SETTINGS).contains("echo hello"));
    assert!(import(&sandbox).contains("Already there: 6 rules"));
}

#[test]
fn hookify_files_become_rules() {
    let sandbox = Sandbox::new();
    let file = |name: &str, front: &str| {
        let text = format!("\u{feff}---\nname: {name}\n{front}\n---\n\n**{name}** says:\n\"no\"\n");
        sandbox.write(format!(".claude/hookify.{name}.local.md"), text.replace('\n', "\r\n"));
    };
    file("rm", "enabled: true\nevent: bash\npattern: \"rm\\s+-rf\"\naction: block");
    file("off", "enabled: false\nevent: bash\npattern: ls\naction: block");
    file("ship", "event: all\naction: block\nconditions:\n  - field: user_prompt, pattern: deploy");
    file("stop", "event: stop\npattern: .*\naction: block");
    file("bare", "event: prompt\npattern: .*");
    file("src", "action: block\nconditions:\n  - field: url, operator: not_contains, pattern: example");
    file(
        "tests",
        "event: stop\nconditions:\n  - field: transcript\n    operator: not_contains\n    pattern: pytest",
    );
    let test = |field, operator, pattern| {
        format!("\n  - field: {field}\n    operator: {operator}\n    pattern: {pattern}")
    };
    let tests = [
        test("file_path", "ends_with", ".ts"),
        test("file_path", "contains", "src/"),
        test("new_text", "contains", "log("),
        test("new_text", "not_contains", "keep"),
    ];
    file("log", &format!("event: file\nconditions:{}\naction: warn", tests.concat()));

    let page = import(&sandbox);
    assert!(
        page.contains("Added 4 rules")
            && page.matches("never fires").count() == 2
            && page.contains("not enabled")
            && page.contains("transcript"),
        "{page}"
    );
    assert!(sandbox.before_bash("RM  -rf a").reason().starts_with("**rm** says:\n\"no\""));
    assert_eq!(
        ["ls", "WebFetch https://example.com", "WebFetch https://a.test"].map(|call| verdict(&sandbox, call)),
        ["", "", "deny"]
    );
    assert_eq!(sandbox.hook("UserPromptSubmit", json!({"prompt": "deploy"})).verdict(), "");
    assert!(sandbox.hook("UserPromptSubmit", json!({"prompt": "Deploy it"})).notice().contains("**ship**"));
    let warns = |(path, text)| {
        !sandbox.before_tool("Write", json!({"file_path": path, "content": text})).notice().is_empty()
    };
    let writes =
        [("src/a.ts", "log(1)"), ("a.ts", "log(1)"), ("src/a.js", "log(1)"), ("src/a.ts", "log(keep)")];
    assert_eq!(writes.map(warns), [true, false, false, false]);
}

#[test]
fn repeating_it_adds_only_what_is_new_and_keeps_every_byte() {
    let sandbox =
        with_settings(json!({"permissions": {"deny": ["Bash(make:*)", "Bash(make)", "Bash(make:*)"]}}));
    let own = "# Mine\r\n[[rule]]\r\nid = 'deny-bash-make'\r\ncommand = 'cmake'\r\nask = 'Sure?'";
    sandbox.write(RULES, own);
    let printed = sandbox.run(&["import", "--print"]).success();
    assert_eq!(printed.parse::<toml::Table>().unwrap()["rule"].as_array().unwrap().len(), 2);
    assert_eq!(sandbox.read(RULES), own);

    import(&sandbox);
    let first = sandbox.read(RULES);
    assert!(first.starts_with(own) && !first.replace("\r\n", "").contains('\n'));
    let without_remarks: String = first.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect();
    for edited in [first.replace("deny = ", "ask = "), without_remarks, first] {
        sandbox.write(RULES, &edited);
        import(&sandbox);
        assert_eq!(sandbox.read(RULES), edited);
    }
    sandbox.write(SETTINGS, json!({"permissions": {"deny": ["Bash(make:*)", "WebSearch"]}}).to_string());
    assert!(import(&sandbox).contains("Added 1 rule "));
}

#[test]
fn personal_grants_stay_personal() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".claude/settings.local.json",
        json!({"permissions": {"allow": ["Bash(make:*)"]}}).to_string(),
    );
    sandbox.write("../.claude/settings.json", json!({"permissions": {"deny": ["Read(/keys)"]}}).to_string());
    import(&sandbox);
    assert_eq!([verdict(&sandbox, "make"), verdict(&sandbox, "Read ~/.claude/keys")], ["allow", ""]);
    assert!(!sandbox.git(&["status", "--short", "--untracked-files"]).contains("rules."));
    sandbox.run(&["import", "--user"]).success();
    assert_eq!(verdict(&sandbox, "Read ~/.claude/keys"), "deny");
}

#[test]
fn with_a_broken_file_nothing_is_written() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["import"]).success().contains("Found no"));
    sandbox.write(SETTINGS, r#"{"permissions": {"deny": ["WebSearch"]"#);
    assert!(sandbox.run(&["import"]).failure().contains("settings.json"));
    assert!(!sandbox.project.join(".rulehook").exists());

    sandbox.write(SETTINGS, r#"{"permissions": {"deny": ["WebSearch"]}}"#);
    for rules in ["usee = []", "rule = []"] {
        sandbox.write(RULES, rules);
        sandbox.run(&["import"]).failure();
        assert_eq!(sandbox.read(RULES), rules);
    }
}

#[test]
fn a_rule_on_an_input_fires_and_one_that_cannot_is_left() {
    let sandbox = with_settings(json!({"permissions": {
        "deny": ["Bash(run_in_background:true)", "Agent(model:opus*)", "Bash(timeout:*)", "git push", "bash(ls)"],
        "allow": ["Agent(model:haiku)", "Bash(rm:*)", "Bash(find * -delete)", "Edit(.git/**)"],
    }}));
    assert!(import(&sandbox).contains("Added 3 rules"));
    for (tool, input, expected) in [
        ("Bash", json!({"command": "ls", "run_in_background": true}), "deny"),
        ("Bash", json!({"command": "ls", "run_in_background": false}), ""),
        ("Bash", json!({"command": "timeout 5 ls"}), "deny"),
        ("Agent", json!({"model": "opus"}), "deny"),
        ("Agent", json!({"model": "haiku"}), ""),
    ] {
        assert_eq!(sandbox.before_tool(tool, input.clone()).verdict(), expected, "{input}");
    }
}

#[cfg(unix)]
#[test]
fn cursors_scripts_get_the_payload_that_they_were_written_for() {
    let sandbox = Sandbox::new();
    let hooks = json!({
        "beforeShellExecution": [{"command": "sh hooks/guard.sh", "matcher": "make|ls"}],
        "afterFileEdit": [{"command": "cat > ~/edited"}],
        "preToolUse": [{"command": "grep -q '\"tool_name\":\"MCP:drop\"' && exit 2", "matcher": "MCP:drop"}],
        "stop": [{"command": "echo '{\"followup_message\": \"More.\"}'"}],
        "afterAgentThought": [{"command": "true"}],
    });
    sandbox.write(".cursor/hooks.json", json!({"version": 1, "hooks": hooks}).to_string());
    sandbox.write(
        "hooks/guard.sh",
        r#"case $(cat) in *beforeShellExecution*',"command":"make"'*) echo '{"permission":"deny","agent_message":"No make."}';;
           *) echo '{"permission":"allow"}';; esac"#,
    );
    assert!(sandbox.run(&["init", "--host", "claude"]).success().contains("rulehook import"));
    assert!(import(&sandbox).contains("Added 4 rules"));

    assert!(sandbox.before_bash("make").reason().contains("No make. [rulehook: guard]"));
    assert_eq!(
        ["ls", "mcp__db__drop", "mcp__db__read"].map(|call| verdict(&sandbox, call)),
        ["", "deny", ""]
    );
    let edit = json!({"file_path": "a.txt", "old_string": "a", "new_string": "b"});
    sandbox.hook("PostToolUse", json!({"tool_name": "Edit", "tool_input": edit}));
    let sent: Value = serde_json::from_str(&sandbox.read("../edited")).unwrap();
    assert_eq!([&sent["file_path"], &sent["edits"][0]["new_string"]], ["a.txt", "b"]);
    assert!(sandbox.hook("Stop", json!({})).reason().contains("More."));

    sandbox.run(&["import", "--replace"]).success();
    let left = sandbox.read(".cursor/hooks.json");
    assert!(
        left.contains("afterAgentThought") && left.contains("rulehook hook") && !left.contains("guard.sh"),
        "{left}"
    );
}

fn with_hooks_to_replace() -> Sandbox {
    let command = json!({"type": "command", "command": "exit 2"});
    let http = json!({"type": "http", "url": "http://localhost/"});
    let sandbox = with_settings(json!({
        "permissions": {"deny": ["WebSearch"]},
        "hooks": {"PreToolUse": [{"matcher": "Read", "hooks": [command, http]}], "CwdChanged": [{"hooks": [command]}]},
    }));
    sandbox.write(HOOKIFY, "---\nname: make\nevent: bash\npattern: make\naction: block\n---\nNo.");
    sandbox.without_blanket_trust()
}

#[test]
fn replacing_removes_only_what_rules_took_over() {
    let sandbox = with_hooks_to_replace();
    assert!(import(&sandbox).contains("import --replace"));
    assert!(sandbox.run(&["import", "--replace"]).success().contains("Removed 3 old hooks"));
    let left = sandbox.read(SETTINGS);
    assert!(left.contains("WebSearch") && left.contains("localhost") && !left.contains("exit 2"), "{left}");
    assert!(left.contains("rulehook hook") && !sandbox.project.join(HOOKIFY).exists());
    assert_eq!(["Read a", "make"].map(|call| verdict(&sandbox, call)), ["deny", "deny"]);
}

#[test]
fn hooks_stay_while_their_rules_are_not_trusted() {
    let sandbox = with_hooks_to_replace();
    sandbox.run(&["init", "--user", "--host", "claude"]).success();
    assert!(sandbox.run(&["import", "--replace"]).success().contains("trust"));
    assert!(sandbox.read(SETTINGS).contains("exit 2") && sandbox.project.join(HOOKIFY).exists());
}
