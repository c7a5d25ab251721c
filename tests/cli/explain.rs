//! `rulehook explain`.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::{BINARY, Sandbox, finish};

const PACKS: &str = "use = ['git', 'filesystem', 'secrets', 'self']\n";

const NO_PUBLISH: &str = r#"
[[rule]]
id = "no-publish"
command = ["yarn publish", "npm publish"]
unless.flags = "--dry-run"
deny = "Releases go through CI."
examples.match = ["npm publish"]
"#;

const OTHERS: &str = r#"
[[rule]]
id = "pnpm"
command = "npm install"
rewrite = "pnpm install"

[[rule]]
id = "no-global"
command = "pnpm install"
flags = "-g"
deny = "Not globally."

[[rule]]
id = "look"
command = ["git status", "ls"]
allow = true

[[rule]]
id = "fetch"
tool = "WebFetch"
ask = "Online?"
"#;

fn page(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.run(&[&["explain"], args].concat()).success()
}

fn report(sandbox: &Sandbox, args: &[&str]) -> Value {
    serde_json::from_str(&page(sandbox, &[args, &["--json"]].concat())).unwrap()
}

/// The stretches of `page` that are underlined.
fn underlined(page: &str) -> Vec<String> {
    let lines: Vec<&str> = page.lines().collect();
    let pairs = lines.windows(2).filter(|pair| pair[1].ends_with('^'));
    let under = |pair: &[&str]| {
        let cells = pair[0].chars().zip(pair[1].chars());
        cells
            .map(|(above, below)| if below == '^' { above } else { ' ' })
            .collect::<String>()
            .trim()
            .to_owned()
    };
    pairs.map(under).collect()
}

#[track_caller]
fn assert_says(page: &str, words: &str) {
    assert!(
        page.split_whitespace().collect::<Vec<_>>().join(" ").contains(words),
        "no {words:?} in:\n{page}"
    );
}

/// Does what the page says under "To make an exception", as a person would.
fn paste_exception(sandbox: &Sandbox, page: &str) {
    let (_, advice) = page.split_once("To make an exception").unwrap();
    for addition in advice.split("Add this to the end of ").skip(1) {
        let file = addition.split([':', '(']).next().unwrap().trim().replacen(
            '~',
            sandbox.home.to_str().unwrap(),
            1,
        );
        let toml: Vec<&str> = addition.lines().filter(|line| line.starts_with("    ")).collect();
        let before = std::fs::read_to_string(sandbox.project.join(&file)).unwrap_or_default();
        sandbox.write(&file, format!("{before}\n{}\n", toml.join("\n")));
    }
}

#[test]
fn the_last_block_is_shown_with_the_command_and_the_rule_underlined() {
    let sandbox = Sandbox::with_rules(NO_PUBLISH);
    sandbox.before_bash("cd web && sudo npm publish --tag next");
    sandbox.before_bash("ls");
    let page = page(&sandbox, &[]);
    assert!(page.starts_with("✗ deny"), "{page}");
    assert_eq!(underlined(&page), ["npm publish", r#""npm publish""#]);
    for words in ["Releases go through CI.", ".rulehook/rules.toml:2", "4 │ command", "(via sudo, in web)"]
    {
        assert_says(&page, words);
    }
    assert!(!page.contains("examples"));
}

#[test]
fn of_a_rules_alternatives_only_the_one_that_matched_is_underlined() {
    let rule =
        "[[rule]]\nid = 'a'\nany = [{ command = 'ls' }, { reads = ['*.md', '*.txt', '!a.*'] }]\nask = 'Why?'";
    let page = page(&Sandbox::with_rules(rule), &["--command", "cat a.md b.txt"]);
    assert_eq!(underlined(&page), ["b.txt", "'*.txt'"]);
}

#[test]
fn what_was_derived_is_listed() {
    let sandbox = Sandbox::with_rules(PACKS);
    let page = page(&sandbox, &["--command", r#"cat a >> b; rm -rf "$X/c"; git push --help"#]);
    for words in ["reads a", "writes b (appends, by a redirect)", "deletes <unknown>/c (recursive)", "inert"]
    {
        assert_says(&page, words);
    }
}

#[test]
fn the_printed_exception_lets_that_call_through_and_not_its_neighbour() {
    for (call, neighbour) in [
        ("git status && git reset --hard HEAD~1", "git reset --hard"),
        ("git reset --hard && git push -f origin 'a.b'", "git push -f origin aXb"),
        ("cat config/.env", "cat .env"),
        ("rm -rf ~/notes/[old]x", "rm -rf ~/notes"),
        ("rm -rf .", "rm -rf ~"),
        (r#"rm -rf "$STAGING"/*"#, r#"rm -rf "$OTHER"/*"#),
        ("npm install -g left-pad", "npm install -g right-pad"),
        ("npm publish $'it\\'s \\e[2J\\n\"'", "npm publish"),
        ("npm publish --token=ghp_0123456789abcdefghijklmnopqrstuvwxyz", "npm publish"),
    ] {
        let sandbox = Sandbox::with_rules(&[PACKS, NO_PUBLISH, OTHERS].concat());
        assert_ne!(sandbox.before_bash(call).verdict(), "", "{call}");
        let page = page(&sandbox, &[]);
        assert!(!page.contains("ghp_0123"));
        paste_exception(&sandbox, &page);
        sandbox.run(&["check"]).success();
        assert_eq!(sandbox.before_bash(call).verdict(), "", "{page}");
        assert_ne!(sandbox.before_bash(neighbour).verdict(), "", "{page}");
    }
}

#[test]
fn other_tools_get_exceptions_too() {
    for (tool, key, value, neighbour) in [
        ("Read", "file_path", ".env", "api/.env"),
        ("WebFetch", "url", "https://example.com/?a", "https://example.org"),
    ] {
        let sandbox = Sandbox::with_rules(&[PACKS, OTHERS].concat());
        assert_ne!(sandbox.before_tool(tool, json!({key: value})).verdict(), "");
        paste_exception(&sandbox, &page(&sandbox, &[]));
        assert_eq!(sandbox.before_tool(tool, json!({key: value})).verdict(), "");
        assert_ne!(sandbox.before_tool(tool, json!({key: neighbour})).verdict(), "");
    }
}

#[test]
fn exceptions_can_follow_each_other_and_an_override() {
    for existing in
        ["", "[override.'git/reset-hard']\nask = 'Sure?'", "[override.'git/reset-hard']\nunless.branch = 'x'"]
    {
        let sandbox = Sandbox::with_rules(&format!("{PACKS}{existing}"));
        let calls = ["git reset --hard one", "git reset --hard two"];
        calls.iter().for_each(|call| paste_exception(&sandbox, &page(&sandbox, &["--command", call])));
        sandbox.run(&["check"]).success();
        assert_eq!(calls.map(|call| sandbox.before_bash(call).verdict().to_owned()), ["", ""], "{existing}");
    }
}

#[test]
fn an_exception_to_the_users_rule_goes_into_the_users_file() {
    for project_rules in ["", PACKS] {
        let sandbox = Sandbox::with_rules(project_rules);
        sandbox.write_user_rules(PACKS);
        let page = page(&sandbox, &["--command", "git reset --hard; cat .env"]);
        assert_says(&page, "your own rules, which no project can weaken");
        assert_says(&page, r#"reads = "~/project/.env""#);
        paste_exception(&sandbox, &page);
        assert_eq!(sandbox.before_bash("git reset --hard; cat .env").verdict(), "", "{page}");
    }
}

#[test]
fn a_call_that_passes_comes_with_the_reason() {
    let disabled = "use = ['git']\ndisable = ['git/reset-hard']";
    for (rules, call, words) in [
        (NO_PUBLISH, "npm publish --dry-run", r#"let off by unless.flags = "--dry-run""#),
        (PACKS, "git reset --soft HEAD~1", r#"needs flags = "--hard""#),
        (PACKS, "git reset --hard --help", "only prints help"),
        (disabled, "git reset --hard", "`git/reset-hard` would match, but the project's rules disable it"),
        (disabled, "cat .env", r#"Add "secrets" to `use`"#),
        (OTHERS, "git status && make", "`look` allows a part of this call"),
    ] {
        let page = page(&Sandbox::with_rules(rules), &["--command", call]);
        assert_says(&page, "not blocked");
        assert_says(&page, words);
    }
    assert_says(&page(&Sandbox::new(), &["--command", "rm -rf /"]), "There are no rules in");
}

#[test]
fn broken_and_untrusted_rules_are_named() {
    let sandbox = Sandbox::with_rules(OTHERS).without_blanket_trust();
    let entry = json!({"hooks": [{"type": "command", "command": "rulehook hook"}]});
    sandbox.write("../.claude/settings.json", json!({"hooks": {"PreToolUse": [entry]}}).to_string());
    assert_says(&page(&sandbox, &["--command", "npm install"]), "until you run `rulehook trust`");
    sandbox.write(".rulehook/rules.toml", "usee = ['git']");
    assert_says(&page(&sandbox, &["--command", "ls"]), "the last good ones are in force");
}

#[test]
fn an_old_record_shows_the_rule_as_it_was_then() {
    let sandbox = Sandbox::with_rules(NO_PUBLISH);
    sandbox.before_bash("npm publish");
    let id = report(&sandbox, &[])["id"].as_str().unwrap().to_owned();
    sandbox.write(".rulehook/rules.toml", NO_PUBLISH.replace("deny = \"Releases go", "ask = \"All goes"));
    sandbox.before_bash("yarn publish");
    let old = page(&sandbox, &[&id[..6]]);
    for words in [r#"deny = "Releases go through CI.""#, "has changed since", "today, this gets `ask`"] {
        assert_says(&old, words);
    }
    assert_says(&page(&sandbox, &["no-publish"]), "│ yarn publish");
    assert_says(&sandbox.run(&["explain", "nonesuch"]).failure(), "no record with the id `nonesuch`");
}

#[test]
fn this_projects_last_block_comes_before_a_later_one_elsewhere() {
    let mut sandbox = Sandbox::with_rules(NO_PUBLISH);
    assert_says(&page(&sandbox, &[]), "Nothing has been blocked yet");
    sandbox.before_bash("npm publish here");
    let first = std::mem::replace(&mut sandbox.project, sandbox.home.join("project-two"));
    sandbox.write(".rulehook/rules.toml", NO_PUBLISH);
    assert_says(&page(&sandbox, &[]), "npm publish here");
    sandbox.before_bash("npm publish there");
    sandbox.project = first;
    assert_says(&page(&sandbox, &[]), "npm publish here");
}

#[cfg(unix)]
#[test]
fn a_gate_shows_what_changed_ran_and_failed() {
    let sandbox = Sandbox::with_rules(
        "[[rule]]\nid = 'check'\non = 'Stop'\ngate.run = 'echo one is not two; test ! -e lib.py'",
    );
    sandbox.commit_all();
    sandbox.write("lib.py", "");
    assert_eq!(sandbox.hook("Stop", json!({})).verdict(), "block");
    let page = page(&sandbox, &[]);
    for words in ["sent back", "changed lib.py", "ran echo one", "failed echo one", "│ one is not two"] {
        assert_says(&page, words);
    }
}

#[test]
fn no_rules_command_is_run() {
    let actions =
        ["run = 'CMD'", "script = 'CMD'", "gate.run = 'CMD'", "inject.run = 'CMD'", "notify.run = 'CMD'"];
    let rule = |(id, action): (usize, &&str)| format!("[[rule]]\nid = '{id}'\ntool = 'Bash'\n{action}\n");
    let rules: String = actions.iter().enumerate().map(rule).collect();
    let sandbox = Sandbox::with_rules(&rules.replace("CMD", "echo > ran"));
    assert_says(&page(&sandbox, &["--command", "echo > ran"]), "undecided");
    assert!(!sandbox.project.join("ran").exists());
}

#[test]
fn a_saved_payload_is_read_from_a_file_or_standard_input() {
    let sandbox = Sandbox::with_rules(PACKS);
    let payload =
        sandbox.payload("PreToolUse", json!({"tool_name": "Read", "tool_input": {"file_path": "api/.env"}}));
    sandbox.write("saved.json", format!("\u{feff}{payload:#}"));
    let from_file = page(&sandbox, &["--payload", "saved.json"]);
    assert_eq!(underlined(&from_file)[0], "api/.env");
    let from_input = sandbox.run_with_input(&["explain", "--payload", "-"], payload.to_string().as_bytes());
    assert_eq!(from_input.success(), from_file);
    assert_says(&sandbox.run(&["explain", "--payload", "lost.json"]).failure(), "can't read lost.json");
    assert_says(&sandbox.run_with_input(&["explain", "--payload", "-"], b"[").failure(), "can't explain");
}

#[test]
fn nothing_in_a_call_steers_the_terminal_and_the_page_fits_a_narrow_one() {
    let sandbox = Sandbox::with_rules(PACKS);
    sandbox.before_bash(
        "echo '\x1b]0;title\x07\r\u{202e}' > 'a\x1b[2J' && git -C some/other/directory reset --hard",
    );
    let mut command = sandbox.command(BINARY);
    command.arg("explain").env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").env("COLUMNS", "50");
    let page = finish(&mut command, b"").success();
    let plain = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap().replace_all(&page, "");
    assert!(plain != page && !plain.contains(['\x1b', '\x07', '\r', '\u{202e}']), "{page:?}");
    let (explanation, _) = plain.split_once("To make an exception").unwrap();
    assert!(explanation.lines().all(|line| line.chars().count() <= 50), "{plain}");
}

#[test]
fn a_dry_run_agrees_with_the_hook() {
    let sandbox = Sandbox::with_rules(&[PACKS, NO_PUBLISH, OTHERS].concat());
    let commands = "git status|ls|git reset --hard|git reset|git push -f|rm -rf build|rm -rf ~|rm -rf \"$X\"|cat .env|\
                    npm install|npm install -g x|npm publish|npm publish --dry-run|cd ..|echo 'rm -rf /'|ls > out|if (";
    let frames = ["{}", "{}", "sudo {}", "({})", "echo $({})", "bash -c '{}'", "X=1 {}", "# {}\n:"];
    let part = (select(commands.split('|').collect::<Vec<_>>()), select(frames.to_vec()))
        .prop_map(|(command, frame)| frame.replace("{}", command));
    let calls = (prop::collection::vec(part, 1..4), select(vec![" && ", "; ", " | ", "\n"]));
    let config =
        Config { cases: 32, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() };
    let agrees = |(parts, joint): (Vec<String>, &str)| {
        let call = parts.join(joint);
        let (reply, report) = (sandbox.before_bash(&call), report(&sandbox, &["--command", &call]));
        let explained =
            ["verdict", "reason", "rewritten"].map(|key| report[key].as_str().unwrap_or_default());
        prop_assert_eq!(explained, [reply.verdict(), reply.reason(), reply.rewritten()]);
        Ok(())
    };
    TestRunner::new(config).run(&calls, agrees).unwrap();
}

#[test]
fn a_rule_that_never_matched_is_shown_by_itself() {
    let sandbox = Sandbox::with_rules(&format!("use = 'git'\n{NO_PUBLISH}"));
    assert_says(&page(&sandbox, &["no-publish"]), r#"unless.flags = "--dry-run""#);
    assert_eq!(report(&sandbox, &["git/reset-hard"])["in_force"], true);
    assert_says(&page(&sandbox, &["secrets/env-file"]), "not in force here");
    for (typed, help) in [
        ("git/reset-hrad", "`git/reset-hard`?"),
        ("force-push", "`git/force-push`?"),
        ("git push", "explain --command"),
    ] {
        assert_says(&sandbox.run(&["explain", typed]).failure(), help);
    }
}

#[test]
fn a_path_rule_that_names_a_part_of_the_path_is_a_near_miss() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'generated'\nwrites = 'generated/**'\ndeny = 'No.'");
    let misses = |command| report(&sandbox, &["-c", command])["near_misses"].clone();
    assert_eq!(misses("touch src/Generated/a.ts")[0]["unmet"], json!(["writes = 'generated/**'"]));
    for command in ["touch generated/a.ts", "cat src/generated/a.ts", "touch src/a.ts"] {
        assert_eq!(misses(command), json!([]), "{command}");
    }
}

#[cfg(unix)]
#[test]
fn a_refused_stop_that_was_made_good_gives_way_to_another_block() {
    let gate = "[[rule]]\nid = 'check'\non = 'Stop'\ngate.run = 'test -f fixed'";
    for is_refused_first in [true, false] {
        let sandbox = Sandbox::with_rules(&format!("{gate}\n{NO_PUBLISH}"));
        sandbox.commit_all();
        if is_refused_first {
            sandbox.before_bash("npm publish");
        }
        sandbox.before_bash("touch lib.py");
        sandbox.write("lib.py", "");
        assert_eq!(sandbox.hook("Stop", json!({})).verdict(), "block");
        assert_eq!(report(&sandbox, &[])["event"], "Stop");
        sandbox.write("fixed", "");
        assert_eq!(sandbox.hook("Stop", json!({})).verdict(), "");
        assert_eq!(report(&sandbox, &[])["event"], if is_refused_first { "PreToolUse" } else { "Stop" });
    }
}
