//! What each condition means.

use std::borrow::Cow;
use std::rc::Rc;

use super::Kind;
use super::command_match;
use super::context::{EventContext, Subject, joined, joined_as_written};
use super::memo::{Found, Memo};
use super::path_candidates::PathCandidate;
use super::path_match::PathMatcher;
use super::truth::{Finding, MatchMode, Truth};
use crate::effects::{Access, Content};
use crate::event::EventName;
use crate::pattern::{PathPattern, Regex, Wildcard};
use crate::rules::template::Template;
use crate::rules::{Condition, Conditions, Granularity, Words};
use crate::text::{ShellText, is_known};

/// One rule being tried on one subject.
pub struct Trial<'a> {
    scene: &'a EventContext<'a>,
    ground: &'a PathMatcher<'a>,
    memo: &'a Memo,
    subject: Subject<'a>,
    /// What the conditions that held have found.
    pub found: Vec<Rc<Found>>,
    /// How many of the command's operands are its subcommand words.
    taken: usize,
}

impl<'a> Trial<'a> {
    /// `memo` is shared by the trials of one rule.
    pub fn new(
        scene: &'a EventContext<'a>,
        ground: &'a PathMatcher<'a>,
        memo: &'a Memo,
        subject: Subject<'a>,
    ) -> Self {
        Self { scene, ground, memo, subject, found: Vec::new(), taken: 0 }
    }

    pub fn table(&mut self, table: &Conditions, stance: MatchMode) -> Finding {
        let (found, taken) = (self.found.len(), self.taken);
        let mut finding = Finding::GIVEN;
        for condition in &table.0 {
            finding = finding.and(self.condition_in(table, condition, stance));
            if finding.is_no() {
                self.found.truncate(found);
                break;
            }
        }
        self.taken = taken;
        finding
    }

    /// A table such as `reads` with `writes` is about two paths of one command: this one, and a partner.
    pub fn condition_in(&mut self, table: &Conditions, condition: &Condition, stance: MatchMode) -> Finding {
        let own = self.condition(condition, stance);
        let (Some((accesses, patterns)), Some(call)) = (condition.paths(), self.subject.call) else {
            return own;
        };
        let mut halves =
            table.0.iter().filter(|other| other.paths().is_some() && other.key() != condition.key());
        if !own.is_no() || halves.all(|other| self.condition(other, stance).is_no()) {
            return own;
        }
        let best_partner = || {
            let partners = call
                .paths_of(self.subject.command)
                .iter()
                .filter(|path| accesses.contains(&path.used.access));
            let readings = partners.flat_map(|path| {
                path.own(self.ground.facts).iter().map(|reading| (path.used.access, reading))
            });
            let findings =
                readings.map(|(access, reading)| self.ground.finding(patterns, reading, access, stance));
            findings.max().unwrap_or(Finding::NO).into()
        };
        self.memo
            .recall((condition, Granularity::Command, stance), self.subject, self.taken, best_partner)
            .finding
    }

    fn condition(&mut self, condition: &Condition, stance: MatchMode) -> Finding {
        let best = match condition {
            Condition::Any(tables) => tables.iter().map(|table| self.table(table, stance)).max(),
            Condition::Unless(tables) => {
                let mut aside = Trial { found: Vec::new(), ..*self };
                tables
                    .iter()
                    .map(|table| aside.table(table, stance.opposite()))
                    .max()
                    .map(Finding::as_exception)
            }
            _ => {
                let needs = if condition.is_per_file_exists() {
                    Granularity::Path
                } else {
                    condition.key().granularity()
                };
                let found = self.memo.recall((condition, needs, stance), self.subject, self.taken, || {
                    let mut found = Found::from(Finding::NO);
                    found.finding = self.test(condition, stance, &mut found).unwrap_or(Finding::NO);
                    found
                });
                self.taken = found.taken.unwrap_or(self.taken);
                Some(self.found.push_mut(found).finding)
            }
        };
        best.unwrap_or(Finding::NO)
    }

    /// None where the subject lacks what the condition looks at.
    fn test(&self, condition: &Condition, stance: MatchMode, found: &mut Found) -> Option<Finding> {
        let (event, ground, subject) = (self.scene.event, self.ground, self.subject);
        let search_in =
            |regexes: &[Regex], text: &'a str| search(regexes, text, &self.scene.folded(text), stance);
        let search_once = |regexes: &[Regex], text: &str| search(regexes, text, &Regex::fold(text), stance);
        let search_payload =
            |regexes: &[Regex], text: &'a str| search_literal(regexes, text, &self.scene.folded(text));
        let given = |words: &Words, text: &str| Finding::given(words.matches(text));
        let any_of = |words: &Words, texts: &[ShellText]| {
            texts.iter().map(|text| command_match::words(words, text)).max()
        };
        let used = || subject.path.map(|(readings, _)| readings.used);
        Some(match condition {
            Condition::On(names) => Finding::given(
                names.matches(event.name.into())
                    || (event.ends_batch && names.matches(EventName::PostToolBatch.into())),
            ),
            Condition::Host(names) => given(names, event.host),
            Condition::Agent(names) => given(names, event.agent_type.as_deref()?),
            Condition::Mode(names) => given(names, event.mode.as_deref()?),
            Condition::Tool(names) => given(names, &subject.call?.tool.name),
            Condition::Command(patterns) => {
                let fit = command_match::command(patterns, subject.command()?, stance)?;
                (found.marks, found.taken) = (fit.marks, Some(fit.taken));
                fit.finding
            }
            Condition::Flags(groups) => {
                let command = subject.command()?;
                groups
                    .iter()
                    .map(|group| command_match::flags(group, command, stance, &mut found.marks))
                    .reduce(Finding::and)?
            }
            Condition::Args(groups) => {
                let operands = &subject.command()?.operands[self.taken..];
                groups
                    .iter()
                    .map(|group| command_match::args(group, operands, &mut found.marks))
                    .reduce(Finding::and)?
            }
            Condition::PipedTo(programs) => any_of(programs, &subject.command()?.piped_to)?,
            Condition::Via(wrappers) => {
                Finding::given(subject.command()?.via.iter().any(|wrapper| wrappers.matches(wrapper)))
            }
            Condition::Assigns(variables) => any_of(variables, &subject.command()?.assigns)?,
            Condition::Directory(patterns) => {
                let directory = PathCandidate::plain(
                    &ground.facts.resolve(&subject.command()?.directory),
                    Kind::Directory,
                );
                // Being in a directory does not make an unknown command suspect.
                Finding { evidence: false, ..ground.finding(patterns, &directory, Access::Read, stance) }
            }
            Condition::Recursive(true) => Finding::found(used()?.recursive || used()?.glob),
            Condition::Recursive(false) => Finding::given(!(used()?.recursive || used()?.glob)),
            Condition::Appends(wanted) => Finding::given(used()?.append == *wanted),
            Condition::Touches(_) | Condition::Reads(_) | Condition::Writes(_) | Condition::Deletes(_) => {
                let (accesses, patterns) = condition.paths()?;
                let access: Access = Some(used()?.access).filter(|access| accesses.contains(access))?;
                ground.finding(patterns, subject.path?.1, access, stance)
            }
            Condition::CommandRegex(regexes) => {
                let command = subject.command()?;
                // Any unknown operand could spell out anything, so only the text at hand counts.
                let by_name = stance != MatchMode::Excusing || command_match::is_what_its_name_says(command);
                let lines =
                    [by_name.then(|| joined(command)), joined_as_written(command)].into_iter().flatten();
                lines
                    .map(|line| search_once(regexes, &line))
                    .filter(|finding| *finding != Finding::OPEN)
                    .max()?
            }
            Condition::Stdin(regexes) => search_in(regexes, subject.command()?.stdin.as_ref()?),
            Condition::Message(regexes) => search_in(regexes, subject.command()?.message.as_ref()?),
            Condition::Content(regexes) => match used()?.content.as_ref()? {
                Content::Literal(text) => search_payload(regexes, text),
                Content::Shell(text) => search_in(regexes, text),
            },
            Condition::Prompt(regexes) => search_payload(regexes, event.prompt.as_ref()?),
            Condition::Output(regexes) => search_payload(regexes, subject.call?.tool.output.as_ref()?),
            Condition::Field(path, regexes) => match event.field(path)? {
                Cow::Borrowed(text) => search_payload(regexes, text),
                Cow::Owned(text) => search_literal(regexes, &text, &Regex::fold(&text)),
            },
            Condition::Env(name, regexes) => {
                Finding::given(!search_once(regexes, &ground.facts.env(name)?).is_no())
            }
            Condition::Branch(names) => given(names, &ground.facts.branch(ground.project)?),
            Condition::Exists(templates) => Finding::given(ground.exists(&self.patterns(templates))),
            Condition::Changed(_) | Condition::Staged(_) => {
                found.files = ground.listed_by(condition)?;
                Finding::given(!found.files.is_empty())
            }
            // They hold tables, which `condition` takes apart.
            Condition::Any(_) | Condition::Unless(_) => return None,
        })
    }

    /// The patterns of `exists`, for the file at hand.
    fn patterns(&self, templates: &[Template]) -> Vec<PathPattern> {
        let file = self.subject.file().unwrap_or_default();
        let filled = templates
            .iter()
            .map(|template| template.fill(|placeholder, _| placeholder.of_file(file).map(Wildcard::escape)));
        filled.flat_map(|pattern| PathPattern::parse(&pattern).unwrap_or_default()).collect()
    }
}

/// Searches text from the payload, which is fully known: a NUL in it is an ordinary character.
fn search_literal(regexes: &[Regex], text: &str, folded: &str) -> Finding {
    Finding::found(regexes.iter().any(|regex| regex.find_folded(text, folded).is_some()))
}

fn search(regexes: &[Regex], text: &str, folded: &str, stance: MatchMode) -> Finding {
    let finding = |regex: &Regex| match regex.find_folded(text, folded) {
        Some(found) if stance == MatchMode::Excusing && !is_known(&text[found.clone()]) => Finding::OPEN,
        Some(_) => Finding::YES,
        None if is_known(text) => Finding::NO,
        None => Finding::OPEN,
    };
    let mut best = Finding::NO;
    for regex in regexes {
        best = best.max(finding(regex));
        if best.truth == Truth::Yes {
            break;
        }
    }
    best
}
