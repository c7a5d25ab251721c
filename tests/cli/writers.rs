//! What `writes` sees of copies, archives, patches, searches and formatters.

use serde_json::json;

use crate::support::Sandbox;

const GUARD: &str = "[[rule]]\nid = 'gen'\nwrites = 'gen/**'\ndeny = 'Generated.'\n";
const DIFF: &str = "--- a/gen/api.txt\n+++ b/gen/api.txt\n@@ -1 +1 @@\n-v1\n+v2\n";

fn project(rules: &str) -> Sandbox {
    Sandbox::with_files(&[
        (".rulehook/rules.toml", rules),
        ("gen/api.txt", "v1\n"),
        ("gen/model.py", "x  =  1\n"),
        ("src/main.txt", "v1\nown\n"),
        ("kit/deps.lock", "locked\n"),
        ("tree/gen/new.txt", "new\n"),
        ("gen.diff", DIFF),
        ("src.diff", "--- a/src/main.txt\n+++ b/src/main.txt\n@@ -1,2 +1,2 @@\n v1\n-own\n+mine\n"),
    ])
}

#[track_caller]
fn assert_verdicts(sandbox: &Sandbox, tool: &str, expected: &str, commands: &[&str]) {
    let verdict = |command: &str| sandbox.before_tool(tool, json!({"command": command})).verdict().to_owned();
    let wrong: Vec<_> = commands.iter().filter(|command| verdict(command) != expected).collect();
    assert!(wrong.is_empty(), "expected {expected:?} for {wrong:#?}");
}

/// Each command is harmless, and is really run. Git then says what it changed.
#[cfg(target_os = "linux")]
#[test]
fn the_tables_agree_with_the_real_programs() {
    use crate::support::finish;

    const PATTERNS: [(&str, &str); 3] = [("gen/**", " gen/"), ("src/**", " src/"), ("*.lock", ".lock")];
    let rule = |(index, (pattern, _))| {
        format!("[[rule]]\nid = 'r{index}'\nwrites = '{pattern}'\ninject = '<{pattern}>'\n")
    };
    let sandbox = project(&PATTERNS.into_iter().enumerate().map(rule).collect::<String>());
    finish(sandbox.command("tar").args(["-cf", "a.tar", "-C", "tree/gen", "new.txt"]), b"").success();
    sandbox.commit_all();
    sandbox.run(&["trust"]);
    let here_document = format!("git apply <<'E'\n{DIFF}E");
    let mut wrong = Vec::new();
    for (program, command) in [
        ("cp", "cp -r src/. gen/"),
        ("cp", "cp -r tree/. ."),
        ("cp", "cp -r kit/. src"),
        ("cp", "cp -r kit gen"),
        ("cp", "cp -r kit fresh"),
        ("cp", "cp -rT src gen"),
        ("cp", "cp -r src/. ."),
        ("cp", "cp -S .bak -b src/main.txt gen/api.txt"),
        ("mv", "mv src/main.txt gen/"),
        ("install", "install -m 644 src/main.txt gen/x.txt"),
        ("rsync", "rsync -a src/ gen/"),
        ("rsync", "rsync -a tree/ ./"),
        ("rsync", "rsync -a --exclude '*.lock' kit/ fresh/"),
        ("rsync", "rsync -an src/ gen/"),
        ("tar", "tar -xf a.tar -C gen"),
        ("tar", "tar xf a.tar -C src new.txt"),
        ("tar", "cd gen && tar -xf ../a.tar"),
        ("tar", "tar -tf a.tar -C gen"),
        ("tar", "tar -xOf a.tar -C gen"),
        ("zip", "zip -qj ../a.zip tree/gen/new.txt && unzip -q ../a.zip -d gen"),
        ("patch", "patch -p1 < gen.diff"),
        ("patch", "patch -p1 -i src.diff"),
        ("patch", "patch -d gen -p2 < gen.diff"),
        ("patch", "patch --dry-run -p1 < gen.diff"),
        ("git", "git apply gen.diff"),
        ("git", "git apply src.diff"),
        ("git", "git apply --check gen.diff"),
        ("git", &here_document),
        ("grep", "grep -rl v1 gen | xargs sed -i s/v1/v2/"),
        ("grep", "grep -rl own . --exclude-dir=.git | xargs sed -i s/own/mine/"),
        ("grep", "sed -i s/v1/v2/ $(grep -rl v1 --include='*.txt' .)"),
        ("grep", "grep -rl locked . | while read f; do echo x >> \"$f\"; done"),
        ("find", "find . -name 'api.*' -exec sed -i s/v1/v2/ {} +"),
        ("ruff", "ruff format --no-cache"),
        ("ruff", "ruff format --no-cache --check ."),
        ("zsh", "zsh -c 'echo x >! gen/f'"),
        ("zsh", "zsh -c 'a=(gen/f b); touch ${a[1]}'"),
        ("zsh", "zsh -c 'a=(b gen/f); touch $a'"),
        ("zsh", "zsh -c 'echo gen/f | read f; touch $f'"),
        ("zsh", "zsh -c 'c=\"touch gen/f\"; $=c'"),
        ("zsh", "zsh -c 'emulate sh -c \"touch gen/f\"'"),
        ("bash", "bash -c 'a=(gen/f b); touch ${a[1]}'"),
    ] {
        if which::which(program).is_err() {
            continue;
        }
        let predicted = sandbox.before_bash(command);
        finish(sandbox.command("bash").args(["-c", command]), b"");
        let status = sandbox.git(&["status", "--porcelain", "--untracked-files=all"]);
        for (pattern, sign) in PATTERNS {
            if predicted.context().contains(&format!("<{pattern}>")) != status.contains(sign) {
                wrong.push(format!(
                    "{command}\n  {pattern}: predicted {:?}, but git says {status:?}",
                    predicted.context()
                ));
            }
        }
        sandbox.git(&["reset", "--quiet", "--hard"]);
        sandbox.git(&["clean", "--quiet", "-fd"]);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn formatters_and_the_programs_of_other_systems_are_seen() {
    let sandbox = project(GUARD);
    assert_verdicts(
        &sandbox,
        "Bash",
        "deny",
        &[
            "black .",
            "uv run ruff check --fix",
            "npx prettier --write gen",
            "npx eslint --fix 'gen/**/*.ts'",
            "gofmt -w gen/a.go",
            "cp -S a gen/f",
            "install -S a gen/f",
            "sed -l -i '' s/a/b/ gen/f",
            "sed -i .bak s/a/b/ gen/f",
            "chmod -N gen/f",
            "xcrun touch gen/f",
            "plutil -replace a -string b gen/f.plist",
            "ditto -x -k a.zip gen",
            "zmv 'gen/(*).a' '$1.b'",
            "apply_patch <<'E'\n*** Begin Patch\n*** Add File: gen/f\n+x\n*** End Patch\nE",
        ],
    );
    assert_verdicts(
        &sandbox,
        "Bash",
        "",
        &[
            "black --check .",
            "black src",
            "ruff check .",
            "npx prettier --write .",
            "cargo fmt",
            "sed -i .bak /gen/d f",
        ],
    );
    assert_verdicts(
        &sandbox,
        "PowerShell",
        "deny",
        &[
            "New-Item -Path gen -Name x",
            "New-Item -Name gen/x",
            "Expand-Archive a.zip gen",
            "[IO.File]::Copy('a', 'gen/a')",
            "[IO.File]::Move('gen/a', 'a')",
            "curl example.com -OutFile gen/f",
        ],
    );
    assert_verdicts(&sandbox, "PowerShell", "", &["Rename-Item src/a.py gen"]);
}

#[test]
fn bulk_edits_do_not_trip_the_default_packs() {
    let sandbox = project("use = ['filesystem', 'secrets', 'self']");
    sandbox.write(".env", "KEY=1\n");
    sandbox.write(".claude/settings.json", "{}\n");
    assert_verdicts(
        &sandbox,
        "Bash",
        "",
        &[
            "grep -rl v1 . | xargs sed -i s/v1/v2/",
            "grep -rl v1 . | xargs -I{} sh -c 'sed -i s/v1/v2/ {}'",
            "npx prettier --write .",
            "cp -r . ../backup",
            "tar -xf a.tar",
            "git apply src.diff",
        ],
    );
    assert_verdicts(
        &sandbox,
        "Bash",
        "ask",
        &["grep -rl KEY . | xargs sed -i /KEY/d", "tar -xf a.tar -C .claude"],
    );
    let cleanup = "gci -Recurse | ? { $_.Name -like '*.pyc' } | Remove-Item";
    assert_verdicts(&sandbox, "PowerShell", "", &[cleanup]);
}

#[test]
fn gemini_is_judged_on_the_paths_that_it_will_open() {
    let sandbox = project(&format!("use = ['secrets']\n{GUARD}"));
    let verdict = |tool: &str, input| {
        sandbox.hook("BeforeTool", json!({"tool_name": tool, "tool_input": input})).verdict().to_owned()
    };
    let edit = |path: &str| json!({"file_path": path, "old_string": "v1", "new_string": "v2"});
    assert_eq!(verdict("replace", edit("api.txt")), "deny");
    assert_eq!(verdict("replace", edit("main.txt")), "");
    for path in ["@gen/at.txt", "g%65n/percent.txt"] {
        assert_eq!(verdict("write_file", json!({"file_path": path, "content": "x"})), "deny", "{path}");
    }
    assert_eq!(verdict("write_file", json!({"file_path": "api.txt", "content": "x"})), "");
    assert_eq!(verdict("search_file_content", json!({"pattern": ".", "include_pattern": ".env"})), "deny");
}

#[test]
fn an_open_shell_is_stopped_only_where_its_input_is_hidden() {
    let sandbox = Sandbox::with_rules("use = ['self']");
    let on_codex = |command: &str| {
        let call =
            json!({"tool_name": "Bash", "tool_input": {"command": command}, "turn_id": "1", "model": "m"});
        sandbox.hook("PreToolUse", call).verdict().to_owned()
    };
    assert_eq!(on_codex("bash"), "deny");
    assert_eq!(on_codex("bash -lc ls"), "");
    assert_eq!(sandbox.before_bash("bash").verdict(), "");
}

#[test]
fn wildcard_characters_in_the_path_of_the_project_are_plain_text() {
    let sandbox = Sandbox::new();
    let project = sandbox.project.join("[work] app");
    sandbox.write(project.join(".rulehook/rules.toml"), format!("use = ['filesystem']\n{GUARD}"));
    let verdict = |command: &str| {
        let call = json!({"cwd": project, "tool_name": "Bash", "tool_input": {"command": command}});
        sandbox.hook("PreToolUse", call).verdict().to_owned()
    };
    assert_eq!(verdict("rm -rf tests/*"), "");
    assert_eq!(verdict("rm -rf gen/*"), "deny");
}

#[test]
fn a_call_with_too_many_words_is_a_question() {
    let reply = Sandbox::with_rules(GUARD).before_bash(&format!("echo {}", "a ".repeat(1_000_001)));
    assert_eq!(reply.verdict(), "ask");
    assert!(reply.reason().contains("words"), "{reply:?}");
}
