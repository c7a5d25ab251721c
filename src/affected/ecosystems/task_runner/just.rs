//! Reads the plain part of a justfile, and marks the rest as uncertain.

use std::collections::BTreeMap;

use super::{Purpose, TaskFile, TaskTarget, logical_lines};
use crate::affected::ecosystems::shell_words::{steps, unquoted};

/// Prefixes of the settings and attributes that don't affect how a simple command runs.
const HARMLESS: &[&str] = &[
    "set shell",
    "set windows-",
    "set quiet",
    "set ignore-comments",
    "alias ",
    "[group",
    "[doc",
    "[private",
];

pub fn parse(text: &str, purpose: Purpose<'_>) -> TaskFile {
    let mut file = TaskFile::default();
    // A variable's value is `None` unless it is a plain string.
    let mut variables: BTreeMap<String, Option<String>> = BTreeMap::new();
    let (mut exported, mut exports_all) = (Vec::new(), false);
    let mut recipes: Vec<(String, TaskTarget)> = Vec::new();
    let mut has_attribute = false;
    for line in logical_lines(text, &["import"], purpose) {
        if line.starts_with([' ', '\t']) {
            if let Some((_, target)) = recipes.last_mut() {
                target.is_script |= line.trim_start().starts_with("#!");
                target.add_line(&line);
            }
            continue;
        }
        let line = line.split(" #").next().unwrap_or_default().trim_end();
        if line.is_empty() || line.starts_with('#') || HARMLESS.iter().any(|start| line.starts_with(start)) {
            continue;
        } else if line.starts_with('[') {
            has_attribute = true;
        } else if let Some(setting) = line.strip_prefix("set ") {
            file.is_uncertain = true;
            let is_on = !setting.ends_with("false");
            exports_all |= is_on && setting.starts_with("export");
            if is_on && setting.starts_with("dotenv-") {
                let named = setting.split_once(":=").and_then(|(_, value)| string(value));
                file.env_file = named.or(file.env_file).or(Some(".env".to_owned()));
            }
        } else if let Some((left, value)) = line.split_once(":=") {
            let name = left.trim_start_matches("export ").trim().to_owned();
            exported.extend(left.starts_with("export ").then(|| name.clone()));
            variables.insert(name, string(value));
        } else if let Some((header, rest)) = line.split_once(':') {
            let prerequisites = rest.split_whitespace().map(|name| name.trim_matches(['(', ')']).to_owned());
            let is_uncertain = std::mem::take(&mut has_attribute) || rest.contains('(');
            let target =
                TaskTarget { prerequisites: prerequisites.collect(), is_uncertain, ..TaskTarget::default() };
            recipes.push((header.to_owned(), target));
        } else {
            file.is_uncertain = true;
        }
    }
    for (name, value) in variables.iter().filter(|(name, _)| exports_all || exported.contains(name)) {
        match value {
            Some(value) => file.exports.push((name.clone(), value.clone())),
            None => file.doubt = Some(format!("`{name}`")),
        }
    }
    for (header, mut target) in recipes {
        let mut words = steps(header.trim_start_matches('@')).into_iter().flat_map(|step| step.words);
        let name = words.next().unwrap_or_default();
        let mut variables = variables.clone();
        for parameter in words {
            let (name, default) = parameter.split_once('=').unwrap_or((&parameter, ""));
            let is_optional = string(default).is_some() || (name.starts_with('*') && default.is_empty());
            target.is_uncertain |= !is_optional || name.contains('$');
            variables.insert(name.trim_start_matches(['*', '+', '$']).to_owned(), Some(unquoted(default)));
        }
        for line in &mut target.lines {
            *line = expand(line, &variables, &mut target.doubt);
        }
        file.targets.insert(name, target);
    }
    file
}

/// `line` with each `{{ variable }}` filled in. An expression whose value is not known is named in `doubt`.
fn expand(line: &str, variables: &BTreeMap<String, Option<String>>, doubt: &mut Option<String>) -> String {
    let mut pieces = line.split("{{");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once("}}").unwrap_or((piece, ""));
        match variables.get(name.trim()) {
            Some(Some(value)) => expanded += value,
            _ => *doubt = Some(format!("`{name}`")),
        }
        expanded += rest;
    }
    expanded
}

/// The content of a string literal with no escapes.
fn string(text: &str) -> Option<String> {
    let content = ['\'', '"'].into_iter().find_map(|quote| {
        text.trim().strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains([quote, '\\']))
    });
    content.map(str::to_owned)
}
