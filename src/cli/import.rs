//! `rulehook import`.

use std::process::ExitCode;

use super::layout::{self, clip, pad, paragraph};
use super::output::{self, FAINT, GOOD, STRONG, paint};
use crate::import::{self, ImportPlan, ImportReport};
use crate::install::InstallTarget;
use crate::store::display_path;
use crate::text::{counted, printable};

/// Turn Claude Code's permission rules, hook entries and hookify files, and Cursor's hooks, into rules
///
/// It is safe to repeat. Without `--replace` it only adds rules, and deletes nothing.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Import your own settings into your own rules, which apply in every project
    #[arg(long)]
    user: bool,
    /// Print the rules, and write nothing
    #[arg(long)]
    print: bool,
    /// Remove the hook entries and hookify files that rules now stand for, so that nothing fires twice
    #[arg(long, conflicts_with = "print")]
    replace: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let target = InstallTarget::new(args.user)?;
    let report = if args.print { import::preview(&target)? } else { import::run(&target, args.replace)? };
    match (args.json, args.print) {
        (true, _) => output::json(&report)?,
        (_, true) => output::print(as_toml(&report.plan))?,
        _ => output::print(page(&report))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The whole output is valid TOML, with remarks as comments, so that the user can save it to a file.
fn as_toml(plan: &ImportPlan) -> String {
    let comment = |text: String| format!("# {}\n", printable(&text).replace('\n', " "));
    let files = plan.additions.iter().map(|(file, text)| {
        format!(
            "{}\n{}\n\n",
            comment(format!("For {}", display_path(file))),
            printable(text.replace("\r\n", "\n").trim())
        )
    });
    let skipped = plan
        .skipped
        .iter()
        .map(|entry| comment(format!("Not carried over: {}: {}", entry.entry, entry.reason)));
    files.chain(skipped).collect()
}

fn page(report: &ImportReport) -> String {
    let ImportPlan { imported, present, skipped, additions, .. } = &report.plan;
    let (mut page, width) = (String::new(), layout::width());
    for file in additions.keys() {
        let rules: Vec<_> = imported.iter().filter(|rule| rule.file == *file).collect();
        let widest = rules.iter().map(|rule| rule.id.len()).max().unwrap_or_default();
        page += &format!(
            "{} Added {} to {}\n",
            paint(GOOD, "✓"),
            counted(rules.len(), "rule"),
            paint(STRONG, display_path(file))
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
    if !report.replaced.is_empty() {
        page += &format!("{} Removed {}\n", paint(GOOD, "✓"), counted(report.replaced.len(), "old hook"));
    }
    if !skipped.is_empty() {
        page += &format!("\n{}\n", paint(STRONG, "Not carried over"));
    }
    for entry in skipped {
        page += &format!("  {}\n", clip(&entry.entry, width - 2));
        page += &paragraph("    ", FAINT, &format!("{}: {}", display_path(&entry.from), entry.reason));
    }
    page + &layout::notes(&report.notes)
}
