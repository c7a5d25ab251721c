//! Splits a class into its header and its members.

use ruff_python_ast::comparable::{ComparableArguments, ComparableDecorator, ComparableTypeParams};
use ruff_python_ast::{Stmt, StmtClassDef};

use super::names::{Symbol, last_name};
use super::reads::Reads;
use super::{Splitter, docstring, hash_statement, known, value};
use crate::affected::model::index::hash_of;
use crate::affected::recording::{Name, Part, Role};

/// What a class's bases and decorators may do with its members.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ancestry {
    /// The bases do nothing with the members, so only code that names a member uses it.
    Plain,
    /// The bases may use members that no code of the project names.
    Active,
    /// The bases also read docstrings and annotations, but keep no list of their subclasses.
    Inspecting,
    /// The bases and decorators may do anything, such as register the class.
    Unknown,
}

pub struct Class<'a> {
    pub name: &'a str,
    /// The name by which the class's own file refers to it.
    pub own_name: Name,
    /// All the names by which code may refer to the class.
    pub names: Vec<Name>,
    pub ancestry: Ancestry,
    /// The class may inherit tests from a base class, whose code never names this class.
    pub inherits_tests: bool,
}

impl<'a> Splitter<'a> {
    pub(super) fn class(&mut self, definition: &'a StmtClassDef) {
        let (file, name) = (self.file, definition.name.as_str());
        let ancestry = self.ancestry(definition);
        let has_own_base = definition.bases().iter().any(|it| last_name(it).and_then(known::base).is_none());
        let class = Class {
            name,
            own_name: Symbol::Local(file.path, name).name(),
            names: file.definition(name),
            ancestry,
            inherits_tests: has_own_base && self.is_test_file(),
        };
        let decorators: Vec<_> = definition.decorator_list.iter().map(ComparableDecorator::from).collect();
        let generics = definition.type_params.as_deref().map(ComparableTypeParams::from);
        let hash =
            hash_of((decorators, generics, definition.arguments.as_deref().map(ComparableArguments::from)));
        let reads = Reads::of(file, |reads| {
            definition.decorator_list.iter().for_each(|it| reads.expression(&it.expression));
            definition.bases().iter().for_each(|it| reads.expression(it));
            definition.keywords().iter().for_each(|it| reads.expression(&it.value));
        });
        // The order of fields matters, since it sets the order of a dataclass's arguments and of an enum's members.
        let fields: Vec<_> = definition.body.iter().filter_map(known::declared_fields).collect();
        let role = if class.inherits_tests { Role::Effect } else { Role::Value };
        let header = Part {
            binds: class.names.clone(),
            affects_collection: self.is_test_file(),
            ..reads.into_part(role, hash_of((hash, fields)))
        };
        self.add(&format!("class {name}"), header);
        let bases: Vec<Name> =
            definition.bases().iter().filter_map(last_name).map(|it| Symbol::Methods(it).name()).collect();
        if !bases.is_empty() {
            // One base may call the methods of another, and a test runner collects the methods of all.
            let binds =
                if bases.len() > 1 { class.names.clone() } else { vec![Symbol::Methods(name).name()] };
            let role = if class.inherits_tests { Role::Effect } else { Role::Value };
            self.add(&format!("class {name} <bases>"), Part { role, reads: bases, ..value(0, binds) });
        }
        if ancestry == Ancestry::Unknown {
            self.add(&format!("class {name} <exists>"), Part { hash, ..Part::default() });
        }
        let readers = if ancestry >= Ancestry::Inspecting {
            class.names.clone()
        } else {
            vec![Symbol::Passed(name).name()]
        };
        let description = value(hash_of(docstring(&definition.body)), readers);
        self.add(
            &format!("class {name} <docstring>"),
            Part { exposes: vec![Symbol::Metadata.name()], ..description },
        );

        self.body(&definition.body, Some(&class));
        let is_hook =
            |it: &Stmt| it.as_function_def_stmt().is_some_and(|it| it.name.as_str() == "__init_subclass__");
        self.classes
            .insert(name, if definition.body.iter().any(is_hook) { Ancestry::Unknown } else { ancestry });
    }

    fn ancestry(&self, definition: &StmtClassDef) -> Ancestry {
        let of_base = |name: &str| self.classes.get(name).copied().or_else(|| known::base(name));
        let bases = definition.bases().iter().chain(definition.keywords().iter().map(|it| &it.value));
        let bases = bases.filter(|it| !it.is_boolean_literal_expr());
        let of_library = |base| {
            self.file.origin(base).filter(|it| known::has_local_classes(it)).map(|_| Ancestry::Inspecting)
        };
        let bases = bases.map(|base| last_name(base).and_then(of_base).or_else(|| of_library(base)));
        let bases = bases.map(|ancestry| ancestry.unwrap_or(Ancestry::Unknown));
        let decorators = definition.decorator_list.iter().map(|decorator| {
            if known::is_plain_decorator(&decorator.expression) {
                Ancestry::Active
            } else {
                Ancestry::Unknown
            }
        });
        bases.chain(decorators).max().unwrap_or(Ancestry::Plain)
    }

    /// Adds a part for a statement in a class that is not a method. An inner class becomes a single part.
    pub(super) fn field(&mut self, statement: &'a Stmt, class: &Class<'a>) {
        let names = match class.ancestry {
            Ancestry::Inspecting => known::declared_fields(statement),
            _ => known::declared_names(statement),
        };
        let names = names.unwrap_or_default();
        let is_plain = !names.is_empty() && class.ancestry != Ancestry::Unknown && !class.inherits_tests;
        let reads = Reads::of(self.file, |reads| {
            reads.is_in_class = true;
            reads.statements(std::slice::from_ref(statement));
        });
        let part = Part {
            binds: class.names.clone(),
            affects_collection: self.is_test_file(),
            ..reads.into_part(if is_plain { Role::Value } else { Role::Effect }, hash_statement(statement))
        };
        self.add(&format!("{}.{} =", class.name, names.join(", ")), part);
    }
}
