//! Finds out whether a gate's own command was failing before the changes.

use std::path::Path;
use std::time::Instant;

use super::signature::Signature;
use super::tree_copy::TreeCopy;
use crate::affected::model::tree::Tree;
use crate::git::{Baseline, Repo};

/// Whether a command that failed with `output` fails in the same way on the baseline.
///
/// `run` runs the command in the copy at the given root, and returns the output if the command fails there.
pub fn failed_before(
    repo: &Repo,
    baseline: &Baseline,
    tree: &Tree,
    output: &str,
    run: impl Fn(&Path) -> Option<String>,
) -> bool {
    let Ok(copy) = TreeCopy::of_baseline(repo, baseline, tree, Instant::now()) else { return false };
    let signature = |output: &str| Signature::of_output(output, &[copy.root(), tree.root()]);
    let now = signature(output);
    // A command that fails in silence could be failing for any reason.
    if now.is_blank() || tree.edits.keys().any(|file| copy.lacks(tree.path(*file))) {
        return false;
    }
    let before = || run(copy.root()).map(|output| signature(&output));
    let Some(first) = before() else { return false };
    now.matches(&first) || before().is_some_and(|second| now.matches_unstable(&first, &second))
}
