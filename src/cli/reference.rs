//! The command reference, generated from the same definitions as `--help`.

use clap::{Arg, Command, CommandFactory};

use super::Cli;

const INTRODUCTION: &str = "# Commands\n\n\
    <!-- Generated from the help text. To update: RULEHOOK_UPDATE=1 cargo test --test cli commands:: -->\n\n\
    `rulehook help COMMAND` prints the same text.\n";

/// Every command with its arguments, as Markdown.
#[doc(hidden)]
pub fn command_reference() -> String {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let mut page = INTRODUCTION.to_owned();
    for command in cli.get_subcommands_mut() {
        page += &section(command);
    }
    page
}

fn section(command: &mut Command) -> String {
    let usage = command.render_usage().to_string().replace("Usage: ", "");
    let mut text = format!("\n## `{}`\n\n", command.get_name());
    let about = command.get_long_about().or(command.get_about()).map(ToString::to_string).unwrap_or_default();
    for paragraph in about.split("\n\n") {
        text += &format!("{}\n\n", sentence(paragraph));
    }
    text += &format!("```text\n{usage}\n```\n");
    let arguments = command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help");
    let items: String = arguments.map(list_item).collect();
    if !items.is_empty() {
        text += &format!("\n{items}");
    }
    if let Some(examples) = command.get_after_help() {
        text += &format!("\n```text\n{examples}\n```\n");
    }
    text
}

fn list_item(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let mut text = format!("- {short}`{arg}`: {}", sentence(&help));
    if arg.get_action().takes_values() {
        let values: Vec<String> =
            arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
        if !values.is_empty() && !arg.is_hide_possible_values_set() {
            text += &format!(" One of {}.", values.join(", "));
        }
        if let [default] = arg.get_default_values() {
            text += &format!(" The default is `{}`.", default.to_string_lossy());
        }
    }
    text + "\n"
}

/// Ends `text` with a full stop, which clap's help text leaves out.
fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end_matches('.'))
}
