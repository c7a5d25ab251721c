//! Reads the plain part of a Makefile, and marks the rest as uncertain.

use std::collections::{BTreeMap, BTreeSet};
use std::env;

use super::{TaskFile, logical_lines};

const MAX_EXPANSION_DEPTH: usize = 8;
const MAX_EXPANSION_BYTES: usize = 64 << 10;

/// Variables that Make defines itself.
const BUILT_IN: &[&str] = &["CURDIR", "CC", "CXX", "AR", "RM", "MAKEFILE_LIST", "MAKECMDGOALS"];

/// Stands for a value that only Make can work out. The `$` keeps a command that uses it from being narrowed.
const UNKNOWN: &str = "$(unknown)";

#[derive(Default)]
struct Parser {
    file: TaskFile,
    variables: BTreeMap<String, String>,
    exported: BTreeSet<String>,
    /// The targets that the next recipe line belongs to.
    current: Vec<String>,
    open_conditionals: usize,
}

pub fn parse(text: &str) -> TaskFile {
    let mut parser = Parser::default();
    let mut lines = logical_lines(text).into_iter();
    while let Some(line) = lines.next() {
        if let Some(command) = line.strip_prefix('\t').filter(|_| !parser.current.is_empty()) {
            parser.add_command(command);
        } else if let Some(name) = line.trim().strip_prefix("define ") {
            let body: Vec<String> = lines.by_ref().take_while(|line| line.trim() != "endef").collect();
            let name = name.trim_matches([' ', ':', '=']).to_owned();
            parser.variables.insert(name, format!("{} {UNKNOWN}", body.join("\n")));
        } else {
            parser.statement(line.split('#').next().unwrap_or_default().trim());
        }
    }
    parser.finish()
}

impl Parser {
    fn statement(&mut self, line: &str) {
        let (keyword, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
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
        let earlier = self.variables.get(name).cloned().or_else(|| env::var(name).ok());
        let value = match left.chars().last() {
            Some('?') => earlier.unwrap_or_else(|| value.to_owned()),
            Some('+') => format!("{} {value}", earlier.unwrap_or_default()).trim().to_owned(),
            Some(':') => self.expand(value, 0),
            Some('!') => UNKNOWN.to_owned(),
            _ => value.to_owned(),
        };
        let value = if self.open_conditionals > 0 { format!("{value} {UNKNOWN}") } else { value };
        self.variables.insert(name.to_owned(), value);
    }

    fn rule(&mut self, targets: &str, rest: &str) {
        let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
        let prerequisites = self.expand(prerequisites, 0).replace('|', " ");
        self.current = self.expand(targets, 0).split_whitespace().map(str::to_owned).collect();
        for name in &self.current {
            self.file.is_uncertain |= name == ".EXPORT_ALL_VARIABLES";
            let target = self.file.targets.entry(name.clone()).or_default();
            target.is_uncertain |= self.open_conditionals > 0 || prerequisites.contains('=');
            target.prerequisites.extend(prerequisites.split_whitespace().map(str::to_owned));
        }
        self.add_command(command);
    }

    fn add_command(&mut self, command: &str) {
        let command = command.trim().trim_start_matches(['@', '+', ' ']);
        for name in self.current.iter().filter(|_| !command.is_empty() && !command.starts_with('#')) {
            let target = self.file.targets.entry(name.clone()).or_default();
            target.is_uncertain |= self.open_conditionals > 0 || command.starts_with('-');
            target.lines.push(command.trim_start_matches(['-', '@']).to_owned());
        }
    }

    /// `text` with its plain variables expanded. Functions and automatic variables stay as they are.
    fn expand(&self, text: &str, depth: usize) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            let reference = after.strip_prefix(['(', '{']).and_then(|inner| inner.split_once([')', '}']));
            let has_room = depth < MAX_EXPANSION_DEPTH && expanded.len() < MAX_EXPANSION_BYTES;
            if let Some((name, after)) = reference.filter(|_| has_room)
                && let Some(value) = self.value(name)
            {
                expanded += &self.expand(&value, depth + 1);
                rest = after;
            } else {
                let escaped = after.strip_prefix('$');
                expanded += if escaped.is_some() { "$$" } else { "$" };
                rest = escaped.unwrap_or(after);
            }
        }
        expanded + rest
    }

    fn value(&self, name: &str) -> Option<String> {
        match self.variables.get(name) {
            Some(value) => Some(value.clone()),
            None if name == "MAKE" => Some("make".to_owned()),
            None if name == "unknown" || BUILT_IN.contains(&name) || !super::is_variable_name(name) => None,
            None => Some(env::var(name).unwrap_or_default()),
        }
    }

    fn finish(mut self) -> TaskFile {
        let mut file = std::mem::take(&mut self.file);
        for line in file.targets.values_mut().flat_map(|target| &mut target.lines) {
            *line = self.expand(line, 0).replace("$$", "$").trim_start_matches(['@', ' ']).to_owned();
        }
        // Make also passes on its own value of a variable that came from the environment.
        let is_exported =
            |name: &str| name != "SHELL" && (self.exported.contains(name) || env::var_os(name).is_some());
        for (name, value) in self.variables.iter().filter(|(name, _)| is_exported(name)) {
            let value = self.expand(value, 0);
            file.is_uncertain |= value.contains('$');
            if env::var(name).ok().as_ref() != Some(&value) {
                file.exports.push((name.clone(), value));
            }
        }
        file
    }
}
