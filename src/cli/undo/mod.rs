//! `rulehook undo`.

mod list;

use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr, miette};

use super::output::{self, BAD, FAINT, GOOD, STRONG, WARN, paint};
use super::project;
use crate::checkpoint::TreeRecord;
use crate::engine::Facts;
use crate::paths::AbsPath;
use crate::rules::UndoSettings;
use crate::session::{real_worktree_root, undo_root};
use crate::store::display_path;
use crate::system::SystemFacts;
use crate::text::{counted, printable};
use crate::undo::{Action, Checkpoints, Obstacle, Plan, Preview, Request};

/// With more files than this, the rest are named only if they could not be fully restored.
const MAX_LISTED_FILES: usize = 30;

/// Take back the last batch of calls that changed files
///
/// Run it again to go further back. A file that has changed since is left alone, and the exit code is
/// then 1. Whatever undo replaces is kept, and can be brought back in turn.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only these files or directories, to before an agent last changed them
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Take back everything since the last prompt
    #[arg(long)]
    turn: bool,
    /// Take back this call: a number from --list, or an id from the log
    #[arg(long, value_name = "ID", conflicts_with = "turn")]
    call: Option<String>,
    /// Show what can be taken back, and the branches and stashes that calls dropped
    #[arg(long, conflicts_with_all = ["turn", "call", "dry_run", "force"])]
    list: bool,
    /// Show the plan with its diff, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also take back the files that have changed since
    #[arg(long)]
    force: bool,
    /// Delete this repository's checkpoints
    #[arg(long, exclusive = true)]
    forget: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let (layers, facts) = (project::layers()?, SystemFacts::outside_a_session());
    let settings = UndoSettings::of(&layers, |layer| facts.trusts(layer));
    let directory = AbsPath::from_native(&project::current_directory()?).unwrap_or_else(AbsPath::root);
    let root = undo_root(&directory, &layers, &facts);
    if args.forget {
        return forget(&root);
    }
    let paths: Vec<_> = args.paths.iter().map(|path| locate(&directory.join(path), &facts)).collect();
    let mut checkpoints = Checkpoints::open(&root, settings)?;
    // Changes in a submodule or another repository are in that repository's checkpoints, so look there.
    if let Some(path) = paths.first().filter(|path| !checkpoints.has_changes_to(path))
        && let Some(other) = real_worktree_root(path, &facts).filter(|other| *other != root)
    {
        checkpoints = Checkpoints::open(&other, settings)?;
    }
    if checkpoints.batches.is_empty() && layers.is_empty() {
        return Err(project::no_rules());
    }
    if checkpoints.batches.is_empty() && !settings.enabled && !args.list {
        return Err(miette!("there are no checkpoints, as the rules have `enabled = false` under `[undo]`"));
    }
    if args.list {
        return list::print(&checkpoints.batches, &paths).map(|()| ExitCode::SUCCESS);
    }

    let request = match &args.call {
        Some(id) => Request::Call(id),
        None if args.turn => Request::Turn,
        None => Request::Last,
    };
    let selected = checkpoints.select(request, &paths)?;
    // The last batch may have dropped commits without changing a file. Undo can't restore those, so show how to.
    let last = checkpoints.batches.iter().rfind(|batch| !batch.is_undo && paths.is_empty());
    if let Some(batch) =
        last.filter(|batch| batch.changes.is_empty() && batch.lost_commits().next().is_some())
    {
        output::line(list::heading(batch))?;
        list::print_dropped(batch)?;
    }
    if selected.is_empty() {
        let since = if args.turn { " since the last prompt" } else { "" };
        output::line(format_args!(
            "Nothing to take back{since}. `rulehook undo --list` shows what is kept."
        ))?;
        return Ok(ExitCode::SUCCESS);
    }
    for selection in &selected {
        output::line(list::heading(selection.batch))?;
        list::print_dropped(selection.batch)?;
    }
    let plan = checkpoints.plan(&selected, args.force);
    if args.dry_run {
        preview(&plan, checkpoints.previews(&plan, &layers))?;
        return conclude(&plan, "Would take back", "Nothing was changed.");
    }
    let outcome = checkpoints.run(plan)?;
    let actions = &outcome.plan.actions;
    for (position, action) in actions.iter().enumerate() {
        if position < MAX_LISTED_FILES || action.obstacle.is_some() || action.is_partial {
            output::line(row(action, ["restored", "removed"]))?;
        }
    }
    if actions.len() > MAX_LISTED_FILES {
        output::line(paint(FAINT, "  …"))?;
    }
    let redo = outcome.number.map(|number| format!("`rulehook undo --call {number}` reverses this."));
    conclude(&outcome.plan, "Took back", &redo.unwrap_or_default())
}

/// `path` with the links in its directories resolved, as checkpoints store it. A link at the end is not followed.
fn locate(path: &AbsPath, facts: &dyn Facts) -> AbsPath {
    AbsPath::root().join(&facts.resolve(&path.join(".."))).join(crate::paths::file_name(path))
}

fn forget(root: &AbsPath) -> miette::Result<ExitCode> {
    let record = TreeRecord::of(root);
    if record.exists() {
        record.forget().into_diagnostic().wrap_err("can't delete the checkpoints")?;
    }
    output::line(format_args!(
        "Deleted the checkpoints of {}.",
        paint(STRONG, display_path(root.to_native()))
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn preview(plan: &Plan, previews: Vec<Option<Preview>>) -> miette::Result<()> {
    for (action, preview) in plan.actions.iter().zip(previews) {
        output::line(row(action, ["restore", "remove"]))?;
        let text = match preview {
            Some(Preview::Diff(hunks)) => hunks,
            Some(Preview::Secret) => "(not shown: it may hold secrets)".to_owned(),
            Some(Preview::Opaque) => "(not shown: it is binary or large)".to_owned(),
            None => continue,
        };
        for line in text.lines() {
            let style = match line.chars().next() {
                Some('+') => GOOD,
                Some('-') => BAD,
                _ => FAINT,
            };
            output::line(format_args!("    {}", paint(style, line)))?;
        }
    }
    Ok(())
}

/// The line for one file. `write` and `remove` are the verbs for restoring it and for deleting it.
fn row(action: &Action, [write, remove]: [&str; 2]) -> String {
    let (style, verb, note) = match &action.obstacle {
        Some(obstacle) => (WARN, "left", format!(": {obstacle}")),
        None if action.is_partial => {
            (WARN, "partly", ": only back to a change that no agent made".to_owned())
        }
        None if action.is_in_place => (FAINT, "already", " is as it was".to_owned()),
        None => (GOOD, if action.target.is_some() { write } else { remove }, String::new()),
    };
    let text = format!("{}{note}", display_path(action.path.to_native()));
    format!("  {} {}", paint(style, format_args!("{verb:8}")), printable(&text))
}

fn conclude(plan: &Plan, verb: &str, remark: &str) -> miette::Result<ExitCode> {
    let count = |holds: fn(&Action) -> bool| plan.actions.iter().filter(|action| holds(action)).count();
    let summary = match count(|action| action.obstacle.is_some()) {
        0 => format!("{verb} {}.", counted(count(Action::is_due), "file")),
        left => format!("{verb} {}, and left {left} alone.", counted(count(Action::is_due), "file")),
    };
    output::line(format!("{summary} {remark}").trim_end())?;
    if count(|action| action.is_partial || action.obstacle == Some(Obstacle::ChangedSince)) > 0 {
        output::line("With --force the later changes go too, and a checkpoint keeps them.")?;
    }
    Ok(output::exit_code(count(|action| action.is_partial || action.obstacle.is_some()) == 0))
}
