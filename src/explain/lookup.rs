//! Finds the record to explain, from the end of the log, parsing only lines that could be it.

use std::io;

use crate::event::Verdict;
use crate::store::audit::{Log, Record};

/// The last event that was refused or put to the user: in `project` if there is one, else anywhere.
pub fn last_block(log: &Log, project: &str) -> io::Result<Option<Record>> {
    last(log, r#""verdict":""#, project, |record| record.verdict >= Some(Verdict::Ask))
}

/// The record whose id starts with `id`, or the last firing of the rule of that name.
pub fn named(log: &Log, project: &str, id: &str) -> io::Result<Option<Record>> {
    // A short name such as `add` is the start of many ids, and more likely meant as a rule's.
    let may_be_rule = id.len() < 8 || !id.bytes().all(|digit| digit.is_ascii_hexdigit());
    let firing = if may_be_rule { last_firing(log, project, id)? } else { None };
    firing.map_or_else(|| log.find(id), |record| Ok(Some(record)))
}

/// The last event that `rule` matched: in `project` if there is one, else anywhere.
fn last_firing(log: &Log, project: &str, rule: &str) -> io::Result<Option<Record>> {
    let clue = format!(r#""rule":{}"#, serde_json::Value::from(rule));
    last(log, &clue, project, |record| record.hits.iter().any(|hit| hit.rule == rule))
}

fn last(
    log: &Log,
    clue: &str,
    project: &str,
    is_wanted: impl Fn(&Record) -> bool,
) -> io::Result<Option<Record>> {
    let first = |directory: &str, test: &dyn Fn(&Record) -> bool| {
        let lines = log.newest_first()?.containing(clue).mentioning(directory);
        lines
            .records()
            .find(|record| record.as_ref().map_or(true, |record| is_wanted(record) && test(record)))
            .transpose()
    };
    match first(project, &|record| record.is_in(project))? {
        None => first("", &|_| true),
        here => Ok(here),
    }
}
