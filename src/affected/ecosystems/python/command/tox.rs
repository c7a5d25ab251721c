//! Reads the commands and variables of tox's base environment, and the substitutions that it shares with Hatch.

use toml::Value;

use super::tasks::{self, Task};
use crate::affected::ecosystems::shell_words::expandable;
use crate::affected::model::tree::Tree;
use crate::text::is_variable_name;

/// Prefixes of the options and variables that only say where reports and temporary files go.
const OUTPUT_SETTINGS: &[&str] = &["--basetemp=", "--junit", "--cov", "--html=", "COVERAGE_"];

/// The environment called `name`, or the base of all if there is none of that name.
pub fn find(tree: &Tree, directory: &str, name: &str) -> Option<Task> {
    let manifest = tasks::toml_file(tree, directory, "pyproject.toml");
    let in_manifest = manifest.as_ref().and_then(|manifest| tasks::lookup(manifest, "tool.tox"));
    let embedded = || Some(in_manifest?.get("legacy_tox_ini")?.as_str()?.to_owned());
    match tree.read_in(directory, "tox.ini").or_else(embedded) {
        Some(text) => of_ini(&text, name),
        None => of_toml(tasks::toml_file(tree, directory, "tox.toml").as_ref().or(in_manifest)?, name),
    }
}

fn of_ini(text: &str, name: &str) -> Option<Task> {
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    let setting = |keys: &[&str]| {
        let own = ini_value(&text, &format!("[testenv:{name}]"), keys);
        own.or_else(|| ini_value(&text, "[testenv]", keys)).unwrap_or_default()
    };
    let mut task = Task::default();
    for line in setting(&["setenv", "set_env"]) {
        if let Some(file) = line.strip_prefix("file|") {
            task.load_env_file(file.trim_start_matches("{toxinidir}").trim_start_matches("{/}"));
        } else if let Some((name, value)) = line.split_once('=') {
            add_variable(&mut task, name.trim(), value.trim());
        } else {
            task.doubt = Some(format!("`{line}`"));
        }
    }
    for directory in setting(&["changedir", "change_dir"]) {
        add_command(&mut task, &["cd".to_owned(), directory.to_owned()]);
    }
    let commands = Some(setting(&["commands"])).filter(|commands| !commands.is_empty())?;
    for line in setting(&["commands_pre"]).into_iter().chain(commands) {
        // A default for the arguments may be several words, so it is filled in before they are split.
        let line = replace_fields(line.trim_start_matches(['-', ' ']), |field| {
            arguments(field).or_else(|| Some(format!("{{{field}}}")))
        });
        add_command(&mut task, &line.as_deref().and_then(shlex::split).unwrap_or_default());
    }
    Some(task)
}

/// The lines of a tox setting that apply to every environment. Lines with a condition, such as `py311:`, are left out.
fn ini_value<'a>(text: &'a str, section: &str, keys: &[&str]) -> Option<Vec<&'a str>> {
    let lines = text.lines().skip_while(|line| line.trim_end() != section).skip(1);
    let mut lines =
        lines.take_while(|line| !line.starts_with('[')).filter(|line| !line.trim().starts_with('#'));
    let first =
        lines.find_map(|line| line.split_once('=').filter(|(key, _)| keys.contains(&key.trim_end())))?.1;
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    let unconditional = |line: &'a str| match line.split_once(": ") {
        Some((factors, rest)) if !factors.contains([' ', '=']) => {
            (factors.starts_with('!') || factors.starts_with("test")).then_some(rest.trim())
        }
        _ => (!line.is_empty()).then_some(line),
    };
    Some([first].into_iter().chain(rest).map(str::trim).filter_map(unconditional).collect())
}

fn of_toml(tox: &Value, name: &str) -> Option<Task> {
    let setting = |key: &str| {
        tasks::lookup(tox, &format!("env.{name}.{key}")).or_else(|| tox.get("env_run_base")?.get(key))
    };
    let mut task = Task::default();
    for (name, value) in setting("set_env").and_then(Value::as_table).into_iter().flatten() {
        match value.as_str() {
            Some(file) if name == "file" => task.load_env_file(file),
            Some(value) => add_variable(&mut task, name, value),
            None => task.doubt = Some(format!("the value of `{name}`")),
        }
    }
    if let Some(directory) = setting("change_dir").and_then(Value::as_str) {
        add_command(&mut task, &["cd".to_owned(), directory.to_owned()]);
    }
    for command in tasks::items(setting("commands_pre")).iter().chain(setting("commands")?.as_array()?) {
        let words = tasks::items(Some(command)).iter();
        let words = words
            .flat_map(|word| tasks::items(if word.is_table() { word.get("default") } else { Some(word) }));
        add_command(&mut task, &words.filter_map(Value::as_str).map(str::to_owned).collect::<Vec<_>>());
    }
    Some(task)
}

fn is_output_setting(text: &str) -> bool {
    OUTPUT_SETTINGS.iter().any(|start| text.starts_with(start))
}

fn add_variable(task: &mut Task, name: &str, value: &str) {
    match substitute(value) {
        Some(value) if is_variable_name(name) => task.export(name, &value),
        _ if is_output_setting(name) => {}
        _ => task.doubt = Some(format!("`{name} = {value}`")),
    }
}

fn add_command(task: &mut Task, words: &[String]) {
    let mut line = Vec::new();
    for word in words {
        match substitute(word) {
            Some(word) if word.is_empty() => {}
            Some(word) => line.push(expandable(&word)),
            None if is_output_setting(word) => {}
            None if words.iter().any(|word| word == "coverage")
                && !words.iter().any(|word| word == "run") => {}
            None => task.doubt = Some(format!("`{word}`")),
        }
    }
    task.commands.extend((!line.is_empty()).then(|| line.join(" ")));
}

/// `text` with tox's `{fields}` replaced by shell text. `None` if a field is not known.
pub fn substitute(text: &str) -> Option<String> {
    replace_fields(text, |field| {
        let (name, rest) = field.split_once(':').unwrap_or((field, ""));
        Some(match name {
            "toxinidir" | "tox_root" | "root" => "${PWD}".to_owned(),
            "envpython" | "env_python" | "basepython" | "base_python" => "python".to_owned(),
            "/" => "/".to_owned(),
            "" if field == ":" => ":".to_owned(),
            "" => "{}".to_owned(),
            "tty" => rest.split_once(':').map_or("", |(_, without)| without).to_owned(),
            "env" => {
                let (variable, default) = rest.split_once(':').unwrap_or((rest, ""));
                format!("${{{variable}:-{}}}", substitute(default)?)
            }
            _ => substitute(&arguments(field)?)?,
        })
    })
}

/// The default value of a `{posargs}` or `{args}` field, which applies because the gate passes no arguments.
fn arguments(field: &str) -> Option<String> {
    let (name, default) = field.split_once(':').unwrap_or((field, ""));
    matches!(name, "posargs" | "args").then(|| default.to_owned())
}

fn replace_fields(text: &str, value: impl Fn(&str) -> Option<String>) -> Option<String> {
    let text = text.replace("{envbindir}/", "").replace("{env_bin_dir}/", "");
    let (mut result, mut start, mut depth) = (String::new(), 0, 0);
    for (at, character) in text.char_indices() {
        match character {
            '{' if depth > 0 => depth += 1,
            '{' if !result.ends_with('$') => (start, depth) = (at + 1, 1),
            '}' if depth > 1 => depth -= 1,
            '}' if depth == 1 => {
                result += &value(&text[start..at])?;
                depth = 0;
            }
            _ if depth == 0 => result.push(character),
            _ => {}
        }
    }
    (depth == 0).then_some(result)
}
