//! `rulehook allow`, and questions that nobody is there to answer.

use serde_json::{Value, json};

use crate::support::{Reply, Sandbox};

const RULES: &str = "use = ['self']\n\
                     [[rule]]\nid = 'deploy'\ncommand = 'deploy'\nask = 'It goes live.'\n\
                     [[rule]]\nid = 'wipe'\ncommand = 'wipe'\ndeny = 'Never.'\n";

fn bash(sandbox: &Sandbox, command: &str, mut fields: Value) -> Reply {
    fields["tool_name"] = "Bash".into();
    fields["tool_input"] = json!({"command": command, "description": fields.to_string()});
    sandbox.hook("PreToolUse", fields)
}

fn named_id(reply: &Reply) -> &str {
    reply.whole_reason().split("`rulehook allow ").nth(1).unwrap().trim_end_matches("`.")
}

#[test]
fn an_approval_lets_that_call_through_once() {
    let sandbox = Sandbox::with_rules(RULES);
    assert!(sandbox.run(&["allow"]).failure().contains("nothing was refused"));
    let first = sandbox.before_bash("wipe --password=hunter2hunter2");
    sandbox.before_bash("wipe b");

    let said = sandbox.run(&["allow", named_id(&first)]).success();
    assert!(said.contains("Allowed once") && said.contains("wipe --password="), "{said}");
    sandbox.run(&["allow", named_id(&first)]).success();
    for other in ["wipe b", "wipe --password=hunter3hunter3", "wipe --password=hunter2hunter2; deploy"] {
        assert_eq!(sandbox.before_bash(other).verdict(), "deny", "{other}");
    }
    sandbox.write("sub/file", "");
    let elsewhere = json!({"cwd": sandbox.project.join("sub")});
    assert_eq!(bash(&sandbox, "wipe --password=hunter2hunter2", elsewhere).verdict(), "deny");

    assert_eq!(bash(&sandbox, "wipe --password=hunter2hunter2", json!({"session_id": "next"})).0, json!({}));
    assert!(sandbox.run(&["log"]).success().contains("deny wipe: approved by the user"));
    assert_eq!(sandbox.before_bash("wipe --password=hunter2hunter2").verdict(), "deny");
}

#[test]
fn an_approval_for_a_session_holds_in_no_other() {
    let sandbox = Sandbox::with_rules(RULES);
    sandbox.before_bash("deploy");
    sandbox.run(&["allow", "--session"]).success();
    for _ in 0..2 {
        assert_eq!(sandbox.before_bash("deploy").verdict(), "");
    }
    assert_eq!(bash(&sandbox, "deploy", json!({"session_id": "other"})).verdict(), "ask");
}

#[test]
fn an_approval_does_not_cover_a_rule_that_the_person_did_not_see() {
    let sandbox = Sandbox::with_rules(RULES);
    sandbox.before_bash("deploy");
    sandbox.run(&["allow"]).success();
    sandbox.write_user_rules("[[rule]]\nid = 'freeze'\ncommand = 'deploy'\ndeny = 'Frozen.'");
    assert_eq!(sandbox.before_bash("deploy").verdict(), "deny");
}

#[test]
fn an_approval_does_not_cover_work_that_was_not_at_stake() {
    let sandbox = Sandbox::with_files(&[(".rulehook/rules.toml", "use = 'filesystem'")]);
    sandbox.write("a.txt", "Mine.");
    assert_eq!(sandbox.before_bash("rm *.txt").verdict(), "ask");
    assert!(sandbox.run(&["allow"]).success().contains("a.txt"));
    sandbox.hook("PostToolBatch", json!({"tool_calls": []}));
    sandbox.write("b.txt", "Mine too.");
    assert_eq!(sandbox.before_bash("rm *.txt").verdict(), "ask");
}

#[test]
fn always_writes_the_narrow_exception() {
    let sandbox = Sandbox::with_rules(RULES);
    sandbox.before_bash("deploy staging");
    let said = sandbox.run(&["allow", "--always"]).success();
    assert!(said.contains("[[override.deploy.unless]]"), "{said}");
    assert!(sandbox.read(".rulehook/rules.toml").starts_with(RULES));
    assert_eq!(bash(&sandbox, "deploy staging", json!({"session_id": "other"})).verdict(), "");
    assert_eq!(sandbox.before_bash("deploy production").verdict(), "ask");
}

#[test]
fn a_refused_stop_is_waved_through_until_the_next_write() {
    let sandbox = Sandbox::with_files(&[("expected", ""), ("file", "")]);
    sandbox.write_user_rules(
        "[[rule]]\nid = 'check'\non = 'Stop'\ngate.run = 'git diff --no-index expected file'",
    );
    let edit = |text: &str| {
        let call = json!({"tool_name": "Bash", "tool_input": {"command": "./edit"}, "tool_use_id": text});
        sandbox.hook("PreToolUse", call.clone());
        sandbox.write("file", text);
        sandbox.hook("PostToolBatch", json!({"tool_calls": [call]}));
    };
    let stop = || sandbox.hook("Stop", json!({}));
    sandbox.hook("UserPromptSubmit", json!({"prompt": "Edit it."}));
    edit("one");
    let refused = stop();
    assert_eq!(refused.verdict(), "block", "{refused:?}");
    sandbox.run(&["allow"]).success();

    let waved = stop();
    assert!(waved.verdict().is_empty() && waved.notice().contains("not verified"), "{waved:?}");
    assert_eq!(stop().verdict(), "");
    sandbox.run(&["log", "--check"]).failure();
    edit("two");
    assert_eq!(stop().verdict(), "block");
}

#[test]
fn the_agent_cannot_approve_for_itself() {
    let sandbox = Sandbox::with_rules(RULES);
    for command in ["rulehook allow", "sh -c 'rulehook allow --session'", "./target/debug/rulehook allow 12"]
    {
        assert_eq!(sandbox.before_bash(command).verdict(), "deny", "{command}");
    }
}

#[test]
fn a_question_refuses_where_prompts_are_bypassed() {
    let sandbox = Sandbox::with_rules(RULES);
    let deploy = |mode: &str| bash(&sandbox, "deploy", json!({"permission_mode": mode}));
    let asked = deploy("acceptEdits");
    assert_eq!((asked.verdict(), asked.whole_reason()), ("ask", "It goes live. [rulehook: deploy]"));

    let refused = deploy("bypassPermissions");
    assert_eq!(refused.verdict(), "deny");
    assert!(refused.reason().starts_with("It goes live."));
    sandbox.run(&["allow", named_id(&refused)]).success();
    assert_eq!(deploy("bypassPermissions").verdict(), "");

    sandbox.write_user_rules("unattended = 'ask'");
    assert_eq!(deploy("bypassPermissions").verdict(), "ask");
    sandbox.write(".rulehook/rules.local.toml", "unattended = 'deny'");
    assert_eq!(deploy("bypassPermissions").verdict(), "deny");
}

#[test]
fn approving_a_denial_covers_the_work_that_is_at_stake_when_it_is_first_used() {
    let sandbox = Sandbox::with_files(&[(".rulehook/rules.toml", "use = ['git', 'filesystem']")]);
    sandbox.write("a.txt", "Mine.");
    assert_eq!(sandbox.before_bash("git clean -f").verdict(), "deny");
    sandbox.run(&["allow", "--session"]).success();
    assert_eq!(sandbox.before_bash("git clean -f").verdict(), "");
    sandbox.hook("PostToolBatch", json!({"tool_calls": []}));
    sandbox.write("b.txt", "Mine too.");
    assert_eq!(sandbox.before_bash("git clean -f").verdict(), "deny");
}
