//! Tells, by name, what tools generate from what someone wrote.

/// Files that mark a virtual environment or a cache of any name.
pub const MARKERS: &[&str] = &["pyvenv.cfg", "CACHEDIR.TAG"];

/// The endings of the names of ignored files and directories that tools write.
#[rustfmt::skip]
const OUTPUT_SUFFIXES: &[&str] = &[
    ".DS_Store", ".class", ".coverage", ".egg-info", ".eslintcache", ".log", ".o", ".pyc", ".swp", ".tsbuildinfo",
];

const COMPILED_SUFFIXES: &[&str] =
    &[".a", ".d.ts", ".dll", ".dylib", ".js.map", ".min.js", ".so", ".ts.map", ".whl"];

/// Directories that builds often fill, and the endings of what they put there.
const BUILD_DIRECTORIES: &[&str] =
    &["_site", ".output", "cjs", "es", "esm", "lib", "public", "site", "storybook-static", "umd"];
const BUILT_SOURCE_SUFFIXES: &[&str] = &[".cjs", ".css", ".html", ".js", ".map", ".mjs"];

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
    is_ignored_output(path, path)
}

/// The same, where `outermost` is the highest path at or above `path` that git ignores.
/// A name such as `out` counts only in `outermost`: inside an ignored `data/`, it may well hold results.
pub fn is_ignored_output(path: &str, outermost: &str) -> bool {
    generated_parents(outermost).next().is_some()
        || is_in_tool_directory(path)
        || OUTPUT_SUFFIXES.iter().any(|suffix| path.trim_end_matches('/').ends_with(suffix))
}

/// Whether a file that git ignores is named like a compiler's output, in a directory that may hold sources too.
pub fn is_compiled(path: &str) -> bool {
    let ends_with = |suffixes: &[&str]| suffixes.iter().any(|suffix| path.ends_with(suffix));
    let is_in_build_directory = path.split('/').rev().skip(1).any(|name| BUILD_DIRECTORIES.contains(&name));
    ends_with(COMPILED_SUFFIXES) || (is_in_build_directory && ends_with(BUILT_SOURCE_SUFFIXES))
}

/// Whether `path`, from the home or the root, is a program that an installer put there.
pub fn is_installed_program(path: &str) -> bool {
    let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory);
    [".local/bin", ".cargo/bin", "go/bin", "/usr/local/bin"].iter().any(|it| directory.ends_with(it))
}

/// Whether guards leave a directory of this name unsearched: a dependency's test keys are not the user's.
pub fn is_skipped_by_guards(name: &str) -> bool {
    name == ".git" || directory(name).is_some_and(|directory| directory.is_skipped_by_guards)
}
