//! hookify rules as rules.

use super::permission::field;
use super::{Translation, one_or_many};
use crate::config::draft::{Draft, literal};
use crate::event::Ability;
use crate::host::existing::{Hookify, Operator, Subject, Test};

pub fn rule(rule: &Hookify) -> Translation {
    let mut keys = Draft::of("on", rule.on.to_string());
    if !rule.tools.is_empty() {
        keys = keys.with("tool", one_or_many(&rule.tools));
    }
    let conditions = rule.tests.iter().map(|test| match test.operator {
        Operator::NotContains => Draft::of("unless", condition(test)),
        _ => condition(test),
    });
    let action = match rule.blocks {
        true => "deny",
        false if rule.on.can(Ability::Inject) => "inject",
        false => "notify",
    };
    Translation {
        name: rule.name.clone(),
        keys: conditions.fold(keys, Draft::and).with(action, rule.message.as_str()),
    }
}

fn condition(test: &Test) -> Draft {
    let text = literal(&test.pattern);
    let regex = match test.operator {
        Operator::RegexMatch => format!("(?i){}", test.pattern),
        Operator::Contains | Operator::NotContains => text,
        Operator::Equals => format!("^{text}$"),
        Operator::StartsWith => format!("^{text}"),
        Operator::EndsWith => format!("{text}$"),
    };
    match &test.subject {
        Subject::Content => Draft::of("content", regex),
        Subject::Prompt => Draft::of("prompt", regex),
        Subject::Field(name) => field(name, regex),
    }
}
