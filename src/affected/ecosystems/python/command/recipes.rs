//! Reads a recipe from a Makefile or a justfile.
//!
//! This shows what the recipe would start. Where it may all run, the real tool runs it.

use std::collections::BTreeMap;

use super::tasks::{Task, Tool};
use super::words::{is_name, unquoted};
use crate::affected::model::path;
use crate::affected::model::tree::Tree;

const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
const JUSTFILES: &[&str] = &["justfile", "Justfile", ".justfile"];
const MAX_EXPANSION_DEPTH: usize = 16;

#[derive(Default)]
struct Recipes {
    variables: BTreeMap<String, Variable>,
    rules: BTreeMap<String, Rule>,
    exported: Vec<String>,
    exports_all: bool,
    env_files: Vec<String>,
    shares_shell: bool,
}

#[derive(Default)]
struct Variable {
    value: String,
    is_conditional: bool,
}

#[derive(Default)]
struct Rule {
    prerequisites: String,
    lines: Vec<String>,
    is_conditional: bool,
}

pub fn find(tree: &Tree, directory: &str, tool: Tool, name: &str) -> Option<Task> {
    let files = if tool == Tool::Make { MAKEFILES } else { JUSTFILES };
    let text = tree.read(&path::child(directory, files.iter().find(|file| tree.has(directory, file))?))?;
    let mut recipes = Recipes::default();
    for (name, value) in [("MAKE", "make"), ("CURDIR", "$$PWD"), ("RM", "rm -f")] {
        recipes.assign(&format!("{name} = {value}"), tool, false);
    }
    recipes.read(&text, tool, name, &|file| tree.read(&path::follow(directory, file)?));
    recipes.task(tool, name)
}

impl Recipes {
    /// Variables that belong to one rule are kept only for the rule called `wanted`.
    fn read(&mut self, text: &str, tool: Tool, wanted: &str, include: &dyn Fn(&str) -> Option<String>) {
        let (mut targets, mut conditions) = (Vec::<String>::new(), 0_usize);
        for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            if line.starts_with('\t') || (tool == Tool::Just && line.starts_with(' ')) {
                for target in &targets {
                    let rule = self.rules.entry(target.clone()).or_default();
                    rule.lines.push(line.trim().to_owned());
                    rule.is_conditional |= conditions > 0;
                }
                continue;
            }
            let line = line.split('#').next().unwrap_or_default().trim();
            let (first, rest) = line.split_once([' ', '(']).unwrap_or((line, ""));
            match first {
                "" | "else" => {}
                "ifeq" | "ifneq" | "ifdef" | "ifndef" => conditions += 1,
                "endif" => conditions = conditions.saturating_sub(1),
                "include" | "-include" | "import" => {
                    for text in rest.split(' ').filter_map(|file| include(&unquoted(file))) {
                        self.read(&text, tool, wanted, &|_| None);
                    }
                }
                ".ONESHELL:" => self.shares_shell = true,
                ".EXPORT_ALL_VARIABLES:" => self.exports_all = true,
                "export" if rest.is_empty() => self.exports_all = true,
                "export" if !rest.contains('=') => self.exported.extend(rest.split(' ').map(str::to_owned)),
                "set" if rest.ends_with("false") => {}
                "set" if rest.starts_with("export") => self.exports_all = true,
                "set" if rest.starts_with("dotenv-") => {
                    let file =
                        rest.split_once(":=").map(|(_, file)| unquoted(file)).filter(|it| it != "true");
                    self.env_files =
                        file.into_iter().chain(self.env_files.pop()).chain([".env".into()]).take(1).collect();
                }
                _ if self.assign(line, tool, conditions > 0) => targets.clear(),
                _ => targets = self.add_rule(line, tool, wanted),
            }
        }
    }

    /// Whether `line` sets a variable.
    fn assign(&mut self, line: &str, tool: Tool, is_conditional: bool) -> bool {
        let Some((left, value)) = line.split_once('=') else { return false };
        let name = left.trim_start_matches("export ").trim_start_matches("override ");
        let name = name.trim_end_matches([':', '?', '+', '!']).trim();
        if !is_name(name) {
            return false;
        }
        self.exported.extend(left.starts_with("export ").then(|| name.to_owned()));
        let value = value.trim();
        let is_computed = left.ends_with('!') || (tool == Tool::Just && !value.starts_with(['"', '\'']));
        let value = if tool == Tool::Just { unquoted(value) } else { value.to_owned() };
        let value = match (left.chars().last(), self.variables.get(name)) {
            (Some('?'), Some(_)) => return true,
            (Some('?'), None) => std::env::var(name).unwrap_or(value),
            (Some('+'), Some(old)) => format!("{} {value}", old.value),
            (_, old) => {
                let old = old.map_or_else(|| format!("$${{{name}}}"), |old| old.value.clone());
                value.replace(&format!("$({name})"), &old).replace(&format!("${{{name}}}"), &old)
            }
        };
        let is_conditional = is_computed || (is_conditional && self.variables.contains_key(name));
        self.variables.insert(name.to_owned(), Variable { value, is_conditional });
        true
    }

    /// Gives the names of the rule that `line` starts.
    fn add_rule(&mut self, line: &str, tool: Tool, wanted: &str) -> Vec<String> {
        let Some((head, rest)) = line.split_once(':') else { return Vec::new() };
        let head = self.expand(head.trim_start_matches('@'), tool, 0, &mut None);
        let mut names = shlex::split(&head).unwrap_or_default();
        let parameters =
            if tool == Tool::Just && !names.is_empty() { names.split_off(1) } else { Vec::new() };
        let is_wanted = names.iter().any(|name| name == wanted);
        for parameter in parameters.iter().filter(|_| is_wanted) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let variable = Variable { value: value.to_owned(), is_conditional: false };
            self.variables.insert(name.trim_start_matches(['*', '+', '$']).to_owned(), variable);
        }
        let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
        if prerequisites.contains('=') {
            if is_wanted {
                self.assign(rest.trim(), tool, false);
            }
            return Vec::new();
        }
        for name in &names {
            let rule = self.rules.entry(name.clone()).or_default();
            rule.prerequisites += &format!(" {prerequisites}");
            rule.lines.push(command.trim().to_owned());
        }
        names
    }

    fn task(&self, tool: Tool, name: &str) -> Option<Task> {
        let rule = self.rules.get(name)?;
        let mut task = Task::default();
        let mut doubt = rule.is_conditional.then(|| "a conditional recipe".to_owned());
        for prerequisite in self.expand(&rule.prerequisites, tool, 0, &mut None).split_whitespace() {
            task.commands.extend(self.rules.get(prerequisite).map(|_| format!("{tool} {prerequisite}")));
        }
        self.env_files.iter().for_each(|file| task.load_env_file(file));
        for (name, variable) in &self.variables {
            if self.exports_all || self.exported.contains(name) {
                task.export(name, &self.expand(&variable.value, tool, 0, &mut doubt));
            }
        }
        let is_script = self.shares_shell || rule.lines.iter().any(|line| line.starts_with("#!"));
        let mut lines = Vec::new();
        for line in rule.lines.iter().filter(|line| !line.is_empty()) {
            let line = if tool == Tool::Make { line.replace("$@", name) } else { line.clone() };
            let line = self.expand(&line, tool, 0, &mut doubt);
            let command = line.trim_start_matches(['@', '-', '+', ' ']);
            if command.is_empty() || command.starts_with('#') {
                continue;
            }
            let may_fail = line.trim_start_matches('@').starts_with('-');
            let command = if may_fail { format!("{command} || true") } else { command.to_owned() };
            // Each line has a shell of its own.
            let has_effect = ["cd ", "export ", ";", "||"].iter().any(|word| command.contains(word));
            lines.push(if has_effect && !is_script { format!("( {command}\n)") } else { command });
        }
        task.commands.extend(if is_script { vec![lines.join("\n")] } else { lines });
        Some(Task { doubt, ..task })
    }

    /// `text` as the shell gets it. What can't be expanded with certainty is put in `doubt`.
    fn expand(&self, text: &str, tool: Tool, depth: usize, doubt: &mut Option<String>) -> String {
        let (mut result, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once(if tool == Tool::Make { "$" } else { "{{" }) {
            result += before;
            let reference = if tool == Tool::Make { enclosed(after) } else { after.split_once("}}") };
            let Some((name, after)) = reference.filter(|_| depth < MAX_EXPANSION_DEPTH) else {
                if !after.starts_with('$') {
                    *doubt = Some(format!("`{text}`"));
                }
                result.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            rest = after;
            let variable = self.variables.get(name.trim());
            if let Some(variable) = variable {
                result += &self.expand(&variable.value, tool, depth + 1, doubt);
            } else if let Some(command) = name.strip_prefix("shell ") {
                result += &format!("$({})", self.expand(command, tool, depth + 1, doubt));
            } else if is_name(name) {
                result += &format!("${{{name}}}");
            }
            if variable.map_or(!is_name(name) && !name.starts_with("shell "), |it| it.is_conditional) {
                *doubt = Some(format!("`{name}`"));
            }
        }
        result + rest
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
