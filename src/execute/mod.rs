//! Runs the actions of the rules that matched: messages, commands, scripts and gates.
//!
//! Each action reads an [`ActionContext`] and returns an [`ActionOutput`]. The executor merges those.

pub mod background;
mod gate;
mod invocation;
mod message;
mod quoting;
mod run;
mod stop;

use std::sync;
use std::time::{Duration, Instant};

pub use self::gate::{own_runs, waive_gates};
use self::stop::StopBlock;
use crate::action_result::{ActionResult, Status};
use crate::audit::Record;
use crate::decision::{EvaluatedEvent, RuleContext};
use crate::engine::Facts;
use crate::event::{Answer, Decision, Verdict};
use crate::placeholders::Placeholders;
use crate::rules::{Action, Layer, Once};
use crate::session::{Key, Session};

pub struct Executor<'a> {
    pub evaluated: EvaluatedEvent<'a>,
    pub facts: &'a dyn Facts,
    pub session: &'a Session,
    /// The event's record in the audit log, which the records of gates and background commands copy.
    pub record: &'a Record,
    /// When the answer is due.
    pub deadline: Instant,
}

#[derive(Debug, Default)]
pub struct Execution {
    pub answer: Answer,
    /// One entry for each rule that matched, in the order of the evaluation's hits.
    pub actions: Vec<ExecutedAction>,
    pub warnings: Vec<String>,
}

#[derive(Debug)]
pub struct ExecutedAction {
    /// `None` for an action that has nothing to run.
    pub result: Option<ActionResult>,
    pub elapsed: Duration,
}

/// What one rule's action may read.
struct ActionContext<'a> {
    rule: RuleContext<'a>,
    placeholders: Placeholders<'a>,
    layers: &'a [Layer],
    facts: &'a dyn Facts,
    session: &'a Session,
    record: &'a Record,
    deadline: Instant,
    start_logged: sync::Once,
}

/// What one rule's action produced.
#[derive(Default)]
struct ActionOutput {
    result: Option<ActionResult>,
    answer: Answer,
    stop_blocks: Vec<StopBlock>,
}

impl From<ActionResult> for ActionOutput {
    fn from(result: ActionResult) -> Self {
        Self { result: Some(result), ..Self::default() }
    }
}

impl Executor<'_> {
    /// Runs the actions in rule order. `decision` is the verdict so far, from the rules that run no command.
    pub fn execute(&self, decision: Option<Decision>) -> Execution {
        let Self { evaluated, facts, session, record, deadline } = *self;
        let answer =
            Answer { decision, rewritten: evaluated.evaluation.rewritten.clone(), ..Answer::default() };
        let mut execution = Execution { answer, ..Execution::default() };
        let mut stop_blocks = Vec::new();
        for (index, rule) in evaluated.matched_rules().enumerate() {
            let started = Instant::now();
            let placeholders = Placeholders::new(rule, facts, session);
            let context = ActionContext {
                rule,
                placeholders,
                layers: evaluated.layers,
                facts,
                session,
                record,
                deadline,
                start_logged: sync::Once::new(),
            };
            let output = run_action(&context, execution.answer.verdict());
            let status = output.result.as_ref().map(|result| result.status);
            debug_log!("rule {}: {}, result {status:?}", rule.id(), rule.hit.rule.action.kind());
            if counts_as_fired(&rule.hit.rule.action, status) {
                mark_fired(rule, session);
            }
            merge(&mut execution.answer, output.answer);
            stop_blocks.extend(output.stop_blocks.into_iter().map(|block| (index, block)));
            execution.warnings.extend(context.placeholders.into_warnings());
            execution.actions.push(ExecutedAction { result: output.result, elapsed: started.elapsed() });
        }
        if evaluated.event.name.is_stop() && stop::exemption(evaluated.event).is_none() {
            stop::apply_budget(self, stop_blocks, &mut execution);
            gate::mark_finished(self, &execution);
        }
        if execution.answer.verdict() == Some(Verdict::Deny) {
            execution.answer.rewritten = None;
        }
        execution
    }
}

fn run_action(context: &ActionContext, verdict_so_far: Option<Verdict>) -> ActionOutput {
    if !stop::claim_reminder(context) {
        return ActionResult::new(Status::Skipped, "it was said before, and this turn changed nothing")
            .into();
    }
    match &context.rule.hit.rule.action {
        Action::Inject(source) => message::emit(context, source, message::Recipient::Model),
        Action::Notify(source) => message::emit(context, source, message::Recipient::User),
        Action::Run(command) => run::run(context, command),
        Action::Script(command) => run::script(context, command),
        Action::Background(command) => background::start(context, command),
        Action::Gate(gate) => gate::run(context, gate, verdict_so_far),
        Action::Decide(_, reason) if context.rule.event.name.is_stop() => {
            let reason = context.rule.reason(&context.placeholders.reason(reason));
            ActionOutput { stop_blocks: vec![StopBlock::once_a_turn(reason)], ..ActionOutput::default() }
        }
        // Verdicts and rewrites are already in the answer, and the host itself runs a judge.
        Action::Decide(..) | Action::Rewrite(_) | Action::Judge(_) => ActionOutput::default(),
    }
}

/// Whether an action uses up its rule's `once`. A gate does so only when it passes.
fn counts_as_fired(action: &Action, status: Option<Status>) -> bool {
    match action {
        Action::Gate(_) => status == Some(Status::Passed),
        _ => status != Some(Status::Skipped),
    }
}

/// Keeps a rule with `once` from matching again.
pub fn mark_fired(rule: RuleContext, session: &Session) {
    let Some(once) = rule.hit.rule.once else { return };
    let files = if once == Once::File { rule.hit.files() } else { vec![""] };
    let keys: Vec<Key> = files.into_iter().map(|file| Key::Fired { rule: rule.id(), file }).collect();
    session.mark_seen(&keys, once);
}

/// Merges `other` into `answer`. The stricter verdict and the earlier rewrite win.
fn merge(answer: &mut Answer, other: Answer) {
    if let Some(decision) = other.decision {
        answer.decide(decision.verdict, decision.reason);
    }
    answer.rewritten = answer.rewritten.take().or(other.rewritten);
    answer.context.extend(other.context);
    answer.notices.extend(other.notices);
}
