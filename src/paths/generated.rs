//! Tells, by name, what tools generate from what someone wrote.

/// Files that mark a virtual environment or a cache of any name.
pub const MARKERS: &[&str] = &["pyvenv.cfg", "CACHEDIR.TAG"];

/// The endings of the names of ignored files and directories that tools write.
#[rustfmt::skip]
const OUTPUT_SUFFIXES: &[&str] = &[
    ".DS_Store", ".class", ".coverage", ".egg-info", ".eslintcache", ".log", ".o", ".pyc", ".swp", ".tsbuildinfo",
];

struct GeneratedDirectory {
    /// Only tools fill it. Otherwise it may hold sources, unless git ignores it.
    is_tools_only: bool,
    /// Guards do not look inside. This weakens them, so it is kept to the large and common directories.
    is_skipped_by_guards: bool,
}

fn directory(name: &str) -> Option<GeneratedDirectory> {
    let (is_tools_only, is_skipped_by_guards) = match name {
        ".gradle" | ".mypy_cache" | ".next" | ".nox" | ".nuxt" | ".terraform" | ".tox" | ".turbo"
        | ".venv" | "__pycache__" | "node_modules" => (true, true),
        ".angular" | ".dart_tool" | ".hypothesis" | ".nyc_output" | ".parcel-cache" | ".pnpm-store"
        | ".pytest_cache" | ".ruff_cache" | ".svelte-kit" => (true, false),
        ".cache" | "build" | "coverage" | "dist" | "out" | "target" | "vendor" | "venv" => (false, true),
        ".build" | "DerivedData" | "Pods" | "_build" | "htmlcov" | "obj" => (false, false),
        _ => return None,
    };
    Some(GeneratedDirectory { is_tools_only, is_skipped_by_guards })
}

fn generated_parents(path: &str) -> impl Iterator<Item = GeneratedDirectory> {
    path.split('/').rev().skip(1).filter_map(directory)
}

/// Whether `path` lies in a directory that only tools fill.
pub fn is_in_tool_directory(path: &str) -> bool {
    generated_parents(path).any(|parent| parent.is_tools_only)
}

/// Whether a path that git ignores is named like a tool's output. A directory's path ends in a slash.
pub fn is_output(path: &str) -> bool {
    generated_parents(path).next().is_some()
        || OUTPUT_SUFFIXES.iter().any(|suffix| path.trim_end_matches('/').ends_with(suffix))
}

/// Whether guards leave a directory of this name unsearched: a dependency's test keys are not the user's.
pub fn is_skipped_by_guards(name: &str) -> bool {
    name == ".git" || directory(name).is_some_and(|directory| directory.is_skipped_by_guards)
}
