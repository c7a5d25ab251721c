//! Checks and compiles a rule's action.

use std::time::Duration;

use strum::VariantNames;

use super::node::Node;
use super::reader::FileReader;
use crate::event::{Ability, EventName, Verdict};
use crate::pattern::PatternError;
use crate::rules::raw::{ActionKeys, GateTable, JudgeTable, OrTable, RunTable, Timeout};
use crate::rules::template::{NAMED, Placeholder, Template};
use crate::rules::{
    Action, ActionKind, Check, CommandSpec, ConditionKey, Conditions, Gate, Granularity, Judge, TextSource,
};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const GATE_TIMEOUT: Duration = Duration::from_secs(600);
const AFFECTED_TESTS: &str = "affected-tests";

/// The rule that an action belongs to.
#[derive(Clone, Copy)]
struct EnclosingRule<'a> {
    keys: &'a ActionKeys,
    node: Node<'a>,
    events: &'a [EventName],
    conditions: &'a Conditions,
}

impl FileReader<'_> {
    /// The action in the table `node`, if it has a valid one.
    pub fn action(&mut self, node: Node, events: &[EventName], conditions: &Conditions) -> Option<Action> {
        let keys: ActionKeys = self.read(node);
        let mut actions = node.entries().filter(|(key, _)| ActionKind::VARIANTS.contains(key));
        let (first, here) = actions.next()?;
        for (key, node) in actions {
            self.report(
                node.key_span(),
                format!("a rule has one action, and this one has `{first}` already"),
            )
            .help(format!("give `{key}` a rule of its own"));
        }
        if matches!(first, "deny" | "ask")
            && let Some(problem) = self.problems.iter_mut().rfind(|problem| problem.span == here.span())
        {
            problem.help(format!(r#"give the reason that the model reads: {first} = "why""#));
        }
        let rule = EnclosingRule { keys: &keys, node, events, conditions };
        let action = match first.parse().ok()? {
            ActionKind::Deny => Action::Decide(Verdict::Deny, self.template(keys.deny.as_ref()?, here, rule)),
            ActionKind::Ask => Action::Decide(Verdict::Ask, self.template(keys.ask.as_ref()?, here, rule)),
            ActionKind::Allow => {
                Action::Decide(Verdict::Allow, self.template(&keys.allow.as_ref()?.0, here, rule))
            }
            ActionKind::Rewrite => Action::Rewrite(self.template(keys.rewrite.as_ref()?, here, rule)),
            ActionKind::Inject => Action::Inject(self.text_source(keys.inject.as_ref()?, here, rule)),
            ActionKind::Notify => Action::Notify(self.text_source(keys.notify.as_ref()?, here, rule)),
            ActionKind::Run => {
                let command = self.command_spec(keys.run.as_ref()?, None, None, here, rule);
                if keys.background == Some(true) { Action::Background(command) } else { Action::Run(command) }
            }
            ActionKind::Gate => Action::Gate(self.gate(keys.gate.as_ref()?, here, rule)),
            ActionKind::Script => {
                Action::Script(self.command_spec(keys.script.as_ref()?, None, None, here, rule))
            }
            ActionKind::Judge => Action::Judge(self.judge(keys.judge.as_ref()?, here, rule)?),
        };
        self.check_compatibility(&action, here, rule);
        Some(action)
    }

    /// Reports the events, conditions and keys of the rule that `action` can't work with.
    fn check_compatibility(&mut self, action: &Action, here: Node, rule: EnclosingRule) {
        let kind = action.kind();
        self.require_ability(kind.required_ability(), rule.events, here, &format!("can't carry `{kind}`"));
        let matches_words = |condition: &_| {
            matches!(
                ConditionKey::from(condition),
                ConditionKey::Command | ConditionKey::Flags | ConditionKey::Args
            )
        };
        if kind == ActionKind::Rewrite && !rule.conditions.every_branch_has(&matches_words) {
            self.report(here.key_span(), "`rewrite` replaces matched words, and this rule matches none")
                .help("add `command`, `flags` or `args`");
        }
        if rule.keys.background == Some(true) && kind != ActionKind::Run {
            self.report(rule.node.key("background").key_span(), format!("`{kind}` can't be in the background"))
                .help("nobody waits for background work, so its answer would come too late to block, inject or gate; only `run` can be");
        }
        let (takes_timeout, takes_cwd) = match action {
            Action::Decide(..)
            | Action::Rewrite(_)
            | Action::Inject(TextSource::Text(_))
            | Action::Notify(TextSource::Text(_)) => (false, false),
            Action::Judge(_) | Action::Gate(Gate { check: Check::AffectedTests(_), .. }) => (true, false),
            _ => (true, true),
        };
        let takes_attempts = kind == ActionKind::Gate && rule.events.iter().any(|event| event.is_stop());
        for (key, applies) in [
            ("timeout", takes_timeout),
            ("cwd", takes_cwd),
            ("shell", takes_cwd),
            ("attempts", takes_attempts),
            ("cursor_event", kind == ActionKind::Script),
        ] {
            if !applies && let Some(node) = rule.node.get(key).or(here.get(key)) {
                self.report(node.key_span(), format!("`{key}` has no effect on this `{kind}`"));
            }
        }
    }

    fn template(&mut self, text: &str, node: Node, rule: EnclosingRule) -> Template {
        let template = Template(text.to_owned());
        let has_files = rule.conditions.any(&|condition| {
            let key = condition.key();
            key.granularity() == Granularity::Path || key.lists_files() || key == ConditionKey::Tool
        }) || rule.events.iter().all(|event| event.can(Ability::Calls) || event.is_stop());
        for (span, placeholder) in template.placeholders() {
            match placeholder {
                Placeholder::Field(name) if name.starts_with("git.") => {
                    let error = PatternError::new(format!("unknown placeholder `{name}`"), span);
                    self.report_within(node, text, error).suggest(name, NAMED.map(|(name, _)| name));
                }
                Placeholder::Field(_) | Placeholder::Branch => {}
                _ if rule.keys.rewrite.is_some() => {
                    let error =
                        PatternError::new("a rewrite takes only `{git.branch}` and payload fields", span);
                    self.report_within(node, text, error);
                }
                _ if placeholder.is_about_files() && !has_files => {
                    self.report_within(node, text, PatternError::new("this rule matches no files", span))
                        .help("add `changed` or `staged`");
                }
                _ => {}
            }
        }
        template
    }

    fn text_source(
        &mut self,
        value: &OrTable<String, RunTable>,
        node: Node,
        rule: EnclosingRule,
    ) -> TextSource {
        match value {
            OrTable::Short(text) => TextSource::Text(self.template(text, node, rule)),
            OrTable::Table(table) => TextSource::Output(self.command_spec(
                &table.run,
                table.timeout,
                table.cwd.as_ref(),
                node,
                rule,
            )),
        }
    }

    fn command_spec(
        &mut self,
        command: &str,
        timeout: Option<Timeout>,
        cwd: Option<&String>,
        node: Node,
        rule: EnclosingRule,
    ) -> CommandSpec {
        if command.trim().is_empty() {
            self.report(node.key("run").span(), "the command is empty");
        }
        let cwd_node = node.get("cwd").unwrap_or(rule.node.key("cwd"));
        CommandSpec {
            cursor_event: rule.keys.cursor_event,
            command: self.template(command, node.key("run"), rule),
            shell: rule.keys.shell.unwrap_or_default(),
            cwd: cwd.or(rule.keys.cwd.as_ref()).map(|cwd| self.template(cwd, cwd_node, rule)),
            timeout: self.timeout(timeout, node, rule),
        }
    }

    fn timeout(&mut self, inner: Option<Timeout>, node: Node, rule: EnclosingRule) -> Duration {
        let Some(Timeout(timeout)) = inner.or(rule.keys.timeout) else {
            return if rule.keys.gate.is_some() { GATE_TIMEOUT } else { COMMAND_TIMEOUT };
        };
        let is_awaited = rule.keys.background != Some(true);
        if is_awaited && let Some(event) = rule.events.iter().find(|event| timeout > event.hook_timeout()) {
            let limit = event.hook_timeout().as_secs();
            self.report(
                node.get("timeout").unwrap_or(rule.node.key("timeout")).span(),
                format!("hosts wait only {limit} s on {event}"),
            )
            .help("shorten the timeout, or `run` the command with `background = true`");
        }
        timeout
    }

    fn gate(&mut self, value: &OrTable<String, GateTable>, node: Node, rule: EnclosingRule) -> Gate {
        match value {
            OrTable::Short(name) => {
                if name != AFFECTED_TESTS {
                    self.report(node.span(), format!("unknown gate `{name}`"))
                        .help(format!("write \"{AFFECTED_TESTS}\", or for a command {{ run = {name:?} }}"));
                }
                Gate {
                    check: Check::AffectedTests(self.timeout(None, node, rule)),
                    reason: None,
                    attempts: rule.keys.attempts,
                }
            }
            OrTable::Table(table) => Gate {
                check: match table.run.as_str() {
                    AFFECTED_TESTS => Check::AffectedTests(self.timeout(table.timeout, node, rule)),
                    run => {
                        Check::Command(self.command_spec(run, table.timeout, table.cwd.as_ref(), node, rule))
                    }
                },
                reason: table.reason.as_ref().map(|reason| self.template(reason, node.key("reason"), rule)),
                attempts: table.attempts.or(rule.keys.attempts),
            },
        }
    }

    fn judge(
        &mut self,
        value: &OrTable<String, JudgeTable>,
        node: Node,
        rule: EnclosingRule,
    ) -> Option<Judge> {
        if !rule.events.iter().all(|event| event.is_stop())
            || !rule.conditions.0.is_empty()
            || rule.node.get("once").is_some()
        {
            self.report(node.key_span(), "`judge` works on Stop or SubagentStop, without other conditions")
                .help("it becomes an entry of the host's own, which rulehook can't filter");
        }
        let (prompt, agent, timeout) = match value {
            OrTable::Short(prompt) => (prompt, false, None),
            OrTable::Table(JudgeTable { prompt: Some(prompt), agent: None, timeout }) => {
                (prompt, false, *timeout)
            }
            OrTable::Table(JudgeTable { prompt: None, agent: Some(prompt), timeout }) => {
                (prompt, true, *timeout)
            }
            OrTable::Table(_) => {
                self.report(node.span(), "expected either `prompt` or `agent` here");
                return None;
            }
        };
        Some(Judge {
            prompt: prompt.clone(),
            agent,
            timeout: timeout.or(rule.keys.timeout).map(|timeout| timeout.0),
        })
    }
}
