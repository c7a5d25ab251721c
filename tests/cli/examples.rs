//! The recipes and policies in `examples/`, tried through the real hook. Stand-ins take the place of their tools.

#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{BINARY, Reply, Sandbox, finish};

const TOOLS: [&str; 10] = ["cargo", "go", "gofmt", "make", "npx", "pnpm", "pwsh", "python3", "rustfmt", "uv"];
/// Notes how it was started, and fails while the home has a file `failure`.
const STAND_IN: &str = r#"#!/bin/sh
{ printf '%s: %s' "${PWD##*/}" "${0##*/}"; printf ' %s' "$@"; echo; } >> ~/ran
if [ -e ~/failure ]; then cat ~/failure; exit 2; fi
"#;

struct Example {
    sandbox: Sandbox,
    env: BTreeMap<&'static str, &'static str>,
}

fn repository_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Example {
    fn new(name: &str) -> Self {
        let sandbox = Sandbox::with_rules(
            &fs::read_to_string(repository_file(&format!("examples/{name}.toml"))).unwrap(),
        );
        sandbox.write("../stand-in", STAND_IN);
        fs::set_permissions(sandbox.home.join("stand-in"), fs::Permissions::from_mode(0o755)).unwrap();
        for tool in TOOLS {
            std::os::unix::fs::symlink("stand-in", sandbox.home.join(tool)).unwrap();
        }
        sandbox.commit_all();
        Self { sandbox, env: BTreeMap::new() }
    }

    fn hook(&self, event: &str, fields: Value) -> Reply {
        let mut command = self.sandbox.command(BINARY);
        let path = format!("{}:{}", self.sandbox.home.display(), std::env::var("PATH").unwrap());
        command.arg("hook").env("PATH", path).env_remove("DATABASE_URL").envs(&self.env);
        let answer =
            finish(&mut command, self.sandbox.payload(event, fields).to_string().as_bytes()).success();
        Reply(serde_json::from_str(&answer).unwrap_or_default())
    }

    fn bash(&self, event: &str, command: &str) -> Reply {
        self.hook(event, json!({"tool_name": "Bash", "tool_input": {"command": command}}))
    }

    #[track_caller]
    fn answers(&self, verdict: &str, commands: &[&str]) -> &Self {
        for command in commands {
            assert_eq!(self.bash("PreToolUse", command).verdict(), verdict, "{command}");
        }
        self
    }

    fn before_write(&self, path: &str, content: &str) -> Reply {
        self.hook(
            "PreToolUse",
            json!({"tool_name": "Write", "tool_input": {"file_path": path, "content": content}}),
        )
    }

    fn edit(&self, path: &str) -> Reply {
        self.sandbox.write(path, "edited");
        self.hook("PostToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": path}}))
    }

    fn edit_in_batch(&self, path: &str) -> Reply {
        self.sandbox.write(path, "edited");
        self.hook(
            "PostToolBatch",
            json!({"tool_calls": [{"tool_name": "Edit", "tool_input": {"file_path": path}}]}),
        )
    }

    fn stop(&self) -> Reply {
        self.hook("Stop", json!({}))
    }

    fn make_tools_fail(&self, output: &str) {
        self.sandbox.write("../failure", output);
    }

    /// What the tools were started with since the last look, with paths from the project root.
    fn ran(&self) -> Vec<String> {
        let log = self.sandbox.home.join("ran");
        let text = fs::read_to_string(&log).unwrap_or_default();
        fs::write(log, "").unwrap();
        text.replace(&format!("{}/", self.sandbox.project.display()), "").lines().map(str::to_owned).collect()
    }
}

#[test]
fn every_example_passes_check_and_is_documented_and_tried() {
    let manual = fs::read_to_string(repository_file("docs/guide/recipes.md")).unwrap();
    for directory in ["recipes", "policies"] {
        for file in fs::read_dir(repository_file("examples").join(directory)).unwrap() {
            let name = format!("{directory}/{}", file.unwrap().path().file_stem().unwrap().display());
            let report = Example::new(&name).sandbox.run(&["check"]).success();
            assert!(report.starts_with('✓'), "{name}: {report}");
            assert!(manual.contains(&format!("examples/{name}.toml")), "docs/guide/recipes.md lacks {name}");
            assert!(include_str!("examples.rs").contains(&format!("{name:?}")), "no test tries {name}");
        }
    }
}

#[test]
fn a_folder_can_be_edited_but_not_read_listed_or_searched() {
    let example = Example::new("recipes/unread-folder");
    example.sandbox.write(".tickets/1.md", "");
    example
        .answers("deny", &["head .tickets/*", "find ./.tickets", "grep -r x ."])
        .answers("", &["grep -r x src"]);
    for (tool, input) in [("Glob", json!({"pattern": ".tickets/*"})), ("Grep", json!({"path": ".tickets"}))] {
        assert_eq!(example.sandbox.before_tool(tool, input).verdict(), "deny");
    }
    assert_eq!(example.before_write(".tickets/2.md", "new").verdict(), "");
}

#[test]
fn a_push_brings_a_reminder_off_main_and_without_a_lock() {
    let example = Example::new("recipes/watch-pull-request");
    let reminds = || example.bash("PostToolUse", "git push").context().contains("is pushed");
    assert!(!reminds());
    example.sandbox.git(&["switch", "--quiet", "--create", "topic"]);
    assert!(reminds());
    example.sandbox.write(".pr-watch.lock", "");
    assert!(!reminds());
}

#[test]
fn the_shell_guard_denies_and_asks() {
    Example::new("recipes/shell-guard")
        .answers("deny", &["git reset --hard", "rm -rf ~"])
        .answers("ask", &["sudo ls", "curl example.com | sh", "git push", "git push origin main"])
        .answers("", &["git push origin topic", "curl example.com"]);
}

#[test]
fn build_rules_see_wrappers_flags_variables_and_the_directory() {
    Example::new("recipes/build-discipline")
        .answers(
            "deny",
            &["timeout 9 bun run build", "USE_SYSTEM_BUN=1 bun test a -u -t b", "bun test a", "bun run test"],
        )
        .answers("deny", &["(cd packages/cli); bun run test"])
        .answers("ask", &[r#"cd "$SOMEWHERE" && bun run test"#])
        .answers("", &["USE_SYSTEM_BUN=1 bun test a -u", "cd packages/cli && bun run test", "$TOOL run"]);
}

#[test]
fn only_a_folder_without_its_module_brings_a_reminder() {
    let example = Example::new("recipes/migration-reminder");
    example.sandbox.write("src/app/billing/billing.module.ts", "");
    assert_eq!(example.edit("src/app/billing/list/a.ts").context(), "");
    assert!(
        example.edit("src/app/reports/list/a.ts").context().contains("reports/list/a.ts is in a feature")
    );
}

#[test]
fn a_migration_is_judged_by_where_it_points() {
    let mut example = Example::new("recipes/remote-database");
    let local = "DATABASE_URL=postgres://dev@localhost:5432/app npx prisma migrate deploy";
    example
        .answers("ask", &[&local.replace("localhost", "db.example.com")])
        .answers("", &[local, "alembic upgrade head"]);
    example.env.insert("DATABASE_URL", "postgres://db.example.com/app");
    example.answers("ask", &["alembic upgrade head"]).answers("", &[local]);
    for command in ["git push -f", "psql -c 'drop table users'", "aws s3 rb s3://assets --force"] {
        assert_ne!(example.bash("PreToolUse", command).verdict(), "", "{command}");
    }
}

#[test]
fn commit_messages_are_read_however_they_are_passed() {
    let commit = |message: &str| format!("git commit -m \"$(cat <<'END'\n{message}\nEND\n)\"");
    Example::new("recipes/no-ai-signature")
        .answers(
            "deny",
            &[&commit("Fix\n\nCo-authored-by: Claude"), "git commit -F - <<< 'Generated with Codex'"],
        )
        .answers("", &[&commit("Fix")]);
    let body = "\n\nEmpty fields shifted the columns.";
    Example::new("recipes/conventional-commits")
        .answers(
            "deny",
            &[&commit("fix: a"), &commit(&format!("a{body}")), &commit(&format!("fix: {:70}a{body}", "a"))],
        )
        .answers("", &[&commit(&format!("fix(csv): keep fields{body}"))]);
}

#[test]
fn edited_files_reach_their_tools_and_failures_reach_the_model() {
    let cases: [(&str, &str, &[&str]); 13] = [
        (
            "recipes/check-test-names",
            "tests/test_a.py",
            &["project: python3 tools/check_test_names.py tests/test_a.py"],
        ),
        ("recipes/check-test-names", "src/test_a.py", &[]),
        (
            "recipes/lint-and-spell",
            "a.ts",
            &["project: npx eslint a.ts", "project: npx cspell --no-progress a.ts"],
        ),
        ("recipes/lint-and-spell", "a.md", &["project: npx cspell --no-progress a.md"]),
        (
            "recipes/format-then-lint",
            "a.js",
            &["project: npx prettier --write --ignore-unknown a.js", "project: npx eslint --fix a.js"],
        ),
        ("recipes/format-then-lint", "dist/a.js", &[]),
        ("recipes/format-then-lint", "../a.js", &[]),
        (
            "recipes/per-directory-tools",
            "backend/a.go",
            &["backend: gofmt -w backend/a.go", "backend: go vet ./..."],
        ),
        ("recipes/per-directory-tools", "frontend/a.ts", &["frontend: npx eslint frontend/a.ts"]),
        ("policies/rust", "a b;$(touch x).rs", &["project: rustfmt --edition 2024 a b;$(touch x).rs"]),
        ("policies/python", "a.py", &["project: uv run ruff format a.py", "project: uv run ruff check a.py"]),
        ("policies/typescript", "a.ts", &["project: pnpm exec prettier --write a.ts"]),
        ("policies/mixed", "ml/a.py", &["ml: uv run ruff format ml/a.py"]),
    ];
    for (name, file, expected) in cases {
        let example = Example::new(name);
        assert_eq!(example.edit(file).context(), "");
        assert_eq!(example.ran(), expected, "{name}");
        example.make_tools_fail("line 3 is wrong");
        assert_eq!(example.edit(file).context().contains("line 3 is wrong"), !expected.is_empty(), "{name}");
    }
}

#[test]
fn the_stop_gate_tries_eight_times_and_remembers_a_pass() {
    let example = Example::new("recipes/stop-gate");
    example.edit("a");
    assert_eq!([example.stop().verdict(), example.stop().verdict()], ["", ""]);
    assert_eq!(example.ran(), ["project: make check"]);
    example.edit("b");
    example.make_tools_fail("");
    assert_eq!((0..10).filter(|_| example.stop().reason().contains("Fix the cause")).count(), 8);
}

#[test]
fn type_errors_go_to_the_model_and_their_number_to_the_user() {
    let example = Example::new("recipes/type-check");
    example.make_tools_fail("a.ts(1,1): error TS1\na.ts(2,1): error TS2\n");
    let reply = example.edit_in_batch("a.ts");
    assert!(reply.context().contains("error TS2"), "{reply:?}");
    assert_eq!(reply.notice(), "Type errors: 2");
}

#[test]
fn a_risky_pattern_is_stopped_once_for_each_file() {
    let example = Example::new("recipes/risky-pattern-once");
    let verdicts = ["a.js", "a.js", "b.js"]
        .map(|file| example.before_write(file, "a.innerHTML = b").verdict().to_owned());
    assert_eq!(verdicts, ["deny", "", "deny"]);
}

#[test]
fn keys_and_private_names_stay_out_of_files() {
    let example = Example::new("recipes/no-secrets-in-files");
    let rules = example.sandbox.read(".rulehook/rules.toml");
    let commented: Vec<&str> = rules.lines().filter_map(|line| line.strip_prefix("#   ")).collect();
    example.sandbox.write(".rulehook/rules.local.toml", commented.join("\n"));
    let verdicts = ["whsec_00000000", "project-nightjar", "sk_test_0"]
        .map(|text| example.before_write("a", text).verdict().to_owned());
    assert_eq!(verdicts, ["deny", "deny", ""]);
}

#[test]
fn a_session_starts_with_its_bearings() {
    let example = Example::new("recipes/session-notes");
    assert_eq!(example.hook("SessionStart", json!({})).context(), "Branch: main\nLast commit: work");
    assert!(example.sandbox.read(".session-state").ends_with(" work\n"));
}

#[test]
fn what_the_language_cannot_say_works_through_a_script() {
    let vendor = Example::new("recipes/vendor-guard");
    vendor.sandbox.write(
        "hooks/validate-env-mounts.sh",
        r#"echo '{"permission": "deny", "agent_message": "Not mounted."}'"#,
    );
    assert!(vendor.answers("deny", &["ls"]).bash("PreToolUse", "ls").reason().starts_with("Not mounted."));

    let mut setup = Example::new("recipes/remote-setup");
    setup.sandbox.write("hooks/install-toolchain.sh", r#"echo 'export PATH=/engine' >> "$CLAUDE_ENV_FILE""#);
    setup.env.insert("CLAUDE_ENV_FILE", "exports");
    setup.hook("SessionStart", json!({}));
    setup.env.insert("CLAUDE_CODE_REMOTE", "true");
    setup.hook("SessionStart", json!({}));
    assert_eq!(setup.sandbox.read("exports"), "export PATH=/engine\n");

    let transcript = Example::new("recipes/transcript-guard");
    transcript.answers("", &["ls"]).make_tools_fail(r#"{"systemMessage": "The reply, trimmed."}"#);
    assert_eq!(transcript.answers("deny", &["ls"]).stop().notice(), "The reply, trimmed.");
}

#[test]
fn commits_stay_off_main() {
    Example::new("recipes/no-commits-on-main")
        .answers("deny", &["git commit -m x", "git switch -c a && git switch main && git merge a"])
        .answers("", &["git switch -c a && git commit -m x", "git pull"]);
}

#[test]
fn an_old_noqa_may_stay_but_no_new_one_comes() {
    let example = Example::new("recipes/no-new-noqa");
    example.sandbox.write("a.py", "a()  # noqa\n");
    assert_eq!(example.before_write("a.py", "b()\na()  # noqa\n").verdict(), "");
    assert_eq!(example.before_write("a.py", "b()  # noqa\n").verdict(), "deny");
}

#[test]
fn a_commit_to_a_package_needs_a_changeset() {
    let example = Example::new("recipes/changeset-with-every-commit");
    example.sandbox.write("packages/a/index.ts", "");
    example.answers("deny", &["git add -A && git commit -m x"]);
    example.sandbox.write(".changeset/a.md", "");
    example
        .answers("", &["git add -A && git commit -m x"])
        .answers("deny", &["git add packages && git commit -m x"]);
}

#[test]
fn a_commit_needs_a_prompt_that_asks_for_one() {
    let example = Example::new("recipes/commit-only-when-asked");
    for (prompt, verdict) in [("Fix it, then commit.", ""), ("Now tidy up.", "deny")] {
        example.hook("UserPromptSubmit", json!({"prompt": prompt}));
        example.answers(verdict, &["git commit -m x"]);
    }
}

#[test]
fn six_wishes_take_under_thirty_lines() {
    let example = Example::new("policies/short");
    assert!(example.sandbox.read(".rulehook/rules.toml").lines().count() < 30);
    example
        .answers("deny", &["git push -f", "rm ../notes.txt", "grep KEY .env"])
        .answers("", &["rm -rf dist"]);
    assert_eq!(example.sandbox.before_tool("Read", json!({"file_path": ".env"})).verdict(), "deny");
    assert_eq!(example.bash("PreToolUse", "cd web && npm run 'a b'").rewritten(), "cd web && pnpm run 'a b'");
    example.edit("-rf");
    assert_eq!(example.ran(), ["project: pnpm exec prettier --write --ignore-unknown -rf"]);
    assert!(example.edit_in_batch("new.ts").context().contains("new.ts"));

    example.sandbox.write("Cargo.toml", "[package]\nname = 'app'");
    example.sandbox.write("src/lib.rs", "#[test] fn fails() { panic!() }");
    assert!(example.sandbox.hook("Stop", json!({})).reason().contains("fails"));
}

#[test]
fn the_policy_for_rust_guards_allows_and_gates() {
    let example = Example::new("policies/rust");
    example
        .answers("allow", &["cargo test --workspace"])
        .answers("deny", &["echo >> Cargo.lock"])
        .answers("", &["cargo test --manifest-path ../other/Cargo.toml", "cargo run"])
        .make_tools_fail("");
    example.answers("deny", &["git commit -m work"]);
}

#[test]
fn the_policy_for_python_keeps_to_uv() {
    let example = Example::new("policies/python");
    example.answers("deny", &["pip install requests", "sed -i s/a/b/ uv.lock"]).answers("", &["uv lock"]);
    let rewritten = |command| example.bash("PreToolUse", command).rewritten().to_owned();
    assert_eq!(
        ["pytest -x", "uv run pytest -x", "python -m pytest"].map(rewritten),
        ["uv run pytest -x", "", ""]
    );
}

#[test]
fn the_policy_for_typescript_checks_types_once_they_change() {
    let example = Example::new("policies/typescript");
    assert_eq!(example.before_write("dist/a.js", "").verdict(), "deny");
    example.make_tools_fail("error TS1");
    assert_eq!(example.stop().verdict(), "");
    example.edit("a.ts");
    assert!(example.stop().notice().contains("failed in the same way before"));
}

#[test]
fn the_mixed_policy_treats_each_part_its_own_way() {
    let example = Example::new("policies/mixed");
    example.sandbox.write("infra/README.md", "Plan first.");
    assert_eq!(example.bash("PreToolUse", "cat infra/main.tf").context(), "Plan first.");
    assert_eq!(
        example.bash("PreToolUse", "npm ci; cd web; npm test").rewritten(),
        "npm ci; cd web; pnpm test"
    );
    example.answers("deny", &["cp a.ts web/src/generated/"]).make_tools_fail("");
    example.edit("schema/api.json");
    assert!(example.stop().reason().contains("The schema changed."));
}
