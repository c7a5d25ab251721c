//! The phases of answering one event.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{approvals, notices, probe};
use crate::approval;
use crate::audit::{self, LoggedHit, Record};
use crate::config::trust::Trust;
use crate::config::{self, LayerPaths};
use crate::decision::EvaluatedEvent;
use crate::engine;
use crate::event::{Answer, Event, EventName, Verdict};
use crate::execute::{self, Execution, Executor, background, own_runs};
use crate::paths::AbsPath;
use crate::placeholders;
use crate::rules::Scope;
use crate::session::{Session, Tracker};
use crate::system::SystemFacts;

/// The share of the hook's timeout that actions may use. The rest is for ending them and answering.
const ACTION_TIME_SHARE: f32 = 0.9;

/// How long SessionEnd waits for background commands. By default, the host gives that hook about 1.5 s in all.
const BACKGROUND_TIMEOUT: Duration = Duration::from_millis(1200);

pub fn respond(event: &mut Event, started: Instant) -> Answer {
    // 1. Load the session and the rules.
    debug_log!("{} from {} in {}, session {}", event.name, event.host, event.cwd, event.session);
    let session = &Session::of_event(event);
    let layers = config::load(&layer_paths(event, session));
    debug_log!("rules: {:?}", layers.iter().map(|layer| &layer.files).collect::<Vec<_>>());
    let trust = Trust::in_session(event.host, start_directories(event, session));
    trust.clone().give_consent();
    let facts = &SystemFacts::new(trust, Some(session)).with_undo_of(&layers);
    let mut record = Record::of_event(event, &layers);
    let mut warnings = notices::rule_changes(event, &layers, session);
    warnings.extend(probe::delay(event.name));

    // 2. Bring the session up to date.
    let tracker = Tracker { session, event, layers: &layers, facts };
    warnings.extend(tracker.begin_event());

    // 3. Match the rules, save what the call would destroy, and set aside what the user has approved.
    let mut evaluation = engine::evaluate_quickly(&layers, event, facts);
    let may_run = evaluation.verdict() != Some(Verdict::Deny) || approval::is_waiting(event);
    if may_run && evaluation.has_skipped_losses {
        evaluation = engine::evaluate(&layers, event, facts);
    }
    warnings.extend_from_slice(&evaluation.warnings);
    if may_run {
        let question = tracker.save_targets(&evaluation);
        evaluation.refusals.extend(question);
    }
    let approved = approvals::lift(event, &layers, &mut evaluation, &mut warnings);
    execute::waive_gates(event, &layers, &approved, session);
    let evaluated = EvaluatedEvent { event, layers: &layers, evaluation: &evaluation };
    warnings.extend(notices::untrusted_rules(&evaluation, session));
    warnings.extend(tracker.record_finished_calls(&evaluation));

    // 4. Decide, and then run the actions. Scripts and gates can make the verdict stricter.
    let decision = placeholders::decide(evaluated, facts, session, &mut warnings);
    let deadline = started + event.name.hook_timeout().mul_f32(ACTION_TIME_SHARE);
    let Execution { mut answer, actions, warnings: action_warnings } =
        Executor { evaluated, facts, session, record: &record, deadline }.execute(decision);
    warnings.extend(action_warnings);
    answer.context.extend(own_runs::advice(evaluated, facts, session));
    own_runs::credit(evaluated, facts);
    if evaluation.rewritten.is_none() {
        guard_script_rewrite(evaluated, facts, session, &mut answer, &mut warnings);
    }

    // 5. Record the call in the session, now that the verdict is final.
    debug_log!("verdict: {:?}", answer.verdict());
    warnings.extend(tracker.end_event(&evaluation, answer.verdict()));
    tracker.report_losses(&mut answer);
    if event.name == EventName::SessionEnd {
        background::wait(session, started + BACKGROUND_TIMEOUT);
    }

    // 6. Answer, and log the event.
    answer.notices.extend(warnings.iter().map(|warning| format!("rulehook: {warning}")));
    for (hit, action) in evaluation.hits.iter().zip(actions) {
        record.hits.push(LoggedHit::new(hit).with_result(action.result, action.elapsed));
    }
    record.hits.extend(approved.iter().map(|hit| LoggedHit { approved: true, ..LoggedHit::new(hit) }));
    approvals::offer(event, &layers, &evaluation, &record, &mut answer);
    answer.is_unattended = answer.verdict() == Some(Verdict::Ask)
        && approvals::refuses_questions(event, &layers, &evaluation, facts);
    record.observed = evaluation.observed.iter().map(LoggedHit::new).collect();
    record.may_write = event.name == EventName::PreToolUse
        && evaluation.may_write
        && answer.verdict() != Some(Verdict::Deny);
    record.take_inputs(event);
    record.micros = started.elapsed().as_micros() as u64;
    log(record, event, &mut answer);
    // The process is about to end, and freeing the rules piece by piece would only hold up the agent.
    std::mem::forget(layers);
    answer
}

/// The directories in which the user started the host. A `cd` by the agent must not change which project is open.
fn start_directories(event: &Event, session: &Session) -> Vec<PathBuf> {
    if !event.roots.is_empty() {
        return event.roots.iter().map(AbsPath::to_native).collect();
    }
    session.first_directory().or_else(|| AbsPath::new(&event.cwd)).iter().map(AbsPath::to_native).collect()
}

fn layer_paths(event: &Event, session: &Session) -> LayerPaths {
    // At a stop, also load the rules of every project in which the session wrote files.
    let written = if event.name.is_stop() { session.written_trees() } else { Vec::new() };
    let find = |roots: &[AbsPath]| {
        let roots: Vec<_> = roots.iter().chain(&written).map(ToString::to_string).collect();
        LayerPaths::find(&event.cwd, &roots)
    };
    // Not every host says where it was started. Fall back to the session's first project, so a `cd` keeps its rules.
    let Some(first_project) = session.first_project() else { return find(&event.roots) };
    if !event.roots.is_empty() {
        let paths = find(&event.roots);
        if paths.locations.iter().any(|location| location.scope == Scope::Project) {
            return paths;
        }
    }
    find(&[first_project])
}

/// Checks a command that a script has rewritten against the guards, as is done when a rule rewrites a command.
fn guard_script_rewrite(
    original: EvaluatedEvent,
    facts: &SystemFacts,
    session: &Session,
    answer: &mut Answer,
    warnings: &mut Vec<String>,
) {
    let Some(text) = &answer.rewritten else { return };
    let event = original.event.with_shell_text(text);
    let mut evaluation = engine::evaluate(original.layers, &event, facts);
    warnings.extend_from_slice(&evaluation.warnings);
    evaluation.hits.retain(|hit| hit.rule.action.kind().is_guard());
    let evaluated = EvaluatedEvent { event: &event, layers: original.layers, evaluation: &evaluation };
    for rule in evaluated.matched_rules() {
        execute::mark_fired(rule, session);
    }
    if let Some(decision) = placeholders::decide(evaluated, facts, session, warnings) {
        if decision.verdict == Verdict::Deny {
            answer.rewritten = None;
        }
        answer.decide(decision.verdict, decision.reason);
    }
}

fn log(record: Record, event: &Event, answer: &mut Answer) {
    let Err(error) = audit::append(record.with_answer(answer)) else { return };
    debug_log!("can't write the audit log: {error}");
    // The user should hear of a full disk, but not on every call.
    if answer.decision.is_some() || matches!(event.name, EventName::SessionStart | EventName::Stop) {
        answer.notices.push(format!("rulehook: can't write the audit log: {error}"));
    }
}
