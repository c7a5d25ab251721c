//! Claude Code. The rule language uses its names, so there is little to translate.

use serde_json::json;

use crate::event::EventName::*;
use crate::event::{Event, Verdict};
use crate::host::adapter::Capability::*;
use crate::host::adapter::{Delivery, HomeOverride, Host, HostEvent, HostId, McpServers, Reply};
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;

pub static HOST: Host = Host {
    id: HostId::Claude,
    name: "claude",
    title: "Claude Code",
    sample: r#"{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"true"}}"#,
    tested_release: Some("2.1.358"),
    recognises: |fields| fields.contains_key("hook_event_name"),
    normalize,
    refine,
    render: |reply| encode(answer(reply)),
    silence: "",
    events: &[
        HostEvent::always("PreToolUse", PreToolUse, &[Deny, Ask, Allow, Rewrite, Inject, Notify]),
        // Shell commands inside skills don't fire `PreToolUse`, so they need this event.
        HostEvent::always("PreSkillShellCommand", PreToolUse, &[Deny, Notify]),
        HostEvent::always("PostToolUse", PostToolUse, &[Inject, Notify]),
        HostEvent::always("PostToolUseFailure", PostToolUseFailure, &[Inject, Notify]),
        HostEvent::always("PostToolBatch", PostToolBatch, &[Inject, Notify]),
        HostEvent::always("UserPromptSubmit", UserPromptSubmit, &[Deny, Inject, Notify]),
        HostEvent::always("Stop", Stop, &[Deny, Notify]),
        HostEvent::always("SubagentStart", SubagentStart, &[Inject, Notify]),
        HostEvent::always("SubagentStop", SubagentStop, &[Deny, Notify]),
        HostEvent::always("SessionStart", SessionStart, &[Inject, Notify]),
        HostEvent::always("SessionEnd", SessionEnd, &[Notify]),
        HostEvent::always("PreCompact", PreCompact, &[Deny, Notify]),
        HostEvent::always("Notification", Notification, &[Notify]),
        HostEvent::on_demand("PermissionRequest", PermissionRequest, &[Deny, Allow, Notify]),
        HostEvent::on_demand("PermissionDenied", PermissionDenied, &[Notify]),
        HostEvent::on_demand("UserPromptExpansion", UserPromptExpansion, &[Deny, Inject, Notify]),
        HostEvent::on_demand("StopFailure", StopFailure, &[]),
        HostEvent::on_demand("Setup", Setup, &[Notify]),
        HostEvent::on_demand("PostCompact", PostCompact, &[Notify]),
        HostEvent::on_demand("ConfigChange", ConfigChange, &[Deny, Notify]),
        HostEvent::on_demand("CwdChanged", CwdChanged, &[Notify]),
        HostEvent::on_demand("DirectoryAdded", DirectoryAdded, &[Notify]),
        HostEvent::on_demand("FileChanged", FileChanged, &[Notify]),
        HostEvent::on_demand("InstructionsLoaded", InstructionsLoaded, &[Notify]),
        HostEvent::on_demand("MessageDisplay", MessageDisplay, &[Notify]),
        HostEvent::on_demand("Interrupt", Interrupt, &[Notify]),
        HostEvent::on_demand("TaskCreated", TaskCreated, &[Notify]),
        HostEvent::on_demand("TaskCompleted", TaskCompleted, &[Notify]),
        HostEvent::on_demand("TeammateIdle", TeammateIdle, &[Notify]),
        HostEvent::on_demand("PreModelSwitch", PreModelSwitch, &[Notify]),
        HostEvent::on_demand("PostModelSwitch", PostModelSwitch, &[Notify]),
        HostEvent::on_demand("Elicitation", Elicitation, &[Notify]),
        HostEvent::on_demand("ElicitationResult", ElicitationResult, &[Notify]),
    ],
    tools: &[],
    root_variable: Some("CLAUDE_PROJECT_DIR"),
    exited_with_zero: |output| !output.starts_with("Exit code "),
    wrote_prompt: |prompt| prompt.starts_with("<task-notification>"),
    powershell_on_windows: false,
    stop_returns_as_prompt: false,
    home: ".claude",
    home_override: Some(HomeOverride { variable: "CLAUDE_CONFIG_DIR", below: None }),
    managed_settings: &[
        "/etc/claude-code/managed-settings.json",
        "/etc/claude-code/managed-settings.d",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
        "C:/Program Files/ClaudeCode/managed-settings.json",
    ],
    can_judge: true,
};

fn normalize(fields: &mut Fields, _: McpServers) -> Delivery {
    // Compaction runs as a subagent without a type.
    let compaction = fields.text("hook_event_name") == Some("SubagentStop")
        && fields.get("agent_type").is_some_and(|kind| kind == "");
    if compaction { Delivery::Redundant } else { Delivery::Single }
}

fn refine(event: &mut Event) {
    if event.name.is_stop() {
        // Background shells and monitors don't count. One may be a server that never ends, which would switch the gate
        // off for good.
        event.background_agents =
            event.payload()["background_tasks"].as_array().into_iter().flatten().any(|task| {
                !matches!(task["type"].as_str(), Some("shell" | "monitor"))
                    && matches!(task["status"].as_str(), None | Some("running" | "pending"))
                    && task["id"].as_str() != Some(event.agent_id.as_deref().unwrap_or_default())
            });
    }
}

pub(super) fn answer(reply: &Reply) -> Fields {
    let (mut answer, mut specific) = (Fields::new(), Fields::new());
    if let Some(decision) = &reply.decision {
        let (verdict, reason) = (decision.verdict.to_string(), decision.reason.as_str());
        match (reply.host_event.event, decision.verdict) {
            (PreToolUse, _) => {
                specific.set("permissionDecision", verdict);
                specific.set("permissionDecisionReason", reason);
            }
            (PermissionRequest, Verdict::Allow) => specific.set("decision", json!({"behavior": verdict})),
            (PermissionRequest, _) => {
                specific.set("decision", json!({"behavior": verdict, "message": reason}))
            }
            _ => {
                answer.set("decision", "block");
                answer.set("reason", reason);
            }
        }
    }
    specific.set_some("updatedInput", reply.input.clone());
    with_messages(answer, specific, reply)
}

/// Completes `answer` with the reply's context and notice. `specific` holds the fields that depend on the event.
pub(super) fn with_messages(mut answer: Fields, mut specific: Fields, reply: &Reply) -> Fields {
    specific.set_some("additionalContext", reply.context.as_deref());
    if !specific.is_empty() {
        specific.set("hookEventName", reply.host_event.wire);
        answer.set("hookSpecificOutput", specific);
    }
    answer.set_some("systemMessage", reply.notice.as_deref());
    answer
}
