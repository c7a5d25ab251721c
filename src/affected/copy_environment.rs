//! The variables with which a gate's own command checks a copy of the working tree, and leaves the original alone.

use std::path::{Path, PathBuf};
use std::{env, fs};

use walkdir::WalkDir;

use crate::{paths, store};

/// Stops `uv run` from syncing. A copy of the working tree shares the user's virtual environment, and a sync would
/// point that environment at the copy.
pub const NO_UV_SYNC: (&str, &str) = ("UV_NO_SYNC", "1");

/// `lib/python3.12/site-packages/project.pth` lies this deep in a virtual environment.
const PTH_FILE_DEPTH: usize = 4;

/// The variables for a command that would run in `directory` of the tree at `root`, and runs in `copy` instead.
pub fn variables_for_copy(root: &str, copy: &str, directory: &str) -> Vec<(String, String)> {
    let mut variables = vec![(NO_UV_SYNC.0.to_owned(), NO_UV_SYNC.1.to_owned())];
    // The copy of the tree is made anew each time. Keep Cargo's build directory in the cache, so that dependencies are
    // not rebuilt.
    if let Some(cache) = store::dirs::cache() {
        let build = cache.join("builds").join(store::key(copy));
        variables.push(("CARGO_BUILD_BUILD_DIR".into(), build.to_string_lossy().into()));
    }
    let mut search: Vec<PathBuf> = Vec::new();
    for installed in editable_directories(root, directory) {
        search
            .extend(paths::below(&paths::standard(&installed), root).map(|rest| Path::new(copy).join(rest)));
    }
    if !search.is_empty() {
        search.extend(env::var_os("PYTHONPATH").iter().flat_map(env::split_paths));
        variables.extend(
            env::join_paths(search).map(|joined| ("PYTHONPATH".into(), joined.to_string_lossy().into())),
        );
    }
    variables
}

/// The lines of the `.pth` files through which Python finds a project that is installed in place.
fn editable_directories(root: &str, directory: &str) -> Vec<String> {
    let around = Path::new(directory).ancestors().take_while(|directory| directory.starts_with(root));
    let environments =
        around.map(|directory| directory.join(".venv")).chain(env::var_os("VIRTUAL_ENV").map(PathBuf::from));
    let mut lines = Vec::new();
    for entry in
        environments.flat_map(|environment| WalkDir::new(environment).max_depth(PTH_FILE_DEPTH)).flatten()
    {
        if entry.path().extension().is_some_and(|extension| extension == "pth") {
            lines.extend(fs::read_to_string(entry.path()).unwrap_or_default().lines().map(str::to_owned));
        }
    }
    lines
}
