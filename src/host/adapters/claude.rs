//! Claude Code. The rule language uses its names, so there is little to translate.

use serde_json::{Value, json};

use crate::event::EventName::*;
use crate::event::{Event, Verdict};
use crate::host::adapter::Power::*;
use crate::host::adapter::{Channel, Firing, Host, Reply};
use crate::host::finding::Finding;
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;
use crate::host::settings::layout::{Layout, Slot};
use crate::host::settings::read::Scope;
use crate::host::settings::setup::{Setup, dotted};

pub static HOST: Host = Host {
    name: "claude",
    title: "Claude Code",
    sample: r#"{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"true"}}"#,
    tested_release: Some("2.1.358"),
    recognises: |fields| fields.contains_key("hook_event_name"),
    reshape,
    refine,
    render: |reply| encode(answer(reply)),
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
    wrote_prompt: |prompt| prompt.starts_with("<task-notification>"),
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
        byte_order_mark: true,
        judges: true,
        approves_text: false,
        entry,
        advice: &[],
        user_advice: None,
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
    if event.name.is_stop() {
        // A shell or monitor may be a server that never ends, and must not switch the gate off.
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
    let mut entry = slot.command_entry();
    if slot.fail_closed {
        entry["onFailure"] = "block".into();
    }
    entry
}

/// Whether a value has the type that its setting needs.
type TypeCheck = fn(&Value) -> bool;

/// Common settings. A wrong type in any one makes the client skip the whole file without a word.
const TYPES: &[(&str, &str, TypeCheck)] = &[
    ("/cleanupPeriodDays", "a number", Value::is_number),
    ("/model", "a string", Value::is_string),
    ("/env", "an object", Value::is_object),
    ("/permissions", "an object", Value::is_object),
    ("/permissions/allow", "a list", Value::is_array),
    ("/permissions/ask", "a list", Value::is_array),
    ("/permissions/deny", "a list", Value::is_array),
    ("/hooks/PreToolUse", "a list of groups, each with complete `hooks`", is_list_of_groups),
];

fn is_list_of_groups(list: &Value) -> bool {
    let is_complete = |entry: &Value| {
        let kind = entry["type"].as_str();
        kind.is_some() && (kind != Some("command") || entry["command"].is_string())
    };
    let is_group =
        |group: &Value| group["hooks"].as_array().is_some_and(|entries| entries.iter().all(is_complete));
    list.as_array().is_some_and(|groups| groups.iter().all(is_group))
}

fn examine(setup: &Setup) -> Vec<Finding> {
    let mut findings = Vec::from_iter(setup.switched_off("/disableAllHooks", true));
    if !setup.installed().any(|file| file.scope == Scope::Machine) {
        let mut managed = setup.files.iter().filter(|file| file.scope == Scope::Machine);
        findings.extend(managed.find(|file| file.json["allowManagedHooksOnly"] == true).map(|file| {
            Finding::problem(
                format!("{} allows only managed hooks", setup.show(&file.path)),
                "Have an administrator add the output of `rulehook sync --print` to it.",
            )
        }));
    }
    for file in setup.installed() {
        let wrong =
            TYPES.iter().filter(|(pointer, _, fits)| file.json.pointer(pointer).is_some_and(|it| !fits(it)));
        findings.extend(wrong.map(|(pointer, kind, _)| {
            let key = dotted(pointer);
            let message = format!(
                "`{key}` in {} is malformed, so the file's hooks are skipped",
                setup.show(&file.path)
            );
            Finding::problem(message, format!("Make it {kind}."))
        }));
    }
    if setup.installed().all(|file| file.scope == Scope::Project) {
        findings.push(Finding::warning(
            "only the committed settings have entries, and they do not load on a launch from a subdirectory",
            "Run `rulehook sync` to write the personal ones.",
        ));
    }
    findings
}
