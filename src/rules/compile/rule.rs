//! Checks and compiles one `[[rule]]` or `[override]` table.

use strum::VariantNames;

use super::Example;
use super::node::Node;
use super::reader::FileReader;
use crate::event::{Ability, EventName};
use crate::rules::raw::{self, ActionKeys, OverrideKeys, RuleKeys, field_names};
use crate::rules::{ActionKind, Condition, Granularity, Once, Rule};

/// Top-level keys that TOML puts inside a rule if they are mistakenly written below a `[[rule]]` header.
const TOP_LEVEL_KEYS: [&str; 2] = ["use", "disable"];

impl FileReader<'_> {
    /// The full id of the rule `node`. A rule without one gets a placeholder, so that the rest is checked.
    pub fn rule_id(&mut self, node: Node, pack: Option<&str>) -> Option<String> {
        if !node.is_table() {
            self.report(node.span(), "a rule is a table");
            return None;
        }
        let id = match node.get("id").and_then(Node::text) {
            Some(id) if !id.trim().is_empty() => id.to_owned(),
            _ => {
                self.report(node.key("id").span(), "this rule has no `id`")
                    .help(r#"name it, as in id = "no-publish""#);
                format!("line {}", self.source.line(node.span().start))
            }
        };
        Some(pack.map_or(id.clone(), |pack| format!("{pack}/{id}")))
    }

    pub fn rule(&mut self, id: String, node: Node, examples: &mut Vec<Example>) -> Option<Rule> {
        let problems_before = self.problems.len();
        let known = [
            field_names::<RuleKeys>(),
            field_names::<raw::Conditions>(),
            field_names::<ActionKeys>(),
            &TOP_LEVEL_KEYS,
        ];
        self.refuse_unknown_keys(node, &known);
        for (key, node) in node.entries().filter(|(key, _)| TOP_LEVEL_KEYS.contains(key)) {
            self.report(node.key_span(), format!("`{key}` is not part of a rule"))
                .help("move it above the first [[rule]]");
        }
        let keys: RuleKeys = self.read(node);
        let mut table: raw::Conditions = self.read(node);
        let events = match (table.on.take(), node.get("on")) {
            (Some(names), Some(node)) => self.events(&names, node),
            (None, Some(_)) => Vec::new(),
            (_, None) => vec![EventName::default()],
        };
        let conditions = self.conditions(&table, node, &events);
        if keys.once == Some(Once::File)
            && !conditions.every_branch_has(&|condition| condition.key().granularity() == Granularity::Path)
        {
            self.report(node.key("once").span(), "this rule matches no files")
                .help("add `reads`, `writes` or `deletes`");
        }
        if conditions.any(&Condition::is_per_file_exists)
            && conditions.file_list().is_none()
            && !events.iter().all(|event| event.can(Ability::Calls))
        {
            self.report(node.key("exists").span(), "`exists` has no file to look beside")
                .help("add `changed` or `staged`");
        }
        let Some(action) = self.action(node, &events, &conditions) else {
            if self.problems.len() == problems_before {
                self.report(node.span(), format!("rule `{id}` has no action"))
                    .help(format!("add one of: {}", ActionKind::VARIANTS.join(", ")));
            }
            return None;
        };
        // Skip the examples of a rule that has a mistake, since their failures would only repeat that mistake.
        let is_sound = self.problems[problems_before..].iter().all(|problem| problem.is_warning);
        for (key, should_match, samples) in
            [("match", true, keys.examples.matching), ("pass", false, keys.examples.pass)]
        {
            for (index, sample) in samples.0.into_iter().enumerate().filter(|_| is_sound) {
                let span = node.key("examples").key(key).item(index).span();
                examples.push(Example {
                    rule: id.clone(),
                    should_match,
                    sample,
                    file: self.source.clone(),
                    span,
                });
            }
        }
        Some(Rule {
            id,
            events,
            conditions,
            once: keys.once,
            every: keys.every,
            observe: keys.observe,
            if_unknown: keys.if_unknown.unwrap_or_default(),
            action,
            origin: self.origin(node),
            is_built_in: self.source.is_built_in,
            overrides: Vec::new(),
        })
    }

    pub fn apply_override(&mut self, rule: &mut Rule, node: Node) {
        let problems_before = self.problems.len();
        self.refuse_unknown_keys(node, &[field_names::<OverrideKeys>(), field_names::<ActionKeys>()]);
        let keys: OverrideKeys = self.read(node);
        let has_exceptions = !keys.unless.0.is_empty();
        if has_exceptions {
            let exceptions = self.tables(&keys.unless, node.key("unless"), &rule.events);
            rule.conditions.0.push(Condition::Unless(exceptions));
        }
        match self.action(node, &rule.events, &rule.conditions) {
            Some(action) => rule.action = action,
            None if has_exceptions || keys.observe.is_some() || self.problems.len() > problems_before => {}
            None => {
                self.report(node.key_span(), "this override changes nothing")
                    .help("give it an action, or an `unless`");
            }
        }
        rule.observe = keys.observe.or(rule.observe);
        rule.overrides.push(self.origin(node));
    }
}
