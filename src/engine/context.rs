//! An event prepared for matching, and split into the inputs that a rule is evaluated on.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::facts::{Facts, Losses};
use super::path_candidates::{PathCandidate, PathCandidates};
use super::path_match::PathMatcher;
use super::reached::ReachedFiles;
use crate::effects::{Access, Command, Effects, PathUse, Span};
use crate::event::{Event, EventName, ToolCall};
use crate::paths::AbsPath;
use crate::pattern::{PathPattern, Regex};
use crate::rules::{Condition, Conditions, Granularity, IndexEntry, Prefilter};
use crate::text::is_known;

/// An event, the effects of its calls, and the cached results that all rules share while they are evaluated.
pub struct EventContext<'a> {
    pub event: &'a Event,
    pub calls: Vec<CallContext<'a>>,
    /// The event is a rule's example.
    pub is_example: bool,
    folded_commands: OnceCell<String>,
    folded_inputs: OnceCell<Option<String>>,
    folded_fields: RefCell<BTreeMap<String, String>>,
    folded_texts: RefCell<BTreeMap<Box<str>, Rc<str>>>,
    unparsed: OnceCell<Vec<UnparsedText>>,
}

pub struct CallContext<'a> {
    pub index: usize,
    pub tool: &'a ToolCall,
    pub effects: &'a Effects,
    /// The call's paths, in the order of their commands. Paths that belong to no command come last.
    pub paths: Vec<PathCandidates<'a>>,
    /// The predicted losses, by project. Each project has its own prediction, because the project's location decides
    /// which directories count as temporary.
    losses: RefCell<BTreeMap<AbsPath, Rc<Losses>>>,
    /// For each entry of `paths`, the files below that path which a search or a copy reaches.
    reached: Vec<OnceCell<ReachedFiles>>,
}

/// Shell text that does not parse, with its quotes removed.
pub struct UnparsedText {
    pub call: usize,
    pub span: Span,
    pub text: String,
    pub words: BTreeSet<String>,
}

/// What a rule is evaluated on: a call, plus one command and one path of that call if the rule tests those.
#[derive(Clone, Copy, Default)]
pub struct MatchInput<'a> {
    pub call: Option<&'a CallContext<'a>>,
    pub command: Option<usize>,
    pub path: Option<InputPath<'a>>,
    /// A file that `changed` or `staged` matched. This file fills in the placeholders of `exists`.
    pub listed: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct InputPath<'a> {
    pub used: &'a PathUse,
    pub candidate: &'a PathCandidate,
}

impl<'a> CallContext<'a> {
    fn new(index: usize, tool: &'a ToolCall, effects: &'a Effects) -> Self {
        let is_destination = |used: &PathUse| used.access == Access::Write && !used.redirect;
        let has_destination: Vec<bool> =
            effects.commands.iter().map(|command| command.paths.iter().any(is_destination)).collect();
        let paths = effects.all_paths().map(|(command, used)| {
            PathCandidates::new(used, command, command.is_some_and(|command| has_destination[command]))
        });
        let reached = effects.all_paths().map(|_| OnceCell::new()).collect();
        Self { index, tool, effects, paths: paths.collect(), reached, losses: RefCell::default() }
    }

    /// The files that the path at `position` reaches, and that a pattern of `conditions` might match.
    fn reached(&self, position: usize, conditions: &Conditions, facts: &dyn Facts) -> Vec<&PathCandidate> {
        let used = self.paths[position].used;
        if used.search.is_none() && used.incoming.is_none() {
            return Vec::new();
        }
        let needles = needles_of(conditions, used.access);
        if needles.is_empty() {
            return Vec::new();
        }
        self.reached[position].get_or_init(|| ReachedFiles::of(used, facts)).containing(&needles)
    }

    /// What the call would destroy, worked out once for all rules.
    pub fn losses(&self, matcher: &PathMatcher) -> Rc<Losses> {
        let predict = || Rc::new(matcher.facts.losses(self.effects, matcher.project));
        Rc::clone(self.losses.borrow_mut().entry(matcher.project.clone()).or_insert_with(predict))
    }

    /// The paths of one command, or those that belong to no command.
    pub fn paths_of(&self, command: Option<usize>) -> &[PathCandidates<'a>] {
        let order = |command: Option<usize>| command.unwrap_or(usize::MAX);
        let rest = &self.paths[self.paths.partition_point(|path| order(path.command) < order(command))..];
        &rest[..rest.partition_point(|path| path.command == command)]
    }
}

impl<'a> MatchInput<'a> {
    pub fn file(&self) -> Option<&'a str> {
        self.listed.or(self.path.map(|path| path.candidate.path.as_str()))
    }

    pub fn command(&self) -> Option<&'a Command> {
        self.call?.effects.commands.get(self.command?)
    }
}

impl UnparsedText {
    fn new(call: usize, text: &str, span: Span) -> Self {
        let text = text.replace(['"', '\'', '\\'], "").replace("${HOME}", "~").replace("$HOME", "~");
        let words = text.split(|c: char| c.is_whitespace() || ";&|()<>`=".contains(c));
        let words = words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
        Self { call, span, text, words }
    }
}

/// A command's words joined by spaces, with the program's bare name first.
pub fn joined(command: &Command) -> String {
    let arguments = command.words.iter().skip(1).map(|word| word.text.as_str());
    [command.program.as_str()].into_iter().chain(arguments).collect::<Vec<_>>().join(" ")
}

/// Like [`joined`], but with the program as it is written. `None` if that is just its bare name.
pub fn joined_as_written(command: &Command) -> Option<String> {
    let differs = command.words.first()?.text != command.program;
    differs.then(|| command.words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "))
}

impl<'a> EventContext<'a> {
    pub fn new(event: &'a Event, effects: &'a [Effects]) -> Self {
        let calls = event.calls.iter().zip(effects).enumerate();
        Self {
            event,
            calls: calls.map(|(index, (tool, effects))| CallContext::new(index, tool, effects)).collect(),
            is_example: false,
            folded_commands: OnceCell::new(),
            folded_inputs: OnceCell::new(),
            folded_fields: RefCell::default(),
            folded_texts: RefCell::default(),
            unparsed: OnceCell::new(),
        }
    }

    /// Returns `text` [case-folded](Regex::fold). The result is cached, so that all rules share it.
    pub fn folded(&self, text: &str) -> Rc<str> {
        let mut texts = self.folded_texts.borrow_mut();
        if let Some(folded) = texts.get(text) {
            return Rc::clone(folded);
        }
        Rc::clone(texts.entry(text.into()).or_insert(Regex::fold(text).into()))
    }

    pub fn unparsed(&self) -> &[UnparsedText] {
        self.unparsed.get_or_init(|| {
            let mut texts = Vec::new();
            for call in &self.calls {
                for unparsed in &call.effects.unparsed {
                    texts.push(UnparsedText::new(call.index, &unparsed.text, unparsed.span.clone()));
                }
            }
            texts
        })
    }

    pub fn triggers(&self, entry: &IndexEntry) -> bool {
        entry.is_on(self.event.name) || (self.event.ends_batch && entry.is_on(EventName::PostToolBatch))
    }

    /// Whether the event passes `prefilter`. If it does not, a rule with this prefilter can't match.
    pub fn passes(&self, prefilter: Prefilter, facts: &dyn Facts) -> bool {
        if self.calls.iter().any(|call| !call.effects.unparsed.is_empty()) {
            return true;
        }
        let mut commands = self.calls.iter().flat_map(|call| &call.effects.commands);
        let may_be = |text: &str, wanted: &str| text == wanted || !is_known(text);
        match prefilter {
            Prefilter::Command(program, operand) => commands.any(|command| {
                may_be(&command.program, program)
                    && (operand.is_empty()
                        || command.operands.iter().any(|given| may_be(&given.text, operand)))
            }),
            Prefilter::ProgramPrefix(prefix) => {
                commands.any(|command| command.program.starts_with(prefix) || !is_known(&command.program))
            }
            Prefilter::Path(accesses, needle) => {
                let mut paths = self.calls.iter().flat_map(|call| &call.paths);
                paths.any(|path| accesses.contains(path.used.access) && path.may_contain(needle, facts))
            }
            Prefilter::Shows => commands.any(|command| !command.shows.is_empty()),
            Prefilter::Words(needle) => {
                let lines = commands.flat_map(|command| [Some(joined(command)), joined_as_written(command)]);
                let fold = || Regex::fold(&lines.flatten().collect::<Vec<_>>().join("\n"));
                self.folded_commands.get_or_init(fold).contains(needle)
            }
            Prefilter::Text(needle) => self
                .folded_inputs
                .get_or_init(|| self.fold_inputs())
                .as_ref()
                .is_none_or(|text| text.contains(needle)),
            Prefilter::Field(path, needle) => {
                let mut fields = self.folded_fields.borrow_mut();
                if !fields.contains_key(path) {
                    fields.insert(path.into(), Regex::fold(&self.event.field(path).unwrap_or_default()));
                }
                fields[path].contains(needle)
            }
        }
    }

    /// All the text that the calls feed to commands or write to files. `None` if some of it is unknown.
    fn fold_inputs(&self) -> Option<String> {
        let mut texts: Vec<&str> = Vec::new();
        for call in &self.calls {
            for command in &call.effects.commands {
                texts.extend(command.stdin.as_deref().into_iter().chain(command.message.as_deref()));
            }
            texts.extend(call.paths.iter().filter_map(|path| path.used.content.as_deref()));
        }
        texts.iter().all(|text| is_known(text)).then(|| Regex::fold(&texts.join("\n")))
    }

    /// The inputs to evaluate `conditions` on: one per path for path conditions, else one per command or per call.
    pub fn inputs(&'a self, conditions: &Conditions, matcher: &PathMatcher) -> Vec<MatchInput<'a>> {
        if self.calls.is_empty() {
            return vec![MatchInput::default()];
        }
        let accesses = accesses_of(conditions);
        let looks_at_commands =
            conditions.any(&|condition| condition.key().granularity() == Granularity::Command);
        let needs_contents = conditions.any(&|condition| {
            condition
                .paths()
                .is_some_and(|(_, patterns)| patterns.iter().any(PathPattern::matches_at_any_depth))
        });

        let mut inputs = Vec::new();
        for call in &self.calls {
            let whole_call = MatchInput { call: Some(call), ..MatchInput::default() };
            let first = inputs.len();
            let mut needs_input = vec![looks_at_commands; call.effects.commands.len()];
            for (position, path) in call.paths.iter().enumerate() {
                if !accesses.contains(&path.used.access) {
                    continue;
                }
                let reached = call.reached(position, conditions, matcher.facts);
                let contents =
                    if needs_contents { path.contents(matcher.project, matcher.facts) } else { &[] };
                for candidate in path.direct(matcher.facts).iter().chain(contents).chain(reached) {
                    let input_path = InputPath { used: path.used, candidate };
                    inputs.push(MatchInput { command: path.command, path: Some(input_path), ..whole_call });
                    if let Some(command) = path.command {
                        needs_input[command] = false;
                    }
                }
            }
            for command in (0..needs_input.len()).filter(|command| needs_input[*command]) {
                inputs.push(MatchInput { command: Some(command), ..whole_call });
            }
            // Work can also be lost without any command, through a file tool or a bare redirect.
            let has_loose_losses = accesses.is_empty()
                && !call.effects.paths.is_empty()
                && conditions.any(&|condition| matches!(condition, Condition::Loses(_)));
            if inputs.len() == first || has_loose_losses {
                inputs.push(whole_call);
            }
        }
        inputs
    }
}

/// Substrings for picking files from a tree. `conditions` can match a file for this `access` only if the file's path
/// contains one of the substrings.
fn needles_of(conditions: &Conditions, access: Access) -> Vec<&str> {
    let mut needles = Vec::new();
    for condition in &conditions.0 {
        if let Condition::Any(tables) = condition {
            needles.extend(tables.iter().flat_map(|table| needles_of(table, access)));
        } else if let Some((_, patterns)) = condition.paths().filter(|(kinds, _)| kinds.contains(&access)) {
            // A search need not list its files for a pattern with a fixed directory, since such a pattern is matched
            // against the path of the searched tree itself.
            let is_needed = |pattern: &&PathPattern| access != Access::Read || pattern.matches_at_any_depth();
            let positive = patterns.iter().filter(|pattern| !pattern.negated).filter(is_needed);
            needles.extend(positive.map(PathPattern::needle).filter(|needle| !needle.is_empty()));
        }
    }
    needles
}

/// The kinds of access whose paths `conditions` look at.
fn accesses_of(conditions: &Conditions) -> Vec<Access> {
    let mut accesses = vec![Access::Read, Access::Write, Access::Delete];
    let looks_at_paths = conditions.any(&|condition| condition.key().granularity() == Granularity::Path)
        || (conditions.any(&Condition::is_per_file_exists) && conditions.file_list().is_none());
    if !looks_at_paths {
        accesses.clear();
    } else if conditions.any(&|condition| condition.paths().is_some()) {
        accesses.retain(|access| {
            conditions.any(&|condition| condition.paths().is_some_and(|(kinds, _)| kinds.contains(access)))
        });
    }
    accesses
}
