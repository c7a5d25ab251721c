//! OpenCode. It has no command hooks, so the plugin in `host_config/hosts/opencode.mjs` passes its events on.

use serde_json::Value;

use crate::event::Event;
use crate::event::EventName::*;
use crate::host::adapter::Capability::*;
use crate::host::adapter::{Delivery, HomeOverride, Host, HostEvent, HostId, McpServers, Reply, ToolAlias};
use crate::host::adapter::{mcp_name, split_at_server};
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;

pub static HOST: Host = Host {
    id: HostId::OpenCode,
    name: "opencode",
    title: "OpenCode",
    sample: r#"{"opencode_plugin":1,"hook_event_name":"PreToolUse",
        "tool_name":"bash","tool_input":{"command":"true"}}"#,
    tested_release: Some("1.19.5"),
    recognises: |fields| fields.contains_key("opencode_plugin"),
    normalize,
    refine,
    render,
    silence: "{}",
    events: &[
        HostEvent::always("PreToolUse", PreToolUse, &[Deny, Rewrite, Inject, Notify]),
        HostEvent::always("PostToolUse", PostToolUse, &[Inject, Notify]),
        HostEvent::always("PostToolUseFailure", PostToolUseFailure, &[Notify]),
        HostEvent::always("UserPromptSubmit", UserPromptSubmit, &[Deny, Inject, Notify]),
        HostEvent::always("Stop", Stop, &[Deny, Notify]),
        HostEvent::always("SubagentStart", SubagentStart, &[Inject, Notify]),
        HostEvent::always("SessionStart", SessionStart, &[Inject, Notify]),
        HostEvent::always("SessionEnd", SessionEnd, &[]),
        HostEvent::always("PreCompact", PreCompact, &[Notify]),
    ],
    tools: &[
        ToolAlias::new(&["bash"], "Bash", &[("workdir", "cwd")]),
        ToolAlias::new(&["read"], "Read", &[("filePath", "file_path")]),
        ToolAlias::new(&["write"], "Write", &[("filePath", "file_path")]),
        ToolAlias::new(
            &["edit", "apply_patch"],
            "Edit",
            &[
                ("filePath", "file_path"),
                ("oldString", "old_string"),
                ("newString", "new_string"),
                ("patchText", "patch"),
            ],
        ),
        ToolAlias::new(&["grep"], "Grep", &[("include", "glob")]),
        ToolAlias::new(&["glob"], "Glob", &[]),
        ToolAlias::new(&["lsp"], "LSP", &[]),
        ToolAlias::new(&["webfetch"], "WebFetch", &[]),
        ToolAlias::new(&["websearch"], "WebSearch", &[]),
        ToolAlias::new(&["todowrite"], "TodoWrite", &[]),
        ToolAlias::new(&["question"], "AskUserQuestion", &[]),
        ToolAlias::new(&["skill"], "Skill", &[("name", "skill")]),
        ToolAlias::new(&["task"], "Agent", &[]),
    ],
    root_variable: None,
    wrote_prompt: |_| false,
    exited_with_zero: |_| false,
    powershell_on_windows: true,
    stop_returns_as_prompt: true,
    home: ".config/opencode",
    home_override: Some(HomeOverride { variable: "XDG_CONFIG_HOME", below: Some("opencode") }),
    managed_settings: &[],
    can_judge: false,
};

/// OpenCode names an MCP tool `SERVER_TOOL`, so the list of servers is needed to tell it from other tools.
fn normalize(fields: &mut Fields, _: McpServers) -> Delivery {
    let listed = fields.get("mcp_servers").and_then(Value::as_array).into_iter().flatten();
    let servers: Vec<String> = listed.filter_map(Value::as_str).map(str::to_owned).collect();
    let tool = fields.text("tool_name").filter(|name| HOST.tools.iter().all(|it| !it.wire.contains(name)));
    let parts = tool.and_then(|name| split_at_server(name, '_', &servers));
    fields.set_some("tool_name", parts.map(|(server, tool)| mcp_name(server, tool)));
    Delivery::Single
}

fn refine(event: &mut Event) {
    event.interrupted = event.payload()["interrupted"] == true;
    // No context can be added after a failure, so a snapshot has to wait for the next tool.
    event.ends_batch &= event.name != PostToolUseFailure;
    // `cwd` is where OpenCode was started, whatever directory a call names.
    event.roots.push(event.cwd.clone());
}

fn render(reply: &Reply) -> String {
    let mut answer = Fields::new();
    if let Some(decision) = &reply.decision {
        answer.set("decision", "deny");
        answer.set("reason", decision.reason.as_str());
    }
    answer.set_some("command", reply.input.as_ref().map(|input| input["command"].clone()));
    answer.set_some("context", reply.context.as_deref());
    answer.set_some("notice", reply.notice.as_deref());
    encode(answer)
}
