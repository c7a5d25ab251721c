//! The `secrets` pack on a real disk and in a real environment. The commands are only ever text.

use serde_json::json;

use crate::support::{BINARY, Sandbox, finish};

fn project() -> Sandbox {
    let sandbox = Sandbox::with_files(&[
        (".rulehook/rules.toml", "use = ['secrets']"),
        (".gitignore", ".env\n"),
        ("src/app.py", "KEY = 1  # TODO\n"),
        ("config/secrets.yml", "stripe: abc\n"),
    ]);
    sandbox.write(".env", "API_KEY=x\n");
    sandbox
}

#[track_caller]
fn assert_verdicts(sandbox: &Sandbox, expected: &str, commands: &[&str]) {
    let is_wrong = |command: &&&str| sandbox.before_bash(command).verdict() != expected;
    let wrong: Vec<_> = commands.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "expected {expected:?} for {wrong:#?}");
}

#[test]
fn a_search_asks_only_if_it_would_print_a_line_of_a_secret_file() {
    let sandbox = project();
    assert_verdicts(
        &sandbox,
        "ask",
        &[
            "grep -r KEY .",
            "grep -rn KEY",
            "grep -rni 'nothing\\|api_key' . | head",
            "egrep -r 'nothing|KEY' .",
            "grep -rv TODO .",
            "grep -r stripe --include='*.yml' .",
            "rg -uu KEY",
            "rg --hidden --no-ignore KEY",
            "rg stripe",
            "find . -type f -exec cat {} +",
            "find . -type f | xargs grep KEY",
            "grep -rl KEY . | xargs cat",
        ],
    );
    assert_verdicts(
        &sandbox,
        "",
        &[
            "grep -rn TODO .",
            "grep -r 'nothing|KEY' .",
            "grep -rw KEY .",
            "grep -r KEY src",
            "grep -rl KEY .",
            "grep -r KEY . | wc -l",
            "grep -r KEY . | grep -v .env",
            "grep -r KEY --exclude='.env*' .",
            "grep -r KEY --include='*.py' .",
            "grep -r stripe --exclude-dir={config,dist} .",
            "rg KEY",
            "rg --hidden KEY",
            "rg stripe -g '!*.yml'",
            "rg stripe -t py",
            "git ls-files | xargs grep KEY",
            "find . -name '*.py' -exec cat {} +",
            "find . -type f | xargs wc -l",
        ],
    );
}

#[test]
fn the_search_tool_asks_only_when_it_prints_lines() {
    let sandbox = project();
    let verdict = |pattern: &str, mode: &str| {
        sandbox.before_tool("Grep", json!({"pattern": pattern, "output_mode": mode})).verdict().to_owned()
    };
    assert_eq!(verdict("stripe", "content"), "ask");
    assert_eq!(verdict("stripe", "files_with_matches"), "");
    assert_eq!(verdict("API_KEY", "content"), "");
}

#[test]
fn an_env_file_may_be_copied_but_not_replaced() {
    let sandbox = project();
    assert_verdicts(&sandbox, "", &["cp .env ../worktree/.env", "cp .env .env.bak", "cp .env ../worktree/"]);
    assert_verdicts(&sandbox, "ask", &["cp .env.staging .env", "cp .env notes.txt", "cp .env public/.env"]);
}

#[test]
fn a_search_of_the_environment_is_tried_on_the_real_variables() {
    let sandbox = project();
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "env | grep ACME"}});
    let payload = sandbox.payload("PreToolUse", call).to_string();
    let answer =
        |name| finish(sandbox.command(BINARY).arg("hook").env(name, "x"), payload.as_bytes()).success();
    assert!(answer("ACME_TOKEN").contains("secrets/variable"));
    assert!(!answer("ACME_REGION").contains("secrets/variable"));
}

#[test]
fn text_that_does_not_parse_is_not_taken_for_a_delete() {
    let sandbox = Sandbox::with_rules("use = ['filesystem']");
    let project = sandbox.project.display();
    assert_verdicts(&sandbox, "", &[&format!("cd {project} && echo 'oops")]);
    assert_verdicts(&sandbox, "ask", &[&format!("rm -rf {project} && echo 'oops")]);
}

#[test]
fn doctor_names_the_default_packs_that_are_off() {
    let report = project().run(&["doctor"]).stdout;
    assert!(report.contains("default packs are off") && report.contains("database"), "{report}");
}
