//! What release 0.1.0 stored still opens. Its binary wrote the fixtures, in the home `/home/dev`.

#![cfg(unix)]

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Sandbox, repository_path};

fn upgraded() -> Sandbox {
    let sandbox = Sandbox::new().without_blanket_trust();
    let place = |file: &str| sandbox.project.join(file).display().to_string();
    let digest = Sha256::digest(place(".rulehook/rules.toml"));
    let trust: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    let receipt = xxhash_rust::xxh3::xxh3_64(place(".claude/settings.json").as_bytes());
    for (fixture, path) in [
        ("rules.toml", ".rulehook/rules.toml".into()),
        ("settings.json", ".claude/settings.json".into()),
        ("audit.jsonl", sandbox.state().join("audit.jsonl")),
        ("trust.json", sandbox.state().join(format!("trust/{trust}.json"))),
        ("receipt.json", sandbox.state().join(format!("installed/{receipt:016x}"))),
    ] {
        let text = std::fs::read_to_string(repository_path("tests/fixtures/stored-0.1.0").join(fixture));
        sandbox.write(path, text.unwrap().replace("/home/dev", sandbox.home.to_str().unwrap()));
    }
    sandbox
}

#[test]
fn every_record_of_the_log_is_read_whole() {
    let sandbox = upgraded();
    let records = |text: String| -> Vec<Value> {
        text.lines().filter(|line| !line.is_empty()).map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let stored = records(sandbox.read(sandbox.state().join("audit.jsonl")));
    assert_eq!(stored.len(), 8);
    assert_eq!(records(sandbox.run(&["log", "--json"]).success()), stored);

    assert!(sandbox.run(&["log", "--check"]).failure().contains("check gave up"));
    assert!(sandbox.run(&["explain", "e6a226e7b2ac"]).success().contains("git reset --hard"));
    let report = sandbox.run(&["report"]).success();
    assert!(report.contains("check gave up") && report.contains("Bash cat .env"), "{report}");
}

#[test]
fn the_rules_hold_and_keep_their_trust() {
    let sandbox = upgraded();
    // Beside an entry at user level, only the record can give trust.
    let entry =
        json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "rulehook hook"}]}]}});
    sandbox.write("../.claude/settings.json", entry.to_string());
    assert_eq!(sandbox.before_bash("git reset --hard").verdict(), "deny");
    assert_eq!(sandbox.before_bash("npm install").rewritten(), "pnpm install");

    sandbox.run(&["trust", "--revoke"]).success();
    assert_eq!(sandbox.before_bash("npm install").rewritten(), "");
}

#[test]
fn uninstall_gives_the_settings_back_as_they_were() {
    let sandbox = upgraded();
    sandbox.run(&["uninstall"]).success();
    assert_eq!(sandbox.read(".claude/settings.json"), "{\n    \"model\": \"opus\"\n}\n");
    assert_eq!(std::fs::read_dir(sandbox.state().join("installed")).unwrap().count(), 0);
}
