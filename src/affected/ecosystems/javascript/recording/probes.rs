//! Finds the places in compiled code where the recorder adds a probe, which notes that the code there has run.

use oxc_ast::ast::{
    ArrowFunctionExpression, BlockStatement, Directive, Function, FunctionBody, Statement, SwitchCase,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, SourceType, Span};
use oxc_syntax::scope::ScopeFlags;
use serde::{Deserialize, Serialize};

use super::blocks::is_compound;
use crate::affected::ecosystems::javascript::parse;
use crate::affected::model::index;

/// The runners find an inline snapshot by its column, so nothing is inserted before one on its line.
const KEEPS_ITS_COLUMN: &str = "InlineSnapshot";

/// What Node is asked to compile a text as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Script,
    FunctionBody,
    Module,
}

/// What to insert at one offset. `recorder-probes.cjs` has the text of each.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Insertion {
    /// The variable that the probes write to.
    Declaration,
    Statement,
    /// The start of parentheses that hold a probe and an expression.
    Open,
    Close,
}

#[derive(Debug, Default)]
pub struct Probes {
    /// For each probe, the code that may run once the probe has, apart from the regions inside it.
    pub regions: Vec<Span>,
    /// Each with its byte offset and its probe's index.
    insertions: Vec<(u32, Insertion, usize)>,
}

impl Probes {
    /// Returns `None` if `text` does not parse.
    pub fn find(text: &str, form: Form) -> Option<Self> {
        let kind = if form == Form::Module { SourceType::mjs() } else { SourceType::cjs() };
        parse::program(kind, Some(text).filter(|text| index::is_parsable(text))?, |program| {
            let pinned = text
                .match_indices(KEEPS_ITS_COLUMN)
                .map(|(end, _)| Span::new(text[..end].rfind('\n').map_or(0, |it| it + 1) as u32, end as u32));
            // A script's top-level variables are globals, so each of its outermost functions declares its own.
            let is_declared = form != Form::Script;
            let mut finder = Finder { probes: Self::default(), pinned: pinned.collect(), is_declared };
            if is_declared {
                let start = program.body.first().map_or(0, |first| first.span().start);
                finder.statement(after(&program.directives, start), Span::new(0, text.len() as u32));
            }
            finder.visit_program(program);
            if is_declared {
                finder.probes.insertions.push((text.len() as u32, Insertion::Declaration, 0));
            }
            finder.probes.insertions.sort_by_key(|(offset, kind, _)| (*offset, *kind != Insertion::Close));
            finder.probes
        })
    }
}

/// Answers the recorder, which sends a form and a text as JSON. Offsets in the answer count UTF-16 units.
pub fn answer(question: &[u8]) -> serde_json::Result<String> {
    let (form, text): (Form, String) = serde_json::from_slice(question)?;
    let mut probes = index::with_parsers(|| Probes::find(&text, form)).unwrap_or_default();
    let (mut bytes, mut units) = (0, 0);
    for (offset, ..) in &mut probes.insertions {
        units += text[bytes..*offset as usize].encode_utf16().count() as u32;
        (bytes, *offset) = (*offset as usize, units);
    }
    serde_json::to_string(&probes.insertions)
}

/// A directive such as `"use strict"` counts only at the start of a body.
fn after(directives: &[Directive<'_>], start: u32) -> u32 {
    directives.last().map_or(start, |last| last.span.end)
}

struct Finder {
    probes: Probes,
    /// Where nothing may be inserted.
    pinned: Vec<Span>,
    /// The code that is being walked can see the probes' variable.
    is_declared: bool,
}

impl Finder {
    fn is_free(&self, offset: u32) -> bool {
        let next = self.pinned.get(self.pinned.partition_point(|span| span.end < offset));
        self.is_declared && next.is_none_or(|span| offset < span.start)
    }

    fn add(&mut self, offset: u32, insertion: Insertion, region: Span) {
        self.probes.insertions.push((offset, insertion, self.probes.regions.len()));
        self.probes.regions.push(region);
    }

    fn statement(&mut self, offset: u32, region: Span) {
        if self.is_free(offset) {
            self.add(offset, Insertion::Statement, region);
        }
    }

    /// Adds a probe at `start`, and one after each statement that may leave the list early.
    ///
    /// A probe follows a brace where it can. That is mostly the end of a line, so stack traces keep their columns.
    fn list(&mut self, statements: &[Statement<'_>], start: u32, region: Span) {
        self.statement(start, region);
        for (statement, next) in statements.iter().zip(statements.iter().skip(1)) {
            if is_compound(statement) {
                self.statement(statement.span().end, Span::new(next.span().start, region.end));
            }
        }
    }

    fn function(&mut self, whole: Span, body: &FunctionBody<'_>, walk: impl FnOnce(&mut Self)) {
        let was_declared = std::mem::replace(&mut self.is_declared, true);
        self.list(&body.statements, after(&body.directives, body.span.start + 1), whole);
        walk(self);
        if !was_declared {
            self.probes.insertions.push((body.span.end - 1, Insertion::Declaration, 0));
        }
        self.is_declared = was_declared;
    }
}

impl<'a> Visit<'a> for Finder {
    fn visit_function(&mut self, it: &Function<'a>, _: ScopeFlags) {
        self.visit_formal_parameters(&it.params);
        if let Some(body) = &it.body {
            self.function(it.span, body, |finder| finder.visit_function_body(body));
        }
    }

    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        self.visit_formal_parameters(&it.params);
        if let Some(body) = it.body.as_function_body() {
            return self.function(it.span, body, |finder| finder.visit_function_body(body));
        }
        let Span { start, end, .. } = it.body.span();
        let is_free = self.is_free(start) && self.is_free(end);
        if is_free {
            self.add(start, Insertion::Open, it.span);
        }
        self.visit_arrow_function_body(&it.body);
        self.probes.insertions.extend(is_free.then_some((end, Insertion::Close, 0)));
    }

    fn visit_block_statement(&mut self, it: &BlockStatement<'a>) {
        self.list(&it.body, it.span.start + 1, it.span);
        walk::walk_block_statement(self, it);
    }

    fn visit_switch_case(&mut self, it: &SwitchCase<'a>) {
        if let Some(start) = it.consequent.first().map(|first| first.span().start) {
            self.list(&it.consequent, start, Span::new(start, it.span.end));
        }
        walk::walk_switch_case(self, it);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `text` with `P` for each probe and `D` for each declaration.
    fn marked(text: &str, form: Form) -> String {
        let mut marked = text.to_owned();
        for (offset, insertion, _) in Probes::find(text, form).unwrap().insertions.iter().rev() {
            marked.insert_str(*offset as usize, ["D", "P", "(P,", ")"][*insertion as usize]);
        }
        marked
    }

    #[test]
    fn probes_start_each_function_and_block() {
        for (form, expected) in [
            (Form::Script, "a => 1; (function () {'use strict';P if (a) {P return }P b() D})"),
            (Form::FunctionBody, "'use strict';P {Pif (a) f = a => (P,b => (P,c))P\nb()}D"),
            (Form::Module, "#!/bin/node\nPswitch (a) { case 1: case 2: Pb() }D"),
            (Form::Module, "Pa()\nit(() => b().toMatchInlineSnapshot())\nit(() => (P,c))D"),
        ] {
            let text =
                expected.replace("(P,b => (P,c))", "b => c").replace("(P,c)", "c").replace(['P', 'D'], "");
            assert_eq!(marked(&text, form), expected);
        }
    }

    #[test]
    fn the_recorder_gets_offsets_in_utf16_and_none_for_broken_code() {
        let expected = r#"[[13,"statement",0],[13,"declaration",0]]"#;
        assert_eq!(answer(r#"["script", "'😀'; () => {}"]"#.as_bytes()).unwrap(), expected);
        assert_eq!(answer(br#"["module", "("]"#).unwrap(), "[]");
    }
}
