//! Reads the tasks that a project declares, and writes each as shell text.

use toml::Value;

use super::{nox, tox};
use crate::affected::ecosystems::shell_words::expandable;
use crate::affected::ecosystems::task_runner::{Purpose, TaskFile};
use crate::affected::model::tree::Tree;

/// A tool that runs named tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tool {
    Make,
    Just,
    Pdm,
    Poe,
    Taskipy,
    Pipenv,
    Rye,
    Hatch,
    Tox,
    Nox,
}

#[derive(Debug, Default)]
pub struct Task {
    /// Shell commands, each of which must succeed. Other tasks are called through their tool.
    pub commands: Vec<String>,
    /// Names the part of the task that `commands` may not reproduce exactly.
    pub doubt: Option<String>,
}

impl Task {
    /// Sets a variable for all later commands. `value` may refer to other variables.
    pub fn export(&mut self, name: &str, value: &str) {
        self.commands.push(format!("export {name}={}", expandable(value)));
    }

    pub fn load_env_file(&mut self, file: &str) {
        self.commands.push(format!("export {}", env_file_assignment(file)));
    }
}

/// Has the helpers load `file` as Python starts. Env files are not shell text, so they can't be sourced.
pub fn env_file_assignment(file: &str) -> String {
    format!("RULEHOOK_ENV_FILES=\"${{RULEHOOK_ENV_FILES-}}:$PWD\"/{}", expandable(file))
}

/// The task that `tool` knows as `name` in `directory`.
pub fn find(tree: &Tree, directory: &str, tool: Tool, name: &str) -> Option<Task> {
    let table = |file, keys: &str| lookup(&toml_file(tree, directory, file)?, keys).cloned();
    let manifest = |keys: &str| table("pyproject.toml", keys);
    let mut task = Task::default();
    let (tasks, call) = match tool {
        Tool::Make | Tool::Just => return recipe(tree, directory, tool, name),
        Tool::Tox => return tox::find(tree, directory, name),
        Tool::Nox => return nox::find(tree, directory, name),
        Tool::Hatch => {
            let environments = table("hatch.toml", "envs").or_else(|| manifest("tool.hatch.envs"))?;
            return hatch(&environments, name);
        }
        Tool::Pdm => (manifest("tool.pdm.scripts")?, "pdm run"),
        Tool::Rye => (manifest("tool.rye.scripts")?, "rye run"),
        Tool::Taskipy => (manifest("tool.taskipy.tasks")?, "task"),
        Tool::Poe => {
            let poe = manifest("tool.poe")?;
            add_variables(&mut task, &poe);
            (poe.get("tasks")?.clone(), "poe")
        }
        Tool::Pipenv => {
            task.load_env_file(".env");
            (table("Pipfile", "scripts")?, "pipenv run")
        }
    };
    tasks.get("_").into_iter().for_each(|shared| add_variables(&mut task, shared));
    let call_if_declared = |name: String| tasks.get(&name).map(|_| format!("{call} {name}"));
    task.commands.extend(call_if_declared(format!("pre_{name}")));
    add_definition(&mut task, tasks.get(name)?, call);
    task.commands.extend(call_if_declared(format!("post_{name}")));
    Some(task)
}

/// The target `name` of a Makefile or a justfile. The real tool still runs it, unless a step must be left out.
fn recipe(tree: &Tree, directory: &str, tool: Tool, name: &str) -> Option<Task> {
    let file =
        TaskFile::read(tree, directory, &tool.to_string(), name, Purpose::Rewrite { tree, directory })?;
    let target = file.targets.get(name)?;
    let mut task = Task { doubt: target.doubt.clone().or(file.doubt), ..Task::default() };
    for prerequisite in target.prerequisites.iter().filter(|name| file.targets.contains_key(*name)) {
        task.commands.push(format!("{tool} {prerequisite}"));
    }
    if let Some(env_file) = &file.env_file {
        task.load_env_file(env_file);
    }
    for (name, value) in &file.exports {
        task.export(name, value);
    }
    if file.shares_shell || target.is_script {
        task.commands.push(target.lines.join("\n"));
        return Some(task);
    }
    for line in &target.lines {
        // Make runs each line in a separate shell, so a `cd` or `export` must not reach the next line.
        let has_effect = ["cd ", "export ", ";", "||"].iter().any(|word| line.contains(word));
        task.commands.push(if has_effect { format!("( {line}\n)") } else { line.clone() });
    }
    Some(task)
}

pub fn toml_file(tree: &Tree, directory: &str, name: &str) -> Option<Value> {
    Some(Value::Table(tree.read_in(directory, name)?.parse().ok()?))
}

pub fn lookup<'a>(value: &'a Value, keys: &str) -> Option<&'a Value> {
    keys.split('.').try_fold(value, |value, key| value.get(key))
}

/// The items of an array, or else the value alone.
pub fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        Some(value) => std::slice::from_ref(value),
        None => &[],
    }
}

fn add_variables(task: &mut Task, table: &Value) {
    for key in ["env_file", "envfile", "env-file"] {
        for file in items(table.get(key)) {
            match file.as_str() {
                Some(file) => task.load_env_file(file),
                None => task.doubt = Some(format!("`{key} = {file}`")),
            }
        }
    }
    for (name, value) in ["env", "env-vars"].iter().filter_map(|key| table.get(key)?.as_table()).flatten() {
        match (value.as_str(), value.get("default").and_then(Value::as_str)) {
            (Some(value), _) => {
                task.export(name, &tox::substitute(value).unwrap_or_else(|| value.to_owned()))
            }
            (_, Some(default)) => task.export(name, &format!("${{{name}:-{default}}}")),
            _ => task.export(name, &value.to_string()),
        }
    }
    if let Some(directory) = ["cwd", "working_dir"].iter().find_map(|key| table.get(key)?.as_str()) {
        task.commands.push(format!("cd {}", expandable(directory)));
    }
}

fn add_command(task: &mut Task, command: &str) {
    let command = command.trim().replace("${POE_ROOT}", "${PWD}").replace("$POE_EXTRA_ARGS", "");
    let substituted = tox::substitute(&command);
    if substituted.is_none() {
        task.doubt = Some(format!("`{command}`"));
    }
    task.commands.push(substituted.unwrap_or(command));
}

fn add_definition(task: &mut Task, definition: &Value, call: &str) {
    let add_references = |task: &mut Task, references: Option<&Value>| {
        for reference in items(references) {
            match reference.as_str() {
                Some(name) => add_command(task, &format!("{call} {name}")),
                None => add_definition(task, reference, call),
            }
        }
    };
    match definition {
        Value::String(command) => add_command(task, command),
        Value::Array(_) => add_references(task, Some(definition)),
        _ => {
            add_variables(task, definition);
            for key in ["deps", "ref", "sequence", "composite", "chain"] {
                add_references(task, definition.get(key));
            }
            match (definition.get("cmd"), definition.get("shell")) {
                (Some(Value::Array(words)), _) => {
                    let words: Vec<_> = words.iter().filter_map(Value::as_str).map(expandable).collect();
                    add_command(task, &words.join(" "));
                }
                (Some(Value::String(command)), _) => add_command(task, &command.replace('\n', " ")),
                (_, Some(Value::String(script))) => add_command(task, script),
                _ => {}
            }
            let unknown = ["call", "script", "expr", "switch", "uses"];
            if let Some(key) = unknown.iter().find(|key| definition.get(key).is_some()) {
                task.doubt = Some(format!("a task's `{key}`"));
            }
        }
    }
}

/// `name` is a script of the default environment, or `environment:script`.
fn hatch(environments: &Value, name: &str) -> Option<Task> {
    let (environment, script) = name.split_once(':').unwrap_or(("default", name));
    let (default, own) = (environments.get("default"), environments.get(environment)?);
    let find =
        |name: &str| [Some(own), default].into_iter().flatten().find_map(|it| it.get("scripts")?.get(name));
    let mut task = Task::default();
    for table in default.filter(|_| environment != "default").into_iter().chain([own]) {
        add_variables(&mut task, table);
    }
    for command in items(Some(find(script)?)).iter().filter_map(Value::as_str) {
        let command = command.trim_start_matches("- ");
        let first = command.split(' ').next().unwrap_or_default();
        if first != script && find(first).is_some() {
            add_command(&mut task, &format!("hatch run {environment}:{command}"));
        } else {
            add_command(&mut task, command);
        }
    }
    Some(task)
}
