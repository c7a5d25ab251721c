//! A gate whose check is the tests that the session's edits affect.

use std::path::Path;
use std::time::{Duration, Instant};

use super::commit::Commit;
use super::sites::{CheckSite, Pending};
use super::{CheckReport, Checker, log_start};
use crate::action_result::{ActionResult, Status};
use crate::affected::{QueryTarget, TestOutcome, TestQuery, TestReport};
use crate::execute::ActionContext;
use crate::process::consent;
use crate::rules::test_settings::TestSettings;
use crate::rules::{Layer, Scope};
use crate::session::real_worktree_root;
use crate::{config, paths};

impl Checker<'_> {
    pub(super) fn test_edits(self, timeout: Duration) -> CheckReport {
        let Some(Pending { checkpoint, baseline, changes, .. }) = self.pending else {
            return CheckReport::not_verified("finding the affected tests needs a git repository");
        };
        if changes.is_empty() {
            return CheckReport::new(Status::Passed, "The session has no untested edit.");
        }
        consent::give_for_test_run();
        let (settings, anchor) = self.settings();
        let (repo, anchor) = (&checkpoint.repo, Path::new(&anchor));
        let query =
            TestQuery { repo, baseline, target: QueryTarget::These(changes), settings: &settings, anchor };
        if self.site.is_nested && query.list().is_ok_and(|listing| listing.total == 0) {
            return CheckReport::new(Status::Skipped, "");
        }
        run(self.context, query, timeout)
    }

    /// Runs the tests that `commit` affects. They run in the working tree if the changes left out of the commit affect
    /// no test, and otherwise in a copy.
    pub(super) fn test_commit(self, commit: &Commit, timeout: Duration) -> CheckReport {
        consent::give_for_test_run();
        let (settings, anchor) = self.settings();
        let Commit { repo, changes, left_out, .. } = commit;
        let baseline = match repo.baseline_at("HEAD") {
            Ok(baseline) => baseline,
            Err(error) => return CheckReport::not_verified(error),
        };
        let target = QueryTarget::These(changes);
        let query =
            TestQuery { repo, baseline: &baseline, target, settings: &settings, anchor: Path::new(&anchor) };
        let affects_no_test = || {
            let listed = TestQuery { target: QueryTarget::These(left_out), ..query }.list();
            listed.is_ok_and(|listed| listed.tests.is_empty() && listed.problems.is_empty())
        };
        if left_out.is_empty() || affects_no_test() {
            return run(self.context, query, timeout);
        }
        match commit.check_out(self.context) {
            Ok((_copy, copied)) => {
                let inside = paths::below(&anchor, &paths::from_native(repo.root())).unwrap_or_default();
                let query = TestQuery { repo: &copied, anchor: &copied.root().join(inside), ..query };
                run(self.context, query, timeout).with_note(&commit.note())
            }
            Err(error) => CheckReport::not_copied(&error),
        }
    }

    /// The `[tests]` settings for the site being checked, and the directory that their patterns start from.
    fn settings(self) -> (TestSettings, String) {
        let Self { context, site, .. } = self;
        // A managed gate reads only managed settings. Otherwise another layer's `[tests]` table could turn its suites
        // off.
        let is_managed = |layer: &Layer| layer.scope == Scope::Managed;
        let trusts = |layer: &Layer| {
            context.facts.trusts(layer) && (is_managed(layer) || !is_managed(context.rule.layer))
        };
        match config::test_settings(context.layers, &context.rule.layer.anchor, trusts) {
            Some((settings, directory)) if !site.is_nested => {
                (settings, counterpart(context, directory, site))
            }
            _ => (TestSettings::default(), site.anchor.clone()),
        }
    }
}

fn run(context: &ActionContext, query: TestQuery, timeout: Duration) -> CheckReport {
    log_start(context);
    let deadline = context.deadline.min(Instant::now() + timeout);
    let report =
        query.run(deadline, &mut |_| {}).unwrap_or_else(|error| TestReport::not_verified(&error.to_string()));
    let status = match report.outcome {
        TestOutcome::Passed => Status::Passed,
        TestOutcome::Failed => Status::Failed,
        TestOutcome::Weakened => Status::Weakened,
        TestOutcome::NotVerified => Status::NotVerified,
    };
    let result = ActionResult {
        ran: report.ran,
        failed: report.failed,
        timed_out: report.timed_out,
        ..ActionResult::new(status, report.for_model)
    };
    CheckReport { result, summary: report.summary, notices: report.for_user, has_run: true }
}

/// Maps a `directory` in the working tree that holds the rules to the same place in the working tree of `site`.
fn counterpart(context: &ActionContext, directory: &str, site: &CheckSite) -> String {
    let directory = context.facts.resolve(directory);
    let own_root = real_worktree_root(&context.rule.layer.anchor, context.facts);
    match (own_root.and_then(|own_root| paths::below(&directory, &own_root)), &site.root) {
        (Some(rest), Some(root)) => root.join(rest).into(),
        _ => directory,
    }
}
