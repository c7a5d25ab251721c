//! Reads the plain part of a justfile, and marks the rest as uncertain.

use std::collections::BTreeMap;

use super::{Target, TaskFile, logical_lines};

/// How the settings and attributes start that change nothing about a simple command.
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

pub fn parse(text: &str) -> TaskFile {
    let mut file = TaskFile::default();
    // Only the variables whose values are plain strings.
    let mut variables = BTreeMap::new();
    let mut recipes: Vec<(String, Target)> = Vec::new();
    let mut has_attribute = false;
    for line in logical_lines(text) {
        let trimmed = line.trim();
        if trimmed.is_empty() || (trimmed.starts_with('#') && !trimmed.starts_with("#!")) {
            continue;
        }
        if line.starts_with([' ', '\t']) {
            if let Some((_, target)) = recipes.last_mut() {
                target.is_uncertain |= trimmed.starts_with(['-', '#']);
                target.lines.push(trimmed.trim_start_matches(['@', '-']).to_owned());
            }
        } else if trimmed.starts_with('#') || HARMLESS.iter().any(|start| line.starts_with(start)) {
            continue;
        } else if line.starts_with('[') {
            has_attribute = true;
        } else if let Some((left, value)) = line.split_once(":=").filter(|_| !line.starts_with("set ")) {
            let exported = left.strip_prefix("export ");
            let name = exported.unwrap_or(left).trim().to_owned();
            let Some(value) = string(value) else {
                file.is_uncertain |= exported.is_some();
                continue;
            };
            file.exports.extend(exported.map(|_| (name.clone(), value.clone())));
            variables.insert(name, value);
        } else if let Some((header, rest)) = line.split_once(':').filter(|_| !line.starts_with("set ")) {
            let prerequisites = rest.split('#').next().unwrap_or_default().split_whitespace();
            let prerequisites = prerequisites.map(|name| name.trim_matches(['(', ')']).to_owned()).collect();
            let is_uncertain = std::mem::take(&mut has_attribute) || rest.contains('(');
            recipes.push((header.to_owned(), Target { prerequisites, lines: Vec::new(), is_uncertain }));
        } else {
            file.is_uncertain = true;
        }
    }

    for (header, mut target) in recipes {
        let mut words = header.trim_start_matches('@').split_whitespace();
        let name = words.next().unwrap_or_default().to_owned();
        let mut variables = variables.clone();
        for parameter in words {
            let (name, default) = parameter.split_once('=').unwrap_or((parameter, ""));
            let value = if name.starts_with('*') && default.is_empty() {
                Some(String::new())
            } else {
                string(default)
            };
            target.is_uncertain |= value.is_none() || name.contains('$');
            variables.insert(name.trim_start_matches(['*', '+']).to_owned(), value.unwrap_or_default());
        }
        for line in &mut target.lines {
            for (name, value) in &variables {
                *line = line
                    .replace(&format!("{{{{{name}}}}}"), value)
                    .replace(&format!("{{{{ {name} }}}}"), value);
            }
            target.is_uncertain |= line.contains("{{");
        }
        file.targets.insert(name, target);
    }
    file
}

/// The content of a string literal with no escapes.
fn string(text: &str) -> Option<String> {
    let content = ['\'', '"'].into_iter().find_map(|quote| {
        text.trim().strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains([quote, '\\']))
    });
    content.map(str::to_owned)
}
