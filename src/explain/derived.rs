//! The commands and paths that rulehook found in a call, in the form that `explain` shows.

use serde::Serialize;
use serde_json::Value;

use crate::effects::{self, Access, Command, Effects, Sink, Span};
use crate::event::{Event, ToolCall};
use crate::paths;
use crate::text::{ShellText, UNKNOWN, printable};

#[derive(Debug, Serialize)]
pub struct ExplainedCall {
    pub tool: String,
    /// The call's shell text. All spans are offsets into this text.
    pub command: Option<String>,
    /// The tool's input. Null for a shell call.
    pub input: Value,
    /// The commands that the call would start.
    pub commands: Vec<ExplainedCommand>,
    /// The paths that the call would touch, other than those listed under `commands`.
    pub paths: Vec<ExplainedPath>,
    /// Why some of the shell text does not parse.
    pub unparsed: Vec<String>,
}

/// One command that a call would start.
#[derive(Debug, Serialize)]
pub struct ExplainedCommand {
    /// The command's words after expansion, with `<unknown>` for what can't be known.
    pub words: Vec<String>,
    /// The wrappers that start the command, outermost first.
    pub via: Vec<String>,
    /// The command's working directory, if it differs from the agent's.
    pub directory: Option<String>,
    /// The programs that the command's output is piped to.
    pub piped_to: Vec<String>,
    /// Where the command's output ends up.
    pub output_to: Vec<Sink>,
    /// The variables whose values the command prints. `*` is the whole environment.
    pub shows: Vec<String>,
    /// The variable assignments that the command is run with.
    pub assigns: Vec<String>,
    /// At least one word of the command is not known until it runs.
    pub unknown: bool,
    /// The command only prints help or does a dry run.
    pub inert: bool,
    /// The paths that the command touches.
    pub paths: Vec<ExplainedPath>,
    pub span: Span,
}

#[derive(Debug, Serialize)]
pub struct ExplainedPath {
    pub access: Access,
    /// The absolute path.
    pub path: String,
    /// Other facts about the access, such as `recursive`.
    pub traits: Vec<&'static str>,
}

impl ExplainedCall {
    pub(super) fn new(event: &Event, index: usize, call: &ToolCall, effects: Option<&Effects>) -> Self {
        let nothing = Effects::default();
        let effects = effects.unwrap_or(&nothing);
        Self {
            tool: call.name.clone(),
            command: call.shell_text().map(str::to_owned),
            input: if call.shell_text().is_some() { Value::Null } else { event.input(index).clone() },
            commands: effects
                .commands
                .iter()
                .map(|command| ExplainedCommand::new(command, &event.cwd))
                .collect(),
            paths: effects.paths.iter().map(ExplainedPath::new).collect(),
            unparsed: effects.unparsed.iter().map(|unparsed| unparsed.cause.clone()).collect(),
        }
    }
}

impl ExplainedCommand {
    fn new(command: &Command, cwd: &str) -> Self {
        let all = |texts: &[ShellText]| texts.iter().map(|text| with_unknowns_named(text)).collect();
        Self {
            words: command.words.iter().map(|word| with_unknowns_named(&word.text)).collect(),
            via: all(&command.via),
            directory: Some(with_unknowns_named(&paths::tidy(&command.directory)))
                .filter(|own| *own != paths::tidy(cwd)),
            piped_to: all(&command.piped_to),
            output_to: command.output_to.clone(),
            shows: command
                .shows
                .iter()
                .map(|shown| shown.name.as_deref().unwrap_or("*").to_owned())
                .collect(),
            assigns: all(&command.assigns),
            unknown: !command.is_known(),
            inert: command.inert,
            paths: command.paths.iter().map(ExplainedPath::new).collect(),
            span: command.span.clone(),
        }
    }
}

impl ExplainedPath {
    fn new(used: &effects::PathUse) -> Self {
        let traits = [
            (used.recursive, "recursive"),
            (used.glob, "a pattern"),
            (used.incoming.is_some(), "and what is put in it"),
            (used.append, "appends"),
            (used.redirect, "by a redirect"),
            (used.only_if_exists, "if it exists"),
        ];
        Self {
            access: used.access,
            path: with_unknowns_named(&paths::tidy(&used.path)),
            traits: traits.into_iter().filter_map(|(holds, name)| holds.then_some(name)).collect(),
        }
    }
}

fn with_unknowns_named(text: &str) -> String {
    text.replace(UNKNOWN, &printable(&UNKNOWN.to_string()))
}
