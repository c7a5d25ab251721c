//! `rulehook explain`.

mod page;
mod rule;
mod snippet;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr, miette};

use super::log_scope::with_log;
use super::{output, project};
use crate::event::Event;
use crate::explain::{self, Explanation};
use crate::text::printable;
use crate::{host, host_config, paths};

const EXAMPLES: &str = "\
Examples:
  rulehook explain                        # the last block
  rulehook explain -c 'git push --force'  # a dry run
  rulehook explain git/force-push         # a rule";

/// Show why something was blocked, or why it was not
///
/// With no arguments, explains the last block. Never runs a rule's command.
#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("subject")), after_help = EXAMPLES)]
pub struct Args {
    /// A record's id from `rulehook log`, or a rule's id. For a rule, it shows the last match, or else the rule's text
    #[arg(group = "subject")]
    id: Option<String>,
    /// Check this shell text, without running it
    #[arg(long, short, value_name = "TEXT", group = "subject", allow_hyphen_values = true)]
    command: Option<String>,
    /// Check a saved hook payload from any agent; `-` is standard input
    #[arg(long, value_name = "FILE", group = "subject")]
    payload: Option<PathBuf>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let explanation = match (&args.command, &args.payload) {
        (Some(command), _) => Some(of_command(command)?),
        (_, Some(file)) => Some(of_payload(file)?),
        _ => of_log(args.id.as_deref())?,
    };
    match (explanation, &args.id) {
        (None, Some(id)) => rule::show(id, args.json)?,
        (explanation, _) if args.json => output::json(&explanation)?,
        (Some(explanation), _) => output::print(page::render(&explanation))?,
        (None, None) => output::line(
            "Nothing has been blocked yet. Try `rulehook explain --command 'git reset --hard'`.",
        )?,
    }
    Ok(ExitCode::SUCCESS)
}

fn of_command(command: &str) -> miette::Result<Explanation> {
    let directory = paths::from_native(&project::current_directory()?);
    Ok(Explanation::of_event(&Event::sample_command(command, &directory)))
}

fn of_payload(file: &Path) -> miette::Result<Explanation> {
    let read = || {
        let source: Box<dyn Read> = if file == Path::new("-") {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(file)?)
        };
        let mut payload = Vec::new();
        source.take(host::PAYLOAD_LIMIT as u64 + 1).read_to_end(&mut payload).map(|_| payload)
    };
    let name = printable(&file.to_string_lossy()).into_owned();
    let payload = read().into_diagnostic().wrap_err_with(|| format!("can't read {name}"))?;
    let request = host::decode(&payload, host_config::mcp_servers)
        .into_diagnostic()
        .wrap_err_with(|| format!("can't explain {name}"))?;
    if let Some(fault) = request.fault {
        return Err(miette!(
            help = "before a tool, the hook answers `ask` to such a payload",
            "{}",
            printable(&fault)
        ));
    }
    let event = request.event.ok_or_else(|| {
        miette!("the hook keeps silent on this payload: its event is unknown, or repeats another")
    })?;
    Ok(Explanation::of_event(&event))
}

fn of_log(id: Option<&str>) -> miette::Result<Option<Explanation>> {
    let root = project::root(&project::layers()?)?.unwrap_or_default();
    let found = with_log(|log| match id {
        Some(id) => explain::named(log, &root, id),
        None => explain::last_block(log, &root),
    })?;
    let Some(record) = found else { return Ok(None) };
    Explanation::of_record(&record)
        .map(Some)
        .ok_or_else(|| miette!("this version does not know the event `{}`", printable(&record.event)))
}
