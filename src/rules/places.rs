//! Which rules files apply in a directory.

use std::path::{Path, PathBuf};

use crate::{git, paths, store};

/// The directory that holds a project's rules.
pub const DIRECTORY: &str = ".rulehook";
/// A layer's files. The second is personal, and may change the rules of the first.
pub const FILES: [&str; 2] = ["rules.toml", "rules.local.toml"];

/// Whose a layer is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// The user's, for every project.
    User,
    /// A repository's.
    Project,
}

/// Where one layer is.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    /// Whose it is.
    pub scope: Scope,
    /// The project root, for its patterns and commands.
    pub anchor: String,
    /// Its shared file, then its personal one. Either may be absent.
    pub files: [PathBuf; 2],
}

/// The layers that apply somewhere, outermost first.
#[derive(Debug, Default, Clone)]
pub struct LayerPaths {
    /// The layers.
    pub locations: Vec<Location>,
    visited: Vec<PathBuf>,
}

impl LayerPaths {
    /// The layers for a person at work in `directory`.
    pub fn for_directory(directory: &Path) -> Self {
        Self::find(&paths::from_native(directory), &[])
    }

    /// The layers for an agent in `cwd` whose host was started on `roots`.
    pub fn find(cwd: &str, roots: &[String]) -> Self {
        let mut places = Self::default();
        for start in [cwd]
            .into_iter()
            .chain(roots.iter().map(String::as_str))
            .filter(|start| paths::is_absolute(start))
        {
            places.climb(Path::new(&paths::tidy(start)));
        }
        if let Some(directory) = store::dirs::config().filter(|directory| directory.is_dir()) {
            let anchor = project_root(cwd, roots);
            places.locations.push(Location {
                scope: Scope::User,
                anchor,
                files: FILES.map(|name| directory.join(name)),
            });
        }
        places.locations.reverse();
        places
    }

    fn climb(&mut self, start: &Path) {
        for directory in start.ancestors() {
            if self.visited.iter().any(|visited| visited == directory) {
                return;
            }
            self.visited.push(directory.to_owned());
            let main = directory
                .join(".git")
                .is_file()
                .then(|| git::main_checkout(directory))
                .flatten()
                .filter(|main| main != directory);
            if main.as_deref().is_some_and(|main| self.has_rules_of_a_checkout(main)) {
                return;
            }
            self.look_in(directory, main.as_deref());
            // A linked worktree stands in for its main checkout, even when it lies inside it.
            if let Some(main) = main {
                self.visited.push(main.clone());
                main.parent().into_iter().for_each(|above| self.climb(above));
                if directory.starts_with(&main) {
                    return;
                }
            }
        }
    }

    /// Whether another checkout of the repository at `main` has given its rules. They stand in for
    /// those of a worktree that the agent has left, to which all that it now does would be outside.
    fn has_rules_of_a_checkout(&self, main: &Path) -> bool {
        let is_checkout =
            |anchor: &Path| anchor == main || git::main_checkout(anchor).as_deref() == Some(main);
        self.visited.iter().any(|visited| visited == main)
            && self.locations.iter().any(|location| is_checkout(Path::new(&location.anchor)))
    }

    fn look_in(&mut self, directory: &Path, main: Option<&Path>) {
        let holders: Vec<PathBuf> = [Some(directory), main]
            .into_iter()
            .flatten()
            .map(|holder| holder.join(DIRECTORY))
            .filter(|holder| holder.is_dir())
            .collect();
        let files = match holders.as_slice() {
            [] => return,
            [only] => FILES.map(|name| only.join(name)),
            [own, main, ..] => {
                FILES.map(|name| if own.join(name).exists() { own.join(name) } else { main.join(name) })
            }
        };
        self.locations.push(Location { scope: Scope::Project, anchor: paths::from_native(directory), files });
    }
}

/// What `./` means in the user's own rules.
fn project_root(cwd: &str, roots: &[String]) -> String {
    let home = store::dirs::home().map(|home| paths::from_native(&home)).unwrap_or_default();
    // Patterns often except the project, which must not let off all of a home.
    let is_project = |directory: &String| paths::below(&home, directory).is_none();
    let worktree = git::worktree_root(Path::new(cwd)).map(|root| paths::from_native(&root));
    let mut candidates = worktree.into_iter().chain(roots.iter().cloned()).chain([paths::tidy(cwd)]);
    candidates.find(is_project).unwrap_or_else(|| paths::join(cwd, DIRECTORY))
}
