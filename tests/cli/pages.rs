//! Whole pages of output, compared with the files in `tests/snapshots/pages`.

#![cfg(unix)]

use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{BINARY, Sandbox, assert_current, finish};

const RULES: &str = r#"use = ["git"]
disable = ["git/branch-delete"]

[[rule]]
id = "generated"
writes = "src/generated/**"
deny = "This file is generated. Run `make gen`."

[[rule]]
id = "deploy"
command = "make deploy"
unless.args = "staging"
ask = "This deploys to production."

[[rule]]
id = "pnpm"
command = "npm install"
rewrite = "pnpm install"

[[rule]]
id = "check"
on = "Stop"
gate = { run = "cat state; grep -q good state", reason = "The state must be good." }
"#;

const PYTHON_PROJECT: &[(&str, &str)] = &[
    ("pyproject.toml", "[tool.pytest.ini_options]\n"),
    ("shop/__init__.py", ""),
    ("shop/tax.py", "RATE = 1\n"),
    ("shop/cart.py", "import shop.tax\n"),
    ("tests/test_cart.py", "import shop.cart\n"),
    ("tests/test_tax.py", "import shop.tax\n"),
    ("tests/test_other.py", ""),
];

/// Runs each command, and compares their output and exit codes with the snapshot `name`.
#[track_caller]
fn assert_pages(name: &str, sandbox: &Sandbox, commands: &[&[&str]]) {
    let mut pages = Vec::new();
    for args in commands {
        let ran = finish(sandbox.command(BINARY).env("TZ", "UTC").env_remove("COLUMNS").args(*args), b"");
        let words: Vec<_> = args
            .iter()
            .map(|arg| if arg.contains(' ') { format!("'{arg}'") } else { (*arg).into() })
            .collect();
        let code = ran.code.unwrap();
        pages.push(format!("$ rulehook {}\n{}{}[exit {code}]\n", words.join(" "), ran.stdout, ran.stderr));
    }
    assert_current(&format!("tests/snapshots/pages/{name}.txt"), &filtered(sandbox, &pages.join("\n")));
}

/// Replaces what differs between machines and releases.
fn filtered(sandbox: &Sandbox, page: &str) -> String {
    let page = page
        .replace(Path::new(BINARY).to_str().unwrap(), "[BINARY]")
        .replace(sandbox.home.to_str().unwrap(), "[HOME]")
        .replace(env!("CARGO_PKG_VERSION"), "[VERSION]");
    let pack_line = Regex::new(r"(built-in pack [\w-]+):\d+").unwrap();
    let round_trip = Regex::new(r"(sample call, in )[\d.]+ m?s").unwrap();
    round_trip.replace_all(&pack_line.replace_all(&page, "$1:[LINE]"), "$1[TIME]").into_owned()
}

/// A project whose log holds a short session that ends with a refused stop.
fn after_a_session() -> Sandbox {
    let sandbox = Sandbox::with_files(&[(".rulehook/rules.toml", RULES), ("state", "good\n")]);
    sandbox.hook("SessionStart", json!({"source": "startup"}));
    sandbox.hook("UserPromptSubmit", json!({"prompt": "Ship it."}));
    for (id, command) in
        ["ls", "echo > src/generated/api.ts", "make deploy", "npm install", "echo bad > state"]
            .iter()
            .enumerate()
    {
        let input = json!({"command": command});
        let call = json!({"tool_name": "Bash", "tool_input": input, "tool_use_id": format!("call-{id}")});
        sandbox.hook("PreToolUse", call);
    }
    sandbox.write("state", "bad\n");
    assert_eq!(sandbox.hook("Stop", json!({})).verdict(), "block");
    fix_ids_and_times(&sandbox);
    sandbox
}

/// Rewrites the log with ids and times that are the same in every run.
fn fix_ids_and_times(sandbox: &Sandbox) {
    let path = sandbox.state().join("audit.jsonl");
    let mut log = String::new();
    let mut ids = Vec::new();
    for (number, line) in (1_u64..).zip(sandbox.read(&path).lines()) {
        let mut record: Value = serde_json::from_str(line).unwrap();
        ids.push((record["id"].as_str().unwrap().to_owned(), format!("{number:x}").repeat(12)));
        record["time"] = json!(1_769_850_000_000 + number * 1000);
        record["micros"] = json!(number * 1000);
        for hit in record.get_mut("hits").and_then(Value::as_array_mut).into_iter().flatten() {
            hit["micros"] = json!(number * 100);
        }
        log += &format!("{record}\n");
    }
    for (random, fixed) in ids {
        log = log.replace(&random, &fixed);
    }
    sandbox.write(path, log);
}

#[test]
fn init_and_uninstall() {
    let manifest = "[package]\nname = 'shop'\nversion = '0.2.0'\nedition = '2021'";
    let sandbox = Sandbox::with_files(&[("Cargo.toml", manifest), ("src/lib.rs", "#[test]\nfn works() {}")]);
    assert_pages("init", &sandbox, &[&["init"], &["init"], &["sync"], &["uninstall"]]);
}

#[test]
fn doctor() {
    let sandbox = Sandbox::with_rules(RULES);
    assert_pages("doctor", &sandbox, &[&["doctor"], &["sync"], &["doctor"]]);
}

#[test]
fn check_and_list() {
    assert_pages("check", &Sandbox::with_rules(RULES), &[&["check"], &["list"]]);
}

#[test]
fn mistakes_in_a_rules_file() {
    let rules = r#"use = ["gti"]

[[rule]]
id = "typo"
comand = "make"
deny = "No."

[[rule]]
id = "regex"
command_regex = "(make"
deny = "No."

[[rule]]
id = "event"
on = "SessionStart"
ask = "Go on?"

[[rule]]
id = "example"
command = "make"
deny = "No."
examples.pass = ["make all"]
"#;
    assert_pages("mistakes", &Sandbox::with_rules(rules), &[&["check"]]);
    assert_pages("bad-toml", &Sandbox::with_rules("[[rule]]\nid = \"open\n"), &[&["check"]]);
}

#[test]
fn explain_a_command() {
    let commands = [
        "cd src && sed -i s/v1/v2/ generated/api.ts",
        "sudo make deploy",
        "make deploy $TARGET",
        "make deploy staging",
        "npm install left-pad",
        "git branch -D topic",
    ]
    .map(|command| ["explain", "--command", command]);
    assert_pages("explain", &Sandbox::with_rules(RULES), &commands.each_ref().map(|args| &args[..]));
}

#[test]
fn the_log_of_a_session() {
    let sandbox = after_a_session();
    assert_pages("log", &sandbox, &[&["log"], &["log", "--call", "4444"], &["log", "--check"]]);
    assert_pages("stats", &sandbox, &[&["stats"]]);
    assert_pages("explain-logged", &sandbox, &[&["explain", "check"], &["explain", "4444"]]);

    sandbox.replace(".rulehook/rules.toml", "command = \"make deploy\"", "command = \"ls\"");
    assert_pages("replay", &sandbox, &[&["replay", "--log"]]);
}

#[test]
fn import() {
    let sandbox = Sandbox::new();
    let settings = json!({
        "permissions": {
            "deny": ["Bash(git push:*)", "Read(./.env)"],
            "allow": ["Bash(npm test)", "Write(src/**)"],
        },
        "hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": "./lint.sh"}]}]},
    });
    sandbox.write(".claude/settings.json", settings.to_string());
    assert_pages("import", &sandbox, &[&["import", "--print"], &["import"], &["import"]]);
}

#[test]
fn affected() {
    let sandbox = Sandbox::with_files(PYTHON_PROJECT);
    sandbox.write("shop/tax.py", "RATE = 2\n");
    assert_pages("affected", &sandbox, &[&["affected"], &["affected", "pyproject.toml"]]);
}
