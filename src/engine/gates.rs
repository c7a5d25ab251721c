//! A gate checks the files as they are before the call. This module finds the calls that such a check would miss.

use super::evaluation::{Evaluation, Match, MatchedRule};
use super::facts::{CommittedFile, Fact, Facts, Moment};
use super::repository::repository_of;
use crate::event::{Decision, Event, Verdict};
use crate::loss::Operation;
use crate::paths::{self, AbsPath};
use crate::rules::IfUnknown;
use crate::text::{is_known, printable, shorten};

const MAX_COMMAND_BYTES: usize = 80;

/// What one `git commit` of a call would record.
#[derive(Debug, Clone, PartialEq)]
pub struct PlannedCommit {
    /// The top directory of the commit's working tree.
    pub root: AbsPath,
    pub files: Vec<CommittedFile>,
}

/// The commits that `gate` matched, as far as their contents are known.
pub fn planned_commits(gate: &MatchedRule, evaluation: &Evaluation, facts: &dyn Facts) -> Vec<PlannedCommit> {
    let moments = moments(gate, evaluation, facts);
    moments.into_iter().filter_map(|moment| planned_commit(moment).ok()?).collect()
}

/// Refuses the call if the gate's check would not cover it, as when the call edits a file and then commits. `project`
/// is the directory of the gate's project.
pub fn refusal(
    gate: &MatchedRule,
    project: &str,
    event: &Event,
    evaluation: &Evaluation,
    facts: &dyn Facts,
) -> Option<Decision> {
    let id = &gate.rule.id;
    let moments = moments(gate, evaluation, facts);
    let text = event.calls.first().and_then(|call| call.shell_text()).unwrap_or_default();
    if let Some(write) = moments.iter().find_map(|moment| earlier_write(*moment, text, project)) {
        let reason = format!(
            "This call {write} before a command that must pass a check. Make the change first, then run that command on its own. [rulehook: {id}]"
        );
        return Some(Decision { verdict: Verdict::Deny, reason });
    }
    let error = moments.iter().find_map(|moment| planned_commit(*moment).err())?;
    let reason = format!("This command must pass a check, but rulehook {error}. [rulehook: {id}]");
    (gate.rule.if_unknown == IfUnknown::Ask).then_some(Decision { verdict: Verdict::Ask, reason })
}

fn moments<'a>(gate: &MatchedRule, evaluation: &'a Evaluation, facts: &'a dyn Facts) -> Vec<Moment<'a>> {
    let moment = |found: &Match| {
        Some(Moment { effects: evaluation.effects.get(found.call?)?, command: found.command?, facts })
    };
    // Skip matches on a rewritten command, since their indexes do not refer to `evaluation.effects`.
    let mut moments: Vec<_> =
        gate.matches.iter().filter(|_| !gate.after_rewrite).filter_map(moment).collect();
    moments.dedup_by_key(|moment| moment.command);
    moments
}

/// What the command would commit. `None` if it is not `git commit`, or if its repository does not exist yet.
fn planned_commit(moment: Moment) -> Fact<Option<PlannedCommit>> {
    let root = repository_of(moment.command(), moment.facts)?;
    let is_new = || moment.new_tree(&moment.command().directory, root.as_ref()).is_some();
    match root.clone().filter(|_| moment.commit().is_some() && !is_new()) {
        Some(root) => Ok(Some(PlannedCommit { files: moment.facts.committed_at(moment, &root)?, root })),
        None => Ok(None),
    }
}

/// Describes a write that comes before `moment`. Before a commit, any command that may write a file counts.
fn earlier_write(moment: Moment, text: &str, project: &str) -> Option<String> {
    let facts = moment.facts;
    let root = repository_of(moment.command(), facts).ok().flatten();
    let is_checked = |path: &str| {
        let path = facts.resolve(path);
        let mut trees = [facts.resolve(project)].into_iter().chain(root.iter().map(ToString::to_string));
        !is_known(&path)
            || trees.any(|tree| paths::below(&path, &tree).is_some_and(|rest| !rest.starts_with(".git/")))
    };
    for step in moment.earlier_steps() {
        let command = match step.operation {
            Operation::Write(used) if is_checked(&used.path) => {
                return Some(format!("writes {}", printable(&used.path)));
            }
            Operation::Git(git, effect)
                if effect.may_write(git) && (moment.commit().is_some() || git.is("rm mv restore")) =>
            {
                git.command
            }
            Operation::Program(command) if moment.commit().is_some() => command,
            _ => continue,
        };
        let text = text.get(command.span.clone()).unwrap_or(&command.program);
        return Some(format!(
            "runs `{}`, which may write files,",
            printable(&shorten(text, MAX_COMMAND_BYTES))
        ));
    }
    None
}
