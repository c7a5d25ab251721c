//! The files that a search reaches in a tree, and those that a copy puts in a directory.
//!
//! A tree may hold thousands of files, and a rule cares about few. So the files are listed once, and only those whose
//! names could match a rule are examined.

use std::cell::OnceCell;

use memchr::memmem;

use super::facts::{Fact, Facts, FileKind, FileSet};
use super::lines::LineFilter;
use super::path_candidates::{PathCandidate, expand, files_below};
use crate::effects::{Incoming, PathUse, Search};
use crate::paths::{self, AbsPath};
use crate::pattern::Wildcard;
use crate::text::is_known;

/// The most bytes of a file that are searched. A longer file is assumed to match.
const MAX_SEARCHED_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct ReachedFiles {
    files: Vec<ReachedFile>,
    /// All the paths in lower case, one per line, so that one substring search finds the paths with a given name.
    listing: String,
    /// A candidate that represents all the files if the tree could not be listed.
    unlisted: Option<PathCandidate>,
}

#[derive(Debug)]
struct ReachedFile {
    path: String,
    /// The byte offset of this file's line in the listing.
    start: usize,
    candidate: OnceCell<PathCandidate>,
}

impl ReachedFiles {
    pub fn of(used: &PathUse, facts: &dyn Facts) -> Self {
        let mut reached = Self::default();
        match list(used, facts) {
            Ok(paths) => {
                for path in paths {
                    let start = reached.listing.len();
                    reached.listing.extend([&path.to_ascii_lowercase(), "\n"]);
                    reached.files.push(ReachedFile { path, start, candidate: OnceCell::new() });
                }
            }
            Err(error) => reached.unlisted = Some(PathCandidate::unlisted(&used.path, error)),
        }
        reached
    }

    /// The files whose paths contain one of `needles`, in any ASCII case.
    pub fn containing(&self, needles: &[&str]) -> Vec<&PathCandidate> {
        let mut positions = Vec::new();
        for needle in needles {
            for at in memmem::find_iter(self.listing.as_bytes(), &needle.to_ascii_lowercase()) {
                positions.push(self.files.partition_point(|file| file.start <= at) - 1);
            }
        }
        positions.sort_unstable();
        positions.dedup();
        let files = positions.into_iter().map(|position| &self.files[position]);
        let candidates = files.map(|file| file.candidate.get_or_init(|| PathCandidate::reached(&file.path)));
        candidates.chain(&self.unlisted).collect()
    }
}

fn list(used: &PathUse, facts: &dyn Facts) -> Fact<Vec<String>> {
    let root = paths::tidy(&used.path);
    if !is_known(&root) {
        return Ok(Vec::new());
    }
    let source = match &used.incoming {
        Some(Incoming::Contents(source)) => paths::tidy(source),
        Some(Incoming::NewCopy(source)) if facts.kind(&root)?.is_none() => paths::tidy(source),
        Some(_) => return Ok(Vec::new()),
        None if used.glob => return expand(&root, used.matches_hidden, facts),
        None => return files_below(&root, facts),
    };
    let files = files_below(&source, facts)?;
    Ok(files.iter().filter_map(|file| Some(paths::join(&root, paths::below(file, &source)?))).collect())
}

/// Whether the command really works on `file`, which lies below the path `used`. False if its filters skip the file.
pub fn is_touched(used: &PathUse, file: &str, project: &AbsPath, facts: &dyn Facts) -> Fact<bool> {
    // Ignore files that are copied to a new place outside the project. No rule could be protecting a file there.
    if used.incoming.is_some() && paths::below(file, project).is_none() && facts.kind(file)?.is_none() {
        return Ok(false);
    }
    let Some(search) = &used.search else { return Ok(true) };
    let root = paths::tidy(&used.path);
    let depth = root.split('/').take_while(|name| !(used.glob && name.contains('*'))).count();
    let names: Vec<&str> = file.split('/').skip(depth).collect();
    if is_skipped_by_name(search, &names) {
        return Ok(false);
    }
    if used.incoming.is_some() {
        return Ok(true);
    }
    if facts.kind(file)? != Some(FileKind::File) || !has_matching_line(search, file, facts)? {
        return Ok(false);
    }
    if !search.skips_ignored || paths::below(file, project).is_none() {
        return Ok(true);
    }
    // Outside a repository git lists no files, and then no file counts as ignored.
    let present = facts.files(project, FileSet::Present)?;
    let resolved = facts.resolve(file);
    // Compare with `below`, which ignores case in a path on a Windows drive.
    let is_it = |listed: &String| [file, &resolved].iter().any(|path| paths::below(listed, path) == Some(""));
    Ok(present.is_empty() || present.iter().any(is_it))
}

/// Whether the search skips a file as hidden or excluded. `names` are the components of its path below the root.
fn is_skipped_by_name(search: &Search, names: &[&str]) -> bool {
    if search.skips_hidden && names.iter().any(|name| name.starts_with('.')) {
        return true;
    }
    let globs = search.excluded.iter().map(|glob| {
        glob.trim_start_matches("**/").trim_start_matches("./").trim_end_matches("/**").trim_matches('/')
    });
    let mut globs = globs.flat_map(|glob| Wildcard::parse(glob).unwrap_or_default());
    globs.any(|glob| {
        (0..names.len()).any(|last| glob.matches(names[last]) || glob.matches(&names[..=last].join("/")))
    })
}

fn has_matching_line(search: &Search, file: &str, facts: &dyn Facts) -> Fact<bool> {
    let Some(text) = facts.start_of_file(file, MAX_SEARCHED_BYTES)? else { return Ok(false) };
    let (pattern, later) = (LineFilter::new(&search.pattern), LineFilter::new(&search.filters));
    // Later commands see the file's name before each line.
    let is_printed = |line: &[u8]| {
        !line.is_empty() && pattern.passes(line) && later.passes(&[file.as_bytes(), b":", line].concat())
    };
    Ok(text.len() == MAX_SEARCHED_BYTES || text.split(|byte| *byte == b'\n').any(is_printed))
}
