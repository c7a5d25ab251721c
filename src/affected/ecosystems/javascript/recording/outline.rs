//! Describes a module in the terms that recordings of every language share.

use super::code::ANY_EXPORT;
use super::state::{self, Lifetime};
use super::statements::{self, Module, Name, Purpose};
use crate::affected::ecosystems::javascript::{ECOSYSTEM, parse};
use crate::affected::model::index::{hash, hash_of};
use crate::affected::model::path;
use crate::affected::recording::{self, Outline, Outliner, Part, Role};
use crate::paths::file_name;

pub static OUTLINER: Outliner =
    Outliner { name: "javascript-outlines", outline, reads_file_names: false, found_by_name: &[] };

/// The key of the part that stands for loading a file.
pub const LOADING: &str = "<top level>";

/// Tools whose settings no test runner loads.
const OTHER_TOOLS: &[&str] = &[
    "commitlint",
    "cypress",
    "eslint",
    "knip",
    "lint-staged",
    "playwright",
    "prettier",
    "release",
    "rollup",
    "stylelint",
    "tsdown",
    "tsup",
    "typedoc",
    "webpack",
];

/// React Native's resolver prefers files with these in their names.
const PLATFORMS: &[&str] = &[".android.", ".ios.", ".native.", ".web."];

/// The module, and the indexes of its functions that store something for as long as it is loaded.
fn split(file: &str, text: &str) -> Option<(Module, Vec<usize>)> {
    parse::program(parse::source_type(file)?, text, |program| {
        let module = statements::split(program);
        let writes = state::writes_by_function(program, &module.functions).into_iter();
        let writers =
            writes.filter(|(_, lifetime)| *lifetime == Lifetime::Module).map(|(index, _)| index).collect();
        (module, writers)
    })
}

fn outline(file: &str, text: &str) -> Option<Outline> {
    if !ECOSYSTEM.is_source(file) {
        return None;
    }
    // A component, or a dialect that does not parse, may do anything as it loads.
    let (module, writers) = split(file, text).unwrap_or_else(|| {
        let effects_read = [Name::Export(ANY_EXPORT.to_owned())].into();
        (Module { effects: vec![hash(text)], effects_read, ..Module::default() }, Vec::new())
    });
    let name = |name: &Name| match name {
        Name::Local(_) => recording::Name::of((file, name)),
        Name::Export(_) | Name::Presence(_) => recording::Name::of(name),
    };

    let mut parts = vec![Part {
        key: LOADING.to_owned(),
        role: if is_found_by_convention(file) { Role::Effect } else { Role::Load },
        hash: if module.effects.is_empty() { 0 } else { hash_of(&module.effects) },
        reads: module.effects_read.iter().map(name).collect(),
        ..Part::default()
    }];
    let stars = module.imports.iter().filter(|it| it.purpose == Purpose::Forwarding).map(|it| &it.key);
    let exports = module.values.iter().filter(|it| it.binds.contains(&Name::Export(ANY_EXPORT.to_owned())));
    let order = hash_of(Vec::from_iter(stars.chain(exports.map(|it| &it.key))));
    for import in module.imports {
        let target = path::follow(path::parent(file), &import.specifier);
        parts.push(Part {
            key: import.key,
            role: Role::Import,
            hash: import.hash,
            is_bare_import: import.purpose == Purpose::Effects,
            binds: (import.purpose == Purpose::Forwarding)
                .then(|| name(&Name::Export(ANY_EXPORT.to_owned())))
                .into_iter()
                .collect(),
            loads: vec![match target.filter(|_| import.specifier.starts_with('.')) {
                Some(target) => module_name(&target),
                None => {
                    recording::Name::of(("not relative", &import.specifier, import.purpose == Purpose::Types))
                }
            }],
            ..Part::default()
        });
    }
    // A new file is one more for a glob or a computed import to find. Code that lists exports sees their order.
    let binds = vec![name(&Name::Export(ANY_EXPORT.to_owned()))];
    parts.push(Part { key: "<module>".to_owned(), role: Role::Value, hash: order, binds, ..Part::default() });
    for (index, function) in module.functions.into_iter().enumerate() {
        let reads = function.reads.iter().map(name).collect();
        parts.push(Part {
            key: function.key,
            role: Role::Function,
            hash: function.hash,
            leaves_state: writers.contains(&index),
            reads,
            ..Part::default()
        });
    }
    for value in module.values {
        let (binds, reads) = (value.binds.iter().map(name).collect(), value.reads.iter().map(name).collect());
        parts.push(Part {
            key: value.key,
            role: Role::Value,
            hash: value.hash,
            binds,
            exposes: value.exposes.iter().map(name).collect(),
            reads,
            ..Part::default()
        });
    }
    Some(Outline { module: module_name(file), parts })
}

/// The same for a file and for each relative specifier that leads to it.
fn module_name(path: &str) -> recording::Name {
    let bare = path.rsplit_once('.').filter(|_| ECOSYSTEM.is_source(path)).map_or(path, |(bare, _)| bare);
    recording::Name::of(if file_name(bare) == "index" { path::parent(bare) } else { bare })
}

/// Whether a runner or one of its plugins may load `file` with no import, or in place of another.
pub fn is_found_by_convention(file: &str) -> bool {
    let name = file_name(file);
    let is_settings = name.starts_with('.') || name.contains(".config.");
    (is_settings && !OTHER_TOOLS.iter().any(|tool| name.trim_start_matches('.').starts_with(tool)))
        || PLATFORMS.iter().any(|platform| name.contains(platform))
        || path::passes_through(file, &["__mocks__"])
}
