//! Holds the borders between modules that `docs/internals/architecture.md` describes.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each module, and all that it may import. A module may only name those above it.
type Imports = [(&'static str, &'static str)];

/// The modules that do no I/O and know no host.
const PURE_CORE: &Imports = &[
    ("text", ""),
    ("mask", ""),
    ("action_result", ""),
    ("paths", "text"),
    ("effects", "paths text"),
    ("loss", "effects paths text"),
    ("event", "paths text"),
    ("pattern", "paths text"),
    ("shell", "effects event paths text"),
    ("rules", "effects event loss paths pattern shell text"),
    ("engine", "effects event loss paths pattern rules shell text"),
    ("decision", "engine event loss paths rules text"),
];

/// The other modules. Each may import the pure core, too.
const OUTER: &Imports = &[
    ("store", ""),
    ("debug_log", "store"),
    ("process", ""),
    ("git", "process store"),
    ("host", "store"),
    ("audit", "store"),
    ("config", "git host process store"),
    ("checkpoint", "git store"),
    ("session", "checkpoint git store"),
    ("undo", "audit checkpoint git store"),
    ("placeholders", "session"),
    ("approval", "session store"),
    ("affected", "git process store"),
    ("host_config", "config git host store"),
    ("install", "affected config git host host_config store"),
    ("system", "checkpoint config git session store"),
    ("execute", "affected audit checkpoint config git host placeholders process session store"),
    ("hook", "approval audit config execute host host_config placeholders session store system"),
    ("explain", "audit config placeholders session system"),
    ("report", "audit checkpoint session"),
    ("replay", "audit config host system"),
    ("import", "config host host_config install process store"),
    ("doctor", "affected audit config hook host host_config install process store"),
    (
        "cli",
        "affected approval audit checkpoint config doctor execute explain git hook host host_config import install process replay report session store system undo",
    ),
];

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path())
}

/// The code in a file or below a directory, without comments and tests.
fn code(path: &Path) -> String {
    if path.file_stem().unwrap() == "tests" {
        return String::new();
    }
    if path.is_dir() {
        return entries(path).map(|entry| code(&entry)).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return String::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

/// The code of each module in `directory`, by name.
fn modules(directory: &str) -> BTreeMap<String, String> {
    let mut modules = BTreeMap::<String, String>::new();
    for path in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        if !["lib", "main", "mod"].contains(&name) {
            modules.entry(name.to_owned()).or_default().push_str(&code(&path));
        }
    }
    modules
}

/// The names that directly follow `prefix` in paths, as `a` and `b` do in `crate::{a::x, b}`.
fn names_after<'a>(prefix: &str, code: &'a str) -> BTreeSet<&'a str> {
    let first_word =
        |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next();
    let mut names = BTreeSet::new();
    for rest in code.split(prefix).skip(1) {
        names.extend(first_word(rest));
        let mut depth = 0;
        for (at, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            if depth <= 0 {
                break;
            }
            if depth == 1 && matches!(character, '{' | ',') {
                names.extend(first_word(&rest[at + 1..]));
            }
        }
    }
    names.remove("");
    names
}

#[test]
fn imports_are_read_in_every_form() {
    let code = "use crate::{a::{x, y}, b,\n};\nuse crate::c::{z};\nfn f() { crate::d::g(1, e) }";
    assert_eq!(names_after("crate::", code), ["a", "b", "c", "d"].into());
}

#[test]
fn each_module_imports_only_what_it_may() {
    let mut modules = modules("src");
    let mut above = BTreeSet::new();
    for row @ (name, imports) in PURE_CORE.iter().chain(OUTER) {
        let mut allowed: BTreeSet<&str> = imports.split_whitespace().collect();
        assert!(allowed.is_subset(&above), "`{name}` may only name the modules above it");
        if OUTER.contains(row) {
            allowed.extend(PURE_CORE.iter().map(|(name, _)| *name));
        }
        allowed.insert(name);
        let code = modules.remove(*name).unwrap();
        let forbidden = &names_after("crate::", &code) - &allowed;
        assert!(forbidden.is_empty(), "`{name}` may not import {forbidden:?}");
        above.insert(*name);
    }
    assert!(modules.is_empty(), "add {:?} to the tables", modules.keys());
}

#[test]
fn every_dependency_is_used() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manifest: toml::Table = fs::read_to_string(root.join("Cargo.toml")).unwrap().parse().unwrap();
    let source = code(&root.join("src"));
    let platforms = manifest["target"].as_table().unwrap().values().map(|target| &target["dependencies"]);
    for name in platforms.chain([&manifest["dependencies"]]).flat_map(|it| it.as_table().unwrap().keys()) {
        // Cargo.toml names libz-sys only to choose its features.
        assert!(
            source.contains(&format!("{}::", name.replace('-', "_"))) || name == "libz-sys",
            "{name} is unused"
        );
    }
}

#[test]
fn the_pure_core_does_no_io() {
    let modules = modules("src");
    for (name, _) in PURE_CORE {
        let code = &modules[*name];
        let forbidden = &names_after("std::", code) & &["env", "fs", "net", "process"].into();
        assert!(forbidden.is_empty(), "`{name}` uses {forbidden:?} from std");
        assert!(!code.contains("debug_log!"), "`{name}` writes to the debug log");
    }
}

#[test]
fn the_files_of_the_engine_have_no_import_cycle() {
    let files = modules("src/engine");
    let mut imports = BTreeMap::new();
    for (name, code) in &files {
        let mut used = names_after("crate::engine::", code);
        used.remove(name.as_str());
        // In a directory, `super` is that directory.
        if !Path::new(env!("CARGO_MANIFEST_DIR")).join("src/engine").join(name).is_dir() {
            used.extend(names_after("super::", code));
        }
        // An item that is imported through `mod.rs` would hide the file that it comes from.
        assert!(used.iter().all(|used| files.contains_key(*used)), "`{name}` must import by file: {used:?}");
        imports.insert(name.as_str(), used);
    }
    // Removing the files that import none of the remaining ones leaves only cycles and their users.
    while let Some(leaf) =
        imports.keys().copied().find(|name| imports[name].iter().all(|used| !imports.contains_key(used)))
    {
        imports.remove(leaf);
    }
    assert!(imports.is_empty(), "there is a cycle among {:?}", imports.keys());
}
