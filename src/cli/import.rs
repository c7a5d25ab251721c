//! `rulehook import`.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr};
use serde::Serialize;

use super::entries::{IGNORE_FILE, InstallTarget};
use super::layout::{self, clip, pad, paragraph, place};
use super::output::{self, FAINT, GOOD, STRONG, paint};
use super::sync;
use crate::config::{self, draft};
use crate::host::{self, existing};
use crate::import::{self, Plan};
use crate::paths;
use crate::rules::{FILES, Location, Scope};
use crate::text::{counted, printable};

/// Turn Claude Code's permission rules, hook entries and hookify files into rules
///
/// Only adds to the rules, and deletes nothing. Safe to repeat.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// From your own settings into your own rules, which hold in every project
    #[arg(long)]
    user: bool,
    /// Print the rules, and write nothing
    #[arg(long)]
    print: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    plan: Plan,
    written: bool,
    /// What is left for the user to know or do.
    notes: Vec<String>,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let site = InstallTarget::new(args.user)?;
    let directory = site.rules_directory()?;
    let location = Location {
        scope: if args.user { Scope::User } else { Scope::Project },
        anchor: paths::AbsPath::root().join(&paths::from_native(&site.project)),
        files: FILES.map(|name| directory.join(name)),
    };
    let mut outer = site.layers()?;
    outer.truncate(outer.iter().position(|layer| layer.files == location.files).unwrap_or(outer.len()));
    let entries = existing::entries((!args.user).then_some(&site.project)).into_diagnostic()?;
    let plan = import::plan(&entries, &location, &outer)?;
    let mut report = Report { written: !args.print && !plan.imported.is_empty(), plan, notes: Vec::new() };
    if report.written {
        write(&report.plan, &location)
            .into_diagnostic()
            .wrap_err_with(|| format!("can't write to {}", place(&directory)))?;
        report.notes = follow_up(&report.plan, &site, &location)?;
    }
    match (args.json, args.print) {
        (true, _) => output::json(&report)?,
        (_, true) => output::print(as_toml(&report.plan))?,
        _ => output::print(report.page())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Appending keeps every byte that is there, and a file's links and permissions.
fn write(plan: &Plan, location: &Location) -> io::Result<()> {
    let append = |file: &Path, text: &str| {
        file.parent().into_iter().try_for_each(fs::create_dir_all)?;
        OpenOptions::new().create(true).append(true).open(file)?.write_all(text.as_bytes())
    };
    if plan.additions.contains_key(&location.files[1]) {
        let ignore_file = location.files[1].with_file_name(IGNORE_FILE);
        let ignored = config::read_text(&ignore_file)?;
        if !ignored.lines().any(|line| line == FILES[1]) {
            append(&ignore_file, &draft::appendix(&ignored, &format!("{}\n", FILES[1])))?;
        }
    }
    plan.additions.iter().try_for_each(|(file, text)| append(file, text))
}

/// Registers the events that the new rules need, and says what remains to be done.
fn follow_up(plan: &Plan, site: &InstallTarget, location: &Location) -> miette::Result<Vec<String>> {
    let mut notes = Vec::new();
    let wanted = site.wanted()?;
    if !host::stale_entries(&site.project, &wanted).is_empty() {
        sync::synchronise(site, &site.installed_hosts(), &wanted, None)?;
        notes.extend(host::stale_entries(&site.project, &wanted));
    }
    let twice: Vec<&str> =
        plan.imported.iter().filter(|rule| rule.fires_twice).map(|rule| rule.id.as_str()).collect();
    if !twice.is_empty() {
        notes.push(format!(
            "These now fire twice, until you remove their old entries or files: {}.",
            twice.join(", ")
        ));
    }
    if host::in_use(&site.project).is_empty() {
        notes.push("No agent calls rulehook here yet. `rulehook init` adds the hook entries.".into());
    }
    if site
        .layers()?
        .iter()
        .any(|layer| layer.files == location.files && !host::trusts(layer, existing::host_name()))
    {
        notes.push("These rules can only deny and ask until you read them and run `rulehook trust`.".into());
    }
    Ok(notes)
}

/// All of it is TOML, so that it can be saved as it is.
fn as_toml(plan: &Plan) -> String {
    let comment = |text: String| format!("# {}\n", printable(&text).replace('\n', " "));
    let files = plan.additions.iter().map(|(file, text)| {
        format!(
            "{}\n{}\n\n",
            comment(format!("For {}", place(file))),
            printable(text.replace("\r\n", "\n").trim())
        )
    });
    let skipped = plan
        .skipped
        .iter()
        .map(|entry| comment(format!("Not carried over: {}: {}", entry.entry, entry.reason)));
    files.chain(skipped).collect()
}

impl Report {
    fn page(&self) -> String {
        let Plan { imported, present, skipped, additions } = &self.plan;
        let (mut page, width) = (String::new(), layout::width());
        for file in additions.keys() {
            let rules: Vec<_> = imported.iter().filter(|rule| rule.file == *file).collect();
            let widest = rules.iter().map(|rule| rule.id.len()).max().unwrap_or_default();
            page += &format!(
                "{} Added {} to {}\n",
                paint(GOOD, "✓"),
                counted(rules.len(), "rule"),
                paint(STRONG, place(file))
            );
            for rule in rules {
                let original = clip(&rule.entry, width.saturating_sub(widest + 4));
                page += &format!("  {}  {}\n", pad(&rule.id, widest), paint(FAINT, original));
            }
        }
        match present {
            0 if imported.is_empty() && skipped.is_empty() => {
                page += "Found no permission rules, hook entries or hookify files.\n"
            }
            0 => {}
            _ => page += &format!("{} Already there: {}\n", paint(GOOD, "✓"), counted(*present, "rule")),
        }
        if !skipped.is_empty() {
            page += &format!("\n{}\n", paint(STRONG, "Not carried over"));
        }
        for entry in skipped {
            page += &format!("  {}\n", clip(&entry.entry, width - 2));
            page += &paragraph("    ", FAINT, &format!("{}: {}", place(&entry.from), entry.reason));
        }
        page + &layout::notes(&self.notes)
    }
}
