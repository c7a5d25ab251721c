//! Gives the placeholders in a rule's templates their values.

use std::cell::RefCell;
use std::io::{self, Read};
use std::{fmt, fs};

use crate::decision::{EvaluatedEvent, RuleContext};
use crate::effects::Access;
use crate::engine::{self, Fact, Facts, FileSet};
use crate::event::{self, Decision};
use crate::paths;
use crate::rules::Since;
use crate::rules::template::{Placeholder, Template};
use crate::session::Session;
use crate::text::printable;

/// The most bytes that `{include:…}` reads, since no host accepts more context than this.
const MAX_INCLUDED_BYTES: u64 = 64 << 10;

/// The values for one matched rule.
pub struct Placeholders<'a> {
    rule: RuleContext<'a>,
    facts: &'a dyn Facts,
    session: &'a Session,
    warnings: RefCell<Vec<String>>,
}

/// [`EvaluatedEvent::decide`], with the placeholders in the reasons filled in.
pub fn decide(
    evaluated: EvaluatedEvent,
    facts: &dyn Facts,
    session: &Session,
    warnings: &mut Vec<String>,
) -> Option<Decision> {
    evaluated.decide(|rule, reason| {
        let placeholders = Placeholders::new(rule, facts, session);
        let text = placeholders.reason(reason);
        warnings.extend(placeholders.into_warnings());
        text
    })
}

impl<'a> Placeholders<'a> {
    pub fn new(rule: RuleContext<'a>, facts: &'a dyn Facts, session: &'a Session) -> Self {
        Self { rule, facts, session, warnings: RefCell::default() }
    }

    /// One warning for each value that could not be read, and was left empty.
    pub fn into_warnings(self) -> Vec<String> {
        self.warnings.into_inner()
    }

    /// Fills in a rule's reason. For an untrusted rule, placeholders that would read the repository are not filled.
    pub fn reason(&self, template: &Template) -> String {
        let is_literal = template.placeholders().next().is_none() || !self.facts.trusts(self.rule.layer);
        if is_literal { template.0.clone() } else { self.text(template) }
    }

    /// Fills in `template` as plain text. A template with `{file}`, `{dir}` or `{stem}` is repeated for each file.
    pub fn text(&self, template: &Template) -> String {
        let mut files = Vec::new();
        if template.uses(Placeholder::is_about_files) {
            files = self.existing_files();
            // A reason may be about a file that does not exist yet.
            if files.is_empty() {
                files = self.matched_files().iter().map(|file| printable(file).into()).collect();
            }
        }
        let fill = |file: &str| {
            template.fill(|placeholder, _| Some(self.values(placeholder, &files, file)?.join(" ")))
        };
        if files.is_empty() || !template.uses(Placeholder::is_per_file) {
            return fill("");
        }
        let mut lines: Vec<String> = files.iter().map(|file| fill(file)).collect();
        lines.dedup();
        lines.join("\n")
    }

    /// The words that `placeholder` stands for. `None` leaves the placeholder in the text unchanged.
    pub fn values(&self, placeholder: Placeholder, files: &[String], file: &str) -> Option<Vec<String>> {
        let anchor = &self.rule.layer.anchor;
        let value = match placeholder {
            Placeholder::Files => return Some(files.to_vec()),
            Placeholder::File | Placeholder::Dir | Placeholder::Stem => {
                placeholder.of_file(file).unwrap_or_default().to_owned()
            }
            Placeholder::Branch => {
                let RuleContext { event, evaluation, hit, .. } = self.rule;
                let branch =
                    engine::branch_of(hit.matches.first(), event, &evaluation.effects, anchor, self.facts);
                self.or_report(branch).unwrap_or_default()
            }
            Placeholder::Snapshot => {
                self.or_warn("read the repository", self.session.snapshot(anchor, self.facts))
            }
            Placeholder::Include(path) => self.or_warn(&format!("include {path}"), self.include(path)),
            Placeholder::Field(path) => match self.rule.event.field(path) {
                Some(value) => value.into(),
                None if event::is_tool_field(path) => String::new(),
                None => return None,
            },
        };
        Some(vec![value])
    }

    fn or_report<T: Default>(&self, fact: Fact<T>) -> T {
        fact.inspect_err(|error| self.warnings.borrow_mut().push(error.to_string())).unwrap_or_default()
    }

    /// The matched files that are on the disk.
    pub fn existing_files(&self) -> Vec<String> {
        let mut files = self.matched_files();
        files.retain(|file| !file.starts_with("/dev/") && self.facts.kind(file) != Ok(None));
        files
    }

    /// The files that the rule matched. If the rule matched no files, this returns the files that the event is about.
    fn matched_files(&self) -> Vec<String> {
        let RuleContext { event, evaluation, layer, hit } = self.rule;
        let named = hit.files();
        if !named.is_empty() {
            return named.into_iter().map(str::to_owned).collect();
        }
        if event.name.is_stop() {
            return self
                .or_report(self.facts.files(&layer.anchor, FileSet::Changed(Since::Session)))
                .to_vec();
        }
        let mut uses = Vec::new();
        for found in &hit.matches {
            let Some(effects) = found.call.and_then(|call| evaluation.effects.get(call)) else { continue };
            for (command, used) in effects.all_paths() {
                if found.command.is_none() || command == found.command {
                    uses.push(used);
                }
            }
        }
        if uses.iter().any(|used| used.access != Access::Read) {
            uses.retain(|used| used.access != Access::Read);
        }
        let mut files: Vec<String> = uses.iter().map(|used| paths::tidy(&used.path)).collect();
        files.sort();
        files.dedup();
        files
    }

    fn include(&self, path: &str) -> io::Result<String> {
        let path = paths::join(&self.rule.layer.anchor, &paths::expand_tilde(path, self.facts.home()));
        if !fs::metadata(&path)?.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        let mut content = Vec::new();
        fs::File::open(path)?.take(MAX_INCLUDED_BYTES).read_to_end(&mut content)?;
        Ok(String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').trim_end().to_owned())
    }

    fn or_warn(&self, attempt: &str, value: Result<String, impl fmt::Display>) -> String {
        value.unwrap_or_else(|error| {
            self.warnings.borrow_mut().push(format!("rule `{}` can't {attempt}: {error}", self.rule.id()));
            String::new()
        })
    }
}
