//! `rulehook undo --list`.

use crate::checkpoint::{Batch, FileChange};
use crate::cli::figures::local_time;
use crate::cli::layout;
use crate::cli::output::{self, FAINT, STRONG, WARN, paint};
use crate::paths::AbsPath;
use crate::store::display_path;
use crate::text::printable;

const MAX_FILES_PER_BATCH: usize = 8;
/// The columns that a heading's number and time take.
const LEAD_COLUMNS: usize = 30;

/// Prints the batches that changed `paths`, newest first. Empty `paths` selects every batch.
pub fn print(batches: &[Batch], paths: &[AbsPath]) -> miette::Result<()> {
    if batches.is_empty() {
        return output::line("No call has changed a file here yet.");
    }
    let is_wanted = |change: &&FileChange| {
        paths.is_empty() || paths.iter().any(|path| change.path.relative_to(path).is_some())
    };
    for batch in batches.iter().rev() {
        let mut changes: Vec<_> = batch.changes.iter().filter(is_wanted).collect();
        if changes.is_empty() && !paths.is_empty() {
            continue;
        }
        output::stream(format_args!("{}\n", heading(batch)))?;
        changes.sort_by_key(|change| !change.took_user_work);
        for change in changes.iter().take(MAX_FILES_PER_BATCH) {
            output::line(row(batch, change))?;
        }
        if changes.len() > MAX_FILES_PER_BATCH {
            output::line(paint(FAINT, format_args!("  and {} more", changes.len() - MAX_FILES_PER_BATCH)))?;
        }
        print_dropped(batch)?;
    }
    output::line(paint(
        FAINT,
        "`rulehook undo --call NUMBER` takes one back. Add --dry-run to see its diff first.",
    ))
}

/// Prints the branch tips and stashes that `batch` dropped, each with the command that brings it back.
pub fn print_dropped(batch: &Batch) -> miette::Result<()> {
    for dropped in &batch.dropped {
        let (what, command) = (dropped.description(), paint(STRONG, dropped.command()));
        output::line(format_args!("  {} {}: {command}", paint(WARN, "dropped "), printable(&what)))?;
    }
    Ok(())
}

/// A batch's number, time and calls.
pub fn heading(batch: &Batch) -> String {
    let mut calls: Vec<&str> =
        batch.calls.iter().map(|call| call.summary.as_str()).filter(|it| !it.is_empty()).collect();
    calls.dedup();
    let calls = match calls[..] {
        _ if batch.is_undo => "rulehook undo".to_owned(),
        [] => "calls that were not recorded".to_owned(),
        _ => calls.join(", "),
    };
    let calls =
        layout::clip(&printable(&calls), layout::width().saturating_sub(LEAD_COLUMNS).max(LEAD_COLUMNS));
    format!(
        "{}  {}  {calls}",
        paint(STRONG, format_args!("Batch {}", batch.number)),
        paint(FAINT, local_time(batch.time))
    )
}

fn row(batch: &Batch, change: &FileChange) -> String {
    let verb = crate::report::NetChange::between(&change.before, &change.after);
    let note = if batch.undone.contains(&change.path) {
        paint(FAINT, "  (taken back)")
    } else if !batch.is_kept(change) {
        paint(WARN, "  (not kept)")
    } else if change.took_user_work {
        paint(WARN, "  (your work)")
    } else {
        String::new()
    };
    format!("  {verb:8} {}{note}", printable(&display_path(change.path.to_native())))
}
