//! Reads the plain part of a Makefile, and marks the rest as uncertain.

use std::collections::{BTreeMap, BTreeSet};
use std::env;

use super::{Purpose, TaskFile, logical_lines};
use crate::text::is_variable_name;

const MAX_EXPANSION_DEPTH: usize = 8;
const MAX_EXPANSION_BYTES: usize = 64 << 10;

/// Variables that Make defines itself, and their values where those are the same everywhere.
const BUILT_IN: &[(&str, &str)] = &[("MAKE", "make"), ("CURDIR", "$$PWD"), ("RM", "rm -f")];
const BUILT_IN_UNKNOWN: &[&str] = &["CC", "CXX", "AR", "MAKEFILE_LIST", "MAKECMDGOALS"];

struct Variable {
    value: String,
    /// False if Make computes the value, or chooses it by a condition.
    is_known: bool,
}

#[derive(Default)]
struct Parser<'a> {
    /// The target whose own variables, as in `test: FLAGS = -v`, are applied.
    wanted: &'a str,
    purpose: Purpose<'a>,
    file: TaskFile,
    variables: BTreeMap<String, Variable>,
    exported: BTreeSet<String>,
    exports_all: bool,
    /// The targets that the next recipe line belongs to.
    current: Vec<String>,
    open_conditionals: usize,
}

pub fn parse(text: &str, wanted: &str, purpose: Purpose<'_>) -> TaskFile {
    let mut parser = Parser { wanted, purpose, ..Parser::default() };
    let mut lines = logical_lines(text, &["include", "-include"], purpose).into_iter();
    while let Some(line) = lines.next() {
        if let Some(command) = line.strip_prefix('\t').filter(|_| !parser.current.is_empty()) {
            parser.add_command(command);
        } else if let Some(name) = line.trim().strip_prefix("define ") {
            let body: Vec<String> = lines.by_ref().take_while(|line| line.trim() != "endef").collect();
            let variable = Variable { value: body.join("\n"), is_known: false };
            parser.variables.insert(name.trim_matches([' ', ':', '=']).to_owned(), variable);
        } else {
            parser.statement(line.split('#').next().unwrap_or_default().trim());
        }
    }
    parser.finish()
}

impl Parser<'_> {
    fn statement(&mut self, line: &str) {
        let (keyword, rest) = line.split_once([' ', '\t', '(']).unwrap_or((line, ""));
        match keyword {
            "" | "else" => {}
            "ifeq" | "ifneq" | "ifdef" | "ifndef" => self.open_conditionals += 1,
            "endif" => self.open_conditionals = self.open_conditionals.saturating_sub(1),
            "override" => self.statement(rest.trim()),
            "export" if rest.contains('=') => {
                self.exported
                    .extend(rest.trim().split([' ', '\t', ':', '?', '+', '=']).next().map(str::to_owned));
                self.statement(rest.trim());
            }
            "export" if !rest.is_empty() => self.exported.extend(rest.split_whitespace().map(str::to_owned)),
            "export" | ".EXPORT_ALL_VARIABLES:" => (self.exports_all, self.file.is_uncertain) = (true, true),
            ".ONESHELL:" => self.file.shares_shell = true,
            _ => match (line.split_once('='), line.split_once(':')) {
                (Some((left, value)), _) if !left.trim_end_matches(':').contains(':') => {
                    self.assign(left, value.trim())
                }
                (_, Some((targets, rest))) => self.rule(targets, rest.trim_start_matches(':')),
                _ => self.file.is_uncertain = true,
            },
        }
    }

    /// `left` is the name with the start of the operator, as in `FLAGS +`.
    fn assign(&mut self, left: &str, value: &str) {
        self.current.clear();
        let name = left.trim_end_matches([':', '?', '+', '!']).trim();
        let old = self.variables.get(name);
        let earlier = old.map(|old| old.value.clone()).or_else(|| env::var(name).ok());
        let was_known = old.is_none_or(|old| old.is_known);
        let mut doubt = None;
        let (value, is_known) = match left.chars().last() {
            Some('?') if old.is_some() => return,
            Some('?') => (earlier.unwrap_or_else(|| value.to_owned()), true),
            Some('+') => (format!("{} {value}", earlier.unwrap_or_default()).trim().to_owned(), was_known),
            Some(':') => (self.expand(value, 0, &mut doubt), doubt.is_none()),
            operator => (value.to_owned(), operator != Some('!')),
        };
        // When rewriting a command, assume that a variable's only definition applies, even if it is inside a
        // conditional.
        let is_conditional = self.open_conditionals > 0 && (old.is_some() || self.purpose.is_narrowing());
        self.variables.insert(name.to_owned(), Variable { value, is_known: is_known && !is_conditional });
    }

    fn rule(&mut self, targets: &str, rest: &str) {
        let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
        let sets_variable = prerequisites.contains('=');
        let prerequisites = self.expand(prerequisites, 0, &mut None).replace('|', " ");
        self.current = self.expand(targets, 0, &mut None).split_whitespace().map(str::to_owned).collect();
        for name in &self.current {
            let target = self.file.targets.entry(name.clone()).or_default();
            target.is_uncertain |= self.open_conditionals > 0 || sets_variable;
            if !sets_variable {
                target.prerequisites.extend(prerequisites.split_whitespace().map(str::to_owned));
            }
        }
        if !sets_variable {
            self.add_command(command);
        } else if self.current.iter().any(|name| name == self.wanted) {
            self.statement(rest.trim());
        }
    }

    fn add_command(&mut self, command: &str) {
        for name in self.current.iter().filter(|_| !command.trim().is_empty()) {
            let target = self.file.targets.entry(name.clone()).or_default();
            if self.open_conditionals > 0 {
                target.doubt = Some("a conditional recipe".to_owned());
            }
            target.lines.push(command.replace("$@", name));
        }
    }

    /// `text` with its variables expanded, and `$$` for each dollar sign that the shell is to see.
    /// What can't be expanded with certainty is named in `doubt`.
    fn expand(&self, text: &str, depth: usize, doubt: &mut Option<String>) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            let has_room = depth < MAX_EXPANSION_DEPTH && expanded.len() < MAX_EXPANSION_BYTES;
            if let Some((name, after)) = enclosed(after).filter(|_| has_room) {
                expanded += &self.value(name, depth + 1, doubt);
                rest = after;
            } else {
                if !after.starts_with('$') {
                    *doubt = Some(format!("`{text}`"));
                }
                expanded += "$$";
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        expanded + rest
    }

    /// The expansion of `$(name)`, where `name` may also be the call of a function.
    fn value(&self, name: &str, depth: usize, doubt: &mut Option<String>) -> String {
        let variable = self.variables.get(name.trim());
        let (value, is_known) = if let Some(variable) = variable {
            (self.expand(&variable.value, depth, doubt), variable.is_known)
        } else if let Some((_, value)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
            ((*value).to_owned(), true)
        } else if let Some(command) = name.strip_prefix("shell ") {
            (format!("$$({})", self.expand(command, depth, doubt)), true)
        } else if !is_variable_name(name) {
            (format!("$$({name})"), false)
        } else if self.purpose.is_narrowing() && !BUILT_IN_UNKNOWN.contains(&name) {
            (self.expand(&env::var(name).unwrap_or_default(), depth, doubt), true)
        } else {
            (format!("$${{{name}}}"), true)
        };
        if !is_known {
            *doubt = Some(format!("`{name}`"));
        }
        value
    }

    fn finish(mut self) -> TaskFile {
        let mut file = std::mem::take(&mut self.file);
        for target in file.targets.values_mut() {
            for line in std::mem::take(&mut target.lines) {
                let line = self.expand(&line, 0, &mut target.doubt).replace("$$", "$");
                target.add_line(&line);
            }
        }
        for name in self.variables.keys() {
            // Make also passes on its own value of a variable that came from the environment.
            let is_inherited = self.purpose.is_narrowing() && env::var_os(name).is_some();
            if name != "SHELL" && (self.exports_all || self.exported.contains(name) || is_inherited) {
                let value = self.value(name, 0, &mut file.doubt).replace("$$", "$");
                file.is_uncertain |= value.contains('$');
                if env::var(name).ok().as_ref() != Some(&value) {
                    file.exports.push((name.clone(), value));
                }
            }
        }
        file
    }
}

/// What is in the brackets that `text` starts with, and what follows them.
fn enclosed(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix(['(', '{'])?;
    let mut depth = 1;
    let end = inner.find(|character| {
        depth += i32::from("({".contains(character)) - i32::from(")}".contains(character));
        depth == 0
    })?;
    Some((&inner[..end], &inner[end + 1..]))
}
