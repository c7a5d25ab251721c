//! What every command owes its reader: no colour unless wanted, and no fuss about a closed pipe.
//!
//! The commands come from `--help`, so a new one is covered without a word here.

use std::process::{Command, Stdio};

use crate::support::{BINARY, Sandbox, finish};

const ESCAPE: char = '\x1b';
const RULES: &str = "[[rule]]\nid = 'no-publish'\ncommand = 'npm publish'\ndeny = 'Push a tag.'\n";
const BROKEN_RULES: &str = "[[rule]]\nid = 1\n";

/// Each command's arguments, with and without `--json` where it takes that.
fn invocations() -> Vec<Vec<String>> {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["--help"]).success();
    let listed = help.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut invocations = Vec::new();
    for name in names.filter(|name| !["", "hook"].contains(name)) {
        let args = if name == "completions" { vec![name, "bash"] } else { vec![name] };
        if name != "help" && sandbox.run(&[name, "--help"]).success().contains("--json") {
            invocations.push(vec![name.to_owned(), "--json".to_owned()]);
        }
        invocations.push(args.into_iter().map(String::from).collect());
    }
    assert!(invocations.iter().any(|args| args == &["explain", "--json"]), "{help}");
    invocations
}

/// A project with `rules`, and a blocked call to report on.
fn project(rules: &str) -> Sandbox {
    let sandbox = Sandbox::with_rules(RULES);
    sandbox.commit_all();
    assert_eq!(sandbox.before_bash("npm publish").verdict(), "deny");
    sandbox.write(".rulehook/rules.toml", rules);
    sandbox
}

fn output(command: &mut Command) -> String {
    let ran = finish(command, b"");
    ran.stdout + &ran.stderr
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let mut coloured = Vec::new();
    for args in invocations() {
        for rules in [RULES, BROKEN_RULES] {
            let sandbox = project(rules);
            // Forcing colour stands in for a terminal, and NO_COLOR outranks both.
            let refused = output(sandbox.command(BINARY).args(&args).env("CLICOLOR_FORCE", "1"));
            let unset = || {
                let mut command = sandbox.command(BINARY);
                command.args(&args).env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
                command
            };
            let piped = output(&mut unset());
            assert!(!refused.contains(ESCAPE) && !piped.contains(ESCAPE), "{args:?}: {refused}{piped}");
            if rules == RULES && output(unset().env("CLICOLOR_FORCE", "1")).contains(ESCAPE) {
                coloured.push(args.join(" "));
            }
        }
    }
    assert!(coloured.iter().any(|args| args == "explain"), "colour was never on: {coloured:?}");
}

#[test]
fn a_closed_pipe_adds_no_complaint_and_hides_no_failure() {
    for args in invocations() {
        for rules in [RULES, BROKEN_RULES] {
            let expected = finish(project(rules).command(BINARY).args(&args), b"");
            let ended = project(rules).command(BINARY).args(&args).stdout(closed_pipe()).output().unwrap();
            let complaint = String::from_utf8_lossy(&ended.stderr);
            assert_eq!(complaint.is_empty(), expected.stderr.is_empty(), "{args:?}: {complaint}");
            assert_eq!(ended.status.code(), expected.code, "{args:?}: {complaint}");
        }
    }
}

#[test]
fn following_the_log_ends_with_its_reader() {
    let ended =
        project(RULES).command(BINARY).args(["log", "--follow"]).stdout(closed_pipe()).output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}

fn closed_pipe() -> Stdio {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    writer.into()
}
