//! `rulehook replay`.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};
use miette::{IntoDiagnostic, WrapErr, miette};

use super::layout::{self, clip, pad, paragraph};
use super::log_scope::with_log;
use super::output::{self, BAD, FAINT, GOOD, STRONG, WARN, paint};
use super::project;
use crate::host::transcript;
use crate::paths;
use crate::replay::{self, CallOutcome, Replay, Tally, VerdictChange};
use crate::text::{counted, printable};

const READ_BUFFER_BYTES: usize = 256 << 10;

/// Check past tool calls against today's rules, and show what would change
///
/// By default, it reads the calls in this project's Claude Code transcripts. Nothing is run.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Transcript files, or directories that hold them
    #[arg(conflicts_with_all = ["log", "all"])]
    paths: Vec<PathBuf>,
    /// Take the calls from rulehook's audit log, which covers every agent
    #[arg(long)]
    log: bool,
    /// Take other projects' calls too, and check them against this project's rules
    #[arg(long)]
    all: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let layers = project::valid_layers()?;
    let root = project::root(&layers)?.unwrap_or(paths::from_native(&project::current_directory()?));
    let scope = if args.all { "" } else { &root };
    let mut replay = Replay::new(&root, &layers);
    if args.log {
        of_log(&mut replay, scope)?;
    } else if args.paths.is_empty() {
        of_transcripts(&mut replay, &transcript::directories(scope), !args.all)?;
    } else {
        of_transcripts(&mut replay, &args.paths, false)?;
    }
    let tally = replay.finish();
    match tally.calls {
        _ if args.json => output::json(&tally)?,
        0 if args.paths.is_empty() => output::print(paragraph("", Style::new(), &nothing_found(args)))?,
        0 => {
            return Err(miette!(
                help = "`replay` reads Claude Code's transcripts",
                "found no tool calls there"
            ));
        }
        _ => output::print(page(&tally))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The message for an empty replay. It suggests only the options that the user did not give.
fn nothing_found(args: &Args) -> String {
    let hints =
        [(args.all, " `--all` looks at every project."), (args.log, " `--log` looks at the audit log.")];
    let untried: String = hints.into_iter().filter_map(|(tried, hint)| (!tried).then_some(hint)).collect();
    format!("Found no past tool calls to replay.{untried}")
}

/// Styles a progress bar, which is drawn only if standard error is a terminal.
fn progress(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}

fn of_transcripts(replay: &mut Replay, paths: &[PathBuf], only_here: bool) -> miette::Result<()> {
    let cant_read = |path: &PathBuf| format!("can't read {}", printable(&path.to_string_lossy()));
    let mut files = Vec::new();
    for path in paths {
        files.extend(replay::transcripts_in(path).into_diagnostic().wrap_err_with(|| cant_read(path))?);
    }
    let bytes = files.iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum();
    let bar = progress(ProgressBar::new(bytes), "Replaying {wide_bar} {bytes} of {total_bytes}");
    files.iter().try_for_each(|file| {
        let source =
            File::open(file).map(|file| BufReader::with_capacity(READ_BUFFER_BYTES, bar.wrap_read(file)));
        let replayed = source.and_then(|source| replay::from_transcript(replay, source, only_here));
        replayed.into_diagnostic().wrap_err_with(|| cant_read(file))
    })
}

fn of_log(replay: &mut Replay, scope: &str) -> miette::Result<()> {
    let bar = progress(ProgressBar::no_length(), "Replaying {spinner} {human_pos} records");
    with_log(|log| {
        bar.wrap_iter(log.oldest_first()?.mentioning(scope).records()).try_for_each(|record| {
            let record = record?;
            if scope.is_empty() || record.is_in(scope) {
                replay::from_log(replay, &record);
            }
            io::Result::Ok(())
        })
    })
}

fn page(tally: &Tally) -> String {
    let source = if tally.transcripts == 0 {
        "the log".into()
    } else {
        counted(tally.transcripts as usize, "transcript")
    };
    let fates: Vec<String> =
        tally.changed_to.iter().rev().map(|(fate, calls)| format!("{calls} to {fate}")).collect();
    let outcome = match tally.changed {
        0 => "none would change".to_owned(),
        changed => format!("{changed} would change: {}", fates.join(", ")),
    };
    let mut page = paragraph(
        "",
        STRONG,
        &format!("Of {} in {source}, {outcome}.", counted(tally.calls as usize, "call")),
    );
    page.extend(tally.changes.iter().map(group));

    let not_run = tally
        .not_run
        .iter()
        .map(|(rule, calls)| (*calls, "call", format!("would be up to `{rule}`, which was not run")));
    let observed = tally
        .observed
        .iter()
        .map(|(rule, calls)| (*calls, "call", format!("would match `{rule}`, which only observes")));
    let gaps = [
        (
            tally.incomplete,
            "call",
            "could not be judged again, as the log keeps no file contents or long inputs".into(),
        ),
        (tally.damaged_lines, "line", "could not be read".into()),
    ];
    let notes = not_run.chain(observed).chain(gaps).filter(|(number, ..)| *number > 0);
    let notes: Vec<String> =
        notes.map(|(number, noun, rest)| format!("{} {rest}.", counted(number as usize, noun))).collect();
    page + &layout::notes(&notes)
}

fn group(change: &VerdictChange) -> String {
    let style = match change.to {
        CallOutcome::Deny => BAD,
        CallOutcome::Ask | CallOutcome::Blocked => WARN,
        CallOutcome::Pass | CallOutcome::Rewrite | CallOutcome::Allow => GOOD,
    };
    let mut text = format!(
        "\n{}  {}  {}\n",
        paint(STRONG, change.rule.as_deref().unwrap_or("(no rule)")),
        paint(style, format_args!("{} → {}", change.from, change.to)),
        counted(change.count as usize, "call"),
    );
    let gutter = change.count.to_string().len() + 1;
    for example in &change.examples {
        let times = paint(FAINT, pad(&format!("{}×", example.count), gutter));
        text += &format!("  {times} {}\n", clip(&example.call, layout::width() - gutter - 3));
    }
    if let others @ 1.. = change.count - change.examples.iter().map(|example| example.count).sum::<u64>() {
        text += &format!("  {}\n", paint(FAINT, format_args!("and {others} more")));
    }
    text
}
