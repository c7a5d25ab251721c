//! Splits a function into its body, its signature, and its docstring and annotations.

use ruff_python_ast::comparable::{
    ComparableDecorator, ComparableExpr, ComparableKeyword, ComparableTypeParams,
};
use ruff_python_ast::{AnyParameterRef, Decorator, Expr, StmtFunctionDef};
use ruff_text_size::Ranged;

use super::bodies::{Grain, Surroundings};
use super::classes::{Ancestry, Class};
use super::names::{Symbol, last_name};
use super::reads::Reads;
use super::scope::Scope;
use super::{Splitter, caches, cases_key, docstring, known};
use crate::affected::model::index::hash_of;
use crate::affected::recording::{Name, Part, Role};

/// The methods whose annotations show in the signature of their class or of its instances.
const CALLED_AS_THE_CLASS: &[&str] = &["__init__", "__new__", "__call__"];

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
        let is_generator = Scope::of(function).is_generator;
        let signature = hash_of((signature_hash(function, &decorators, &cases), is_generator));
        let binds = self.names_bound(function, class, is_test);

        let is_cached = is_decorated(function, known::CACHING);
        let is_compiled = is_decorated(function, known::COMPILING);
        let role = if is_compiled { Role::Effect } else { Role::Function };
        let mut entry = Part {
            binds: if is_cached { binds.clone() } else { Vec::new() },
            ..Reads::of(file, read_signature).into_part(role, signature)
        };
        // A new function of the same name may take this one's place, for callers that no outline shows.
        entry.reads.push(class.map_or(Symbol::Local(file.path, name), |_| Symbol::Attribute(name)).name());
        let cached = if is_cached { vec![function.range] } else { caches::stretches(&function.body) };
        let around = Surroundings::new(cached, class.map(|class| class.own_name));
        let grain = if is_test || is_cached || is_compiled { Grain::Whole } else { Grain::Blocks };
        self.add_body(&key, function, entry, &around, grain);

        let is_plain = decorators.iter().all(|it| known::is_plain_decorator(&it.expression))
            && defaults().all(known::is_pure);
        let is_found_unseen = match class {
            Some(class) => class.inherits_tests && binds.contains(&class.own_name),
            None => known::is_hook(name),
        };
        let description = self.description(function, class);
        let role = if is_test || (is_plain && !is_found_unseen) { Role::Value } else { Role::Effect };
        let mut header = Reads::of(file, read_signature).into_part(role, signature);
        if is_test || is_plain {
            self.add(&format!("{key} <description>"), description);
        } else {
            // A decorator may register the function, and read its annotations and docstring.
            header.hash = hash_of((signature, description.hash));
            header.reads.extend(description.reads);
        }
        let affects_collection = is_test || is_decorated(function, &["fixture"]);
        self.add(&format!("{key} <signature>"), Part { binds, affects_collection, ..header });
        if let Some(class) = class.filter(|class| class.ancestry == Ancestry::Plain && !is_test) {
            // Without the method, the class may be abstract or may no longer match a protocol.
            self.add(
                &format!("{key} <present>"),
                Part { exposes: class.names.clone(), ..super::value(0, Vec::new()) },
            );
        }
        if known::is_dunder(name) && class.is_some_and(|class| class.ancestry == Ancestry::Unknown) {
            // A framework may create instances, and Python then calls this method, though no code
            // names it or its class.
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
                // Every caller has used the class. Binding the method's name too would only match unrelated methods.
                if is_called_unseen { class.names.clone() } else { Symbol::member(name) }
            }
            None => self.file.definition(name),
        };
        names.extend(class.map(|class| Symbol::Methods(class.name).name()));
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
        let owner = class.filter(|_| CALLED_AS_THE_CLASS.contains(&name)).map_or(name, |class| class.name);
        let mut exposes = vec![Symbol::Metadata.name()];
        // An inspecting base class may read the annotations of the public methods.
        let is_public = !name.starts_with('_') || CALLED_AS_THE_CLASS.contains(&name);
        let inspected = class.filter(|class| is_public && class.ancestry >= Ancestry::Inspecting);
        exposes.extend(inspected.into_iter().flat_map(|class| &class.names));
        Part {
            binds: vec![Symbol::Passed(owner).name()],
            exposes,
            ..reads.into_part(Role::Value, hash_of((comparable, docstring(&function.body))))
        }
    }
}

/// Hashes the signature, without the annotations and without the rows of values in the `parametrize` `cases`.
pub fn signature_hash(function: &StmtFunctionDef, decorators: &[&Decorator], cases: &[&Decorator]) -> u64 {
    let all = &function.parameters;
    let parameters: Vec<_> =
        all.iter().map(|it| (it.name().as_str(), it.default().map(ComparableExpr::from))).collect();
    let kinds = (all.posonlyargs.len(), all.args.len(), all.vararg.is_some(), all.kwarg.is_some());
    let decorators: Vec<_> = decorators.iter().map(|it| ComparableDecorator::from(*it)).collect();
    let calls = cases.iter().filter_map(|it| it.expression.as_call_expr());
    let options: Vec<_> =
        calls.flat_map(|call| &call.arguments.keywords).map(ComparableKeyword::from).collect();
    let generics = function.type_params.as_deref().map(ComparableTypeParams::from);
    hash_of((parameters, kinds, decorators, options, generics, function.is_async))
}

pub fn is_decorated(function: &StmtFunctionDef, parts: &[&str]) -> bool {
    let mut names = function.decorator_list.iter().filter_map(|decorator| last_name(&decorator.expression));
    let has_part = |name: &str| parts.iter().any(|part| name.to_lowercase().contains(part));
    names.any(|name| has_part(name) && !known::HEADER_DECORATORS.contains(&name))
}
