//! What sets macOS and Windows apart, imitated where it can be.

use serde_json::json;

use crate::support::Sandbox;

/// On macOS, `/tmp`, `/var` and `/etc` are links into `/private`.
#[cfg(unix)]
#[test]
fn an_absolute_pattern_holds_on_both_sides_of_a_link() {
    let sandbox = Sandbox::new();
    let home = sandbox.home.display();
    sandbox.write("../private/tmp/scratch/a", "");
    std::os::unix::fs::symlink("private/tmp", sandbox.home.join("tmp")).unwrap();
    std::os::unix::fs::symlink("../../project", sandbox.home.join("tmp/planted")).unwrap();
    let patterns = format!("['{home}/tmp/**', './kept', '!{home}/tmp/scratch/**', '!{home}/tmp/planted/**']");
    sandbox.write(".rulehook/rules.toml", format!("[[rule]]\nid = 'r'\nwrites = {patterns}\ndeny = 'No.'"));
    for (path, verdict) in [
        ("tmp/x", "deny"),
        ("private/tmp/x", "deny"),
        ("tmp/scratch/a", ""),
        ("private/tmp/scratch/a", ""),
        ("private/x", ""),
        ("project/kept", "deny"),
    ] {
        assert_eq!(sandbox.before_bash(&format!("touch {home}/{path}")).verdict(), verdict, "{path}");
    }
}

#[cfg(unix)]
#[test]
fn a_temporary_directory_keeps_its_last_slash() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'r'\ndeletes = ['/**', '!$TMP/**']\ndeny = 'No.'");
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "rm -rf \"${TMPDIR}build\""}});
    let payload = sandbox.payload("PreToolUse", call).to_string();
    for (directory, is_denied) in [("/scratch/T/", false), ("/scratch/T", true)] {
        let mut hook = sandbox.command(crate::support::BINARY);
        let answer = crate::support::finish(hook.arg("hook").env("TMPDIR", directory), payload.as_bytes());
        assert_eq!(answer.success().contains("deny"), is_denied, "{directory}");
    }
}

#[test]
fn a_name_matches_whether_or_not_its_accents_are_decomposed() {
    let spellings = ["caf\u{e9}", "cafe\u{301}"];
    for in_rule in spellings {
        let sandbox =
            Sandbox::with_rules(&format!("[[rule]]\nid = 'r'\nwrites = '{in_rule}/*.md'\ndeny = 'No.'"));
        for in_call in spellings {
            sandbox.write(format!("{in_call}/menu.md"), "");
            let write = json!({"file_path": format!("{in_call}/menu.md"), "content": ""});
            assert_eq!(sandbox.before_tool("Write", write).verdict(), "deny");
            assert_eq!(sandbox.before_bash(&format!("rm {in_call}/m*")).verdict(), "deny");
        }
        assert_eq!(sandbox.before_bash("rm cafe/menu.md").verdict(), "");
    }
}
