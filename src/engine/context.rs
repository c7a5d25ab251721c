//! An event laid out for matching, and the subjects that a rule is judged on one at a time.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Facts;
use super::path_candidates::{PathCandidate, PathCandidates};
use super::path_match::PathMatcher;
use super::unparsed::Stretch;
use crate::effects::{Access, Command, Effects, PathUse};
use crate::event::{Event, EventName, ToolCall};
use crate::pattern::{PathPattern, Regex};
use crate::rules::{Condition, Conditions, Granularity, IndexEntry, Prefilter};
use crate::text::is_known;

/// An event with the effects of its calls.
pub struct EventContext<'a> {
    pub event: &'a Event,
    pub calls: Vec<Call<'a>>,
    folded_words: OnceCell<String>,
    folded_texts: RefCell<BTreeMap<(*const u8, usize), Rc<str>>>,
    stretches: OnceCell<Vec<Stretch>>,
}

/// One call and what it would do.
pub struct Call<'a> {
    pub index: usize,
    pub tool: &'a ToolCall,
    pub effects: &'a Effects,
    pub paths: Vec<PathCandidates<'a>>,
}

/// One call, one of its commands and one of that command's paths, each as far as the rule asks.
#[derive(Clone, Copy, Default)]
pub struct Subject<'a> {
    pub call: Option<&'a Call<'a>>,
    pub command: Option<usize>,
    pub path: Option<(&'a PathCandidates<'a>, &'a PathCandidate)>,
    /// One of the files that `changed` or `staged` matched, for an `exists` to look beside.
    pub listed: Option<&'a str>,
}

impl<'a> Call<'a> {
    /// The paths of one command, or those of none.
    pub fn paths_of(&self, command: Option<usize>) -> &[PathCandidates<'a>] {
        let order = |command: Option<usize>| command.unwrap_or(usize::MAX);
        let rest = &self.paths[self.paths.partition_point(|path| order(path.command) < order(command))..];
        &rest[..rest.partition_point(|path| path.command == command)]
    }
}

impl<'a> Subject<'a> {
    pub fn file(&self) -> Option<&'a str> {
        self.listed.or(self.path.map(|(_, reading)| reading.path.as_str()))
    }

    pub fn command(&self) -> Option<&'a Command> {
        self.call?.effects.commands.get(self.command?)
    }
}

/// A command's words, joined by spaces.
pub fn joined(command: &Command) -> String {
    let arguments = command.words.iter().skip(1).map(|word| word.text.as_str());
    [command.program.as_str()].into_iter().chain(arguments).collect::<Vec<_>>().join(" ")
}

/// The command's first word as written, where that is not simply the program's name.
pub fn joined_as_written(command: &Command) -> Option<String> {
    let differs = command.words.first()?.text != command.program;
    differs.then(|| command.words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "))
}

impl<'a> EventContext<'a> {
    pub fn new(event: &'a Event, effects: &'a [Effects]) -> Self {
        let calls = event.calls.iter().zip(effects).enumerate().map(|(index, (tool, effects))| {
            let is_destination = |used: &PathUse| used.access == Access::Write && !used.redirect;
            let moves: Vec<bool> =
                effects.commands.iter().map(|command| command.paths.iter().any(is_destination)).collect();
            let paths = effects.all_paths().map(|(command, used)| {
                PathCandidates::new(used, command, command.is_some_and(|command| moves[command]))
            });
            Call { index, tool, effects, paths: paths.collect() }
        });
        Self {
            event,
            calls: calls.collect(),
            folded_words: OnceCell::new(),
            folded_texts: RefCell::default(),
            stretches: OnceCell::new(),
        }
    }

    /// `text` [folded](Regex::fold), once for all rules. It outlives the scene, so its address names it.
    pub fn folded(&self, text: &'a str) -> Rc<str> {
        let mut texts = self.folded_texts.borrow_mut();
        Rc::clone(texts.entry((text.as_ptr(), text.len())).or_insert_with(|| Regex::fold(text).into()))
    }

    /// The shell text that does not parse.
    pub fn stretches(&self) -> &[Stretch] {
        self.stretches.get_or_init(|| {
            let of_call = |call: &Call<'a>| {
                let index = call.index;
                call.effects.unparsed.iter().map(move |unparsed| Stretch::new(index, unparsed))
            };
            self.calls.iter().flat_map(of_call).collect()
        })
    }

    /// Whether the rule of `entry` is on this event.
    pub fn concerns(&self, entry: &IndexEntry) -> bool {
        entry.is_on(self.event.name) || (self.event.ends_batch && entry.is_on(EventName::PostToolBatch))
    }

    pub fn shows(&self, clue: Prefilter, facts: &dyn Facts) -> bool {
        let mut commands = self.calls.iter().flat_map(|call| &call.effects.commands);
        let could_be = |text: &str, wanted: &str| text == wanted || !is_known(text);
        self.calls.iter().any(|call| !call.effects.unparsed.is_empty())
            || match clue {
                Prefilter::Command(program, operand) => commands.any(|command| {
                    could_be(&command.program, program)
                        && (operand.is_empty()
                            || command.operands.iter().any(|given| could_be(&given.text, operand)))
                }),
                Prefilter::Path(accesses, needle) => {
                    let mut paths = self.calls.iter().flat_map(|call| &call.paths);
                    paths.any(|path| accesses.contains(path.used.access) && path.could_hold(needle, facts))
                }
                Prefilter::Words(needle) => {
                    let lines = || {
                        commands.flat_map(|command| {
                            [joined(command)].into_iter().chain(joined_as_written(command))
                        })
                    };
                    self.folded_words
                        .get_or_init(|| Regex::fold(&lines().collect::<Vec<_>>().join("\n")))
                        .contains(needle)
                }
            }
    }

    /// Everything that a rule with `conditions` is judged on.
    pub fn subjects(&'a self, conditions: &Conditions, ground: &PathMatcher) -> Vec<Subject<'a>> {
        if self.calls.is_empty() {
            return vec![Subject::default()];
        }
        let looks_at = |needs| conditions.any(&|condition| condition.key().granularity() == needs);
        let on_commands = looks_at(Granularity::Command);
        let on_paths = looks_at(Granularity::Path)
            || (conditions.any(&Condition::is_per_file_exists) && conditions.file_list().is_none());
        let names_paths = conditions.any(&|condition| condition.paths().is_some());
        let is_about = |access: Access| {
            conditions.any(&|condition| condition.paths().is_some_and(|(kinds, _)| kinds.contains(&access)))
        };
        let accesses = [Access::Read, Access::Write, Access::Delete]
            .into_iter()
            .filter(|access| on_paths && (!names_paths || is_about(*access)));
        let accesses: Vec<Access> = accesses.collect();
        let floats = |condition: &Condition| {
            condition.paths().is_some_and(|(_, patterns)| patterns.iter().any(PathPattern::floats))
        };
        let looks_inside = conditions.any(&floats);

        let mut subjects = Vec::new();
        for call in &self.calls {
            let whole = Subject { call: Some(call), ..Subject::default() };
            let first = subjects.len();
            let mut is_judged = vec![!on_commands; call.effects.commands.len()];
            for path in call.paths.iter().filter(|path| accesses.contains(&path.used.access)) {
                let inside = if looks_inside { path.inside(ground.project, ground.facts) } else { &[] };
                for reading in path.own(ground.facts).iter().chain(inside) {
                    subjects.push(Subject { command: path.command, path: Some((path, reading)), ..whole });
                    path.command.into_iter().for_each(|command| is_judged[command] = true);
                }
            }
            let unjudged = is_judged.iter().enumerate().filter(|(_, is_judged)| !**is_judged);
            subjects.extend(unjudged.map(|(command, _)| Subject { command: Some(command), ..whole }));
            if subjects.len() == first {
                subjects.push(whole);
            }
        }
        subjects
    }
}
