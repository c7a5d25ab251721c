//! Chooses the tests that a change can affect, and runs them. `docs/internals/test-selection.md` explains how.
//!
//! ```text
//! git -> tree -> ecosystems -> discovery -> impact -> select -> order -> run -> report
//!                (parsers)     (graph)      (fallbacks)
//! ```
//!
//! Missing a failing test is worse than running one too many. Only `impact`, `recording` and `select` may leave one out,
//! and a file that they know nothing about selects its whole project. Heuristics belong in `order`.

mod copy_environment;
mod definitions;
mod ecosystems;
mod external_state;
mod impact;
mod inspect;
mod manifest;
mod model;
mod order;
mod own_run;
mod query;
mod recording;
mod report;
mod run;
mod select;

use std::path::Path;
use std::time::Instant;

use crate::rules::test_settings::TestSettings;
pub use copy_environment::variables_for_copy;
pub use ecosystems::build_tools::suggested_mappings;
pub use ecosystems::find_probes;
pub use inspect::{Overview, RunnerCheck, SuiteOverview, overview};
pub use own_run::OwnRun;
pub use query::{QueryTarget, TestList, TestQuery};
pub use report::{TestOutcome, TestReport};
pub use run::{Progress, TreeCopy};

use crate::git::{Baseline, Change, Repo};

/// Whether a gate's command, which failed with `output`, fails in the same way without `changes`.
///
/// `run` runs it in the copy of the baseline at the given root, and gives its output if it fails there.
pub fn failed_before(
    repo: &Repo,
    baseline: &Baseline,
    changes: &[Change],
    output: &str,
    run: impl Fn(&Path) -> Option<String>,
) -> bool {
    let settings = &TestSettings::default();
    let query =
        TestQuery { repo, baseline, target: QueryTarget::These(changes), settings, anchor: repo.root() };
    query.tree().is_ok_and(|(tree, _)| run::failed_before(repo, baseline, &tree, output, run))
}

/// Writes out `baseline` with all the ignored files and installed packages of the working tree.
pub fn copy_of(repo: &Repo, baseline: &Baseline, deadline: Instant) -> std::io::Result<TreeCopy> {
    let settings = &TestSettings::default();
    let query = TestQuery { repo, baseline, target: QueryTarget::These(&[]), settings, anchor: repo.root() };
    let (tree, _) = query.tree().map_err(std::io::Error::other)?;
    TreeCopy::of_baseline(repo, baseline, &tree, deadline)
}
