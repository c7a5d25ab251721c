//! What each condition means, and how the conditions of a table combine.

use std::rc::Rc;

use super::context::{EventContext, InputPath, MatchInput, joined, joined_as_written};
use super::facts::{Fact, FactError, FileKind, Moment};
use super::memo::{Key, Memo, MemoTable, Trace};
use super::path_candidates::PathCandidate;
use super::path_match::PathMatcher;
use super::repository_match::RepositoryMatcher;
use super::truth::{MatchMode, MatchResult};
use super::{command_match, lines, losses, reached};
use crate::effects::{Access, Command, Content};
use crate::event::{Ability, EventName, ORIGINAL_TEXT_FIELD};
use crate::pattern::{PathPattern, Regex, Wildcard};
use crate::rules::template::Template;
use crate::rules::{Condition, Granularity, Words};
use crate::text::{self, ShellText, is_known};

/// Evaluates one rule's conditions on one input.
pub struct ConditionEvaluator<'a> {
    context: &'a EventContext<'a>,
    matcher: &'a PathMatcher<'a>,
    input: MatchInput<'a>,
    /// The traces of the conditions that held.
    pub traces: Vec<Rc<Trace>>,
    /// A failed fact that left a condition unknown.
    pub error: Option<FactError>,
    /// How many operands `command` has matched, which `args` then skips.
    subcommand_len: usize,
}

impl<'a> ConditionEvaluator<'a> {
    pub fn new(context: &'a EventContext<'a>, matcher: &'a PathMatcher<'a>, input: MatchInput<'a>) -> Self {
        Self { context, matcher, input, traces: Vec::new(), error: None, subcommand_len: 0 }
    }

    pub fn table(&mut self, table: &MemoTable, mode: MatchMode) -> MatchResult {
        let (trace_count, subcommand_len, had_error) =
            (self.traces.len(), self.subcommand_len, self.error.is_some());
        let mut result = MatchResult::YES_WITHOUT_EVIDENCE;
        for memo in &table.0 {
            result = result.and(self.condition_in(table, memo, mode));
            if result.is_no() {
                self.traces.truncate(trace_count);
                self.error.take_if(|_| !had_error);
                break;
            }
        }
        self.subcommand_len = subcommand_len;
        result
    }

    /// Evaluates one condition of `table`.
    ///
    /// A rule with both `reads` and `writes` is about two paths of one command, but is evaluated for one path at a
    /// time. So if this path meets one of the two conditions, any other path of the command may meet the other.
    pub fn condition_in(&mut self, table: &MemoTable, memo: &Memo, mode: MatchMode) -> MatchResult {
        let result = self.condition(memo, mode);
        let (Some((accesses, patterns)), Some(call)) = (memo.condition.paths(), self.input.call) else {
            return result;
        };
        let mut others = table.0.iter().filter(|other| {
            other.condition.paths().is_some() && other.condition.key() != memo.condition.key()
        });
        if !result.is_no() || others.all(|other| self.condition(other, mode).is_no()) {
            return result;
        }
        let best = memo.get_or_compute(self.key(Granularity::Command, mode), || {
            let mut best = MatchResult::NO;
            let paths = call.paths_of(self.input.command).iter();
            for path in paths.filter(|path| accesses.contains(&path.used.access)) {
                for candidate in path.direct(self.matcher.facts) {
                    best = best.max(self.matcher.matches(patterns, candidate, path.used.access, mode)?);
                }
            }
            Ok(best.into())
        });
        self.record(best)
    }

    fn condition(&mut self, memo: &Memo, mode: MatchMode) -> MatchResult {
        let granularity = match memo.condition {
            Condition::Any(_) => {
                return MatchResult::best(memo.tables.iter().map(|table| self.table(table, mode)));
            }
            Condition::Unless(_) => {
                let trace_count = self.traces.len();
                let exemption =
                    MatchResult::best(memo.tables.iter().map(|table| self.table(table, mode.opposite())));
                self.traces.truncate(trace_count);
                return exemption.as_exemption();
            }
            condition if condition.key().lists_files() || matches!(condition, Condition::Branch(_)) => {
                let trace = self.test_repository(memo);
                return self.record(trace);
            }
            Condition::Loses(_) => Granularity::Path,
            condition if condition.is_per_file_exists() => Granularity::Path,
            condition => condition.key().granularity(),
        };
        // Cache the result only if other inputs can reuse it. For example, a result about a command is shared by all of
        // that command's paths.
        let finest = if self.input.path.is_some() { Granularity::Path } else { Granularity::Command };
        let trace = if granularity < finest {
            memo.get_or_compute(self.key(granularity, mode), || self.test(memo.condition, mode))
        } else {
            self.test(memo.condition, mode).map(Rc::new)
        };
        self.record(trace)
    }

    fn key(&self, granularity: Granularity, mode: MatchMode) -> Key {
        let command = self.input.command.filter(|_| granularity >= Granularity::Command);
        let call = self.input.call.filter(|_| granularity >= Granularity::Call).map(|call| call.index);
        Key { mode, call, command, subcommand_len: command.map(|_| self.subcommand_len), repository: None }
    }

    /// Evaluates a condition on a repository. All the paths of one command in one repository share a cached result.
    pub fn test_repository(&self, memo: &Memo) -> Fact<Rc<Trace>> {
        let Some(repository) = RepositoryMatcher::new(self.context, self.matcher, self.input)? else {
            return Ok(Rc::default());
        };
        let key = Key {
            repository: repository.root.clone(),
            subcommand_len: None,
            ..self.key(Granularity::Command, MatchMode::Act)
        };
        memo.get_or_compute(key, || repository.test(memo.condition))
    }

    fn record(&mut self, trace: Fact<Rc<Trace>>) -> MatchResult {
        match trace {
            Ok(trace) => {
                self.subcommand_len = trace.subcommand_len.unwrap_or(self.subcommand_len);
                self.traces.push(Rc::clone(&trace));
                trace.result
            }
            // If a lookup failed, count that as evidence, so that the user is asked rather than the guard passing
            // silently. If the answer is unknown only because the command's text is, don't count it, or every such
            // command would raise a question.
            Err(error) => {
                let evidence = matches!(error, FactError::Unreadable { .. }) || self.input.command.is_none();
                self.error = Some(error);
                MatchResult { evidence, ..MatchResult::UNKNOWN }
            }
        }
    }

    /// Evaluates one condition. The condition is false if the input lacks the command, path or text that it tests.
    fn test(&self, condition: &Condition, mode: MatchMode) -> Fact<Trace> {
        let Self { matcher, input, .. } = *self;
        let event = self.context.event;
        let (tool, used) = (input.call.map(|call| call.tool), input.path.map(|path| path.used));
        let is_named = |names: &Words, name: Option<&str>| {
            MatchResult::without_evidence(name.is_some_and(|name| names.matches(name)))
        };
        let is_recursive = used.map(|used| used.recursive || used.glob);
        let result = match condition {
            Condition::On(names) => MatchResult::without_evidence(
                names.matches(event.name.into())
                    || (event.ends_batch && names.matches(EventName::PostToolBatch.into())),
            ),
            Condition::Host(names) => is_named(names, Some(event.host)),
            Condition::Agent(names) => is_named(names, event.agent_type.as_deref()),
            Condition::Mode(names) => is_named(names, event.mode.as_deref()),
            Condition::Tool(names) => is_named(names, tool.map(|tool| tool.name.as_str())),
            Condition::Recursive(true) => MatchResult::with_evidence(is_recursive == Some(true)),
            Condition::Recursive(false) => MatchResult::without_evidence(is_recursive == Some(false)),
            Condition::Appends(wanted) => {
                MatchResult::without_evidence(used.is_some_and(|used| used.append == *wanted))
            }
            Condition::Touches(_) | Condition::Reads(_) | Condition::Writes(_) | Condition::Deletes(_) => {
                self.test_path(condition, mode)?
            }
            Condition::Content(regexes) => match used.and_then(|used| used.content.as_ref()) {
                Some(Content::Added(text)) => self.search_literal(regexes, Some(text)),
                Some(Content::Literal(text)) => self.search_literal(regexes, Some(self.new_lines(text))),
                Some(Content::Shell(text)) => {
                    self.search_shell_text(regexes, Some(self.new_lines(text)), mode)
                }
                None => MatchResult::NO,
            },
            Condition::Prompt(regexes) if event.name.can(Ability::Prompt) => {
                self.search_literal(regexes, event.prompt.as_deref())
            }
            Condition::Prompt(regexes) => {
                let prompt = matcher.facts.turn_prompt().ok_or(FactError::NoPrompt)?;
                MatchResult::without_evidence(!self.search_literal(regexes, Some(&prompt)).is_no())
            }
            Condition::Output(regexes) => {
                self.search_literal(regexes, tool.and_then(|tool| tool.output.as_deref()))
            }
            Condition::Field(path, regexes) => self.search_literal(regexes, event.field(path).as_deref()),
            Condition::Env(name, regexes) => MatchResult::without_evidence(
                !self.search_literal(regexes, matcher.facts.env(name).as_deref()).is_no(),
            ),
            Condition::Exists(templates) => {
                MatchResult::without_evidence(matcher.exists(&self.filled_patterns(templates))?)
            }
            Condition::Loses(_) if self.context.is_example => losses::assume(input),
            Condition::Loses(kinds) => return losses::test(kinds, input, matcher),
            Condition::Scratch(wanted) => {
                let is_scratch = input.call.zip(input.command).is_some_and(|(call, command)| {
                    let moment = Moment { effects: call.effects, command, facts: matcher.facts };
                    matcher.facts.is_in_scratch_repository(moment, matcher.project)
                });
                MatchResult::without_evidence(is_scratch == *wanted)
            }
            _ => match input.command() {
                Some(command) => return self.test_command(condition, command, mode),
                None => MatchResult::NO,
            },
        };
        Ok(result.into())
    }

    fn test_path(&self, condition: &Condition, mode: MatchMode) -> Fact<MatchResult> {
        let (Some((accesses, patterns)), Some(InputPath { used, candidate })) =
            (condition.paths(), self.input.path)
        else {
            return Ok(MatchResult::NO);
        };
        if !accesses.contains(&used.access) {
            return Ok(MatchResult::NO);
        }
        let result = self.matcher.matches(patterns, candidate, used.access, mode)?;
        let is_skipped = candidate.may_be_skipped
            && !result.is_no()
            && !reached::is_touched(used, &candidate.path, self.matcher.project, self.matcher.facts)?;
        Ok(if is_skipped { MatchResult::NO } else { result })
    }

    fn test_command(&self, condition: &Condition, command: &Command, mode: MatchMode) -> Fact<Trace> {
        let any_of = |patterns: &Words, texts: &[ShellText]| {
            MatchResult::best(texts.iter().map(|text| command_match::words(patterns, text)))
        };
        let mut words = Vec::new();
        let mut subcommand_len = None;
        let result = match condition {
            Condition::Command(patterns) => match command_match::command(patterns, command, mode) {
                Some(found) => {
                    (words, subcommand_len) = (found.words, Some(found.subcommand_len));
                    found.result
                }
                None => MatchResult::NO,
            },
            Condition::Flags(groups) => {
                all(groups.iter().map(|group| command_match::flags(group, command, mode, &mut words)))
            }
            Condition::Args(groups) => {
                let operands = &command.operands[self.subcommand_len..];
                let default_branch = || self.matcher.facts.default_branch(&command.directory);
                all(groups.iter().map(|group| {
                    command_match::args(&group.with_default_branch(default_branch), operands, &mut words)
                }))
            }
            Condition::PipedTo(programs) => any_of(programs, &command.piped_to),
            Condition::OutputTo(sinks) => {
                MatchResult::without_evidence(command.output_to.iter().any(|sink| sinks.matches(sink.into())))
            }
            Condition::Shows(variables) => {
                let mut names =
                    command.shows.iter().flat_map(|shown| lines::variable_names(shown, self.matcher.facts));
                MatchResult::with_evidence(names.any(|name| variables.matches(&name)))
            }
            Condition::Assigns(variables) => any_of(variables, &command.assigns),
            Condition::Via(wrappers) => {
                MatchResult::without_evidence(command.via.iter().any(|wrapper| wrappers.matches(wrapper)))
            }
            Condition::Directory(patterns) => {
                let path = self.matcher.facts.resolve(&command.directory);
                let directory = PathCandidate::exact(&path, FileKind::Directory);
                // A match on the directory alone is not evidence that an unknown command is dangerous.
                MatchResult {
                    evidence: false,
                    ..self.matcher.matches(patterns, &directory, Access::Read, mode)?
                }
            }
            Condition::CommandRegex(regexes) => {
                let mut lines = Vec::from_iter(joined_as_written(command));
                if mode != MatchMode::Exempt || command_match::is_system_program(command) {
                    lines.push(joined(command));
                }
                // An unknown operand could expand to anything, so only the known text counts.
                let results = lines.iter().map(|line| self.search_shell_text(regexes, Some(line), mode));
                MatchResult::best(results.filter(|result| *result != MatchResult::UNKNOWN))
            }
            Condition::Stdin(regexes) => self.search_shell_text(regexes, command.stdin.as_deref(), mode),
            Condition::Message(regexes) => self.search_shell_text(regexes, command.message.as_deref(), mode),
            _ => unreachable!("`{}` is not a condition on a command", condition.key()),
        };
        Ok(Trace { result, subcommand_len, words: words.into(), ..Trace::default() })
    }

    /// The lines of `written` that are new to the input's file. `written` is the text that the call writes there.
    fn new_lines(&self, written: &'a str) -> &'a str {
        let Some(path) = self.input.path.filter(|path| !path.used.append) else { return written };
        let new = path.candidate.new_lines.get_or_init(|| {
            let event = self.context.event;
            // After the call, the file on disk already has the new text. The old text can then only come from the
            // host's payload.
            let before = if event.name.can(Ability::Output) {
                event.field(ORIGINAL_TEXT_FIELD)?.into_owned()
            } else {
                self.matcher.facts.text(&path.candidate.path)?
            };
            Some(text::new_lines(&before, written))
        });
        new.as_deref().unwrap_or(written)
    }

    /// The patterns of `exists`, with `{file}`, `{dir}` and `{stem}` filled in.
    fn filled_patterns(&self, templates: &[Template]) -> Vec<PathPattern> {
        let file = self.input.file().unwrap_or_default();
        let filled = templates
            .iter()
            .map(|template| template.fill(|placeholder, _| placeholder.of_file(file).map(Wildcard::escape)));
        filled.flat_map(|pattern| PathPattern::parse(&pattern).unwrap_or_default()).collect()
    }

    /// Searches text that is fully known. A NUL in it is an ordinary character.
    fn search_literal(&self, regexes: &[Regex], text: Option<&str>) -> MatchResult {
        let Some(text) = text else { return MatchResult::NO };
        let folded = self.context.folded(text);
        MatchResult::with_evidence(regexes.iter().any(|regex| regex.find_folded(text, &folded).is_some()))
    }

    fn search_shell_text(&self, regexes: &[Regex], text: Option<&str>, mode: MatchMode) -> MatchResult {
        let Some(text) = text else { return MatchResult::NO };
        let folded = self.context.folded(text);
        let mut matches = regexes.iter().filter_map(|regex| regex.find_folded(text, &folded));
        if matches.any(|span| mode != MatchMode::Exempt || is_known(&text[span])) {
            MatchResult::YES
        } else if is_known(text) {
            MatchResult::NO
        } else {
            MatchResult::UNKNOWN
        }
    }
}

fn all(results: impl Iterator<Item = MatchResult>) -> MatchResult {
    results.reduce(MatchResult::and).unwrap_or(MatchResult::NO)
}
