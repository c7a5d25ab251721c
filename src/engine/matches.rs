//! Finds what one rule matches in a scene.

use super::conditions::Trial;
use super::context::{EventContext, Subject};
use super::memo::Memo;
use super::outcome::{Doubt, Match};
use super::path_match::PathMatcher;
use super::truth::{Finding, MatchMode, Truth};
use super::unparsed;
use crate::rules::{ActionKind, IfUnknown, Once, Rule};

/// A guard needs one sure match. A few more make a better explanation.
const MAX_GUARD_MATCHES: usize = 16;

pub fn stance(rule: &Rule) -> MatchMode {
    match rule.action.kind() {
        ActionKind::Deny | ActionKind::Ask | ActionKind::Gate => MatchMode::Guarding,
        ActionKind::Allow => MatchMode::Excusing,
        _ => MatchMode::Acting,
    }
}

/// Everything that `rule` matches, the surest first.
pub fn find<'a>(rule: &Rule, scene: &'a EventContext<'a>, ground: &'a PathMatcher<'a>) -> Vec<Match> {
    let kind = rule.action.kind();
    let has_fired =
        |once, file: &str| rule.once == Some(once) && ground.facts.has_fired(&rule.id, once, file);
    if has_fired(Once::Session, "") || has_fired(Once::Turn, "") {
        return Vec::new();
    }
    let mut matches = Vec::new();
    let mut sure = 0;
    let memo = Memo::default();
    let listed = rule.conditions.file_list().and_then(|condition| ground.listed_by(condition));
    let files: Vec<Option<&str>> =
        listed.as_ref().map_or(vec![None], |files| files.iter().map(|file| Some(file.as_str())).collect());
    let subjects = scene.subjects(&rule.conditions, ground).into_iter();
    let subjects =
        subjects.flat_map(|subject| files.iter().map(move |listed| Subject { listed: *listed, ..subject }));
    for subject in subjects.take_while(|_| ground.facts.limit_reached().is_none()) {
        let mut trial = Trial::new(scene, ground, &memo, subject);
        let finding = trial.table(&rule.conditions, stance(rule));
        if !is_enough(finding, rule)
            || subject.path.is_some_and(|(_, reading)| has_fired(Once::File, &reading.path))
        {
            continue;
        }
        matches.push(describe(subject, &trial, finding));
        sure += usize::from(finding.truth == Truth::Yes);
        if kind.is_guard() && rule.once.is_none() && sure == MAX_GUARD_MATCHES {
            break;
        }
    }
    if stance(rule) == MatchMode::Guarding && matches.is_empty() {
        matches.extend(unparsed::mentions(rule, scene, ground));
    }
    matches.sort_by_key(|found| found.doubt);
    matches
}

/// Whether `rule` goes ahead on `finding`.
fn is_enough(finding: Finding, rule: &Rule) -> bool {
    let kind = rule.action.kind();
    let errs_towards_acting =
        matches!(kind, ActionKind::Deny | ActionKind::Ask | ActionKind::Gate | ActionKind::Script);
    match finding.truth {
        Truth::No => false,
        Truth::Unknown => finding.evidence && errs_towards_acting && rule.if_unknown == IfUnknown::Ask,
        Truth::Unexcused => kind != ActionKind::Allow,
        Truth::Yes => true,
    }
}

fn describe(subject: Subject, trial: &Trial, finding: Finding) -> Match {
    let (marks, files): (Vec<_>, Vec<_>) = trial.found.iter().map(|found| found.tell()).unzip();
    let marks = marks.concat();
    let path_span = subject.path.map(|(readings, _)| readings.used.span.clone());
    let mut spans: Vec<_> =
        marks.iter().map(|mark| mark.span.clone()).chain(path_span).filter(|span| !span.is_empty()).collect();
    if spans.is_empty() {
        spans.extend(subject.command().map(|command| command.span.clone()));
    }
    Match {
        doubt: (finding.truth != Truth::Yes).then_some(Doubt::Unknown),
        call: subject.call.map(|call| call.index),
        command: subject.command,
        marks,
        path: subject.path.map(|(readings, reading)| (readings.used.access, reading.path.clone())),
        spans,
        files: subject.listed.map_or_else(|| files.concat(), |file| vec![file.to_owned()]),
    }
}
