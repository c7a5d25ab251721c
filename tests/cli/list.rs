//! `rulehook list`.

use serde_json::{Value, json};

use crate::support::Sandbox;

const RULES: &str = r#"use = ["git"]
disable = ["git/force-push"]

[[rule]]
id = "tests"
on = "Stop"
gate = "affected-tests"

[override."git/reset-hard"]
ask = "Sure?"
"#;

fn listed(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.run(&["list", "--json"]).success()).unwrap()
}

fn find<'a>(list: &'a Value, key: &str, name: &str) -> Option<&'a Value> {
    list.as_array().unwrap().iter().find(|item| item[key] == name)
}

#[test]
fn rules_come_with_their_layer_event_action_and_place() {
    let sandbox = Sandbox::with_rules(RULES);
    sandbox.write_user_rules("[[rule]]\nid = 'mine'\ncommand = 'sudo'\nask = 'Root?'");
    let report = listed(&sandbox);
    let rule = |id| find(&report["rules"], "id", id);
    let tests = rule("tests").unwrap();
    assert_eq!(
        json!([tests["scope"], tests["on"], tests["action"], tests["line"]]),
        json!(["project", ["Stop"], "gate", 4])
    );
    assert_eq!(rule("mine").unwrap()["scope"], "user");
    assert_eq!(rule("git/reset-hard").unwrap()["action"], "ask");
    assert_eq!(rule("git/force-push"), None);
    assert_eq!(find(&report["packs"], "name", "git").unwrap()["in_use"], true);
    assert_eq!(find(&report["packs"], "name", "secrets").unwrap()["in_use"], false);

    let page = sandbox.run(&["list"]).success();
    let line = page.lines().find(|line| line.starts_with("  tests")).unwrap();
    assert_eq!(
        line.split_whitespace().collect::<Vec<_>>(),
        ["tests", "gate", "Stop", ".rulehook/rules.toml:4"]
    );
}

#[test]
fn a_rule_that_an_inner_project_disables_is_not_listed_there() {
    let mut sandbox = Sandbox::with_rules(RULES);
    sandbox.write("web/.rulehook/rules.toml", "disable = ['tests']");
    sandbox.project.push("web");
    assert_eq!(find(&listed(&sandbox)["rules"], "id", "tests"), None);
}

#[test]
fn without_rules_the_packs_are_still_on_offer() {
    let page = Sandbox::new().run(&["list"]).success();
    assert!(page.contains("rulehook init") && page.contains("secrets"), "{page}");
}

#[test]
fn broken_rules_fail_the_command_and_name_their_mistake() {
    let page = Sandbox::with_rules("usee = []").run(&["list"]).failure();
    assert!(page.contains("unknown key `usee`"), "{page}");
}
