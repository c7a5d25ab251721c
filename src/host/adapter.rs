//! The types with which an adapter describes its host.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::payload::Fields;
use crate::event::{Decision, Event, EventName};

/// One coding agent's hook contract.
#[derive(Debug)]
pub struct Host {
    pub id: HostId,
    /// The host's name in `--host` and in the `host` condition.
    pub name: &'static str,
    /// The host's name in messages, such as "Claude Code".
    pub title: &'static str,
    /// A sample payload that announces the shell command `true`. `doctor` sends it to the hook.
    pub sample: &'static str,
    /// The release that the real-client tests run, if they can run one.
    pub(super) tested_release: Option<&'static str>,
    /// Whether a payload is this host's. The hosts after this one in `HOSTS` have already been ruled out.
    pub(super) recognises: fn(&Fields) -> bool,
    /// Adds Claude Code's field names to a payload, leaving the host's own event name in `hook_event_name`.
    pub(super) normalize: fn(&mut Fields, McpServers) -> Delivery,
    /// Adds the host-specific details to the event, after the decoding that all hosts share.
    pub(super) refine: fn(&mut Event),
    /// Encodes a non-empty reply in the host's format.
    pub(super) render: fn(&Reply) -> String,
    /// The answer that means no opinion.
    pub(super) silence: &'static str,
    pub events: &'static [HostEvent],
    pub(super) tools: &'static [ToolAlias],
    /// The environment variable that holds the directory in which the host was started.
    pub root_variable: Option<&'static str>,
    /// Whether the host itself wrote this prompt, and not a person.
    pub(super) wrote_prompt: fn(&str) -> bool,
    /// Whether a shell call's output shows exit code 0. This is not asked after a failure event.
    pub(super) exited_with_zero: fn(&str) -> bool,
    /// On Windows, the host's only shell tool runs PowerShell.
    pub(super) powershell_on_windows: bool,
    /// The host sends the reason for a refused stop back as a prompt, which must not be mistaken for the user's.
    pub(super) stop_returns_as_prompt: bool,
    /// The host can ask a model whether an agent may stop, as `judge` rules need.
    pub can_judge: bool,
    /// The host's directory, from the user's home. `home_override` can move it.
    pub home: &'static str,
    pub(super) home_override: Option<HomeOverride>,
    /// The settings files, and directories of them, that an administrator manages.
    pub managed_settings: &'static [&'static str],
}

/// An environment variable that moves a host's directory.
#[derive(Debug)]
pub struct HomeOverride {
    pub variable: &'static str,
    /// The subdirectory to add, if the variable names the parent of the host's directory.
    pub below: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HostId {
    Claude,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    OpenCode,
    VsCode,
}

/// Looks up the names of the MCP servers that a host has in a project.
pub type McpServers = fn(&Host, &Path) -> Vec<String>;

/// Whether a payload is to be acted on.
#[derive(Debug)]
pub enum Delivery {
    Single,
    /// The host runs every hook entry that it finds, so a second rulehook entry may get the same event.
    PerEntry(Route),
    /// The payload repeats another event, or reports the host's own internal work, and is ignored.
    Redundant,
}

/// How a payload reached the hook.
#[derive(Debug)]
pub struct Route {
    pub project: PathBuf,
    /// The host's name for the event.
    pub wire: String,
    pub through_claude_entry: bool,
}

/// One of a host's events.
#[derive(Debug)]
pub struct HostEvent {
    /// The host's name for the event.
    pub wire: &'static str,
    pub event: EventName,
    /// What the host honours in an answer.
    pub capabilities: &'static [Capability],
    pub registration: Registration,
}

/// When rulehook registers a hook entry for an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Registration {
    /// The entry exists even while no rule uses the event, so that a new rule needs no `sync`.
    Always,
    /// The entry exists only while some rule uses the event.
    OnDemand,
    /// The event repeats another, so it gets no entry. If someone registers it by hand, the rules still apply.
    Never,
}

/// Something that an answer can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    Deny,
    Ask,
    Allow,
    Rewrite,
    Inject,
    Notify,
}

/// One of a host's tools, in Claude Code's terms.
#[derive(Debug)]
pub struct ToolAlias {
    /// The host's names for the tool.
    pub wire: &'static [&'static str],
    pub name: &'static str,
    /// Pairs of the host's name for an argument and Claude Code's name for the same argument.
    pub arguments: &'static [(&'static str, &'static str)],
}

/// An answer cut down to what the host honours on this event.
#[derive(Debug)]
pub struct Reply {
    pub host_event: &'static HostEvent,
    pub decision: Option<Decision>,
    /// The tool's whole input, with the new command in it.
    pub input: Option<Value>,
    pub context: Option<String>,
    pub notice: Option<String>,
}

/// The canonical name of an MCP server's tool.
pub fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
}

/// Splits `name` into the longest of `servers` that it starts with, and what follows the `separator`.
pub fn split_at_server<'a>(name: &'a str, separator: char, servers: &[String]) -> Option<(&'a str, &'a str)> {
    let split = |server: &String| {
        let tool = name.strip_prefix(server)?.strip_prefix(separator)?;
        Some((name.get(..server.len())?, tool))
    };
    servers.iter().filter_map(split).max_by_key(|(server, _)| server.len())
}

impl PartialEq for Host {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Host {
    pub fn home_directory(&self) -> Option<PathBuf> {
        if let Some(HomeOverride { variable, below }) = &self.home_override
            && let Some(value) = std::env::var_os(variable).filter(|value| !value.is_empty())
        {
            let mut directory = PathBuf::from(value);
            directory.extend(below);
            return Some(directory);
        }
        Some(crate::store::dirs::home()?.join(self.home))
    }

    /// The host's events that serve rules on `event`.
    pub fn events_for(&self, event: EventName) -> impl Iterator<Item = &'static HostEvent> {
        let after_each_tool = event == EventName::PostToolBatch && !self.has_batches();
        self.events.iter().filter(move |host_event| {
            host_event.event == event || (after_each_tool && host_event.follows_tool())
        })
    }

    pub(super) fn has_batches(&self) -> bool {
        self.events.iter().any(|host_event| host_event.event == EventName::PostToolBatch)
    }
}

impl Reply {
    pub fn is_empty(&self) -> bool {
        self.decision.is_none() && self.input.is_none() && self.context.is_none() && self.notice.is_none()
    }
}

impl HostEvent {
    pub const fn always(wire: &'static str, event: EventName, capabilities: &'static [Capability]) -> Self {
        Self { wire, event, capabilities, registration: Registration::Always }
    }

    pub const fn on_demand(wire: &'static str, event: EventName, can: &'static [Capability]) -> Self {
        Self { wire, event, capabilities: can, registration: Registration::OnDemand }
    }

    pub const fn unregistered(wire: &'static str, event: EventName, can: &'static [Capability]) -> Self {
        Self { wire, event, capabilities: can, registration: Registration::Never }
    }

    pub fn can(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn follows_tool(&self) -> bool {
        matches!(self.event, EventName::PostToolUse | EventName::PostToolUseFailure)
    }
}

impl ToolAlias {
    pub const fn new(
        wire: &'static [&'static str],
        name: &'static str,
        arguments: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self { wire, name, arguments }
    }
}
