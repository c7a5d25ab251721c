//! What each condition means.

use serde_json::Value;

use super::command_match::{self, Mark};
use super::path_match::Ground;
use super::reading::Reading;
use super::scene::{Subject, joined, joined_as_written};
use super::truth::{Finding, Stance, Truth};
use super::{FileSet, Kind};
use crate::effects::Access;
use crate::event::{Event, EventName};
use crate::pattern::{PathPattern, Regex, Wildcard};
use crate::rules::template::Template;
use crate::rules::{Condition, Conditions, Words};
use crate::text::is_known;

/// One rule being tried on one subject.
pub struct Trial<'a> {
    event: &'a Event,
    ground: &'a Ground<'a>,
    subject: Subject<'a>,
    /// The words that matched.
    pub marks: Vec<Mark>,
    /// The files that `changed` and `staged` matched.
    pub files: Vec<String>,
    /// How many of the command's operands are its subcommand words.
    taken: usize,
}

impl<'a> Trial<'a> {
    pub fn new(event: &'a Event, ground: &'a Ground<'a>, subject: Subject<'a>) -> Self {
        Self { event, ground, subject, marks: Vec::new(), files: Vec::new(), taken: 0 }
    }

    pub fn table(&mut self, table: &Conditions, stance: Stance) -> Finding {
        let (marks, files, taken) = (self.marks.len(), self.files.len(), self.taken);
        let mut finding = Finding::GIVEN;
        for condition in &table.0 {
            finding = finding.and(self.condition_in(table, condition, stance));
            if finding.is_no() {
                self.marks.truncate(marks);
                self.files.truncate(files);
                break;
            }
        }
        self.taken = taken;
        finding
    }

    /// A table such as `reads` with `writes` is about two paths of one command: this one, and a partner.
    pub fn condition_in(&mut self, table: &Conditions, condition: &Condition, stance: Stance) -> Finding {
        let own = self.condition(condition, stance);
        let is_other_half = |other: &Condition| other.paths().is_some() && other.key() != condition.key();
        match (condition.paths(), self.subject.call) {
            (Some((accesses, patterns)), Some(call))
                if own.is_no()
                    && table
                        .0
                        .iter()
                        .any(|other| is_other_half(other) && !self.condition(other, stance).is_no()) =>
            {
                let partners = call.paths.iter().filter(|path| {
                    path.command == self.subject.command && accesses.contains(&path.used.access)
                });
                let readings = partners.flat_map(|path| {
                    path.own(self.ground.facts).iter().map(|reading| (path.used.access, reading))
                });
                readings
                    .map(|(access, reading)| self.ground.finding(patterns, reading, access, stance))
                    .max()
                    .unwrap_or(Finding::NO)
            }
            _ => own,
        }
    }

    fn condition(&mut self, condition: &Condition, stance: Stance) -> Finding {
        self.test(condition, stance).unwrap_or(Finding::NO)
    }

    /// None where the subject lacks what the condition looks at.
    fn test(&mut self, condition: &Condition, stance: Stance) -> Option<Finding> {
        let (event, ground, subject) = (self.event, self.ground, self.subject);
        let given = |words: &Words, text: &str| Finding::given(words.matches(text));
        let any_of = |words: &Words, texts: &[String]| {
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
                let mut fit = command_match::command(patterns, subject.command()?, stance)?;
                self.marks.append(&mut fit.marks);
                self.taken = fit.taken;
                fit.finding
            }
            Condition::Flags(groups) => {
                let command = subject.command()?;
                groups
                    .iter()
                    .map(|group| command_match::flags(group, command, stance, &mut self.marks))
                    .reduce(Finding::and)?
            }
            Condition::Args(groups) => {
                let operands = &subject.command()?.operands[self.taken..];
                groups
                    .iter()
                    .map(|group| command_match::args(group, operands, &mut self.marks))
                    .reduce(Finding::and)?
            }
            Condition::PipedTo(programs) => any_of(programs, &subject.command()?.piped_to)?,
            Condition::Via(wrappers) => {
                Finding::given(subject.command()?.via.iter().any(|wrapper| wrappers.matches(wrapper)))
            }
            Condition::Assigns(variables) => any_of(variables, &subject.command()?.assigns)?,
            Condition::Directory(patterns) => {
                let directory =
                    Reading::plain(&ground.facts.resolve(&subject.command()?.directory), Kind::Directory);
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
                let lines = [Some(joined(command)), joined_as_written(command)].into_iter().flatten();
                lines
                    .map(|line| search(regexes, &line, stance))
                    .filter(|finding| *finding != Finding::OPEN)
                    .max()?
            }
            Condition::Stdin(regexes) => search(regexes, subject.command()?.stdin.as_ref()?, stance),
            Condition::Message(regexes) => search(regexes, subject.command()?.message.as_ref()?, stance),
            Condition::Content(regexes) => search(regexes, used()?.content.as_ref()?, stance),
            Condition::Prompt(regexes) => search(regexes, event.prompt.as_ref()?, stance),
            Condition::Output(regexes) => search(regexes, subject.call?.tool.output.as_ref()?, stance),
            Condition::Field(path, regexes) => search(regexes, &field(&event.payload, path)?, stance),
            Condition::Env(name, regexes) => {
                Finding::given(!search(regexes, &ground.facts.env(name)?, stance).is_no())
            }
            Condition::Any(tables) => tables.iter().map(|table| self.table(table, stance)).max()?,
            Condition::Branch(names) => given(names, &ground.facts.branch(ground.project)?),
            Condition::Exists(templates) => Finding::given(ground.exists(&self.patterns(templates))),
            Condition::Changed(patterns) => self.repository_files(patterns, FileSet::Changed),
            Condition::Staged(patterns) => self.repository_files(patterns, FileSet::Staged),
            Condition::Unless(tables) => {
                let mut aside = Trial { taken: self.taken, ..Trial::new(event, ground, subject) };
                tables.iter().map(|table| aside.table(table, stance.opposite())).max()?.as_exception()
            }
        })
    }

    fn repository_files(&mut self, patterns: &[PathPattern], set: FileSet) -> Finding {
        let files = self.ground.matching(patterns, set);
        let finding = Finding::given(!files.is_empty());
        self.files.extend(files);
        finding
    }

    /// The patterns of `exists`, for the file at hand.
    fn patterns(&self, templates: &[Template]) -> Vec<PathPattern> {
        let file = self.subject.path.map(|(_, reading)| reading.path.as_str()).unwrap_or_default();
        let filled = templates
            .iter()
            .map(|template| template.fill(|placeholder, _| placeholder.of_file(file).map(Wildcard::escape)));
        filled.flat_map(|pattern| PathPattern::parse(&pattern).unwrap_or_default()).collect()
    }
}

fn search(regexes: &[Regex], text: &str, stance: Stance) -> Finding {
    let finding = |regex: &Regex| match regex.find(text) {
        Some(found) if stance == Stance::Excusing && !is_known(&text[found.clone()]) => Finding::OPEN,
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

/// The text of the payload's field at a dotted `path`. What is not a string is given as JSON.
pub fn field(payload: &Value, path: &str) -> Option<String> {
    let value = path
        .split('.')
        .try_fold(payload, |value, key| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)))?;
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
