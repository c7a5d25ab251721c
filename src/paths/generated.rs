//! Tells generated files and directories from hand-written ones by their names.

/// A directory that holds one of these files is a virtual environment or a cache, whatever its name.
pub const MARKERS: &[&str] = &["pyvenv.cfg", "CACHEDIR.TAG"];

/// The endings of the names of ignored files and directories that tools write.
#[rustfmt::skip]
const OUTPUT_SUFFIXES: &[&str] = &[
    ".DS_Store", ".class", ".coverage", ".egg-info", ".eslintcache", ".log", ".o", ".pyc", ".swp", ".tsbuildinfo",
    "rules.schema.json",
];

/// What tools keep for themselves, besides the directories that are marked as caches.
#[rustfmt::skip]
const CACHES: &[&str] = &[
    ".DS_Store", ".coverage", ".dmypy.json", ".eslintcache", ".git", ".nx", ".stylelintcache", ".testmondata",
    ".testmondata-shm", ".testmondata-wal",
];

/// Projects often ignore only these parts of a generated directory, as with `vendor/bundle`.
const OUTPUT_SUBDIRECTORIES: &[&str] =
    &["Debug", "Release", "bundle", "cache", "classes", "debug", "release"];

const COMPILED_SUFFIXES: &[&str] =
    &[".a", ".d.ts", ".dll", ".dylib", ".js.map", ".min.js", ".so", ".ts.map", ".whl"];

/// Directories that builds often fill, and the suffixes of the files that builds put there.
const BUILD_DIRECTORIES: &[&str] =
    &["_site", ".output", "cjs", "es", "esm", "lib", "public", "site", "storybook-static", "umd"];
const BUILT_SOURCE_SUFFIXES: &[&str] = &[".cjs", ".css", ".html", ".js", ".map", ".mjs"];

/// Only tools fill the directory. A directory without this mark may hold sources, unless git ignores it.
const TOOLS_ONLY: u8 = 1;
/// Guards do not search inside the directory, which saves time. Since that could hide a match, only large and common
/// directories have this mark.
const UNSEARCHED: u8 = 2;
/// The directory holds caches or reports, so no test needs what an earlier run left there.
const CACHE: u8 = 4;

/// The marks of the directory called `name`, if tools generate directories of that name.
fn marks(name: &str) -> Option<u8> {
    Some(match name {
        ".gradle" | ".mypy_cache" | ".next" | ".nox" | ".tox" | ".turbo" | "__pycache__" => {
            TOOLS_ONLY | UNSEARCHED | CACHE
        }
        ".nuxt" | ".terraform" | ".venv" | "node_modules" => TOOLS_ONLY | UNSEARCHED,
        ".hypothesis" | ".nyc_output" | ".pytest_cache" | ".ruff_cache" => TOOLS_ONLY | CACHE,
        ".angular" | ".dart_tool" | ".parcel-cache" | ".pnpm-store" | ".svelte-kit" => TOOLS_ONLY,
        ".cache" | "coverage" => UNSEARCHED | CACHE,
        "build" | "dist" | "out" | "target" | "vendor" | "venv" => UNSEARCHED,
        "htmlcov" => CACHE,
        ".build" | "DerivedData" | "Pods" | "_build" | "obj" => 0,
        _ => return None,
    })
}

fn has_mark(name: &str, mark: u8) -> bool {
    marks(name).is_some_and(|marks| marks & mark != 0)
}

fn parent_names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').rev().skip(1)
}

/// Whether `path` lies in a directory that only tools fill.
pub fn is_in_tool_directory(path: &str) -> bool {
    parent_names(path).any(|name| has_mark(name, TOOLS_ONLY))
}

/// Whether an ignored file or directory of this name holds only what tools keep for themselves.
pub fn is_cache(name: &str) -> bool {
    CACHES.contains(&name) || has_mark(name, CACHE)
}

/// Whether `path` or one of its parent directories is named like a tool's output. A directory's path ends in a slash.
pub fn is_output(path: &str) -> bool {
    parent_names(path).any(|name| marks(name).is_some()) || is_ignored_output(path, "")
}

/// Whether the ignored `path` is a tool's output. `outermost` is the highest directory in which git ignores
/// everything, and only its name counts. Neither `data/out/results.csv` in an ignored `data/` nor an ignored
/// `build/secrets.yml` beside tracked files is output.
pub fn is_ignored_output(path: &str, outermost: &str) -> bool {
    let mut names = parent_names(outermost).skip_while(|name| OUTPUT_SUBDIRECTORIES.contains(name));
    names.next().is_some_and(|name| marks(name).is_some())
        || is_in_tool_directory(path)
        || OUTPUT_SUFFIXES.iter().any(|suffix| path.trim_end_matches('/').ends_with(suffix))
}

/// Whether a file that git ignores is named like a compiler's output, in a directory that may hold sources too.
pub fn is_compiled(path: &str) -> bool {
    let ends_with = |suffixes: &[&str]| suffixes.iter().any(|suffix| path.ends_with(suffix));
    let is_in_build_directory =
        parent_names(path).any(|name| BUILD_DIRECTORIES.contains(&name) || marks(name).is_some());
    ends_with(COMPILED_SUFFIXES) || (is_in_build_directory && ends_with(BUILT_SOURCE_SUFFIXES))
}

/// Whether `path` is in a directory where installers put programs, such as `~/.cargo/bin`.
pub fn is_installed_program(path: &str) -> bool {
    let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory);
    [".local/bin", ".cargo/bin", "go/bin", "/usr/local/bin"].iter().any(|it| directory.ends_with(it))
}

/// Whether guards skip directories of this name. A key in a dependency's tests, for example, is not the user's secret.
pub fn is_skipped_by_guards(name: &str) -> bool {
    name == ".git" || has_mark(name, UNSEARCHED)
}
