//! Finds a narrow exception that lets a blocked call through, and proves it by evaluating the call again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::config::draft::{self, Draft};
use crate::effects::Command;
use crate::engine::{self, Facts, Match, MatchedRule};
use crate::event::{Event, SHELL_TEXT_FIELD, Verdict, input_field};
use crate::pattern::Wildcard;
use crate::rules::{ConditionKey, Layer, Scope};
use crate::text::{is_known, printable};
use crate::{config, mask, paths};

/// No suggestion is made if the call needs more exceptions than this.
const MAX_EXCEPTIONS: usize = 24;
/// No exception is suggested for a text longer than this, since nobody would paste it.
const MAX_TEXT_BYTES: usize = 1000;
/// If a rule matches more paths than this in one command, the exception names the command instead of each path.
const MAX_PATHS: usize = 2;
/// Masking replaces a secret with at least this many stars.
const MASK: &str = "****";

/// TOML to append to a rules file.
#[derive(Debug, Clone, Serialize)]
pub struct Addition {
    /// The file, which may not exist yet.
    pub file: PathBuf,
    pub scope: Scope,
    pub toml: String,
}

/// The rules as they would be with some additions.
#[derive(Clone)]
struct EditedRules {
    layers: Vec<Layer>,
    texts: BTreeMap<PathBuf, String>,
    additions: Vec<Addition>,
}

/// The additions to `layers` after which `event` is neither denied nor asked about. `None` if none are found.
pub fn find(layers: &[Layer], event: &Event, facts: &dyn Facts) -> Option<Vec<Addition>> {
    let mut rules = EditedRules { layers: layers.to_vec(), texts: BTreeMap::new(), additions: Vec::new() };
    for _ in 0..=MAX_EXCEPTIONS {
        let evaluation = engine::evaluate(&rules.layers, event, facts);
        let Some(hit) = evaluation.hits.iter().find(|hit| hit.verdict() >= Some(Verdict::Ask)) else {
            return (evaluation.verdict() < Some(Verdict::Ask)).then_some(rules.additions);
        };
        if layers[hit.layer].scope == Scope::Managed {
            return None;
        }
        let found = hit.matches.first()?;
        let still_matches = |edited: &EditedRules| {
            let is_same = |other: &Match| {
                (other.call, other.command, &other.path) == (found.call, found.command, &found.path)
            };
            let hits = engine::evaluate(&edited.layers, event, facts).hits;
            hits.iter().any(|other| {
                (other.layer, &other.rule.id) == (hit.layer, &hit.rule.id)
                    && other.matches.iter().any(is_same)
            })
        };
        // If the rule matched after a rewrite, the exception must match the rewritten command.
        let rewritten = evaluation
            .rewritten
            .as_ref()
            .filter(|_| hit.after_rewrite)
            .map(|text| event.with_shell_text(text));
        let judged = rewritten.as_ref().unwrap_or(event);
        let effects = engine::evaluate(&rules.layers, judged, facts).effects;
        let command = found
            .call
            .zip(found.command)
            .and_then(|(call, command)| effects.get(call)?.commands.get(command));
        let layer = &rules.layers[hit.layer];
        let candidates = [of_path(hit, layer, facts), command.and_then(of_command), of_event(judged)];
        let tables = candidates.into_iter().flatten().map(|unless| {
            // An `[[override.ID.unless]]` table can be appended any number of times. A second `[override.ID]` would be
            // invalid TOML.
            printable(&format!("[[override.{}.unless]]\n{unless}", draft::key(&hit.rule.id))).into_owned()
        });
        let mut trials =
            tables.flat_map(|table| layer.files.each_ref().map(|file| rules.with(hit.layer, file, &table)));
        rules = trials.find_map(|trial| trial.filter(|trial| !still_matches(trial)))?;
    }
    None
}

impl EditedRules {
    /// The rules with `table` appended to a `file` of the layer at `index`, if they still compile.
    fn with(&self, index: usize, file: &Path, table: &str) -> Option<Self> {
        let mut next = self.clone();
        let text = next.texts.remove(file).or_else(|| config::read_text(file).ok())?;
        next.texts.insert(file.to_owned(), format!("{text}{}", draft::appendix(&text, table)));
        let location = self.layers[index].location();
        let scope = location.scope;
        next.layers[index] = config::load_edited(location, &next.texts, &self.layers[..index]).ok()?;
        match next.additions.iter_mut().find(|addition| addition.file == file) {
            Some(addition) => addition.toml.extend(["\n", table]),
            None => next.additions.push(Addition { file: file.to_owned(), scope, toml: table.to_owned() }),
        }
        Some(next)
    }
}

/// An exception for the path that the rule matched. An exception also covers everything below its path, so none is
/// offered for the project, the home directory or their parents.
fn of_path(hit: &MatchedRule, layer: &Layer, facts: &dyn Facts) -> Option<Draft> {
    let found = hit.matches.first()?;
    let (access, path) = found.path.as_ref().filter(|(_, path)| is_known(path))?;
    let path = facts.resolve(path);
    let [project, home] = [layer.anchor.as_str(), facts.home()].map(|directory| facts.resolve(directory));
    let of_same_command = hit.matches.iter().filter(|other| other.command == found.command).count();
    if [&project, &home].iter().any(|directory| paths::below(directory, &path).is_some())
        || (found.command.is_some() && of_same_command > MAX_PATHS)
    {
        return None;
    }
    // In the user's own rules `./` is whichever project the agent is in.
    let in_project = paths::below(&path, &project).filter(|_| layer.scope == Scope::Project);
    let pattern = (in_project.map(|rest| format!("./{rest}")))
        .or_else(|| paths::below(&path, &home).map(|rest| format!("~/{rest}")))
        .unwrap_or_else(|| path.clone());
    Some(Draft::of(ConditionKey::from(*access).into(), Wildcard::escape(&pattern)))
}

/// An exception for exactly this command, anywhere in a call.
fn of_command(command: &Command) -> Option<Draft> {
    Some(Draft::of("command_regex", exactly(&engine::joined(command))?))
}

/// An exception for exactly this call or prompt.
fn of_event(event: &Event) -> Option<Draft> {
    let Some(call) = event.calls.first() else {
        return Some(Draft::of("prompt", exactly(event.prompt.as_ref()?)?));
    };
    let mut fields = Draft::default();
    if let Some(text) = call.shell_text() {
        fields = fields.with(SHELL_TEXT_FIELD, exactly(text)?);
    } else {
        for (name, value) in event.input(0).as_object()? {
            if let Some(text) = value.as_str() {
                fields = fields.with(&input_field(name), exactly(text)?);
            }
        }
    }
    let tool = Draft::of("tool", Wildcard::escape(&call.name));
    Some(if fields == Draft::default() { tool } else { tool.with("field", fields) })
}

/// A regex that matches exactly `text`, except that each secret is replaced by a pattern for any word.
fn exactly(text: &str) -> Option<String> {
    let masked = mask::mask(Some(text).filter(|text| is_known(text) && text.len() <= MAX_TEXT_BYTES)?);
    let mut rest = masked.as_ref();
    let mut regex = String::from("^");
    while let Some((before, after)) = rest.split_once(MASK) {
        regex.extend([&draft::literal(before), r"\S+"]);
        rest = after.trim_start_matches('*');
    }
    Some(regex + &draft::literal(rest) + "$")
}
