//! Claude Code. The rule language uses its names, so there is little to translate.

use serde_json::{Value, json};

use crate::event::EventName::*;
use crate::event::{Event, Verdict};
use crate::host::adapter::Power::*;
use crate::host::adapter::{Channel, Firing, Host, Reply};
use crate::host::finding::Finding;
use crate::host::payload::{Fields, FieldsExt};
use crate::host::settings::layout::{Layout, Setup, Slot};

pub static HOST: Host = Host {
    name: "claude",
    title: "Claude Code",
    tested_release: Some("2.1.358"),
    recognises: |fields| fields.contains_key("hook_event_name"),
    reshape,
    refine,
    render,
    silence: "",
    channels: &[
        Channel::everyday("PreToolUse", PreToolUse, &[Deny, Ask, Allow, Rewrite, Inject, Notify]),
        // Commands inside skills skip PreToolUse.
        Channel::everyday("PreSkillShellCommand", PreToolUse, &[Deny, Notify]),
        Channel::everyday("PostToolUse", PostToolUse, &[Inject, Notify]),
        Channel::everyday("PostToolUseFailure", PostToolUseFailure, &[Inject, Notify]),
        Channel::everyday("PostToolBatch", PostToolBatch, &[Inject, Notify]),
        Channel::everyday("UserPromptSubmit", UserPromptSubmit, &[Deny, Inject, Notify]),
        Channel::everyday("Stop", Stop, &[Deny, Notify]),
        Channel::everyday("SubagentStart", SubagentStart, &[Inject, Notify]),
        Channel::everyday("SubagentStop", SubagentStop, &[Deny, Notify]),
        Channel::everyday("SessionStart", SessionStart, &[Inject, Notify]),
        Channel::everyday("SessionEnd", SessionEnd, &[Notify]),
        Channel::everyday("PreCompact", PreCompact, &[Deny, Notify]),
        Channel::everyday("Notification", Notification, &[Notify]),
        Channel::rare("PermissionRequest", PermissionRequest, &[Deny, Allow, Notify]),
        Channel::rare("PermissionDenied", PermissionDenied, &[Notify]),
        Channel::rare("UserPromptExpansion", UserPromptExpansion, &[Deny, Inject, Notify]),
        Channel::rare("StopFailure", StopFailure, &[]),
        Channel::rare("Setup", Setup, &[Notify]),
        Channel::rare("PostCompact", PostCompact, &[Notify]),
        Channel::rare("ConfigChange", ConfigChange, &[Deny, Notify]),
        Channel::rare("CwdChanged", CwdChanged, &[Notify]),
        Channel::rare("DirectoryAdded", DirectoryAdded, &[Notify]),
        Channel::rare("FileChanged", FileChanged, &[Notify]),
        Channel::rare("InstructionsLoaded", InstructionsLoaded, &[Notify]),
        Channel::rare("MessageDisplay", MessageDisplay, &[Notify]),
        Channel::rare("Interrupt", Interrupt, &[Notify]),
        Channel::rare("TaskCreated", TaskCreated, &[Notify]),
        Channel::rare("TaskCompleted", TaskCompleted, &[Notify]),
        Channel::rare("TeammateIdle", TeammateIdle, &[Notify]),
        Channel::rare("PreModelSwitch", PreModelSwitch, &[Notify]),
        Channel::rare("PostModelSwitch", PostModelSwitch, &[Notify]),
        Channel::rare("Elicitation", Elicitation, &[Notify]),
        Channel::rare("ElicitationResult", ElicitationResult, &[Notify]),
    ],
    tools: &[],
    root_variable: Some("CLAUDE_PROJECT_DIR"),
    powershell_on_windows: false,
    stop_returns_as_prompt: false,
    layout: Layout {
        project: ".claude/settings.json",
        // It alone loads in a new worktree, or on a launch from a subdirectory.
        personal: Some(".claude/settings.local.json"),
        home: ".claude",
        home_variable: Some("CLAUDE_CONFIG_DIR"),
        user: "settings.json",
        machine: &[
            "/etc/claude-code/managed-settings.json",
            "/etc/claude-code/managed-settings.d",
            "/Library/Application Support/ClaudeCode/managed-settings.json",
            "C:/Program Files/ClaudeCode/managed-settings.json",
        ],
        signs: &[".claude", "CLAUDE.md"],
        grouped: true,
        versioned: false,
        comments: false,
        judges: true,
        entry,
        advice: &[],
        examine,
    },
};

fn reshape(fields: &mut Fields) -> Firing {
    // Compaction runs as a subagent without a type.
    let compaction = fields.text("hook_event_name") == Some("SubagentStop")
        && fields.get("agent_type").is_some_and(|kind| kind == "");
    if compaction { Firing::Redundant } else { Firing::Wanted }
}

fn refine(event: &mut Event) {
    event.machine_prompt |=
        event.prompt.as_ref().is_some_and(|prompt| prompt.starts_with("<task-notification>"));
    if event.name.is_stop() {
        // A shell or monitor may be a server that never ends, and must not switch the gate off.
        event.background_agents =
            event.payload["background_tasks"].as_array().into_iter().flatten().any(|task| {
                !matches!(task["type"].as_str(), Some("shell" | "monitor"))
                    && matches!(task["status"].as_str(), None | Some("running" | "pending"))
                    && task["id"].as_str() != Some(event.agent_id.as_deref().unwrap_or_default())
            });
    }
}

pub(super) fn render(reply: &Reply) -> Fields {
    let (mut answer, mut specific) = (Fields::new(), Fields::new());
    if let Some(decision) = &reply.decision {
        let (verdict, reason) = (decision.verdict.to_string(), decision.reason.as_str());
        match (reply.channel.event, decision.verdict) {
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
    specific.set_some("additionalContext", reply.context.as_deref());
    if !specific.is_empty() {
        specific.set("hookEventName", reply.channel.wire);
        answer.set("hookSpecificOutput", specific);
    }
    answer.set_some("systemMessage", reply.notice.as_deref());
    answer
}

/// The shell form, not `args`: Copilot CLI runs these entries too, and drops that list.
fn entry(slot: &Slot) -> Value {
    let mut entry = json!({"type": "command", "command": slot.command, "timeout": slot.timeout.as_secs()});
    if slot.fail_closed {
        entry["onFailure"] = "block".into();
    }
    entry
}

fn examine(_setup: &Setup) -> Vec<Finding> {
    Vec::new()
}
