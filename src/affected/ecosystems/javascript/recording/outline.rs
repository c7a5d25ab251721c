//! Describes a module in the terms that recordings of every language share.

use super::code::ANY_EXPORT;
use super::statements::{self, Module, Name};
use crate::affected::ecosystems::javascript::{ECOSYSTEM, parse};
use crate::affected::model::index::{hash, hash_of};
use crate::affected::recording::{self, Outline, Outliner, Part, Role};

pub static OUTLINER: Outliner = Outliner { name: "javascript-outlines", outline };

/// The key of the part that stands for loading a file.
pub const LOADING: &str = "<top level>";

pub fn split(file: &str, text: &str) -> Option<Module> {
    parse::program(parse::source_type(file)?, text, statements::split)
}

fn outline(file: &str, text: &str) -> Option<Outline> {
    if !ECOSYSTEM.is_source(file) {
        return None;
    }
    // A component, or a dialect that does not parse, may do anything as it loads.
    let module = split(file, text).unwrap_or_else(|| Module {
        effects: vec![hash(text)],
        effects_read: [Name::Export(ANY_EXPORT.to_owned())].into(),
        ..Module::default()
    });
    let name = |name: &Name| match name {
        Name::Local(_) => recording::Name::of((file, name)),
        Name::Export(_) | Name::Presence(_) => recording::Name::of(name),
    };

    let mut parts = vec![Part {
        key: LOADING.to_owned(),
        role: Role::Effect,
        hash: hash_of(&module.effects),
        reads: module.effects_read.iter().map(name).collect(),
        ..Part::default()
    }];
    for function in module.functions {
        let reads = function.reads.iter().map(name).collect();
        parts.push(Part {
            key: function.key,
            role: Role::Function,
            hash: function.hash,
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
            reads,
            ..Part::default()
        });
    }
    Some(Outline { module: recording::Name::of(file), parts })
}
