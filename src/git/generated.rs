//! Tells what tools rebuild from what someone wrote.

use std::path::Path;

/// Directories that only tools fill, whether or not git ignores them.
const TOOL_DIRECTORIES: &[&str] = &[
    ".angular",
    ".dart_tool",
    ".gradle",
    ".hypothesis",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".nyc_output",
    ".parcel-cache",
    ".pnpm-store",
    ".pytest_cache",
    ".ruff_cache",
    ".svelte-kit",
    ".terraform",
    ".tox",
    ".turbo",
    ".venv",
    "__pycache__",
    "node_modules",
];

/// Directories that hold build output where git ignores them, and may hold sources elsewhere.
const OUTPUT_DIRECTORIES: &[&str] = &[
    ".build",
    ".cache",
    "DerivedData",
    "Pods",
    "_build",
    "build",
    "coverage",
    "dist",
    "htmlcov",
    "obj",
    "out",
    "target",
    "vendor",
    "venv",
];

/// The endings of the names of ignored files and directories that tools write.
const OUTPUT_SUFFIXES: &[&str] = &[
    ".DS_Store",
    ".class",
    ".coverage",
    ".egg-info",
    ".eslintcache",
    ".log",
    ".o",
    ".pyc",
    ".swp",
    ".tsbuildinfo",
];

/// Files that mark a virtual environment or a cache of any name.
const MARKERS: &[&str] = &["pyvenv.cfg", "CACHEDIR.TAG"];

/// Whether `path` lies in a directory that only tools fill.
pub fn is_in_tool_directory(path: &str) -> bool {
    path.split('/').rev().skip(1).any(|name| TOOL_DIRECTORIES.contains(&name))
}

/// Whether tools rebuild the ignored `path` below `root`. A directory's path ends in a slash.
pub fn is_generated(root: &Path, path: &str) -> bool {
    let is_marked = || MARKERS.iter().any(|marker| root.join(path).join(marker).exists());
    is_in_tool_directory(path)
        || path.split('/').rev().skip(1).any(|name| OUTPUT_DIRECTORIES.contains(&name))
        || OUTPUT_SUFFIXES.iter().any(|suffix| path.trim_end_matches('/').ends_with(suffix))
        || (path.ends_with('/') && is_marked())
}
