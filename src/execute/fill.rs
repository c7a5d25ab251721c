//! Gives templates their values.

use std::io::Read;

use super::RuleRun;
use crate::effects::Access;
use crate::engine::{Facts, FileSet};
use crate::paths;
use crate::rules::template::{Placeholder, Template};
use crate::text::printable;

/// No host takes more context than this.
const MAX_INCLUDED_BYTES: u64 = 64 << 10;

/// The files that one filling of a template is about.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub all: &'a [String],
    pub one: &'a str,
}

impl RuleRun<'_> {
    /// The files that the rule matched; if it names none, those that the event is about.
    fn matched_files(&self) -> Vec<String> {
        let mut files: Vec<String> = self.hit.files().into_iter().map(str::to_owned).collect();
        if files.is_empty() && self.stage.event.name.is_stop() {
            files = self.stage.world.files(&self.layer.anchor, FileSet::Changed).to_vec();
        } else if files.is_empty() {
            let calls = self
                .hit
                .matches
                .iter()
                .filter_map(|found| Some((self.stage.outcome.effects.get(found.call?)?, found.command)));
            let uses: Vec<_> = calls
                .flat_map(|(effects, matched)| {
                    effects.all_paths().filter(move |(command, _)| matched.is_none() || *command == matched)
                })
                .map(|(_, used)| used)
                .collect();
            let writes = uses.iter().any(|used| used.access != Access::Read);
            files = uses
                .iter()
                .filter(|used| !writes || used.access != Access::Read)
                .map(|used| paths::tidy(&used.path))
                .collect();
            files.sort();
            files.dedup();
        }
        files
    }

    /// The matched files that are on the disk.
    pub(super) fn existing_files(&self) -> Vec<String> {
        let mut files = self.matched_files();
        files.retain(|file| !file.starts_with("/dev/") && self.stage.world.kind(file).is_some());
        files
    }

    /// `template` as plain text. A reason may well be about a file that does not exist yet.
    pub(super) fn text(&self, template: &Template) -> String {
        let mut files = Vec::new();
        if template.uses(Placeholder::is_about_files) {
            files = Some(self.existing_files())
                .filter(|files| !files.is_empty())
                .unwrap_or_else(|| self.matched_files().iter().map(|file| printable(file).into()).collect());
        }
        let fill = |one: &str| {
            template
                .fill(|placeholder, _| Some(self.values(placeholder, Files { all: &files, one })?.join(" ")))
        };
        if files.is_empty() || !template.uses(Placeholder::is_per_file) {
            return fill("");
        }
        let mut lines: Vec<String> = files.iter().map(|file| fill(file)).collect();
        lines.dedup();
        lines.join("\n")
    }

    /// The words that `placeholder` stands for, or none if it is no placeholder here.
    pub(super) fn values(&self, placeholder: Placeholder, files: Files) -> Option<Vec<String>> {
        let value = match placeholder {
            Placeholder::Files => return Some(files.all.to_vec()),
            Placeholder::File | Placeholder::Dir | Placeholder::Stem => {
                placeholder.of_file(files.one).unwrap_or_default().to_owned()
            }
            Placeholder::Branch => self.stage.world.branch(&self.layer.anchor).unwrap_or_default(),
            Placeholder::Snapshot => {
                self.or_report("read the repository", self.stage.world.snapshot(&self.layer.anchor))
            }
            Placeholder::Include(path) => self.or_report(&format!("include {path}"), self.include(path)),
            Placeholder::Field(path) => self
                .stage
                .event
                .field(path)
                .map(String::from)
                .or_else(|| crate::event::is_tool_field(path).then(String::new))?,
        };
        Some(vec![value])
    }

    fn include(&self, path: &str) -> std::io::Result<String> {
        let path = paths::join(&self.layer.anchor, &paths::expand_tilde(path, self.stage.world.home()));
        if !std::fs::metadata(&path)?.is_file() {
            return Err(std::io::Error::other("it is not a plain file"));
        }
        let mut content = Vec::new();
        std::fs::File::open(path)?.take(MAX_INCLUDED_BYTES).read_to_end(&mut content)?;
        Ok(String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').trim_end().to_owned())
    }

    fn or_report(&self, attempt: &str, value: Result<String, impl std::fmt::Display>) -> String {
        value.unwrap_or_else(|error| {
            self.stage.world.report(format!("rule `{}` can't {attempt}: {error}", self.hit.rule.id));
            String::new()
        })
    }
}
