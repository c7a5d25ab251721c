//! `rulehook stats`.

use rulehook::test_api::{Log, LoggedHit, Record};
use serde_json::{Value, json};

use crate::support::Sandbox;

const RULES: &str = "
[[rule]]
id = 'busy'
tool = 'Read'
inject = 'Hello.'

[[rule]]
id = 'idle'
tool = 'WebFetch'
deny = 'Stay offline.'
";

/// Ten events that took from 1 to 10 ms, and one background result.
fn measured() -> Sandbox {
    let sandbox = Sandbox::with_rules(RULES);
    for millis in 1..=11 {
        let hit =
            LoggedHit { rule: "busy".into(), action: "inject".into(), micros: 7, ..LoggedHit::default() };
        let record = Record {
            event: "PreToolUse".into(),
            session: format!("session-{}", millis % 2),
            cwd: rulehook::test_api::from_native(&sandbox.project),
            micros: millis * 1000,
            background: millis == 11,
            hits: if millis > 7 { vec![hit] } else { Vec::new() },
            ..Record::new()
        };
        Log::at(sandbox.state()).append(record).unwrap();
    }
    sandbox
}

fn figures(row: &Value) -> Value {
    ["name", "count", "median_micros", "p90_micros", "total_micros"].map(|field| row[field].clone()).into()
}

#[test]
fn times_and_hits_are_added_up() {
    let report: Value = serde_json::from_str(&measured().run(&["stats", "--json"]).success()).unwrap();
    assert_eq!(figures(&report["events"][0]), json!(["PreToolUse", 10, 5000, 9000, 55_000]));
    assert_eq!(figures(&report["rules"][0]), json!(["busy", 3, 7, 7, 21]));
    let even = report["sessions"].as_array().unwrap().iter().find(|row| row["name"] == "session-0").unwrap();
    assert_eq!(figures(even), json!(["session-0", 5, 6000, 10_000, 30_000]));
    assert_eq!(report["never_fired"], json!(["idle"]));
}

#[test]
fn the_terminal_gets_tables_with_bars() {
    let shown = measured().run(&["stats"]).success();
    let row = shown.lines().find(|line| line.starts_with("PreToolUse")).unwrap();
    assert_eq!(
        row.split_whitespace().collect::<Vec<_>>().join(" "),
        format!("PreToolUse 10 5.00 ms 9.00 ms 55 ms {}", "█".repeat(20))
    );
    assert!(shown.starts_with("10 events") && shown.ends_with("Never fired\nidle\n"), "{shown}");
}

#[test]
fn an_empty_log_is_no_error() {
    assert!(Sandbox::new().run(&["stats"]).success().contains("No such events"));
}

#[test]
fn idle_rules_of_ones_own_come_before_those_of_packs() {
    let sandbox = measured();
    sandbox.write(
        "team.toml",
        "[[rule]]\nid = 'one'\ncommand = 'a'\nask = 'A?'\n[[rule]]\nid = 'two'\ncommand = 'b'\nask = 'B?'",
    );
    sandbox.write(".rulehook/rules.toml", format!("use = 'team.toml'\n{RULES}"));
    let shown = sandbox.run(&["stats"]).success();
    assert!(shown.ends_with("Never fired\nidle\nteam/ one, two\n"), "{shown}");
}
