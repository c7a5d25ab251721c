//! Checks and compiles one `[[rule]]` or `[override]` table.

use strum::VariantNames;

use super::Example;
use super::reader::{At, Reader};
use crate::event::{Ability, EventName};
use crate::rules::raw::{self, ActionKeys, OverrideKeys, RuleKeys, field_names};
use crate::rules::{ActionKind, Condition, Granularity, Once, Rule};

/// Keys of the file that end up in a rule when they are written below its header.
const TOP_KEYS: [&str; 2] = ["use", "disable"];

impl Reader<'_> {
    /// The full id of the rule at `at`. A rule without one gets a stand-in, so that the rest is checked.
    pub fn id(&mut self, at: At, pack: Option<&str>) -> Option<String> {
        if !at.is_table() {
            self.report(at.span(), "a rule is a table");
            return None;
        }
        let id = at
            .get("id")
            .and_then(At::text)
            .filter(|id| !id.trim().is_empty())
            .map(str::to_owned)
            .unwrap_or_else(|| {
                self.report(at.key("id").span(), "this rule has no `id`")
                    .help(r#"name it, as in id = "no-publish""#);
                format!("line {}", self.source.line(at.span().start))
            });
        Some(pack.map_or(id.clone(), |pack| format!("{pack}/{id}")))
    }

    pub fn rule(&mut self, id: String, at: At, examples: &mut Vec<Example>) -> Option<Rule> {
        let sound_so_far = self.problems.len();
        let known = [
            field_names::<RuleKeys>(),
            field_names::<raw::Conditions>(),
            field_names::<ActionKeys>(),
            &TOP_KEYS,
        ];
        self.refuse_other_keys(at, &known);
        for (key, at) in at.entries().filter(|(key, _)| TOP_KEYS.contains(key)) {
            self.report(at.key_span(), format!("`{key}` is not part of a rule"))
                .help("move it above the first [[rule]]");
        }
        let own: RuleKeys = self.read(at);
        let mut table: raw::Conditions = self.read(at);
        let events = match (table.on.take(), at.get("on")) {
            (Some(names), Some(at)) => self.events(&names, at),
            (None, Some(_)) => Vec::new(),
            (_, None) => vec![EventName::default()],
        };
        let conditions = self.conditions(&table, at, &events);
        if own.once == Some(Once::File)
            && !conditions.every_branch_has(&|condition| condition.key().granularity() == Granularity::Path)
        {
            self.report(at.key("once").span(), "this rule matches no files")
                .help("add `reads`, `writes` or `deletes`");
        }
        if conditions.any(&Condition::is_per_file_exists)
            && conditions.file_list().is_none()
            && !events.iter().all(|event| event.can(Ability::Calls))
        {
            self.report(at.key("exists").span(), "`exists` has no file to look beside")
                .help("add `changed` or `staged`");
        }
        let Some(action) = self.action(at, &events, &conditions) else {
            if self.problems.len() == sound_so_far {
                self.report(at.span(), format!("rule `{id}` has no action"))
                    .help(format!("add one of: {}", ActionKind::VARIANTS.join(", ")));
            }
            return None;
        };
        for (key, should_match, samples) in
            [("match", true, own.examples.matching), ("pass", false, own.examples.pass)]
        {
            examples.extend(samples.0.into_iter().enumerate().map(|(index, sample)| {
                let span = at.key("examples").key(key).item(index).span();
                Example { rule: id.clone(), should_match, sample, file: self.source.clone(), span }
            }));
        }
        Some(Rule {
            id,
            events,
            conditions,
            once: own.once,
            if_unknown: own.if_unknown.unwrap_or_default(),
            action,
            origin: self.origin(at),
            is_built_in: self.source.is_built_in,
            overrides: Vec::new(),
        })
    }

    /// Applies the override at `at` to `rule`.
    pub fn amend(&mut self, rule: &mut Rule, at: At) {
        let sound_so_far = self.problems.len();
        self.refuse_other_keys(at, &[field_names::<OverrideKeys>(), field_names::<ActionKeys>()]);
        let own: OverrideKeys = self.read(at);
        let excepts = !own.unless.0.is_empty();
        if excepts {
            rule.conditions.0.push(Condition::Unless(self.tables(
                &own.unless,
                at.key("unless"),
                &rule.events,
            )));
        }
        match self.action(at, &rule.events, &rule.conditions) {
            Some(action) => rule.action = action,
            None if excepts || self.problems.len() > sound_so_far => {}
            None => drop(
                self.report(at.key_span(), "this override changes nothing")
                    .help("give it an action, or an `unless`"),
            ),
        }
        rule.overrides.push(self.origin(at));
    }
}
