//! Expands one path in a call to the candidates that rules are matched against. For `rm -r logs/*` the candidates are
//! the glob itself, the entries that it matches, the contents of those entries, and the emptied directory `logs`.

use std::cell::OnceCell;

use super::facts::{Fact, FactError, Facts, FileKind};
use crate::effects::{Access, Incoming, PathUse};
use crate::paths::{self, generated::is_skipped_by_guards};
use crate::pattern::{Name, TargetOptions, TargetPath};
use crate::text::{UNKNOWN, is_known};

/// How many directory entries are looked at for one path.
const MAX_ENTRIES: usize = 10_000;

/// The name that stands for files whose own names can't be known, such as those in an archive.
const UNKNOWN_NAME: &str = "…";

#[derive(Debug)]
pub struct PathCandidate {
    /// The path as the call wrote it, with `.`, `..` and extra slashes removed.
    pub path: String,
    pub written: TargetPath,
    /// The path with its symlinks resolved, if that differs from the written path.
    pub resolved: Option<TargetPath>,
    is_glob: bool,
    pub is_recursive: bool,
    /// The path is a directory tree that is deleted, rather than moved.
    pub is_destroyed: bool,
    /// The path is touched only if an unknown value turns out to be empty, as `dir` is by `rm -r dir/$X`.
    pub needs_empty_unknown: bool,
    /// The file lies in a tree that is searched or copied, but the command's filters may still skip it.
    pub may_be_skipped: bool,
    /// Set if this candidate represents the files of a directory that could not be listed.
    pub listing_error: Option<FactError>,
    /// For a write of a whole file, the lines that the file did not have before. `None` if the old text is unknown.
    pub new_lines: OnceCell<Option<String>>,
}

/// One path of a call. Its candidates are worked out when a rule first needs them.
#[derive(Debug)]
pub struct PathCandidates<'a> {
    pub used: &'a PathUse,
    /// The index of the command that uses the path.
    pub command: Option<usize>,
    /// The same command also writes a path, as `mv` does.
    has_destination: bool,
    lowercase_names: OnceCell<String>,
    direct: OnceCell<Vec<PathCandidate>>,
    contents: OnceCell<Vec<PathCandidate>>,
}

impl PathCandidate {
    /// A path that needs no resolving or expanding.
    pub fn exact(path: &str, kind: FileKind) -> Self {
        let options = TargetOptions { is_directory: kind == FileKind::Directory, ..TargetOptions::default() };
        Self::unresolved(path.to_owned(), options)
    }

    fn unresolved(path: String, options: TargetOptions) -> Self {
        Self {
            written: TargetPath::new(&path, options),
            path,
            resolved: None,
            is_glob: options.is_glob,
            is_recursive: false,
            is_destroyed: false,
            needs_empty_unknown: false,
            may_be_skipped: false,
            listing_error: None,
            new_lines: OnceCell::new(),
        }
    }

    pub fn reached(path: &str) -> Self {
        Self { may_be_skipped: true, ..Self::exact(path, FileKind::File) }
    }

    pub fn unlisted(path: &str, error: FactError) -> Self {
        Self { listing_error: Some(error), ..Self::exact(path, FileKind::Directory) }
    }

    fn new(path: &str, used: &PathUse, options: TargetOptions, facts: &dyn Facts) -> Self {
        let mut candidate = Self::unresolved(paths::tidy(path), options);
        candidate.is_recursive = used.recursive;

        // Only the directories before the first wildcard or unknown can be resolved.
        let is_wildcard = |c| c == UNKNOWN || (options.is_glob && matches!(c, '*' | '?' | '[' | '\\'));
        let resolvable_len = match path.find(is_wildcard) {
            Some(wildcard) => path[..wildcard].rfind('/').unwrap_or(0),
            // Deleting a symlink leaves its target alone.
            None if used.access == Access::Delete && !path.ends_with(['/', '.']) => {
                path.rfind('/').unwrap_or(0)
            }
            None => path.len(),
        };
        if resolvable_len > 0 {
            let (start, rest) = path.split_at(resolvable_len);
            let resolved = paths::tidy(&(facts.resolve(start) + rest));
            if resolved != candidate.path {
                candidate.resolved = Some(TargetPath::new(&resolved, options));
            }
        }
        candidate
    }
}

impl<'a> PathCandidates<'a> {
    pub fn new(used: &'a PathUse, command: Option<usize>, has_destination: bool) -> Self {
        let (lowercase_names, direct, contents) = Default::default();
        Self { used, command, has_destination, lowercase_names, direct, contents }
    }

    /// The candidates for the path itself, for the directory that deleting it empties, and for a glob's matches.
    pub fn direct(&self, facts: &dyn Facts) -> &[PathCandidate] {
        self.direct.get_or_init(|| {
            let used = self.used;
            if used.only_if_exists && !used.glob && facts.kind(&used.path) == Ok(None) {
                return Vec::new();
            }
            let options = TargetOptions {
                is_glob: used.glob,
                matches_hidden: used.matches_hidden,
                is_directory: used.recursive || used.access == Access::Delete,
                keeps_accents: false,
            };
            let mut itself = PathCandidate::new(&used.path, used, options, facts);
            itself.is_destroyed = used.access == Access::Delete && used.recursive && !self.has_destination;

            let mut others = Vec::new();
            if let Some(directory) = emptied_directory(used, &itself.path) {
                others.push(PathCandidate {
                    is_recursive: false,
                    needs_empty_unknown: !is_known(&itself.path[directory.len()..]),
                    ..PathCandidate::new(&format!("{directory}/"), used, options, facts)
                });
            }
            // A `**` search of a whole tree is common, and expanding it would be too slow.
            let is_tree_search =
                used.access == Access::Read && itself.written.names().contains(&Name::AnyDepth);
            let receives_unknown_names = match &used.incoming {
                Some(Incoming::Contents(source)) => !used.recursive && facts.kind(source) == Ok(None),
                Some(Incoming::Unknown | Incoming::Patch(..)) => true,
                Some(Incoming::NewCopy(_)) | None => false,
            };
            if receives_unknown_names {
                let inside = format!("{}/{UNKNOWN_NAME}", used.path);
                others.push(PathCandidate::new(&inside, used, options, facts));
            }
            if used.glob && is_known(&used.path) && !is_tree_search && used.search.is_none() {
                let literal = TargetOptions { is_glob: false, ..options };
                match expand(&itself.path, options.matches_hidden, facts) {
                    Ok(files) => {
                        others.extend(files.iter().map(|file| PathCandidate::new(file, used, literal, facts)))
                    }
                    Err(error) => others.push(PathCandidate::unlisted(&itself.path, error)),
                }
            }
            [itself].into_iter().chain(others).collect()
        })
    }

    /// Whether some candidate could contain `text`, in any ASCII case.
    pub fn may_contain(&self, text: &str, facts: &dyn Facts) -> bool {
        if self.used.recursive || self.used.glob || self.used.incoming.is_some() || !is_known(&self.used.path)
        {
            return true;
        }
        let names = self.lowercase_names.get_or_init(|| {
            let candidates = self.direct(facts).iter();
            let targets =
                candidates.flat_map(|candidate| [&candidate.written].into_iter().chain(&candidate.resolved));
            let names: Vec<&str> = targets.flat_map(TargetPath::names).filter_map(Name::literal).collect();
            names.join("/").to_ascii_lowercase()
        });
        // This test runs for every rule, so `text` is copied only if it has upper-case letters.
        if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
            names.contains(&text.to_ascii_lowercase())
        } else {
            names.contains(text)
        }
    }

    /// The contents of deleted directories, other than generated ones and temporary ones outside `project`.
    pub fn contents(&self, project: &str, facts: &dyn Facts) -> &[PathCandidate] {
        if self.used.access != Access::Delete || !self.used.recursive {
            return &[];
        }
        let is_disposable = |path: &str| {
            let in_project = paths::below(path, project);
            let is_temporary = facts.temp_directories().iter().any(|temp| paths::below(path, temp).is_some());
            (is_temporary && in_project.is_none())
                || in_project.unwrap_or(path).split('/').any(is_skipped_by_guards)
        };
        self.contents.get_or_init(|| {
            let mut walker = Walker { facts, entries_left: MAX_ENTRIES };
            let mut contents = Vec::new();
            for root in self.direct(facts) {
                if !root.is_recursive || root.is_glob || !is_known(&root.path) || is_disposable(&root.path) {
                    continue;
                }
                match walker.tree(&root.path) {
                    Ok(files) => {
                        contents.extend(files.iter().map(|file| PathCandidate::exact(&file.path, file.kind)))
                    }
                    Err(error) => contents.push(PathCandidate::unlisted(&root.path, error)),
                }
            }
            contents
        })
    }
}

/// The directory that a deletion empties. `rm dir/*` empties `dir`, and so does `rm -r dir/$X` if `$X` is empty.
fn emptied_directory<'a>(used: &PathUse, path: &'a str) -> Option<&'a str> {
    let matches_all = |name: &str| used.glob && matches!(name, "*" | "**" | ".*" | "*.*" | ".[!.]*");
    let may_be_empty = |name: &str| used.recursive && !name.is_empty() && name.chars().all(|c| c == UNKNOWN);
    let mut directory = path;
    while let Some((parent, name)) = directory.rsplit_once('/')
        && (matches_all(name) || may_be_empty(name))
    {
        directory = parent;
    }
    (used.access == Access::Delete && directory.len() < path.len()).then_some(directory)
}

/// The paths on the disk that `glob` matches.
pub fn expand(glob: &str, matches_hidden: bool, facts: &dyn Facts) -> Fact<Vec<String>> {
    let options = TargetOptions { is_glob: true, matches_hidden, is_directory: false, keeps_accents: true };
    let glob = TargetPath::new(glob, options);
    let mut walker = Walker { facts, entries_left: MAX_ENTRIES };
    let mut found = vec![String::new()];
    let mut follows_any_depth = false;
    for name in glob.names() {
        // Reset the limit on entries after a `**`. That walk may have used it up, leaving nothing for the names that
        // follow.
        walker.entries_left = if follows_any_depth { MAX_ENTRIES } else { walker.entries_left };
        follows_any_depth = *name == Name::AnyDepth;
        for directory in std::mem::take(&mut found) {
            found.extend(walker.step(directory, name)?);
        }
    }
    // The last name of the glob was appended without checking the disk, so drop the paths that don't exist.
    if let Some(Name::Literal(_)) = glob.names().last() {
        found.retain(|path| facts.kind(path) != Ok(None));
    }
    Ok(found)
}

/// The files in the tree at `root`, other than those in generated directories.
pub fn files_below(root: &str, facts: &dyn Facts) -> Fact<Vec<String>> {
    let entries = Walker { facts, entries_left: MAX_ENTRIES }.tree(root)?;
    Ok(entries.into_iter().filter(|entry| entry.kind == FileKind::File).map(|entry| entry.path).collect())
}

struct Walker<'a> {
    facts: &'a dyn Facts,
    entries_left: usize,
}

struct WalkEntry {
    path: String,
    kind: FileKind,
}

impl WalkEntry {
    fn is_searched_directory(&self) -> bool {
        self.kind == FileKind::Directory && !is_skipped_by_guards(paths::file_name(&self.path))
    }
}

impl Walker<'_> {
    fn step(&mut self, directory: String, name: &Name) -> Fact<Vec<String>> {
        Ok(match name {
            Name::Literal(name) if directory.is_empty() && paths::has_drive(name) => vec![name.clone()],
            Name::Literal(name) => vec![directory + "/" + name],
            Name::Glob { .. } => {
                let entries = self.list(&directory)?.into_iter().map(|entry| entry.path);
                entries.filter(|path| name.matches(paths::file_name(path))).collect()
            }
            Name::AnyDepth => {
                let below = self.tree(&directory)?.into_iter().filter(WalkEntry::is_searched_directory);
                [directory].into_iter().chain(below.map(|entry| entry.path)).collect()
            }
        })
    }

    /// Everything below `root`, breadth first.
    fn tree(&mut self, root: &str) -> Fact<Vec<WalkEntry>> {
        let mut found = self.list(root)?;
        let mut next = 0;
        while let Some(entry) = found.get(next) {
            if entry.is_searched_directory() {
                let children = self.list(&entry.path)?;
                found.extend(children);
            }
            next += 1;
        }
        Ok(found)
    }

    fn list(&mut self, directory: &str) -> Fact<Vec<WalkEntry>> {
        if self.entries_left == 0 {
            return Ok(Vec::new());
        }
        let directory = format!("{}/", directory.trim_end_matches('/'));
        let entries = self.facts.entries(&directory, self.entries_left)?;
        self.entries_left = self.entries_left.saturating_sub(entries.len());
        Ok(entries
            .into_iter()
            .map(|entry| WalkEntry { path: directory.clone() + &entry.name, kind: entry.kind })
            .collect())
    }
}
