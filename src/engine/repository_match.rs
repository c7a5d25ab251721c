//! The conditions on a repository: `branch`, `changed`, `added` and `staged`.

use super::command_match;
use super::context::{EventContext, MatchInput};
use super::evaluation::Match;
use super::facts::{Branches, Fact, FactError, Facts, FileSet, Files, Moment, UNKNOWN_BRANCH, UNKNOWN_INDEX};
use super::memo::Trace;
use super::path_match::PathMatcher;
use super::repository::{repository_of, repository_of_path};
use super::truth::{MatchResult, Truth};
use crate::effects::Effects;
use crate::event::{Ability, Event};
use crate::paths::{self, AbsPath};
use crate::pattern::PathPattern;
use crate::rules::{Condition, Words};
use crate::text::is_known;

/// The value of `{git.branch}` for a rule of `project` whose first match is `found`.
pub fn branch_of(
    found: Option<&Match>,
    event: &Event,
    effects: &[Effects],
    project: &AbsPath,
    facts: &dyn Facts,
) -> Fact<Option<String>> {
    let (context, matcher) = (EventContext::new(event, effects), PathMatcher::new(project, facts));
    let call = found.and_then(|found| context.calls.get(found.call?));
    let input = MatchInput { call, command: found.and_then(|found| found.command), ..MatchInput::default() };
    let Some(repository) = RepositoryMatcher::new(&context, &matcher, input)? else { return Ok(None) };
    match Vec::from_iter(repository.branches()?).as_slice() {
        [only] if only.as_deref().is_none_or(is_known) => Ok(only.clone()),
        _ => Err(UNKNOWN_BRANCH),
    }
}

/// Evaluates conditions on the repository that one input acts on.
pub struct RepositoryMatcher<'a> {
    matcher: &'a PathMatcher<'a>,
    /// The top directory of the working tree. `None` means the project's own repository.
    pub root: Option<AbsPath>,
    /// The moment before the input's command starts. `None` if there is no command, or if it has already run.
    moment: Option<Moment<'a>>,
}

impl<'a> RepositoryMatcher<'a> {
    /// The repository of the input's path, or else of its command. `None` if git runs outside any repository.
    pub fn new(
        context: &EventContext,
        matcher: &'a PathMatcher<'a>,
        input: MatchInput<'a>,
    ) -> Fact<Option<Self>> {
        let facts = matcher.facts;
        let Some(call) = input.call else { return Ok(Some(Self { matcher, root: None, moment: None })) };
        let command = input.command().and(input.command).filter(|_| !context.event.name.can(Ability::Output));
        let moment = command.map(|command| Moment { effects: call.effects, command, facts });
        let around = |place: &str, existing: Option<AbsPath>| {
            moment.and_then(|moment| moment.new_tree(place, existing.as_ref())).or(existing)
        };

        let file_tool_path = call.effects.paths.first().filter(|_| call.effects.commands.is_empty());
        let mut root = match input.path.map(|path| path.used).or(file_tool_path) {
            Some(used) => around(&used.path, repository_of_path(&used.path, facts)?),
            None => None,
        };
        if let (None, Some(command)) = (&root, input.command()) {
            root = around(&command.directory, repository_of(command, facts)?);
            if root.is_none() && command.program == "git" {
                return Ok(None);
            }
        }
        Ok(Some(Self { matcher, root, moment }))
    }

    pub fn test(&self, condition: &Condition) -> Fact<Trace> {
        let (patterns, set) = match condition {
            Condition::Branch(names) => return self.is_on_branch(names).map(Trace::from),
            Condition::Changed(patterns, since) => (patterns, FileSet::Changed(since.unwrap_or_default())),
            Condition::Added(patterns, since) => (patterns, FileSet::Added(since.unwrap_or_default())),
            Condition::Staged(patterns) => (patterns, FileSet::Staged),
            _ => unreachable!("`{}` is not a condition on a repository", condition.key()),
        };
        let files = match &self.root {
            Some(root) => self.files_at(root, patterns, set)?,
            None => self.project_files(patterns, set)?,
        };
        let result = MatchResult::without_evidence(!files.is_empty());
        Ok(Trace { files, ..result.into() })
    }

    /// The branches that may be checked out.
    fn branches(&self) -> Fact<Branches> {
        match (&self.root, self.moment) {
            (Some(root), Some(moment)) => moment.branches(root),
            (root, _) => {
                Ok([self.matcher.facts.branch(root.as_ref().unwrap_or(self.matcher.project))?].into())
            }
        }
    }

    fn is_on_branch(&self, names: &Words) -> Fact<MatchResult> {
        let (branches, root) = (self.branches()?, self.root.as_ref().unwrap_or(self.matcher.project));
        let names = &names.with_default_branch(|| self.matcher.facts.default_branch(root));
        let truth = |name: &Option<String>| {
            name.as_ref().map_or(Truth::No, |name| command_match::words(names, name).truth)
        };
        if branches.iter().all(|name| truth(name) == Truth::Yes) {
            Ok(MatchResult::YES_WITHOUT_EVIDENCE)
        } else if branches.iter().all(|name| truth(name) == Truth::No) {
            Ok(MatchResult::NO)
        } else {
            Err(UNKNOWN_BRANCH)
        }
    }

    /// The changed files that match `patterns`, from every working tree of the project that the session wrote in.
    fn project_files(&self, patterns: &[PathPattern], set: FileSet) -> Fact<Vec<String>> {
        let PathMatcher { project, facts, .. } = *self.matcher;
        let mut files = self.matcher.matching_files(patterns, &facts.files(project, set)?)?;
        for checkout in facts.other_checkouts(project).iter().filter(|_| set != FileSet::Staged) {
            files.extend(
                PathMatcher::new(checkout, facts).matching_files(patterns, &facts.files(checkout, set)?)?,
            );
        }
        Ok(files)
    }

    fn files_at(&self, root: &AbsPath, patterns: &[PathPattern], set: FileSet) -> Fact<Vec<String>> {
        let PathMatcher { project, facts, .. } = *self.matcher;
        let files = match self.moment {
            Some(moment) if set == FileSet::Staged => moment.staged(root)?,
            Some(moment) => moment.changed(root, set)?,
            None => Files { certain: facts.files(root, set)?.to_vec(), ..Files::default() },
        };
        // Patterns start at the project's directory in the project's worktrees, and at the top of other repositories.
        let is_inside = || paths::below(root, &facts.resolve(project)).is_some();
        let anchor = facts
            .counterpart(project, root)
            .unwrap_or_else(|| if is_inside() { project } else { root }.clone());
        let matcher = PathMatcher::new(&anchor, facts);
        let certain = matcher.matching_files(patterns, &files.certain)?;
        if certain.is_empty() {
            let mut may_match = !matcher.matching_files(patterns, &files.possible)?.is_empty();
            for directory in &files.directories {
                may_match = may_match || matcher.may_match_below(patterns, directory)?;
            }
            if may_match {
                let unknown_changes = FactError::Undetermined("what the earlier commands will change");
                return Err(if set == FileSet::Staged { UNKNOWN_INDEX } else { unknown_changes });
            }
        }
        Ok(certain)
    }
}
