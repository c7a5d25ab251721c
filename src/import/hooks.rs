//! Hook entries as `script`, background `run` and `judge` rules.

use jiff::SignedDuration;

use super::permission::{field, guard};
use super::{Translation, one_or_many};
use crate::config::draft::Draft;
use crate::host::existing::{Filter, Hook, Work};
use crate::paths;
use crate::rules::template::{Placeholder, Template};

/// The payload fields whose names are a single word. Longer ones have an underscore or a dot.
const SHORT_FIELDS: [&str; 10] =
    ["cwd", "effort", "error", "message", "model", "prompt", "reason", "source", "title", "trigger"];

pub fn rule(hook: &Hook, settings: &str) -> Result<Translation, String> {
    let filter = hook.filter.as_ref().map(|filter| match filter {
        Filter::Tools(names) => Draft::of("tool", one_or_many(names)),
        Filter::Field(name, regex) => field(name, regex.clone()),
    });
    let condition = hook.condition.as_ref().map(|target| guard(target, settings));
    let keys = filter.into_iter().chain(condition).fold(Draft::of("on", hook.on.to_string()), Draft::and);
    Ok(match &hook.work {
        Work::Question { prompt, agent } => Translation {
            name: format!("{} judge", hook.on),
            keys: keys.with("judge", Draft::of(if *agent { "agent" } else { "prompt" }, prompt.as_str())),
        },
        Work::Command { text, timeout, background } => {
            if let Some(braces) = accidental_placeholder(text) {
                return Err(format!(
                    "a rule would fill in its `{braces}`; move the command into a script file"
                ));
            }
            let keys = match background {
                true => keys.with("run", text.as_str()).with("background", true),
                false => keys.with("script", text.as_str()),
            };
            let timeout = if *background { *timeout } else { hook.on.hook_timeout().min(*timeout) };
            let timeout = SignedDuration::try_from(timeout).map_err(|error| error.to_string())?;
            Translation {
                name: script_name(text).to_owned(),
                keys: keys.with("timeout", format!("{timeout:#}")),
            }
        }
    })
}

/// Braces that are meant for the command, as in `jq '{cwd}'`, but that a template would take for its own.
fn accidental_placeholder(command: &str) -> Option<&str> {
    let is_filled = |placeholder: &Placeholder| match placeholder {
        Placeholder::Field(name) => name.contains(['_', '.']) || SHORT_FIELDS.contains(name),
        _ => true,
    };
    let template = Template(command.to_owned());
    template.placeholders().find(|(_, placeholder)| is_filled(placeholder)).map(|(span, _)| &command[span])
}

/// The name of the script that `command` starts, or else its program.
fn script_name(command: &str) -> &str {
    let mut words = command.split_whitespace();
    let word = words.clone().take(3).find(|word| word.contains('/')).or(words.next()).unwrap_or_default();
    let name = paths::file_name(word);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
