//! `rulehook affected`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use miette::{IntoDiagnostic, WrapErr, miette};
use serde::Serialize;

use super::output::{self, BAD, FAINT, GOOD, STRONG, WARN, paint};
use super::project;
use crate::affected::{Progress, QueryTarget, TestList, TestOutcome, TestQuery, TestReport};
use crate::engine::Facts;
use crate::git::Repo;
use crate::paths::{self, RepoPath};
use crate::rules::parse_duration;
use crate::rules::test_settings::TestSettings;
use crate::system::SystemFacts;
use crate::text::printable;

/// The exit code of a test run that gave no verdict. Failing tests exit with 1, and clap uses 2.
const NOT_VERIFIED: u8 = 3;

/// Show the tests that a change affects, or run them
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files or directories to ask about. By default, the uncommitted changes
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Compare with this revision instead of HEAD
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// Select every test. With --run, this teaches rulehook what each pytest file uses
    #[arg(long, conflicts_with_all = ["files", "since"])]
    all: bool,
    /// Run them as the gate would. Exits with 1 if one fails, and with 3 if there is no verdict
    #[arg(long)]
    run: bool,
    /// How long the run may take, such as 90s or 10m
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse_duration, requires = "run")]
    timeout: Duration,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let here = project::current_directory()?;
    let repo =
        Repo::discover(&here)?.ok_or_else(|| miette!("finding the affected tests needs a git repository"))?;
    if args.run {
        crate::process::consent::give_for_test_run();
    }
    let revision = args.since.as_deref().unwrap_or("HEAD");
    let baseline = repo
        .baseline_at(revision)
        .wrap_err_with(|| format!("can't compare with `{}`", printable(revision)))?;
    let (settings, anchor) = settings(&repo)?;
    let files = args
        .files
        .iter()
        .map(|file| in_repository(&repo, &here, file))
        .collect::<miette::Result<Vec<_>>>()?;
    let target = match files.as_slice() {
        [] if args.all => QueryTarget::Everything,
        [] => QueryTarget::Changes,
        files => QueryTarget::Paths(files),
    };
    let request =
        TestQuery { repo: &repo, baseline: &baseline, target, settings: &settings, anchor: &anchor };
    match (args.run, args.json) {
        (false, false) => show(&request.list()?).map(|()| ExitCode::SUCCESS),
        (false, true) => output::json(&request.list()?).map(|()| ExitCode::SUCCESS),
        (true, _) => run_tests(&request, args),
    }
}

/// The innermost `[tests]` table, and the directory that its paths start from.
fn settings(repo: &Repo) -> miette::Result<(TestSettings, PathBuf)> {
    let layers = project::layers()?;
    if let Some(problems) = layers.iter().find_map(|layer| layer.problems.clone()) {
        return Err(problems.into());
    }
    let here = paths::from_native(&project::current_directory()?);
    let facts = SystemFacts::outside_a_session();
    let found = crate::config::test_settings(&layers, &here, |layer| facts.trusts(layer));
    Ok(found.map_or_else(
        || (TestSettings::default(), repo.root().to_owned()),
        |(settings, anchor)| (settings, anchor.into()),
    ))
}

fn in_repository(repo: &Repo, here: &Path, file: &Path) -> miette::Result<RepoPath> {
    let root = paths::from_native(repo.root());
    let below_root =
        |place: &Path| paths::below(&paths::tidy(&paths::from_native(place)), &root).map(RepoPath::new);
    let place = here.join(file);
    // The path may reach the repository through a symlink. Resolve only its parent, since the file may be deleted.
    let resolved = || Some(place.parent()?.canonicalize().ok()?.join(place.file_name()?));
    let inside = below_root(&place).or_else(|| below_root(&resolved()?));
    inside.ok_or_else(|| miette!("`{}` is outside the repository", printable(&file.to_string_lossy())))
}

fn show(listing: &TestList) -> miette::Result<()> {
    let mut last_reason: &[String] = &[];
    for test in &listing.tests {
        output::line(paint(STRONG, &test.path))?;
        let reason =
            if test.why == last_reason { &["for the same reason".to_owned()][..] } else { &test.why };
        reason.iter().try_for_each(|step| output::line(paint(FAINT, format_args!("    {step}"))))?;
        last_reason = &test.why;
    }
    listing.problems.iter().try_for_each(|problem| output::line(paint(WARN, problem)))?;
    output::line(match (listing.tests.len(), listing.total) {
        (_, 0) => "rulehook found no tests in this repository.".to_owned(),
        (0, _) if listing.changed == 0 => {
            "Nothing has changed. Name a file, or try --since REV or --all.".to_owned()
        }
        (0, _) => "No test is affected by this, as far as rulehook can see.".to_owned(),
        (selected, total) => format!("\n{selected} of {total} selected, in running order."),
    })
}

fn run_tests(request: &TestQuery<'_>, args: &Args) -> miette::Result<ExitCode> {
    #[derive(Serialize)]
    struct Both {
        #[serde(flatten)]
        listing: TestList,
        #[serde(flatten)]
        report: TestReport,
    }
    let listing = args.json.then(|| request.list()).transpose()?;
    let style =
        ProgressStyle::with_template("{spinner} {pos}/{len} {elapsed} {wide_msg}").into_diagnostic()?;
    let bar = ProgressBar::no_length().with_style(style);
    bar.enable_steady_tick(Duration::from_millis(100));
    let tell = |mark: String, path: &str| {
        bar.inc(1);
        // Ignore a failure to print. The tests keep running if nobody reads the output, and the exit code still counts.
        let _ =
            (!args.json).then(|| bar.suspend(|| output::line(format_args!("{mark} {}", printable(path)))));
    };
    let report = request.run(Instant::now() + args.timeout, &mut |progress| match progress {
        Progress::Planned(count) => bar.set_length(count as u64),
        Progress::Started(step) => bar.set_message(printable(step).into_owned()),
        Progress::Passed(path) => tell(paint(GOOD, "pass"), path),
        Progress::Failed(path) => tell(paint(BAD, "FAIL"), path),
    });
    bar.finish_and_clear();
    let report = report?;

    let code = match report.outcome {
        TestOutcome::Passed => ExitCode::SUCCESS,
        TestOutcome::Failed | TestOutcome::Weakened => ExitCode::FAILURE,
        TestOutcome::NotVerified => ExitCode::from(NOT_VERIFIED),
    };
    match listing {
        Some(listing) => output::json(&Both { listing, report })?,
        None => conclude(&report)?,
    }
    Ok(code)
}

fn conclude(report: &TestReport) -> miette::Result<()> {
    let gap = if report.ran.is_empty() { "" } else { "\n" };
    output::line(format_args!("{gap}{}", printable(&report.for_model)))?;
    report.for_user.iter().try_for_each(|notice| output::line(paint(WARN, notice)))
}
