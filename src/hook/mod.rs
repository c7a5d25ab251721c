//! `rulehook hook`: one payload in, one answer out.
//!
//! Hosts let a call through when its hook crashes, hangs or prints one stray byte. So every path
//! here ends in a valid answer, and before a tool any failure of ours is a question to the user.

mod handover;
pub mod probe;
mod turn;
mod watch;
mod writes;

use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

pub use self::watch::wanted;
use crate::audit::{self, Record};
use crate::config::{self, LayerPaths};
use crate::engine::{self, Evaluation};
use crate::event::{Ability, Answer, Event, EventName, Verdict};
use crate::execute::{self, ExecutionResult, Executor, background};
use crate::host::{self, DecodeError};
use crate::rules::{Layer, Scope};
use crate::session::Session;
use crate::system::{Scans, SystemFacts};

/// The share of an entry's timeout that actions may use; the rest is for ending them and answering.
const USABLE_SHARE: f32 = 0.9;

/// Without a timeout of its own, SessionEnd has about 1.5 s in all.
const BACKGROUND_WAIT: Duration = Duration::from_millis(1200);

/// The answer to `payload`, in its host's format. Fails only if no host can be told from it.
pub fn answer(payload: &[u8]) -> Result<String, DecodeError> {
    let started = Instant::now();
    let mut request = host::decode(payload)?;
    let answer = match (&request.fault, &mut request.event) {
        (Some(fault), event) => unchecked(event.as_ref(), fault),
        (None, Some(event)) => panic::catch_unwind(AssertUnwindSafe(|| respond(event, started)))
            .unwrap_or_else(|panic| {
                let cause = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                unchecked(
                    Some(event),
                    &format!("a bug kept it from checking this ({})", cause.unwrap_or("a panic")),
                )
            }),
        (None, None) => Answer::default(),
    };
    Ok(request.render(&answer))
}

/// The answer when an event could not be judged.
fn unchecked(event: Option<&Event>, cause: &str) -> Answer {
    let message = format!("rulehook: {cause}.");
    let mut answer = Answer { notices: vec![message.clone()], ..Answer::default() };
    if event.is_none_or(|event| event.name.can(Ability::Ask)) {
        answer.decide(Verdict::Ask, message);
    }
    if let Some(event) = event {
        // The user hears of the cause either way.
        let _ = audit::append(with_answer(execute::record_of(event, &[]), &answer));
    }
    answer
}

fn respond(event: &mut Event, started: Instant) -> Answer {
    let mut world = SystemFacts::new(event.host, Session::open(&event.session));
    world.scans = Scans::new(event.agent_id.clone(), turn::follows_work(event));
    let layers = config::load(&places(event, &world.session));
    let mut record = execute::record_of(event, &layers);
    let mut notices = watch::changes(event, &layers, &world.session);
    notices.extend(probe::delay(event.name));
    if !layers.is_empty() {
        turn::begin(event, &layers, &world);
    }

    let outcome = world.bounded(|| engine::evaluate(&layers, event, &world));
    if world.scans.follows_work {
        writes::announce(event, &outcome, &layers, &world);
    }
    let deadline = started + event.name.hook_timeout().mul_f32(USABLE_SHARE);
    let ExecutionResult { mut answer, hits, .. } =
        Executor { event, layers: &layers, outcome: &outcome, world: &world, record: &record, deadline }
            .perform();
    judge_scripted_rewrite(event, &layers, &outcome, &world, &mut answer);
    // A call is announced last, so that one that is refused or held by a gate is not in flight.
    if !world.scans.follows_work && answer.verdict() != Some(Verdict::Deny) {
        writes::announce(event, &outcome, &layers, &world);
    }
    writes::end_batch(event, &world);
    if event.name == EventName::SessionEnd {
        background::wait(&world.session, started + BACKGROUND_WAIT);
    }

    notices.extend(watch::untrusted(&outcome, &world.session));
    notices.extend(world.take_faults());
    answer.notices.extend(notices.into_iter().map(|notice| format!("rulehook: {notice}")));
    take_inputs(event, &mut record);
    let record =
        Record { hits, micros: started.elapsed().as_micros() as u64, ..with_answer(record, &answer) };
    // The process is about to end, and freeing the rules piece by piece would only hold up the agent.
    std::mem::forget(layers);
    // A full disk is worth a word, but not one on every call.
    if let Err(error) = audit::append(record)
        && (answer.decision.is_some() || matches!(event.name, EventName::SessionStart | EventName::Stop))
    {
        answer.notices.push(format!("rulehook: can't write the audit log: {error}"));
    }
    answer
}

fn places(event: &Event, session: &Session) -> LayerPaths {
    // Not every host says where it was started, and a `cd` must not shed that project's rules.
    let state = session.state();
    // At a stop, every project that the session wrote in has its say.
    let written: Vec<String> =
        state.activity.written_trees().filter(|_| event.name.is_stop()).cloned().collect();
    let find = |roots: &[String]| LayerPaths::find(&event.cwd, &[roots, &written].concat());
    let from_first_sight = || find(state.root.as_slice());
    if event.roots.is_empty() {
        return from_first_sight();
    }
    let places = find(&event.roots.iter().map(ToString::to_string).collect::<Vec<_>>());
    let has_project = places.locations.iter().any(|location| location.scope == Scope::Project);
    if has_project || state.root.is_none() { places } else { from_first_sight() }
}

/// A script's rewrite must get past the guards, like a rule's.
fn judge_scripted_rewrite(
    event: &Event,
    layers: &[Layer],
    outcome: &Evaluation,
    world: &SystemFacts,
    answer: &mut Answer,
) {
    let Some(text) = answer.rewritten.as_ref().filter(|_| outcome.rewritten.is_none()) else { return };
    let event = event.with_shell_text(text);
    let mut again = world.bounded(|| engine::evaluate(layers, &event, world));
    again.hits.retain(|hit| hit.rule.action.kind().is_guard());
    let stage = Executor {
        event: &event,
        layers,
        outcome: &again,
        world,
        record: &Record::default(),
        deadline: Instant::now(),
    };
    if let Some(decision) = stage.perform().answer.decision {
        answer.decide(decision.verdict, decision.reason);
        answer.rewritten.take_if(|_| decision.verdict == Verdict::Deny);
    }
}

/// Moves the prompt and the calls' inputs, which can be large, from the event to its record.
fn take_inputs(event: &mut Event, record: &mut Record) {
    record.prompt = event.prompt.take();
    for (call, input) in record.calls.iter_mut().zip(event.take_inputs()) {
        call.input = input;
    }
}

fn with_answer(record: Record, answer: &Answer) -> Record {
    Record {
        verdict: answer.verdict(),
        reason: answer.decision.as_ref().map(|decision| decision.reason.clone()),
        rewritten: answer.rewritten.clone(),
        notices: answer.notices.clone(),
        ..record
    }
}
