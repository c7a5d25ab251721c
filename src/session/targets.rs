//! Saves the files that a call is known to change, before it runs.

use std::cell::LazyCell;
use std::fs;

use super::{Tracker, real_worktree_root, undo_root};
use crate::checkpoint::{Risk, SavedFiles, Saver, Target};
use crate::effects::{Access, Effects, PathUse};
use crate::engine::{Evaluation, FileKind};
use crate::event::{Decision, EventName, Verdict};
use crate::loss::{GitEffect, git_effects};
use crate::paths::{self, AbsPath, generated};
use crate::pattern::Wildcard;
use crate::text::is_known;

/// How many directories are listed to expand the patterns of one path.
const MAX_LISTINGS: usize = 2_000;

impl Tracker<'_> {
    /// Saves copies of the files that the call would overwrite or delete. Call it after the rules are matched. Returns
    /// a refusal if the call would destroy something that can't be saved.
    pub fn save_targets(&self, evaluation: &Evaluation) -> Option<Decision> {
        let settings = self.session.undo_settings();
        if self.event.name != EventName::PreToolUse || !settings.enabled || !evaluation.may_write {
            return None;
        }
        let (mut all, mut question) = (Vec::new(), None);
        for effects in &evaluation.effects {
            self.scan_before_discards(effects);
            let targets = self.targets(effects);
            let saved = if targets.is_empty() {
                SavedFiles::default()
            } else {
                Saver::new(&self.undo_root(), settings.max_size).save(&targets)
            };
            if let Some(failure) = &saved.failure {
                let reason =
                    format!("This could not be undone, as rulehook can't make a checkpoint of {failure}.");
                // Use the strictest verdict so far, since only its reasons are shown and the user must see this one.
                let verdict = evaluation.verdict().unwrap_or(Verdict::Ask).max(Verdict::Ask);
                question = Some(Decision { verdict, reason });
            }
            all.push(saved);
        }
        self.session.scans.saved.replace(all);
        question
    }

    /// The root of the project whose checkpoints hold the files that are saved before calls.
    pub(super) fn undo_root(&self) -> AbsPath {
        undo_root(&self.event.cwd, self.layers, self.facts)
    }

    /// Scans before a git command that can discard unnamed files, which the user may have edited since the last scan.
    fn scan_before_discards(&self, effects: &Effects) {
        use GitEffect::*;
        let is_many = |used: &PathUse| {
            used.glob || !is_known(&used.path) || self.facts.kind(&used.path) == Ok(Some(FileKind::Directory))
        };
        for found in effects.commands.iter().flat_map(git_effects) {
            let command = found.git.command;
            let discards = match found.effect {
                CheckoutPaths | RestorePaths => {
                    command.paths.iter().any(is_many) || found.git.is("checkout-index")
                }
                effect => matches!(effect, DiscardChanges | DiscardStaged | Clean | ReverseDiff),
            };
            let root = discards.then(|| real_worktree_root(&command.directory, self.facts)).flatten();
            // A scan in the middle of a batch would split it, and `undo` would take back only a part.
            if let Some(root) =
                root.filter(|root| self.session.knows_tree(root) && !self.session.has_calls(root, None))
                && let Err(error) = self.session.checkpoint(&root)
            {
                debug_log!("can't scan {root}: {error}");
            }
        }
    }

    fn targets(&self, effects: &Effects) -> Vec<Target> {
        let (mut targets, project) = (Vec::new(), LazyCell::new(|| self.undo_root()));
        for (command, used) in effects.all_paths() {
            if !used.changes_a_file() || !is_known(&used.path) {
                continue;
            }
            let siblings = command.map_or(&effects.paths, |index| &effects.commands[index].paths);
            for path in if used.glob { paths_to_save(used) } else { vec![used.path.to_string()] } {
                let Some(path) = self.locate(&path, used.access) else { continue };
                let risk = if path.relative_to(&project).is_none() && self.is_disposable(&path) {
                    Risk::Slight
                } else {
                    risk_of(used, siblings)
                };
                targets.push(Target { path, recursive: used.recursive, is_from_glob: used.glob, risk });
            }
        }
        targets
    }

    /// The path that an access really affects. Writing to a symlink changes its target, but deleting one does not.
    fn locate(&self, path: &str, access: Access) -> Option<AbsPath> {
        match path.rsplit_once('/').filter(|_| access == Access::Delete) {
            Some((directory, name)) if !directory.is_empty() => {
                Some(AbsPath::new(&self.facts.resolve(directory))?.join(name))
            }
            _ => AbsPath::new(&self.facts.resolve(path)),
        }
    }

    /// Whether `path` is temporary, or is in the home and named like a tool's output.
    fn is_disposable(&self, path: &AbsPath) -> bool {
        let is_in = |directory: &str| paths::below(path, &self.facts.resolve(directory));
        match is_in(self.facts.home()) {
            Some(rest) => generated::is_output(&format!("{rest}/")),
            None => self.facts.temp_directories().iter().any(|directory| is_in(directory).is_some()),
        }
    }
}

/// How much the access `used` endangers the file's content. `siblings` are all the paths of the same command.
fn risk_of(used: &PathUse, siblings: &[PathUse]) -> Risk {
    let has_destination = || siblings.iter().any(|other| other.access == Access::Write && !other.redirect);
    match used.access {
        Access::Delete if has_destination() => Risk::Moved,
        Access::Delete => Risk::Destroyed,
        _ if used.append || used.recursive => Risk::Slight,
        _ if used.redirect => Risk::Destroyed,
        _ => Risk::Changed,
    }
}

/// The existing paths that the pattern of `used` matches. The engine's expansion won't do: it has a limit on entries
/// and gives up on a directory that can't be read, and each file that is missed here can't be restored.
fn paths_to_save(used: &PathUse) -> Vec<String> {
    let mut names = used.path.split('/');
    let mut pending = vec![(names.next().unwrap_or_default().to_owned(), names)];
    let (mut found, mut listings) = (Vec::new(), 0);
    while let Some((path, names)) = pending.pop() {
        let mut rest = names.clone();
        let Some(name) = rest.next() else {
            found.extend(fs::symlink_metadata(&path).is_ok().then_some(path));
            continue;
        };
        let wildcard = Wildcard::lenient(name);
        if let Some(literal) = wildcard.literal() {
            pending.push((format!("{path}/{literal}"), rest));
            continue;
        }
        listings += 1;
        if listings > MAX_LISTINGS {
            break;
        }
        for entry in fs::read_dir(format!("{path}/")).into_iter().flatten().flatten() {
            let child = entry.file_name().to_string_lossy().into_owned();
            if child.starts_with('.') && !used.matches_hidden && !name.starts_with('.') {
                continue;
            }
            if name == "**" && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_searched = !generated::is_skipped_by_guards(&child);
                pending.extend(is_searched.then(|| (format!("{path}/{child}"), names.clone())));
            } else if (name != "**" || rest.clone().next().is_none()) && wildcard.matches(&child) {
                pending.push((format!("{path}/{child}"), rest.clone()));
            }
        }
        if name == "**" && rest.clone().next().is_some() {
            pending.push((path, rest));
        }
    }
    found
}
