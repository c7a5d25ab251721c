//! Finds the project that a directory belongs to, and the rules files that apply in it.

use std::borrow::Borrow;
use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use super::LastGood;
use crate::git;
use crate::paths::{self, AbsPath};
use crate::rules::{DIRECTORY, FILES, Location, Scope};
use crate::store::dirs;

/// The top of the working tree that holds `directory`.
///
/// A repository that contains the home directory, as one for dotfiles does, is not a project.
pub fn project_root(directory: &Path) -> Option<AbsPath> {
    AbsPath::from_native(&git::worktree_root(directory)?).filter(|root| !contains_home(root))
}

pub fn contains_home(directory: &AbsPath) -> bool {
    dirs::home().is_some_and(|home| paths::below(&paths::from_native(&home), directory).is_some())
}

/// Where the layers that apply in a directory are.
#[derive(Debug, Default, Clone)]
pub struct LayerPaths {
    /// The location of each layer, outermost first.
    pub locations: Vec<Location>,
    visited: Vec<PathBuf>,
}

impl LayerPaths {
    /// The layers for a person at work in `directory`.
    pub fn for_directory(directory: &Path) -> Self {
        Self::find(&paths::from_native(directory), &[] as &[&str])
    }

    /// The layers for an agent in `cwd` whose host was started on `roots`.
    pub fn find(cwd: &str, roots: &[impl Borrow<str>]) -> Self {
        let cwd = AbsPath::new(cwd);
        let roots: Vec<AbsPath> = roots.iter().filter_map(|root| AbsPath::new(root.borrow())).collect();
        let mut found = Self::default();
        for start in cwd.iter().chain(&roots) {
            found.search_upward(start.as_ref());
        }
        let user = dirs::config().map(|directory| (Scope::User, directory));
        let managed = dirs::system_config().into_iter().rev().map(|directory| (Scope::Managed, directory));
        let anchor = LazyCell::new(|| global_anchor(cwd.unwrap_or_else(AbsPath::root), roots));
        for (scope, directory) in user.into_iter().chain(managed).filter(|(scope, directory)| match scope {
            Scope::User => may_hold_rules(directory),
            _ => directory.is_dir(),
        }) {
            let files = FILES.map(|name| directory.join(name));
            found.locations.push(Location { scope, anchor: AbsPath::clone(&anchor), files });
        }
        found.locations.reverse();
        found
    }

    fn search_upward(&mut self, start: &Path) {
        for directory in start.ancestors() {
            if self.has_visited(directory) {
                return;
            }
            self.visited.push(directory.to_owned());
            let Some(main) = main_checkout_of_linked_worktree(directory) else {
                self.add_layer(directory, None);
                continue;
            };
            // Load a repository's rules from only one of its checkouts. Otherwise the rules of the worktree that the
            // agent has left would treat its new worktree as outside the project.
            if self.has_layer_from_repository(&main) {
                return;
            }
            // In a linked worktree, use the worktree's rules in place of the main checkout's, plus any rules in the
            // directories above the main checkout.
            self.add_layer(directory, Some(&main));
            self.visited.push(main.clone());
            if let Some(parent) = main.parent() {
                self.search_upward(parent);
            }
            if directory.starts_with(&main) {
                return;
            }
        }
    }

    fn has_visited(&self, directory: &Path) -> bool {
        self.visited.iter().any(|visited| visited == directory)
    }

    /// Whether a layer was already found in the checkout at `main`, or in one of its linked worktrees.
    fn has_layer_from_repository(&self, main: &Path) -> bool {
        let is_checkout =
            |anchor: &Path| anchor == main || git::main_checkout(anchor).as_deref() == Some(main);
        self.has_visited(main) && self.locations.iter().any(|location| is_checkout(location.anchor.as_ref()))
    }

    /// Adds the layer of `directory`, if it has one. A file that a linked worktree lacks, such as the
    /// untracked personal one, comes from its `main` checkout.
    fn add_layer(&mut self, directory: &Path, main: Option<&Path>) {
        let rules_directory =
            |checkout: &Path| Some(checkout.join(DIRECTORY)).filter(|path| may_hold_rules(path));
        let files = match (rules_directory(directory), main.and_then(rules_directory)) {
            (None, None) => return,
            (Some(only), None) | (None, Some(only)) => FILES.map(|name| only.join(name)),
            (Some(own), Some(main)) => {
                FILES.map(|name| if own.join(name).exists() { own.join(name) } else { main.join(name) })
            }
        };
        let anchor = AbsPath::root().join(&paths::from_native(directory));
        self.locations.push(Location { scope: Scope::Project, anchor, files });
    }
}

/// Whether rules may apply from `directory`. That includes saved rules whose `.rulehook` directory git has removed, as
/// by a stash.
fn may_hold_rules(directory: &Path) -> bool {
    directory.is_dir() || LastGood::exists(&directory.join(FILES[0]))
}

fn main_checkout_of_linked_worktree(directory: &Path) -> Option<PathBuf> {
    if !directory.join(".git").is_file() {
        return None;
    }
    git::main_checkout(directory).filter(|main| main != directory)
}

/// What `./` means in managed rules and the user's own.
///
/// Rules often make an exception for `./`, so it must never contain the home directory. If every candidate does, a
/// directory that holds only rules is used.
fn global_anchor(cwd: AbsPath, roots: Vec<AbsPath>) -> AbsPath {
    project_root(cwd.as_ref())
        .or_else(|| roots.into_iter().chain([cwd.clone()]).find(|directory| !contains_home(directory)))
        .unwrap_or_else(|| cwd.join(DIRECTORY))
}
