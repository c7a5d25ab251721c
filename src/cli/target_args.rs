//! The arguments and output that `init`, `sync` and `uninstall` share.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::output::{self, FAINT, GOOD, WARN, paint};
use crate::host::{self, Host};
use crate::install::{FileChange, FileEffect};
use crate::store::display_path;
use crate::text::printable;

#[derive(Debug, clap::Args)]
pub struct TargetArgs {
    /// Only this agent. Repeat the option for several
    #[arg(long = "host", value_name = "HOST", value_delimiter = ',', value_parser = host_parser())]
    pub hosts: Vec<&'static Host>,
    /// Use your own settings, which apply in every project, and not the project's
    #[arg(long)]
    pub user: bool,
}

#[derive(Debug, clap::Args)]
pub struct StrictArgs {
    /// Make the committed entries fail closed too: without a working rulehook, every tool call is refused
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    pub strict: Option<bool>,
}

pub fn host_parser() -> impl TypedValueParser<Value = &'static Host> {
    PossibleValuesParser::new(host::names()).try_map(|name| host::named(&name).ok_or("no such host"))
}

pub fn print_changes(changes: &[FileChange]) -> miette::Result<()> {
    for change in changes {
        let style = if change.effect == FileEffect::Unchanged { FAINT } else { GOOD };
        let effect = paint(style, format_args!("{:>9}", change.effect));
        let owner =
            change.host.and_then(host::named).map(|host| paint(FAINT, format_args!("  {}", host.title)));
        output::line(format_args!(
            "{effect} {}{}",
            printable(&display_path(&change.path)),
            owner.unwrap_or_default()
        ))?;
        if let Some(warning) = change.warning {
            output::line(paint(
                WARN,
                format_args!("{:>9} the agent will not load this file: {warning}", "!"),
            ))?;
        }
    }
    Ok(())
}
