//! Says which working tree a command or a path acts on.

use super::facts::{Fact, Facts, UNKNOWN_REPOSITORY};
use crate::effects::Command;
use crate::paths::{self, AbsPath};
use crate::text::is_known;

/// The top directory of the working tree that `command` acts on, with links resolved, after any `cd`,
/// `git -C` or `--git-dir`. `None` outside a repository.
pub fn repository_of(command: &Command, facts: &dyn Facts) -> Fact<Option<AbsPath>> {
    if !is_known(&command.directory) {
        return Err(UNKNOWN_REPOSITORY);
    }
    let root = repository_of_path(&command.directory, facts)?;
    if command.program != "git" {
        return Ok(root);
    }
    // With `--git-dir` or `--work-tree`, git can pair a repository with any directory. The repository counts as unknown
    // unless the working tree is used with its own `.git`.
    let git_directory = git_setting(command, "--git-dir", "GIT_DIR");
    let is_ordinary = match (&root, git_directory) {
        (_, None) => git_setting(command, "--work-tree", "GIT_WORK_TREE").is_none(),
        (Some(root), Some(given)) => {
            let given = paths::join(&command.directory, given);
            variable(command, "GIT_WORK_TREE").is_none()
                && facts.resolve(&command.directory) == root.as_str()
                && facts.resolve(&given) == facts.resolve(&root.join(".git"))
        }
        (None, Some(_)) => false,
    };
    if is_ordinary { Ok(root) } else { Err(UNKNOWN_REPOSITORY) }
}

/// The top directory of the working tree around `path`, with links resolved. The path need not exist,
/// and its last name may be unknown. `None` outside a repository.
pub fn repository_of_path(path: &str, facts: &dyn Facts) -> Fact<Option<AbsPath>> {
    let known = if is_known(path) { path } else { &path[..path.rfind('/').map_or(0, |slash| slash + 1)] };
    let Some(mut directory) = AbsPath::new(&facts.resolve(known)).filter(|_| is_known(known)) else {
        return Err(UNKNOWN_REPOSITORY);
    };
    while facts.kind(&directory.join(".git"))?.is_none() {
        let parent = directory.join("..");
        if parent == directory {
            return Ok(None);
        }
        directory = parent;
    }
    Ok(Some(directory))
}

fn git_setting<'a>(command: &'a Command, option: &str, name: &str) -> Option<&'a str> {
    let given = command.flags.iter().rfind(|flag| flag.name == option).and_then(|flag| flag.value.as_deref());
    given.or_else(|| variable(command, name))
}

/// The value that the call gives to the variable `name` for `command`.
pub fn variable<'a>(command: &'a Command, name: &str) -> Option<&'a str> {
    command.assigns.iter().find_map(|assignment| assignment.strip_prefix(name)?.strip_prefix('='))
}
