//! The paths that one path in a call can stand for: itself, what its wildcards expand to, the
//! directory that it empties, and what lies in a directory that it deletes.

use std::cell::OnceCell;

use super::{Facts, Kind};
use crate::effects::{Access, PathUse};
use crate::paths;
use crate::pattern::{Name, Target};
use crate::text::{UNKNOWN, is_known};

/// How many directory entries are looked at for one path.
const MAX_ENTRIES: usize = 10_000;

/// One path that a call touches.
#[derive(Debug)]
pub struct PathCandidate {
    /// As written, tidied.
    pub path: String,
    pub written: Target,
    /// With symlinks resolved, where that differs.
    pub resolved: Option<Target>,
    pub is_glob: bool,
    /// What lies below it is touched too.
    pub descends: bool,
    /// It is a tree that is deleted, and not put somewhere else.
    pub is_wiped: bool,
    /// It is touched only if something unknown turns out empty.
    pub is_doubtful: bool,
}

/// A path use and its readings, which are worked out when a rule first asks.
#[derive(Debug)]
pub struct PathCandidates<'a> {
    pub used: &'a PathUse,
    /// The index of the command that it belongs to.
    pub command: Option<usize>,
    /// Its command also writes a path, as a move does.
    has_destination: bool,
    /// The names in it, if it is just one path.
    spellings: OnceCell<Option<String>>,
    own: OnceCell<Vec<PathCandidate>>,
    inside: OnceCell<Vec<PathCandidate>>,
}

impl PathCandidate {
    /// A file that is known by its full, real path.
    pub fn plain(path: &str, kind: Kind) -> Self {
        let written = Target::new(path, false, false, kind == Kind::Directory);
        Self {
            path: path.to_owned(),
            written,
            resolved: None,
            is_glob: false,
            descends: false,
            is_wiped: false,
            is_doubtful: false,
        }
    }

    fn new(path: &str, is_glob: bool, used: &PathUse, facts: &dyn Facts) -> Self {
        let tidy = paths::tidy(path);
        let target = |path: &str| {
            Target::new(path, is_glob, used.matches_hidden, used.recursive || used.access == Access::Delete)
        };
        // Deleting a symlink leaves what it points to alone.
        let spares_last = used.access == Access::Delete && !path.ends_with(['/', '.']);
        let open_from = path.find(|c| c == UNKNOWN || (is_glob && matches!(c, '*' | '?' | '[' | '\\')));
        let fixed_end = open_from
            .or(spares_last.then_some(path.len()))
            .map_or(Some(path.len()), |end| path[..end].rfind('/'));
        let resolved = fixed_end
            .filter(|end| *end > 0)
            .map(|end| paths::tidy(&(facts.resolve(&path[..end]) + &path[end..])));
        Self {
            written: target(&tidy),
            resolved: resolved.filter(|resolved| *resolved != tidy).map(|resolved| target(&resolved)),
            path: tidy,
            is_glob,
            descends: used.recursive,
            is_wiped: false,
            is_doubtful: false,
        }
    }
}

impl<'a> PathCandidates<'a> {
    pub fn new(used: &'a PathUse, command: Option<usize>, has_destination: bool) -> Self {
        Self {
            used,
            command,
            has_destination,
            spellings: OnceCell::new(),
            own: OnceCell::new(),
            inside: OnceCell::new(),
        }
    }

    /// The path, what it expands to, and the directory that it empties.
    pub fn own(&self, facts: &dyn Facts) -> &[PathCandidate] {
        self.own.get_or_init(|| {
            let used = self.used;
            if used.only_if_exists && !used.glob && facts.kind(&used.path).is_none() {
                return Vec::new();
            }
            let is_wiped = used.access == Access::Delete && used.recursive && !self.has_destination;
            let itself = PathCandidate { is_wiped, ..PathCandidate::new(&used.path, used.glob, used, facts) };
            // A search of a whole tree is judged without walking it.
            let is_tree_search = used.access == Access::Read && itself.written.names().contains(&Name::Depth);
            let found = if used.glob && is_known(&used.path) && !is_tree_search {
                expand(&itself.written, facts)
            } else {
                Vec::new()
            };
            let emptied = emptied_directory(used, &itself.path, facts);
            let found = found.iter().map(|path| PathCandidate::new(path, false, used, facts));
            [itself].into_iter().chain(emptied).chain(found).collect()
        })
    }

    /// Whether some path that it stands for could have `text` in it, in any ASCII case.
    pub fn could_hold(&self, text: &str, facts: &dyn Facts) -> bool {
        let spellings = self.spellings.get_or_init(|| {
            let is_one_path = !self.used.recursive && !self.used.glob && is_known(&self.used.path);
            let targets = || {
                self.own(facts)
                    .iter()
                    .flat_map(|reading| [&reading.written].into_iter().chain(&reading.resolved))
            };
            let names = || targets().flat_map(Target::names).filter_map(Name::plain).collect::<Vec<_>>();
            is_one_path.then(|| names().join("/").to_ascii_lowercase())
        });
        let holds = |spellings: &String| match text.bytes().any(|byte| byte.is_ascii_uppercase()) {
            true => spellings.contains(&text.to_ascii_lowercase()),
            false => spellings.contains(text),
        };
        spellings.as_ref().is_none_or(holds)
    }

    /// What lies inside the directories that are deleted. Scratch directories outside `project` are passed over.
    pub fn inside(&self, project: &str, facts: &dyn Facts) -> &[PathCandidate] {
        if self.used.access != Access::Delete || !self.used.recursive {
            return &[];
        }
        self.inside.get_or_init(|| {
            let is_scratch = |path: &str| {
                paths::below(path, project).is_none()
                    && facts.temp_directories().iter().any(|temp| paths::below(path, temp).is_some())
            };
            let is_disposable = |path: &str| {
                paths::below(path, project)
                    .unwrap_or(path)
                    .split('/')
                    .any(paths::generated::is_skipped_by_guards)
            };
            let mut walk = Walk { facts, budget: MAX_ENTRIES };
            let roots = self
                .own(facts)
                .iter()
                .filter(|reading| reading.descends && !reading.is_glob && is_known(&reading.path));
            let roots = roots.filter(|root| !is_scratch(&root.path) && !is_disposable(&root.path));
            roots
                .flat_map(|root| walk.tree(&root.path))
                .map(|(path, kind)| PathCandidate::plain(&path, kind))
                .collect()
        })
    }
}

/// `rm dir/*` leaves nothing of `dir`, and nor does `rm -r dir/$X` if `$X` is empty.
fn emptied_directory(used: &PathUse, tidy: &str, facts: &dyn Facts) -> Option<PathCandidate> {
    let is_everything = |name: &str| used.glob && matches!(name, "*" | "**" | ".*" | "*.*" | ".[!.]*");
    let is_blank = |name: &str| used.recursive && !name.is_empty() && name.chars().all(|c| c == UNKNOWN);
    let mut directory = tidy;
    while let Some((above, _)) =
        directory.rsplit_once('/').filter(|(_, name)| is_everything(name) || is_blank(name))
    {
        directory = above;
    }
    (used.access == Access::Delete && directory.len() < tidy.len()).then(|| PathCandidate {
        descends: false,
        is_doubtful: !is_known(&tidy[directory.len()..]),
        ..PathCandidate::new(&format!("{directory}/"), used.glob, used, facts)
    })
}

/// The paths on the disk that `glob` matches.
pub fn expand(glob: &Target, facts: &dyn Facts) -> Vec<String> {
    let mut walk = Walk { facts, budget: MAX_ENTRIES };
    let mut found = vec![String::new()];
    for name in glob.names() {
        found = found.into_iter().flat_map(|directory| walk.step(directory, name)).collect();
    }
    let ends_unchecked = matches!(glob.names().last(), Some(Name::Plain(_)));
    found.retain(|path| !ends_unchecked || facts.kind(path).is_some());
    found
}

struct Walk<'a> {
    facts: &'a dyn Facts,
    budget: usize,
}

impl Walk<'_> {
    fn step(&mut self, directory: String, name: &Name) -> Vec<String> {
        match name {
            Name::Plain(name) if directory.is_empty() && paths::has_drive(name) => vec![name.clone()],
            Name::Plain(name) => vec![directory + "/" + name],
            Name::Open { .. } => self
                .list(&directory)
                .into_iter()
                .map(|(path, _)| path)
                .filter(|path| name.accepts(paths::file_name(path)))
                .collect(),
            Name::Depth => {
                let below = self.tree(&directory).into_iter().filter(|(path, kind)| is_entered(path, *kind));
                [directory].into_iter().chain(below.map(|(path, _)| path)).collect()
            }
        }
    }

    /// Everything below `root`, nearest first.
    fn tree(&mut self, root: &str) -> Vec<(String, Kind)> {
        let mut found = self.list(root);
        let mut next = 0;
        while let Some((path, kind)) = found.get(next) {
            if is_entered(path, *kind) {
                let inside = self.list(path);
                found.extend(inside);
            }
            next += 1;
        }
        found
    }

    fn list(&mut self, directory: &str) -> Vec<(String, Kind)> {
        let directory = format!("{}/", directory.trim_end_matches('/'));
        let entries = if self.budget == 0 { Vec::new() } else { self.facts.entries(&directory, self.budget) };
        self.budget = self.budget.saturating_sub(entries.len());
        entries.into_iter().map(|(name, kind)| (format!("{directory}{name}"), kind)).collect()
    }
}

fn is_entered(path: &str, kind: Kind) -> bool {
    kind == Kind::Directory && !paths::generated::is_skipped_by_guards(paths::file_name(path))
}
