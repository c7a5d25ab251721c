//! What an adapter has to say about its host.

use serde_json::Value;

use super::payload::Fields;
use super::settings::layout::Layout;
use crate::event::{Decision, Event, EventName};

/// One coding agent's hook contract.
#[derive(Debug)]
pub struct Host {
    /// Its name in `--host` and in the `host` condition.
    pub name: &'static str,
    /// Its name in prose.
    pub title: &'static str,
    /// Its payload before the shell command `true`, in whatever directory the hook starts in.
    pub sample: &'static str,
    /// The release that the real-client tests run, if they can run one.
    pub(super) tested_release: Option<&'static str>,
    /// Whether a payload is this host's, given that it belongs to no host listed before it.
    pub(super) recognises: fn(&Fields) -> bool,
    /// Adds Claude Code's field names to a payload, leaving the channel's in `hook_event_name`.
    pub(super) reshape: fn(&mut Fields) -> Firing,
    /// Adds to the event what the shared decoding can't know.
    pub(super) refine: fn(&mut Event),
    /// Spells a reply that is not empty in the host's format.
    pub(super) render: fn(&Reply) -> String,
    /// The answer that means no opinion.
    pub(super) silence: &'static str,
    pub(super) channels: &'static [Channel],
    pub(super) tools: &'static [Alias],
    /// The environment variable that holds the directory it was started on.
    pub root_variable: Option<&'static str>,
    /// Whether the host itself wrote this prompt, and not a person.
    pub(super) wrote_prompt: fn(&str) -> bool,
    /// On Windows, its one shell tool speaks PowerShell.
    pub(super) powershell_on_windows: bool,
    /// A refused stop comes back as a prompt, which must not pass for a person's.
    pub(super) stop_returns_as_prompt: bool,
    pub(super) layout: Layout,
}

/// Whether a payload is to be acted on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Firing {
    Wanted,
    /// Two entries get this very payload, in turn.
    Doubled,
    /// It repeats another firing, or is the host's own housekeeping.
    Redundant,
}

/// One of a host's events.
#[derive(Debug)]
pub struct Channel {
    /// The host's name for it.
    pub wire: &'static str,
    pub event: EventName,
    /// What the host honours in an answer.
    pub powers: &'static [Power],
    pub registered: Registered,
}

/// When a channel gets an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Registered {
    /// Even while no rule is on it, so that a new rule needs no `sync`.
    Always,
    /// While a rule is on it.
    OnDemand,
    /// It repeats another channel. Someone who registers it by hand is still guarded.
    Never,
}

/// Something that an answer can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Power {
    Deny,
    Ask,
    Allow,
    Rewrite,
    Inject,
    Notify,
}

/// One of a host's tools, in Claude Code's terms.
#[derive(Debug)]
pub struct Alias {
    /// The host's names for it.
    pub wire: &'static [&'static str],
    pub name: &'static str,
    /// The host's name for an argument, and Claude Code's.
    pub arguments: &'static [(&'static str, &'static str)],
}

/// An answer cut down to what its channel honours.
#[derive(Debug)]
pub struct Reply {
    pub channel: &'static Channel,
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

impl PartialEq for Host {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Host {
    /// What the user has to do or know once a project has entries.
    pub fn advice(&self) -> impl Iterator<Item = &'static str> {
        self.layout.advice.iter().copied()
    }

    /// What the user has to do once their own settings have entries.
    pub fn user_advice(&self) -> Option<&'static str> {
        self.layout.user_advice
    }

    /// The channels through which rules on `event` are served.
    pub(super) fn channels_for(&self, event: EventName) -> impl Iterator<Item = &'static Channel> {
        let after_each_tool = event == EventName::PostToolBatch && !self.has_batches();
        self.channels
            .iter()
            .filter(move |channel| channel.event == event || (after_each_tool && channel.follows_tool()))
    }

    pub(super) fn has_batches(&self) -> bool {
        self.channels.iter().any(|channel| channel.event == EventName::PostToolBatch)
    }
}

impl Reply {
    pub fn is_empty(&self) -> bool {
        self.decision.is_none() && self.input.is_none() && self.context.is_none() && self.notice.is_none()
    }
}

impl Channel {
    pub const fn everyday(wire: &'static str, event: EventName, powers: &'static [Power]) -> Self {
        Self { wire, event, powers, registered: Registered::Always }
    }

    pub const fn rare(wire: &'static str, event: EventName, powers: &'static [Power]) -> Self {
        Self { wire, event, powers, registered: Registered::OnDemand }
    }

    pub const fn spare(wire: &'static str, event: EventName, powers: &'static [Power]) -> Self {
        Self { wire, event, powers, registered: Registered::Never }
    }

    pub fn can(&self, power: Power) -> bool {
        self.powers.contains(&power)
    }

    pub fn follows_tool(&self) -> bool {
        matches!(self.event, EventName::PostToolUse | EventName::PostToolUseFailure)
    }
}

impl Alias {
    pub const fn new(
        wire: &'static [&'static str],
        name: &'static str,
        arguments: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self { wire, name, arguments }
    }
}
