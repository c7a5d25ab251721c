//! A gate checks the files as they are before the call. This finds the calls for which that won't do.

use super::evaluation::{Evaluation, Match, MatchedRule};
use super::facts::{Fact, Facts};
use super::forecast::files::{self, CommittedFile};
use super::forecast::step::{self, Step};
use super::forecast::{Moment, branch};
use super::repository::repository_of;
use crate::event::{Decision, Event, Verdict};
use crate::paths::{self, AbsPath};
use crate::rules::IfUnknown;
use crate::text::{is_known, printable, shorten};

const MAX_COMMAND_BYTES: usize = 80;

/// What one `git commit` of a call would record.
#[derive(Debug, Clone, PartialEq)]
pub struct PlannedCommit {
    /// The top of its working tree.
    pub root: AbsPath,
    pub files: Vec<CommittedFile>,
}

/// The commits that `gate` matched, as far as their contents are known.
pub fn planned_commits(
    gate: &MatchedRule,
    event: &Event,
    evaluation: &Evaluation,
    facts: &dyn Facts,
) -> Vec<PlannedCommit> {
    let moments = moments(gate, event, evaluation, facts);
    moments.into_iter().filter_map(|moment| planned_commit(moment).ok()?).collect()
}

/// Why `gate`, of the project at `project`, can't vouch for the call.
pub fn refusal(
    gate: &MatchedRule,
    project: &str,
    event: &Event,
    evaluation: &Evaluation,
    facts: &dyn Facts,
) -> Option<Decision> {
    let id = &gate.rule.id;
    let moments = moments(gate, event, evaluation, facts);
    if let Some(write) = moments.iter().find_map(|moment| earlier_write(*moment, project)) {
        let reason = format!(
            "This call {write} before a command that must pass a check. Make the change first, then run that command on its own. [rulehook: {id}]"
        );
        return Some(Decision { verdict: Verdict::Deny, reason });
    }
    let error = moments.iter().find_map(|moment| planned_commit(*moment).err())?;
    let reason = format!("This command must pass a check, but rulehook {error}. [rulehook: {id}]");
    (gate.rule.if_unknown == IfUnknown::Ask).then_some(Decision { verdict: Verdict::Ask, reason })
}

fn moments<'a>(
    gate: &MatchedRule,
    event: &'a Event,
    evaluation: &'a Evaluation,
    facts: &'a dyn Facts,
) -> Vec<Moment<'a>> {
    let moment = |found: &Match| {
        let (effects, text) =
            (evaluation.effects.get(found.call?)?, event.calls.get(found.call?)?.shell_text()?);
        Some(Moment { effects, text, command: found.command?, facts })
    };
    // A match on the rewritten text does not refer to these effects.
    let mut moments: Vec<_> =
        gate.matches.iter().filter(|_| !gate.after_rewrite).filter_map(moment).collect();
    moments.dedup_by_key(|moment| moment.command);
    moments
}

/// `None` for any other command, and for a commit in a repository that is not there yet.
fn planned_commit(moment: Moment) -> Fact<Option<PlannedCommit>> {
    let root = repository_of(moment.command(), moment.facts)?;
    let is_new = || branch::new_tree(moment, &moment.command().directory, root.as_ref()).is_some();
    match root.clone().filter(|_| step::is_commit(moment) && !is_new()) {
        Some(root) => Ok(Some(PlannedCommit { files: files::committed(moment, &root)?, root })),
        None => Ok(None),
    }
}

/// Describes a write that comes before `moment`. Before a commit, that is anything which may write.
fn earlier_write(moment: Moment, project: &str) -> Option<String> {
    let facts = moment.facts;
    let root = repository_of(moment.command(), facts).ok().flatten();
    let is_checked = |path: &str| {
        let path = facts.resolve(path);
        let mut trees = [facts.resolve(project)].into_iter().chain(root.iter().map(ToString::to_string));
        !is_known(&path)
            || trees.any(|tree| paths::below(&path, &tree).is_some_and(|rest| !rest.starts_with(".git/")))
    };
    for step in step::steps_before(moment) {
        let command = match step {
            Step::Write(used, _) if is_checked(&used.path) => {
                return Some(format!("writes {}", printable(&used.path)));
            }
            Step::Git(git)
                if step::may_write(git) && (step::is_commit(moment) || git.is("rm mv restore")) =>
            {
                git.command
            }
            Step::Program(command) if step::is_commit(moment) => command,
            _ => continue,
        };
        let text = moment.text.get(command.span.clone()).unwrap_or(&command.program);
        return Some(format!(
            "runs `{}`, which may write files,",
            printable(&shorten(text, MAX_COMMAND_BYTES))
        ));
    }
    None
}
