//! Checks and compiles a rule's action.

use std::time::Duration;

use strum::VariantNames;

use super::reader::{At, Reader};
use crate::event::{EventName, Verdict};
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
struct Owner<'a> {
    keys: &'a ActionKeys,
    at: At<'a>,
    events: &'a [EventName],
    conditions: &'a Conditions,
}

impl Reader<'_> {
    /// The action in the table at `at`, if it has a sound one.
    pub fn action(&mut self, at: At, events: &[EventName], conditions: &Conditions) -> Option<Action> {
        let keys: ActionKeys = self.read(at);
        let mut written = at.entries().filter(|(key, _)| ActionKind::VARIANTS.contains(key));
        let (first, here) = written.next()?;
        for (key, at) in written {
            self.report(at.key_span(), format!("a rule has one action, and this one has `{first}` already"))
                .help(format!("give `{key}` a rule of its own"));
        }
        if matches!(first, "deny" | "ask")
            && let Some(problem) = self.problems.iter_mut().rfind(|problem| problem.span == here.span())
        {
            problem.help(format!(r#"give the reason that the model reads: {first} = "why""#));
        }
        let owner = Owner { keys: &keys, at, events, conditions };
        let action = match first.parse().ok()? {
            ActionKind::Deny => {
                Action::Decide(Verdict::Deny, self.template(keys.deny.as_ref()?, here, owner))
            }
            ActionKind::Ask => Action::Decide(Verdict::Ask, self.template(keys.ask.as_ref()?, here, owner)),
            ActionKind::Allow => {
                Action::Decide(Verdict::Allow, self.template(&keys.allow.as_ref()?.0, here, owner))
            }
            ActionKind::Rewrite => Action::Rewrite(self.template(keys.rewrite.as_ref()?, here, owner)),
            ActionKind::Inject => Action::Inject(self.wording(keys.inject.as_ref()?, here, owner)),
            ActionKind::Notify => Action::Notify(self.wording(keys.notify.as_ref()?, here, owner)),
            ActionKind::Run => {
                let shell = self.shell(keys.run.as_ref()?, None, None, here, owner);
                if keys.background == Some(true) { Action::Background(shell) } else { Action::Run(shell) }
            }
            ActionKind::Gate => Action::Gate(self.gate(keys.gate.as_ref()?, here, owner)),
            ActionKind::Script => Action::Script(self.shell(keys.script.as_ref()?, None, None, here, owner)),
            ActionKind::Judge => Action::Judge(self.judge(keys.judge.as_ref()?, here, owner)?),
        };
        self.check_fit(&action, here, owner);
        Some(action)
    }

    /// Reports what in the rest of the rule keeps `action` from ever working.
    fn check_fit(&mut self, action: &Action, here: At, owner: Owner) {
        let kind = action.kind();
        self.require(kind.required_ability(), owner.events, here, &format!("can't carry `{kind}`"));
        let names_words = |condition: &_| {
            matches!(
                ConditionKey::from(condition),
                ConditionKey::Command | ConditionKey::Flags | ConditionKey::Args
            )
        };
        if kind == ActionKind::Rewrite && !owner.conditions.every_branch_has(&names_words) {
            self.report(here.key_span(), "`rewrite` replaces matched words, and this rule matches none")
                .help("add `command`, `flags` or `args`");
        }
        if owner.keys.background == Some(true) && kind != ActionKind::Run {
            self.report(owner.at.key("background").key_span(), format!("`{kind}` can't be in the background"))
                .help("nobody waits for background work, so its answer would come too late to block, inject or gate; only `run` can be");
        }
        let (times, moves) = match action {
            Action::Decide(..)
            | Action::Rewrite(_)
            | Action::Inject(TextSource::Text(_))
            | Action::Notify(TextSource::Text(_)) => (false, false),
            Action::Judge(_) | Action::Gate(Gate { check: Check::AffectedTests(_), .. }) => (true, false),
            _ => (true, true),
        };
        let counts = kind == ActionKind::Gate && owner.events.iter().any(|event| event.is_stop());
        for (key, applies) in [("timeout", times), ("cwd", moves), ("attempts", counts)] {
            if let Some(at) = owner.at.get(key).or(here.get(key)).filter(|_| !applies) {
                self.report(at.key_span(), format!("`{key}` has no effect on this `{kind}`"));
            }
        }
    }

    fn template(&mut self, text: &str, at: At, owner: Owner) -> Template {
        let template = Template(text.to_owned());
        let has_files =
            owner.conditions.any(&|condition| {
                let key = condition.key();
                key.granularity() == Granularity::Path
                    || matches!(key, ConditionKey::Changed | ConditionKey::Staged | ConditionKey::Tool)
            }) || owner.events.iter().all(|event| event.can(crate::event::Ability::Calls) || event.is_stop());
        for (span, placeholder) in template.placeholders() {
            match placeholder {
                Placeholder::Field(name) if name.starts_with("git.") => {
                    let error = PatternError::new(format!("unknown placeholder `{name}`"), span);
                    self.report_within(at, text, error).suggest(name, NAMED.map(|(name, _)| name));
                }
                Placeholder::Field(_) | Placeholder::Branch => {}
                _ if owner.keys.rewrite.is_some() => {
                    let error =
                        PatternError::new("a rewrite takes only `{git.branch}` and payload fields", span);
                    self.report_within(at, text, error);
                }
                _ if placeholder.is_about_files() && !has_files => {
                    self.report_within(at, text, PatternError::new("this rule matches no files", span))
                        .help("add `changed` or `staged`");
                }
                _ => {}
            }
        }
        template
    }

    fn wording(&mut self, value: &OrTable<String, RunTable>, at: At, owner: Owner) -> TextSource {
        match value {
            OrTable::Short(text) => TextSource::Text(self.template(text, at, owner)),
            OrTable::Table(table) => {
                TextSource::Output(self.shell(&table.run, table.timeout, table.cwd.as_ref(), at, owner))
            }
        }
    }

    fn shell(
        &mut self,
        command: &str,
        timeout: Option<Timeout>,
        cwd: Option<&String>,
        at: At,
        owner: Owner,
    ) -> CommandSpec {
        if command.trim().is_empty() {
            self.report(at.key("run").span(), "the command is empty");
        }
        let cwd_at = at.get("cwd").unwrap_or(owner.at.key("cwd"));
        CommandSpec {
            command: self.template(command, at.key("run"), owner),
            cwd: cwd.or(owner.keys.cwd.as_ref()).map(|cwd| self.template(cwd, cwd_at, owner)),
            timeout: self.timeout(timeout, at, owner),
        }
    }

    fn timeout(&mut self, inner: Option<Timeout>, at: At, owner: Owner) -> Duration {
        let Some(Timeout(timeout)) = inner.or(owner.keys.timeout) else {
            return if owner.keys.gate.is_some() { GATE_TIMEOUT } else { COMMAND_TIMEOUT };
        };
        let waited_for = owner.events.iter().filter(|_| owner.keys.background != Some(true));
        if let Some(event) = waited_for.copied().find(|event| timeout > event.hook_timeout()) {
            let limit = event.hook_timeout().as_secs();
            self.report(
                at.get("timeout").unwrap_or(owner.at.key("timeout")).span(),
                format!("hosts wait only {limit} s on {event}"),
            )
            .help("shorten the timeout, or `run` the command with `background = true`");
        }
        timeout
    }

    fn gate(&mut self, value: &OrTable<String, GateTable>, at: At, owner: Owner) -> Gate {
        match value {
            OrTable::Short(name) => {
                if name != AFFECTED_TESTS {
                    self.report(at.span(), format!("unknown gate `{name}`"))
                        .help(format!("write \"{AFFECTED_TESTS}\", or for a command {{ run = {name:?} }}"));
                }
                Gate {
                    check: Check::AffectedTests(self.timeout(None, at, owner)),
                    reason: None,
                    attempts: owner.keys.attempts,
                }
            }
            OrTable::Table(table) => Gate {
                check: match table.run.as_str() {
                    AFFECTED_TESTS => Check::AffectedTests(self.timeout(table.timeout, at, owner)),
                    run => Check::Command(self.shell(run, table.timeout, table.cwd.as_ref(), at, owner)),
                },
                reason: table.reason.as_ref().map(|reason| self.template(reason, at.key("reason"), owner)),
                attempts: table.attempts.or(owner.keys.attempts),
            },
        }
    }

    fn judge(&mut self, value: &OrTable<String, JudgeTable>, at: At, owner: Owner) -> Option<Judge> {
        if !owner.events.iter().all(|event| event.is_stop())
            || !owner.conditions.0.is_empty()
            || owner.at.get("once").is_some()
        {
            self.report(at.key_span(), "`judge` works on Stop or SubagentStop, without other conditions")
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
                self.report(at.span(), "expected either `prompt` or `agent` here");
                return None;
            }
        };
        Some(Judge {
            prompt: prompt.clone(),
            agent,
            timeout: timeout.or(owner.keys.timeout).map(|timeout| timeout.0),
        })
    }
}
