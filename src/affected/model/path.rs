//! Paths from the repository's root, with forward slashes. The root itself is the empty path.

use crate::paths::{self, RepoPath};

/// The directory that holds `path`.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// The directories that hold `path`, from the innermost to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    upward(parent(path))
}

/// `directory` and its ancestors.
pub fn upward(directory: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(directory), |directory| (!directory.is_empty()).then(|| parent(directory)))
}

/// What follows the last dot of the file's name.
pub fn extension(path: &str) -> &str {
    paths::file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The file's name up to its first dot.
pub fn stem(path: &str) -> &str {
    paths::file_name(path).split('.').find(|part| !part.is_empty()).unwrap_or_default()
}

/// `path` as seen from `directory`, if it is that directory or lies below it.
pub fn within<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    if directory.is_empty() { Some(path) } else { paths::below(path, directory) }
}

/// The entry called `name` in `directory`.
pub fn child(directory: &str, name: &str) -> String {
    RepoPath::new(directory).join(name).into()
}

/// Where `relative` leads from `directory`, unless that is outside the repository.
pub fn follow(directory: &str, relative: &str) -> Option<RepoPath> {
    let mut names = Vec::new();
    for name in directory.split('/').chain(relative.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()?),
            _ => names.push(name),
        }
    }
    Some(RepoPath::new(names.join("/")))
}

/// The relative path that leads from the directory `base` to `path`. It is empty if they are the same.
pub fn relative(path: &str, base: &str) -> String {
    within(path, base).map_or_else(|| child("..", &relative(path, parent(base))), str::to_owned)
}

/// `directory` as it is shown to people.
pub fn shown(directory: &str) -> &str {
    if directory.is_empty() { "." } else { directory }
}

/// Whether one of the names in `path` is among `names`.
pub fn passes_through(path: &str, names: &[&str]) -> bool {
    path.split('/').any(|name| names.contains(&name))
}

/// Whether `path` lies where tests keep their samples. A manifest there makes no project.
pub fn is_fixture(path: &str) -> bool {
    passes_through(path, &["fixtures", "fixture", "__fixtures__", "testdata", "test-data", "test_data"])
}

/// Whether `path` lies where projects keep their tests.
pub fn is_among_tests(path: &str) -> bool {
    passes_through(path, &["tests", "test", "testing", "__tests__", "spec", "e2e"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ancestors_end_at_the_root() {
        assert_eq!(ancestors("a/b/c.py").collect::<Vec<_>>(), ["a/b", "a", ""]);
        assert_eq!(ancestors("c.py").collect::<Vec<_>>(), [""]);
    }

    #[test]
    fn a_path_is_not_followed_out_of_the_repository() {
        assert_eq!(follow("a/b", "../c/./d").as_deref(), Some("a/c/d"));
        assert_eq!(follow("a", "../../c"), None);
    }
}
