//! `rulehook allow`.

use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr, miette};
use serde_json::json;

use super::figures::local_time;
use super::log::show;
use super::log_scope::with_log;
use super::output::{self, FAINT, GOOD, STRONG, paint};
use super::{layout, project};
use crate::approval::{Extent, Refusal};
use crate::audit::Record;
use crate::config::{self, LayerPaths, draft, trust};
use crate::engine::Facts;
use crate::event::{EventName, Verdict};
use crate::explain::{self, Addition, Explanation};
use crate::rules::{Layer, Scope};
use crate::store::display_path;
use crate::system::SystemFacts;
use crate::text::printable;

/// Let a refused call through once, or wave a refused stop through
///
/// Run it in your own terminal, and then tell the agent to try again. It has no power over managed rules.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The id that the refusal names. Without it, the last refusal in this project
    id: Option<String>,
    /// Let it through for the rest of its session
    #[arg(long, conflicts_with = "always")]
    session: bool,
    /// Add the exception that `rulehook explain` offers to the rules
    #[arg(long)]
    always: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let record = find_record(args.id.as_deref())?;
    let refusal = find_refusal(&record)?;
    let rules = refusal.rules.clone();
    let mut additions = Vec::new();
    let (extent, phrase) = if args.always {
        additions = add_exception(&record)?;
        ("always", "from now on")
    } else {
        let extent = if args.session { Extent::Session } else { Extent::Once };
        refusal.approve(extent).into_diagnostic().wrap_err("can't keep the approval")?;
        if args.session { ("session", "for the rest of its session") } else { ("once", "once") }
    };
    if args.json {
        output::json(&json!({"id": record.id, "extent": extent, "rules": rules, "exception": additions}))?;
        return Ok(ExitCode::SUCCESS);
    }

    let is_stop = record.event.parse().is_ok_and(EventName::is_stop);
    let subject = if is_stop { "the agent's stop".to_owned() } else { show::subject(&record) };
    output::line(format_args!("{} Allowed {phrase}:", paint(GOOD, "✓")))?;
    // Print the command in full, so that the user can read all of what they approved.
    for line in subject.lines() {
        output::line(format_args!("    {}", paint(STRONG, printable(line))))?;
    }
    let by = if rules.is_empty() { "rulehook".to_owned() } else { Vec::from_iter(rules).join(", ") };
    output::line(paint(FAINT, format_args!("  Refused by {by}, {}.", local_time(record.time))))?;
    if !is_stop {
        output::print(layout::paragraph("  ", FAINT, record.reason.as_deref().unwrap_or_default()))?;
    }
    for addition in &additions {
        output::line(format_args!("  Added to {}:", display_path(&addition.file)))?;
        for line in addition.toml.lines() {
            output::line(paint(GOOD, format_args!("    {line}")))?;
        }
    }
    if !is_stop {
        output::line("Tell the agent to try again.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn find_record(id: Option<&str>) -> miette::Result<Record> {
    let Some(id) = id else {
        let root = project::root(&project::layers()?)?.unwrap_or_default();
        return with_log(|log| explain::last_refusal(log, &root))?.ok_or_else(|| {
            miette!(
                help = "`rulehook log --all --matched` shows other projects",
                "nothing was refused in this project"
            )
        });
    };
    with_log(|log| log.find(id))?.ok_or_else(|| {
        miette!(help = "`rulehook log --matched` lists refusals", "the log has no record `{}`", printable(id))
    })
}

fn find_refusal(record: &Record) -> miette::Result<Refusal> {
    let id = &record.id;
    if record.verdict < Some(Verdict::Ask) {
        return Err(miette!("{id} was not refused"));
    }
    let refusal = Refusal::find(&record.session, id).into_diagnostic().wrap_err("can't read the refusals")?;
    match refusal {
        None => {
            Err(miette!(help = "have the agent try again, and allow that", "{id} can't be approved any more"))
        }
        Some(refusal) if refusal.is_managed => Err(miette!(
            help = format!("`rulehook explain {id}` shows the rule; ask whoever manages this machine"),
            "{id} was refused by a managed rule, which `allow` can't lift"
        )),
        Some(refusal) => Ok(refusal),
    }
}

fn add_exception(record: &Record) -> miette::Result<Vec<Addition>> {
    let additions =
        Explanation::of_record(record).map(|explanation| explanation.exception).unwrap_or_default();
    if additions.is_empty() {
        return Err(miette!(
            help = "`rulehook allow --session` needs none; `rulehook explain` shows the rule",
            "there is no narrow exception to add for {}",
            record.id
        ));
    }
    // Adding the exception changes the rules file, which would end its trust. Renew the trust afterwards, but only if
    // the rules were trusted before.
    let load = || config::load(&LayerPaths::find(&record.cwd, record.project.as_slice()));
    let is_trusted = |layer: &Layer| SystemFacts::outside_a_session().trusts(layer);
    let mut trusted = load();
    trusted.retain(|layer| layer.scope == Scope::Project && is_trusted(layer));
    for Addition { file, toml, .. } in &additions {
        let added =
            config::read_text(file).and_then(|text| config::append(file, &draft::appendix(&text, toml)));
        added.into_diagnostic().wrap_err_with(|| format!("can't add to {}", display_path(file)))?;
    }
    for layer in load() {
        if trusted.iter().any(|before| before.files == layer.files) && !is_trusted(&layer) {
            trust::grant(&layer).into_diagnostic().wrap_err("can't keep the trust record")?;
        }
    }
    Ok(additions)
}
