//! `run` and `script`: commands that the hook waits for.

use std::io;

use super::invocation::{self, Invocation, NO_FILES, NOT_STARTED};
use super::stop::StopBlock;
use super::{ActionContext, ActionOutput, merge};
use crate::action_result::{ActionResult, Status};
use crate::event::{Ability, Answer, Verdict};
use crate::host::{self, cursor_script};
use crate::paths;
use crate::process::{Ending, Finished};
use crate::rules::CommandSpec;

pub(super) fn run(context: &ActionContext, command: &CommandSpec) -> ActionOutput {
    let (result, _) = capture(context, command);
    let mut output = ActionOutput::default();
    if result.status == Status::Failed {
        let failure = context.rule.with_rule_id(&result.detail);
        match context.rule.event.name {
            name if name.is_stop() => output.stop_blocks.push(StopBlock::once_a_turn(failure)),
            name if name.can(Ability::Inject) => output.answer.context.push(failure),
            _ => output.answer.notices.push(failure),
        }
    }
    ActionOutput { result: Some(result), ..output }
}

/// Runs every invocation of `command`. Also returns the standard output of those that succeed.
pub(super) fn capture(context: &ActionContext, command: &CommandSpec) -> (ActionResult, String) {
    let invocations = invocation::expand(context, command);
    if invocations.is_empty() {
        return (ActionResult::new(Status::Skipped, NO_FILES), String::new());
    }
    run_all(&invocations, |invocation| run_with_payload(context, command, invocation))
}

/// Passes each of `invocations` to `run`, and sums up how they ended.
pub fn run_all(
    invocations: &[Invocation],
    run: impl Fn(&Invocation) -> io::Result<Finished>,
) -> (ActionResult, String) {
    let (mut failures, mut stdout) = (Vec::new(), String::new());
    for invocation in invocations {
        let finished = run(invocation);
        match invocation.failure(&finished) {
            Some(failure) => failures.push(failure),
            None => stdout.extend(finished.map(|finished| finished.stdout)),
        }
    }
    let status = if failures.is_empty() { Status::Passed } else { Status::Failed };
    let ran = invocations.iter().map(|invocation| invocation.display.clone()).collect();
    (ActionResult { ran, ..ActionResult::new(status, failures.join("\n")) }, stdout)
}

fn run_with_payload(
    context: &ActionContext,
    command: &CommandSpec,
    invocation: &Invocation,
) -> io::Result<Finished> {
    let (event, root) = (context.rule.event, &context.rule.layer.anchor);
    let job = invocation.job(context.deadline).spare_leftovers();
    let finished = match command.cursor_event {
        Some(wire) => job
            .env(cursor_script::PROJECT_VARIABLE, paths::to_native(root))
            .stdin(format!("{}\n", cursor_script::payload(event, wire, root)))
            .run(),
        None => job.stdin(format!("{}\n", event.payload())).run(),
    };
    context.session.invalidate_scans();
    finished
}

pub(super) fn script(context: &ActionContext, command: &CommandSpec) -> ActionOutput {
    let (rule, event_name) = (context.rule, context.rule.event.name);
    let mut output = ActionOutput::default();
    let mut result = ActionResult::new(Status::Skipped, "");
    for invocation in invocation::expand(context, command) {
        let finished = run_with_payload(context, command, &invocation);
        let answer = match &finished {
            Ok(Finished { ending: ending @ Ending::Exited(code), stdout, stderr, .. })
                if !NOT_STARTED.contains(ending) =>
            {
                let translated = command.cursor_event.map(|_| cursor_script::output(stdout));
                host::script_answer(*code, translated.as_ref().unwrap_or(stdout), stderr, event_name)
            }
            _ => {
                let failure = invocation.failure(&finished).unwrap_or_default();
                // Ask the user if the script gave no answer, so that a broken guard does not let the call through.
                if event_name.can(Ability::Ask) {
                    let reason = format!("A hook script could not check this call: {failure}");
                    output.answer.decide(Verdict::Ask, rule.with_rule_id(&reason));
                }
                Err(failure)
            }
        };
        match answer {
            Ok(answer) => {
                result.status = result.status.max(Status::Passed);
                add_script_answer(context, answer, &mut output);
            }
            Err(failure) => {
                output.answer.notices.push(rule.with_rule_id(&failure));
                result.status = Status::Failed;
                result.detail = failure;
            }
        }
        result.ran.push(invocation.display);
    }
    ActionOutput { result: Some(result), ..output }
}

fn add_script_answer(context: &ActionContext, mut answer: Answer, output: &mut ActionOutput) {
    let rule = context.rule;
    if rule.event.name.is_stop() {
        // At a stop, both a denial and added context send the model back to work, so both count as an attempt.
        let denial = answer.decision.take().filter(|decision| decision.verdict == Verdict::Deny);
        for reason in denial.map(|denial| denial.reason).into_iter().chain(answer.context.drain(..)) {
            output.stop_blocks.push(StopBlock::until_fixed(rule.with_rule_id(&reason), None));
        }
    }
    if let Some(decision) = &mut answer.decision {
        decision.reason = rule.with_rule_id(&decision.reason);
    }
    merge(&mut output.answer, answer);
}
