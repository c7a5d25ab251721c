//! The functions and modules by which a file reaches code that it does not import.

/// Functions that load the module which their first argument names, and give its exports.
pub const IMPORTERS: &[&str] =
    &["require", "requireActual", "requireMock", "importActual", "importMock", "createMockFromModule"];

/// Methods of `vi`, `jest` and `mock` that name a module to replace.
pub const MOCKERS: &[&str] = &["mock", "doMock", "unmock", "doUnmock", "unstable_mockModule", "module"];

/// Functions by which a test finds files that it does not name.
pub const SEARCHERS: &[&str] =
    &["readdir", "readdirSync", "opendir", "opendirSync", "glob", "globSync", "globby", "globbySync"];

/// Modules that run or compile code which is not imported.
pub const PROCESS_MODULES: &[&str] = &[
    "child_process",
    "worker_threads",
    "execa",
    "tinyexec",
    "cross-spawn",
    "nano-spawn",
    "zx",
    "shelljs",
    "esbuild",
    "rollup",
    "rolldown",
    "vite",
    "webpack",
    "tsup",
    "typescript",
    "ts-morph",
    "jiti",
    "fast-glob",
    "tinyglobby",
    "proxyquire",
    "esmock",
    "rewire",
];
