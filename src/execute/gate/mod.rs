//! `gate`: blocks a stop or a tool call until a check passes.

mod affected_tests;
mod command;
mod commit;
pub mod own_runs;
mod sites;

use std::{fmt, io};

use self::commit::Commit;
use self::sites::{CheckSite, Pending};
use super::stop::{self, StopBlock};
use super::{ActionContext, ActionOutput, Execution, Executor};
use crate::action_result::{ActionResult, Status};
use crate::audit::{self, LoggedHit, Record};
use crate::checkpoint::TreeRecord;
use crate::decision::RuleContext;
use crate::engine::MatchedRule;
use crate::event::{Event, EventName, Verdict};
use crate::git::Change;
use crate::rules::{Action, Check, Gate, Layer};
use crate::session::{Key, Session};
use crate::text::{printable, shorten};

const MAX_NAME_BYTES: usize = 120;

/// What came of a check at one site, or at all of them.
#[derive(Debug)]
struct CheckReport {
    result: ActionResult,
    /// One line for the user.
    summary: String,
    /// Other messages for the user, which are shown whatever the result.
    notices: Vec<String>,
    /// The check started a process, which may have left files behind.
    has_run: bool,
}

impl CheckReport {
    fn new(status: Status, detail: impl Into<String>) -> Self {
        let result = ActionResult::new(status, detail);
        Self { result, summary: String::new(), notices: Vec::new(), has_run: false }
    }

    fn not_verified(cause: impl fmt::Display) -> Self {
        Self::new(Status::NotVerified, format!("Not verified: {cause}."))
    }

    fn not_copied(error: &io::Error) -> Self {
        Self::not_verified(format!("can't copy what would be committed: {error}"))
    }

    /// Adds `note` to what the model is told of a check that did not pass.
    fn with_note(mut self, note: &str) -> Self {
        if self.result.status > Status::Passed {
            self.result.detail = format!("{}\n{note}", self.result.detail.trim_end());
        }
        self
    }

    /// Adds the report of another site. Only the texts of the worst status are kept.
    fn merge(&mut self, other: Self) {
        let join = |first: &str, second: &str| format!("{first}\n{second}").trim().to_owned();
        if other.result.status > self.result.status {
            self.result.status = other.result.status;
            self.result.detail = other.result.detail;
            self.summary = other.summary;
        } else if other.result.status == self.result.status {
            self.result.detail = join(&self.result.detail, &other.result.detail);
            self.summary = join(&self.summary, &other.summary);
        }
        self.result.changed.extend(other.result.changed);
        self.result.ran.extend(other.result.ran);
        self.result.failed.extend(other.result.failed);
        self.result.timed_out |= other.result.timed_out;
        self.notices.extend(other.notices);
    }
}

pub(super) fn run(context: &ActionContext, gate: &Gate, verdict_so_far: Option<Verdict>) -> ActionOutput {
    if let Some(why) = reason_to_skip(context, verdict_so_far) {
        return ActionResult::new(Status::Skipped, why).into();
    }
    let rule = context.rule;
    let CheckReport { result, summary, mut notices, .. } = check_all_sites(context, &gate.check);
    let preface =
        gate.reason.as_ref().map(|reason| context.placeholders.text(reason) + "\n").unwrap_or_default();
    let reason = rule.with_rule_id(&format!("{preface}{}", result.detail));
    let mut output = ActionOutput::default();
    match result.status {
        Status::Skipped => {}
        Status::Passed if summary.is_empty() => {}
        Status::Passed => notices.push(summary),
        Status::Weakened if !claim_weakened_tests(context, &result) => {
            notices.push(if summary.is_empty() { result.detail.clone() } else { summary });
        }
        _ if !rule.event.name.is_stop() => output.answer.decide(Verdict::Deny, reason),
        Status::Failed | Status::Weakened => {
            output.stop_blocks.push(StopBlock::until_fixed(reason, gate.attempts))
        }
        _ => {
            // Tell the model about a timeout, since its edit may have caused a hang. Other causes, such as a missing
            // runner, are not its fault.
            if result.timed_out {
                output.stop_blocks.push(StopBlock::once_a_turn(reason));
            }
            notices.push(result.detail.clone());
        }
    }
    output.answer.notices = notices.iter().map(|notice| rule.with_rule_id(notice)).collect();
    ActionOutput { result: Some(result), ..output }
}

fn reason_to_skip(context: &ActionContext, verdict_so_far: Option<Verdict>) -> Option<&'static str> {
    let ActionContext { rule, session, .. } = context;
    if !rule.event.name.is_stop() {
        return (verdict_so_far == Some(Verdict::Deny)).then_some("the call is refused anyway");
    }
    let is_read_only = rule.event.name == EventName::SubagentStop && session.is_read_only_agent();
    if is_read_only || !session.is_gate_due(session_key(*rule)) {
        return Some("nothing could have been written since the last check");
    }
    stop::exemption(rule.event)
}

fn check_all_sites(context: &ActionContext, check: &Check) -> CheckReport {
    // Scan every working tree before running any check, since a check in one tree may write files in another.
    let sites = sites::find(context, check);
    let pending: Vec<_> = sites.iter().map(|site| sites::pending(context, site)).collect();
    let mut all = CheckReport::new(Status::Skipped, "");
    for (site, pending) in sites.iter().zip(&pending) {
        all.merge(match pending {
            Ok(pending) => Checker { context, site, pending: pending.as_ref() }.check(check),
            Err(error) => CheckReport::not_verified(error),
        });
    }
    if all.result.status != Status::Passed {
        return all;
    }
    for pending in pending.iter().flatten().flatten() {
        // Written files whose changes can't be seen matter only to the test gate, which selects by changes. A command
        // gate runs on everything anyway.
        let unfollowed = pending.unfollowed.first().filter(|_| matches!(check, Check::AffectedTests(_)));
        record_pass(context, pending, unfollowed.is_some());
        if let Some(path) = unfollowed {
            let cause = format!("{} is in an ignored directory too large to follow", short_name(path));
            all.merge(CheckReport::not_verified(cause));
        }
    }
    all
}

/// Runs a gate's check at one site.
#[derive(Clone, Copy)]
struct Checker<'a> {
    context: &'a ActionContext<'a>,
    site: &'a CheckSite,
    /// The session's untested edits at the site. `None` outside a repository.
    pending: Option<&'a Pending>,
}

impl Checker<'_> {
    fn check(self, check: &Check) -> CheckReport {
        let Self { context, site, pending } = self;
        let commits = match commit::find(context, check, site) {
            Ok(commits) => commits,
            Err(error) => return CheckReport::not_verified(error),
        };
        let mut report = match check {
            _ if !commits.is_empty() => self.check_commits(check, &commits),
            Check::Command(command) => self.run_command(command),
            Check::AffectedTests(timeout) => self.test_edits(*timeout),
        };
        if let Some(pending) = pending {
            if commits.is_empty() {
                report.result.changed = changed_paths(&pending.changes);
            }
            if report.has_run {
                for root in pending.edits.keys() {
                    context.session.record_check_output(root);
                }
            }
        }
        if !site.is_own_project(context) {
            for text in [&mut report.result.detail, &mut report.summary] {
                if !text.is_empty() {
                    *text = format!("In {}: {text}", printable(&site.anchor));
                }
            }
        }
        report
    }

    fn check_commits(self, check: &Check, commits: &[Commit]) -> CheckReport {
        let mut all = CheckReport::new(Status::Skipped, "");
        for commit in commits {
            let mut report = match check {
                Check::Command(command) if commit.left_out.is_empty() => self.run_command(command),
                Check::Command(command) => self.run_command_in_copy(commit, command),
                Check::AffectedTests(timeout) => self.test_commit(commit, *timeout),
            };
            report.result.changed = changed_paths(&commit.changes);
            all.has_run |= report.has_run;
            all.merge(report);
        }
        all
    }
}

fn changed_paths(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| change.path.to_string()).collect()
}

fn short_name(name: &str) -> String {
    printable(&shorten(name, MAX_NAME_BYTES)).into_owned()
}

/// Records that the edits passed. If recording fails, the edits stay pending and are simply checked again.
fn record_pass(context: &ActionContext, pending: &Pending, reports_unfollowed: bool) {
    let session = context.session.id();
    for (root, edits) in &pending.edits {
        let record = TreeRecord::of(root);
        if !edits.is_empty()
            && let Err(error) = record.note_pass(session, &sites::gate_name(context), edits)
        {
            debug_log!("can't record a gate's pass in {root}: {error}");
        }
        if reports_unfollowed && let Err(error) = record.forget_unfollowed(session) {
            debug_log!("can't clear the unfollowed files of {root}: {error}");
        }
    }
}

/// Marks the switched-off tests in `result` as reported to the model. Returns whether any of them is new.
fn claim_weakened_tests(context: &ActionContext, result: &ActionResult) -> bool {
    let tests = if result.failed.is_empty() { std::slice::from_ref(&result.detail) } else { &result.failed };
    let keys: Vec<Key> = tests.iter().map(|test| Key::Weakened { rule: context.rule.id(), test }).collect();
    context.session.claim_any(&keys)
}

/// Logs that the check has begun, so that an interrupted check leaves a record. Each gate logs this once.
fn log_start(context: &ActionContext) {
    context.start_logged.call_once(|| {
        let result = Some(ActionResult::new(Status::Started, ""));
        let hits = vec![LoggedHit { result, ..LoggedHit::new(context.rule.hit) }];
        if let Err(error) = audit::append(Record { id: Record::new().id, hits, ..context.record.clone() }) {
            debug_log!("can't log the start of a gate: {error}");
        }
    });
}

/// Marks the gates that gave their final result at this stop. They are skipped until the next write.
pub(super) fn mark_finished(executor: &Executor, execution: &Execution) {
    let is_blocked = execution.answer.verdict() == Some(Verdict::Deny);
    for (rule, action) in executor.evaluated.matched_rules().zip(&execution.actions) {
        let (Action::Gate(_), Some(result)) = (&rule.hit.rule.action, &action.result) else { continue };
        let will_retry = is_blocked && matches!(result.status, Status::Failed | Status::Weakened);
        if result.status != Status::Skipped && !will_retry {
            executor.session.finish_gate(session_key(rule));
        }
    }
}

/// Marks the gates as finished after the user has approved a stop with `rulehook allow`, so that they don't run again
/// until the next write.
pub fn waive_gates(event: &Event, layers: &[Layer], approved: &[MatchedRule], session: &Session) {
    for hit in approved.iter().filter(|_| event.name.is_stop()) {
        session.finish_gate(gate_key(event, &layers[hit.layer], hit));
    }
}

fn session_key(rule: RuleContext<'_>) -> Key<'_> {
    gate_key(rule.event, rule.layer, rule.hit)
}

fn gate_key<'a>(event: &Event, layer: &'a Layer, hit: &'a MatchedRule) -> Key<'a> {
    let is_subagent_stop = event.name == EventName::SubagentStop;
    Key::Gate { rule: &hit.rule.id, anchor: &layer.anchor, is_subagent_stop }
}
