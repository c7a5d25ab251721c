//! Finds what ts-jest has to compile for an edit's type errors to show, among the test files that need not run.

use std::collections::HashSet;

use oxc_ast::AstKind;
use oxc_ast::ast::{ArrowFunctionExpression, Function, MethodDefinition};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};
use oxc_syntax::scope::ScopeFlags;

use super::parse;
use crate::affected::model::discovery::Discovery;
use crate::affected::model::graph::GUESSED_DISTANCE;
use crate::affected::model::tree::{FileId, Tree};

#[derive(Debug, Default)]
pub struct TypeChecks {
    /// The runner checks each file as it loads it.
    pub are_on_load: bool,
    /// The test files that load code whose types may now be wrong.
    pub tests: HashSet<FileId>,
    /// The edited files, if no other file can see a change in their types.
    pub only: Option<Vec<FileId>>,
    /// Some test file is known to import an edited file, if only for its types.
    pub is_needed: bool,
}

impl TypeChecks {
    pub fn new(discovery: &Discovery<'_>, tests: impl Iterator<Item = FileId>) -> Self {
        let tree = discovery.tree;
        let is_typed = |file: &FileId| {
            super::ECOSYSTEM.is_source(tree.path(*file)) || tree.path(*file).ends_with(".json")
        };
        let edited: Vec<FileId> = tree.edits.keys().copied().filter(is_typed).collect();
        let reach = discovery.graph.reach(edited.iter().map(|file| (*file, 0)));
        let is_ambient = edited.iter().any(|file| {
            tree.read(tree.path(*file)).is_none_or(|text| text.contains("declare "))
                || tree.path(*file).ends_with(".d.ts")
        });
        let tests: HashSet<FileId> = tests.collect();
        let is_lone_test = |file: FileId| {
            let reach = discovery.graph.reach([(file, 0)]);
            tests.contains(&file) && tests.iter().all(|test| *test == file || reach.distance(*test).is_none())
        };
        let only =
            edited.iter().all(|file| keeps_its_types(tree, *file) || (!is_ambient && is_lone_test(*file)));
        let is_known =
            |test: &FileId| reach.distance(*test).is_some_and(|distance| distance < GUESSED_DISTANCE);
        Self {
            are_on_load: true,
            is_needed: is_ambient || tests.iter().any(is_known),
            only: only.then_some(edited),
            tests: tests
                .iter()
                .copied()
                .filter(|test| is_ambient || reach.distance(*test).is_some())
                .collect(),
        }
    }
}

fn keeps_its_types(tree: &Tree, file: FileId) -> bool {
    let path = tree.path(file);
    let before = tree.edits.get(&file).and_then(|edit| visible_text(path, edit.before.as_deref()?));
    before.is_some() && before == tree.read(path).and_then(|text| visible_text(path, &text))
}

/// The text of a TypeScript file, without the function bodies that no type is inferred from.
fn visible_text(path: &str, text: &str) -> Option<String> {
    let kind = parse::source_type(path).filter(|kind| kind.is_typescript())?;
    let mut hidden = HiddenBodies::default();
    parse::program(kind, text, |program| hidden.visit_program(program))?;
    hidden.0.sort_by_key(|body| body.start);
    let (mut visible, mut start) = (String::new(), 0);
    for body in hidden.0 {
        visible.push_str(text.get(start..body.start as usize)?);
        start = body.end as usize;
    }
    Some(visible + text.get(start..)?)
}

#[derive(Default)]
struct HiddenBodies(Vec<Span>);

impl<'a> Visit<'a> for HiddenBodies {
    fn visit_function(&mut self, it: &Function<'a>, flags: ScopeFlags) {
        match &it.body {
            Some(body) if it.return_type.is_some() || (it.is_declaration() && returns_nothing(it)) => {
                self.0.push(body.span)
            }
            _ => walk::walk_function(self, it, flags),
        }
    }

    fn visit_method_definition(&mut self, it: &MethodDefinition<'a>) {
        // The types of fields can be inferred from a constructor.
        match it.value.body.as_ref().filter(|_| !it.kind.is_constructor() && returns_nothing(&it.value)) {
            Some(body) => self.0.push(body.span),
            None => walk::walk_method_definition(self, it),
        }
    }

    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        match it.return_type {
            Some(_) => self.0.push(it.body.span()),
            None => walk::walk_arrow_function_expression(self, it),
        }
    }
}

fn returns_nothing(function: &Function<'_>) -> bool {
    struct Returns(bool);
    impl<'a> Visit<'a> for Returns {
        fn enter_node(&mut self, kind: AstKind<'a>) {
            self.0 |= matches!(kind, AstKind::ReturnStatement(it) if it.argument.is_some());
        }
    }
    let mut returns = Returns(function.generator);
    function.body.iter().for_each(|body| returns.visit_function_body(body));
    !returns.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bodies_that_give_no_type_are_hidden() {
        for (text, is_visible) in [
            ("function f(): number { return 1 }", false),
            ("const f = (): number => 1", false),
            ("class A { m() { g(1) } }", false),
            ("function f() { return 1 }", true),
            ("function* f() { yield 1 }", true),
            ("class A { x; constructor() { this.x = 1 } }", true),
        ] {
            assert_eq!(visible_text("a.ts", text).unwrap().contains('1'), is_visible, "{text}");
        }
    }
}
