//! How a path is shown to the user.

use std::path::Path;

use super::dirs;
use crate::paths;

/// `path` from the current directory if it is below that, else from `~`, else in full.
pub fn display_path(path: impl AsRef<Path>) -> String {
    let path = paths::from_native(path.as_ref());
    let below = |directory: Option<std::path::PathBuf>| {
        let directory = directory.filter(|directory| directory.parent().is_some())?;
        paths::below(&path, &paths::from_native(&directory))
    };
    match (below(std::env::current_dir().ok()), below(dirs::home())) {
        (Some(rest), _) if !rest.is_empty() => rest.to_owned(),
        (_, Some(rest)) => format!("~/{rest}"),
        _ => path.clone(),
    }
}
