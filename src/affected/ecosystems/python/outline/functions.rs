//! Splits a function into its body, its signature, and what only describes it.

use ruff_python_ast::comparable::{ComparableDecorator, ComparableExpr, ComparableKeyword, ComparableStmt};
use ruff_python_ast::{AnyParameterRef, Decorator, Expr, StmtFunctionDef};
use ruff_text_size::Ranged;

use super::caches::Habits;
use super::classes::{Ancestry, Class};
use super::names::{Reads, Symbol, last_name};
use super::{Splitter, cases_key, docstring, known};
use crate::affected::model::index::hash_of;
use crate::affected::recording::{Name, Part, Role};

impl<'a> Splitter<'a> {
    pub(super) fn function(&mut self, function: &'a StmtFunctionDef, class: Option<&Class<'a>>) {
        let (file, name) = (self.file, function.name.as_str());
        let key = class.map_or(name.to_owned(), |class| format!("{}.{name}", class.name));
        let is_test =
            name.starts_with("test") && self.is_test_file() && !is_decorated(function, &["fixture"]);
        let (cases, decorators): (Vec<&Decorator>, Vec<&Decorator>) = (function.decorator_list.iter())
            .partition(|it| is_test && last_name(&it.expression) == Some("parametrize"));
        let defaults = || function.parameters.iter().filter_map(AnyParameterRef::default);
        let read_signature = |reads: &mut Reads<'a>| {
            reads.is_in_class = class.is_some();
            decorators.iter().for_each(|it| reads.expression(&it.expression));
            defaults().for_each(|it| reads.expression(it));
            reads.is_in_class = false;
            reads.names.extend(function.parameters.iter().map(|it| Symbol::Fixture(it.name()).name()));
        };
        let habits = Habits::of(&function.body);
        let signature = hash_of((signature_hash(function, &decorators, &cases), habits.yields));
        let binds = self.names_bound(function, class, is_test);

        let statements = &function.body[usize::from(docstring(&function.body).is_some())..];
        let body_hash = hash_of(statements.iter().map(ComparableStmt::from).collect::<Vec<_>>());
        let mut reads = Reads::of(file, |reads| {
            read_signature(reads);
            reads.function_body(function);
        });
        reads.names.extend(class.map(|class| Symbol::Local(file.path, class.name).name()));
        let is_cached = is_decorated(function, known::CACHING);
        let lines = self.lines(function.range);
        let role = if is_decorated(function, known::COMPILING) { Role::Effect } else { Role::Function };
        let body = Part {
            binds: if is_cached { binds.clone() } else { Vec::new() },
            cached_lines: match is_cached {
                true => vec![lines.clone()],
                false => habits.fills().map(|range| self.lines(range)).collect(),
            },
            lines: Some(lines),
            ..reads.into_part(role, hash_of((signature, body_hash)))
        };
        self.add(&key, body);

        let is_plain = decorators.iter().all(|it| known::is_plain_decorator(&it.expression))
            && defaults().all(known::is_pure)
            && match class {
                Some(class) => !(class.inherits_tests && binds.contains(&class.own_name)),
                None => !known::is_hook(name),
            };
        let description = self.description(function, class);
        let mut header = Reads::of(file, read_signature).into_part(Role::Value, signature);
        if is_test || is_plain {
            self.add(&format!("{key} <description>"), description);
        } else {
            // A decorator may register the function, and read its annotations and docstring.
            header.role = Role::Effect;
            header.hash = hash_of((signature, description.hash));
            header.reads.extend(description.reads);
        }
        self.add(&format!("{key} <signature>"), Part { binds, affects_collection: is_test, ..header });
        if known::is_dunder(name) && class.is_some_and(|class| class.ancestry == Ancestry::Unknown) {
            // A framework may make instances, and Python calls this for them, with no code naming either.
            self.add(&format!("{key} <exists>"), Part::default());
        }

        if let (Some(first), Some(last)) = (cases.first(), cases.last()) {
            let reads = Reads::of(file, |reads| {
                reads.is_in_class = class.is_some();
                cases.iter().for_each(|it| reads.expression(&it.expression));
            });
            let hash = hash_of(cases.iter().map(|it| ComparableDecorator::from(*it)).collect::<Vec<_>>());
            let lines = Some(self.lines(first.range().cover(last.range())));
            self.add(
                &cases_key(&key),
                Part { lines, affects_collection: true, ..reads.into_part(Role::Value, hash) },
            );
        }
    }

    fn names_bound(&self, function: &StmtFunctionDef, class: Option<&Class<'_>>, is_test: bool) -> Vec<Name> {
        let name = function.name.as_str();
        let mut names = match class {
            Some(_) if is_test => vec![Symbol::Attribute(name).name()],
            None if is_test => {
                vec![Symbol::Local(self.file.path, name).name(), Symbol::Definition(name).name()]
            }
            Some(class) => {
                let is_called_unseen = class.ancestry != Ancestry::Plain
                    || known::is_protocol_method(name)
                    || is_decorated(function, &["abstract", "fixture"]);
                let own = Symbol::member(name);
                if is_called_unseen { [own, class.names.clone()].concat() } else { own }
            }
            None => self.file.definition(name),
        };
        if is_decorated(function, &["fixture"]) {
            names.push(Symbol::Fixture(name).name());
        }
        names
    }

    /// The docstring and annotations, which matter only to code that is handed the function or its class.
    fn description(&self, function: &'a StmtFunctionDef, class: Option<&Class<'_>>) -> Part {
        let parameters = function.parameters.iter().map(AnyParameterRef::annotation);
        let annotations: Vec<Option<&Expr>> = parameters.chain([function.returns.as_deref()]).collect();
        let comparable: Vec<_> = annotations.iter().map(|it| it.map(ComparableExpr::from)).collect();
        let reads =
            Reads::of(self.file, |reads| annotations.iter().flatten().for_each(|it| reads.annotation(it)));
        let name = function.name.as_str();
        let owner = class.filter(|_| known::is_dunder(name)).map_or(name, |class| class.name);
        let mut exposes = vec![Symbol::Metadata.name()];
        // Such a base class may read the annotations of its methods.
        exposes
            .extend(class.filter(|it| it.ancestry == Ancestry::Unknown).into_iter().flat_map(|it| &it.names));
        Part {
            binds: vec![Symbol::Passed(owner).name()],
            exposes,
            ..reads.into_part(Role::Value, hash_of((comparable, docstring(&function.body))))
        }
    }
}

/// Leaves out the annotations, and the rows of values in `cases`.
fn signature_hash(function: &StmtFunctionDef, decorators: &[&Decorator], cases: &[&Decorator]) -> u64 {
    let all = &function.parameters;
    let parameters: Vec<_> =
        all.iter().map(|it| (it.name().as_str(), it.default().map(ComparableExpr::from))).collect();
    let kinds = (all.posonlyargs.len(), all.args.len(), all.vararg.is_some(), all.kwarg.is_some());
    let decorators: Vec<_> = decorators.iter().map(|it| ComparableDecorator::from(*it)).collect();
    let calls = cases.iter().filter_map(|it| it.expression.as_call_expr());
    let options: Vec<_> =
        calls.flat_map(|call| &call.arguments.keywords).map(ComparableKeyword::from).collect();
    hash_of((parameters, kinds, decorators, options, function.is_async))
}

fn is_decorated(function: &StmtFunctionDef, parts: &[&str]) -> bool {
    let mut names = function.decorator_list.iter().filter_map(|decorator| last_name(&decorator.expression));
    names.any(|name| parts.iter().any(|part| name.to_lowercase().contains(part)))
}
