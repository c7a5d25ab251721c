//! Decides whether the allow rules that matched cover all of a call.

use super::derive::is_stream;
use super::outcome::{Hit, Match};
use super::path_match::Ground;
use super::scene::{Call, Scene, Subject};
use crate::rules::{Condition, Layer, Needs};
use crate::text::is_known;

/// Whether `hits`, all of allow rules, leave no command, redirect or file of the call unaccounted for.
pub fn covers<'a>(hits: &[&Hit], scene: &'a Scene<'a>, layers: &[Layer], facts: &dyn super::Facts) -> bool {
    let [call] = scene.calls.as_slice() else { return false };
    let grants: Vec<Grant> = hits
        .iter()
        .map(|hit| Grant::new(hit, scene, &Ground::new(&layers[hit.layer].anchor, facts)))
        .collect();
    let every_command = (0..call.effects.commands.len())
        .all(|index| grants.iter().any(|grant| grant.covers_command(call, index)));
    let mut direct_paths = call
        .paths
        .iter()
        .filter(|path| (path.used.redirect || path.command.is_none()) && !is_stream(path.used));
    let every_path = direct_paths.all(|path| {
        path.own(facts)
            .iter()
            .all(|reading| grants.iter().any(|grant| grant.covers_path(path.used.access, &reading.path)))
    });
    call.effects.unparsed.is_empty() && every_command && every_path
}

/// What one allow rule vouches for.
struct Grant<'a> {
    hit: &'a Hit,
    /// The commands for which the rule fails on some path.
    partly: Vec<usize>,
}

impl<'a> Grant<'a> {
    fn new(hit: &'a Hit, scene: &'a Scene<'a>, ground: &Ground) -> Self {
        let is_matched = |subject: &Subject| {
            let path = subject.path.map(|(_, reading)| &reading.path);
            hit.matches.iter().any(|found| {
                found.command == subject.command && found.path.as_ref().map(|(_, path)| path) == path
            })
        };
        let missed =
            scene.subjects(&hit.rule.conditions, ground).into_iter().filter(|subject| !is_matched(subject));
        let of_programs =
            missed.filter(|subject| !subject.path.is_some_and(|(readings, _)| readings.used.redirect));
        Self { hit, partly: of_programs.filter_map(|subject| subject.command).collect() }
    }

    fn looks_at(&self, needs: Needs) -> bool {
        self.hit.rule.conditions.mention(&|condition| condition.key().needs().0 == needs)
    }

    fn requires(&self, needs: Needs) -> bool {
        self.hit.rule.conditions.require(&|condition| condition.key().needs().0 == needs)
    }

    /// A rule such as `tool = "WebFetch"` speaks for the call as a whole.
    fn is_blanket(&self) -> bool {
        !self.looks_at(Needs::Command) && !self.looks_at(Needs::Path)
    }

    fn covers_command(&self, call: &Call, index: usize) -> bool {
        let command = &call.effects.commands[index];
        // A variable such as PATH or LD_PRELOAD changes what the command is.
        let expects_variables =
            self.hit.rule.conditions.mention(&|condition| matches!(condition, Condition::Assigns(_)));
        let is_plain = command.words.iter().all(|word| is_known(&word.text))
            && (command.assigns.is_empty() || expects_variables);
        let is_matched = self.hit.matches.iter().any(|found| found.command == Some(index))
            && !self.partly.contains(&index);
        let speaks_of_commands = self.requires(Needs::Command) || !self.requires(Needs::Path);
        self.is_blanket() || (is_plain && is_matched && speaks_of_commands)
    }

    fn covers_path(&self, access: crate::effects::Access, path: &str) -> bool {
        let is_this = |found: &Match| {
            found.path.as_ref().is_some_and(|(how, matched)| *how == access && matched == path)
        };
        // A path that only an `unless` looked at is not one that the rule vouches for.
        let names_paths = self.hit.rule.conditions.suggest(&|condition| condition.paths().map(|_| true));
        self.is_blanket() || (names_paths && is_known(path) && self.hit.matches.iter().any(is_this))
    }
}
