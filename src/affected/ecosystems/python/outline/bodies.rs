//! Makes the parts for what a function does when it is called: its entry, its blocks and its inner functions.

use std::collections::{BTreeSet, HashMap};

use ruff_python_ast::StmtFunctionDef;
use ruff_text_size::TextRange;

use super::blocks::{self, Block};
use super::functions::signature_hash;
use super::names::Symbol;
use super::reads::Reads;
use super::scope::Scope;
use super::{Splitter, docstring};
use crate::affected::model::index::hash_of;
use crate::affected::recording::{Name, Part, Role};

const BLOCK_MARK: &str = "\t<block ";

/// Whether `part` is a block. A block belongs to the function that precedes it in the outline.
pub fn is_block(part: &Part) -> bool {
    part.key.contains(BLOCK_MARK)
}

/// What a function inherits from the code around it.
#[derive(Clone, Default)]
pub struct Surroundings<'a> {
    /// The ranges of code that only the first caller runs, because the result is cached.
    cached: Vec<TextRange>,
    /// The name of the enclosing class, if the function is a method or is inside one.
    class: Option<Name>,
    /// For each local variable, the depth of the function that it belongs to.
    depths: HashMap<Name, usize>,
    depth: usize,
    variables: BTreeSet<&'a str>,
}

impl Surroundings<'_> {
    pub fn new(cached: Vec<TextRange>, class: Option<Name>) -> Self {
        Self { cached, class, ..Self::default() }
    }
}

/// How finely a function is split.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    Whole,
    Blocks,
}

impl<'a> Splitter<'a> {
    /// Adds `entry`, which every call of `function` uses, and then the parts that only some calls use.
    pub(super) fn add_body(
        &mut self,
        key: &str,
        function: &'a StmtFunctionDef,
        mut entry: Part,
        outer: &Surroundings<'a>,
        grain: Grain,
    ) {
        let scope = Scope::of(function);
        let mut around = Surroundings { depth: outer.depth + 1, ..outer.clone() };
        let local = |name: &&str| (Symbol::Local(self.file.path, name).name(), around.depth);
        around.depths.extend(scope.locals.iter().map(local).collect::<Vec<_>>());
        around.variables.extend(scope.locals.difference(&scope.imports));
        around.cached.retain(|stretch| function.range.intersect(*stretch).is_some());

        let body = &function.body[usize::from(docstring(&function.body).is_some())..];
        let blocks = match grain {
            Grain::Whole => vec![blocks::whole(body)],
            Grain::Blocks => blocks::split(body, &around.cached),
        };
        let mut hashes = Vec::new();
        let mut own_parts = Vec::new();
        for block in &blocks {
            let part = self.block_part(block, &around);
            if block.is_unseen || blocks.len() == 1 {
                hashes.push((&block.path, part.hash));
                entry.reads.extend(part.reads);
                entry.loads.extend(part.loads);
            } else {
                own_parts.push((&block.path, part));
            }
        }
        entry.hash = hash_of((entry.hash, hashes, scope.is_generator, &scope.globals, &scope.nonlocals));
        entry.reads.extend(around.class);
        entry.lines = Some(self.lines(function.range));
        entry.cached_lines.extend(around.cached.iter().map(|stretch| self.lines(*stretch)));

        let key = self.add(key, entry);
        for (path, part) in own_parts {
            self.add(&format!("{key}{BLOCK_MARK}{path}>"), part);
        }
        for inner in blocks.iter().filter_map(|block| block.function) {
            let entry =
                Part { role: Role::Function, hash: signature_hash(inner, &[], &[]), ..Part::default() };
            self.add_body(&format!("{key}.{}", inner.name), inner, entry, &around, grain);
        }
    }

    fn block_part(&self, block: &Block<'a>, around: &Surroundings<'a>) -> Part {
        let reads = Reads::of(self.file, |reads| {
            reads.variables.extend(&around.variables);
            reads.function_statements(block.statements);
            block.header.iter().for_each(|it| reads.expression(it));
        });
        // An assignment anywhere in a function decides which variable a name means in all of it.
        let meanings: BTreeSet<_> =
            reads.names.iter().filter_map(|it| around.depths.get_key_value(it)).collect();
        let hash = hash_of((block.hash, meanings));
        Part { lines: Some(self.lines(block.range)), ..reads.into_part(Role::Function, hash) }
    }
}
