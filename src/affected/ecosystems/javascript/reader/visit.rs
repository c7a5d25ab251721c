//! Walks expressions and function bodies, and tracks whether loading the file would run them.

use oxc_ast::ast::{
    ArrowFunctionBody, BindingIdentifier, CallExpression, Decorator, Expression, FormalParameters,
    FunctionBody, IdentifierReference, ImportExpression, NewExpression, PropertyDefinition, StaticBlock,
    StaticMemberExpression, StringLiteral, TSEnumDeclaration, TSExternalModuleReference, TSImportType,
    TSType, TaggedTemplateExpression, TemplateLiteral, VariableDeclaration,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::GetSpan;

use super::{Reader, known_start};
use crate::affected::ecosystems::javascript::ECOSYSTEM;

impl<'a> Visit<'a> for Reader {
    fn visit_identifier_reference(&mut self, it: &IdentifierReference<'a>) {
        self.refer(&it.name, "");
    }

    fn visit_binding_identifier(&mut self, it: &BindingIdentifier<'a>) {
        self.strings.insert(it.name.to_string(), None);
    }

    fn visit_variable_declaration(&mut self, it: &VariableDeclaration<'a>) {
        for variable in &it.declarations {
            let name =
                variable.id.get_identifier_name().filter(|name| !self.strings.contains_key(name.as_str()));
            self.visit_variable_declarator(variable);
            if let (Some(name), Some(Expression::StringLiteral(text))) = (name, &variable.init) {
                self.strings.insert(name.to_string(), it.kind.is_const().then(|| text.value.to_string()));
            }
        }
    }

    fn visit_static_member_expression(&mut self, it: &StaticMemberExpression<'a>) {
        match &it.object {
            Expression::Identifier(object) => self.refer(&object.name, &it.property.name),
            _ => walk::walk_static_member_expression(self, it),
        }
    }

    fn visit_call_expression(&mut self, it: &CallExpression<'a>) {
        self.at_load(|reader| match reader.call(it) {
            true => it.arguments.iter().skip(1).for_each(|argument| reader.visit_argument(argument)),
            false => walk::walk_call_expression(reader, it),
        });
    }

    fn visit_import_expression(&mut self, it: &ImportExpression<'a>) {
        self.at_load(|reader| reader.load(&it.source));
        if !known_start(&it.source).1 {
            walk::walk_import_expression(self, it);
        }
    }

    fn visit_new_expression(&mut self, it: &NewExpression<'a>) {
        self.at_load(|reader| walk::walk_new_expression(reader, it));
    }

    fn visit_tagged_template_expression(&mut self, it: &TaggedTemplateExpression<'a>) {
        self.at_load(|reader| walk::walk_tagged_template_expression(reader, it));
    }

    fn visit_decorator(&mut self, it: &Decorator<'a>) {
        // A decorator may register the class that it is on.
        self.facts.runs_at_load = true;
        walk::walk_decorator(self, it);
    }

    fn visit_static_block(&mut self, it: &StaticBlock<'a>) {
        self.facts.runs_at_load = true;
        walk::walk_static_block(self, it);
    }

    fn visit_function_body(&mut self, it: &FunctionBody<'a>) {
        self.deferred(Some(it.span), |reader| walk::walk_function_body(reader, it));
    }

    fn visit_arrow_function_body(&mut self, it: &ArrowFunctionBody<'a>) {
        self.deferred(Some(it.span()), |reader| walk::walk_arrow_function_body(reader, it));
    }

    fn visit_formal_parameters(&mut self, it: &FormalParameters<'a>) {
        self.deferred(None, |reader| walk::walk_formal_parameters(reader, it));
    }

    fn visit_property_definition(&mut self, it: &PropertyDefinition<'a>) {
        match it.value.as_ref().filter(|_| !it.r#static && !it.computed) {
            Some(value) => {
                self.deferred(Some(value.span()), |reader| walk::walk_property_definition(reader, it))
            }
            None => walk::walk_property_definition(self, it),
        }
    }

    fn visit_ts_type(&mut self, it: &TSType<'a>) {
        let outer = std::mem::replace(&mut self.is_in_type, true);
        walk::walk_ts_type(self, it);
        self.is_in_type = outer;
    }

    fn visit_ts_enum_declaration(&mut self, it: &TSEnumDeclaration<'a>) {
        self.facts.has_const_enum |= it.r#const;
        walk::walk_ts_enum_declaration(self, it);
    }

    fn visit_ts_import_type(&mut self, it: &TSImportType<'a>) {
        self.import(&it.source.value, true);
    }

    fn visit_ts_external_module_reference(&mut self, it: &TSExternalModuleReference<'a>) {
        self.load_whole(&it.expression.value);
    }

    fn visit_string_literal(&mut self, it: &StringLiteral<'a>) {
        if ECOSYSTEM.is_source(&it.value) && it.value.len() < 200 {
            self.facts.paths.push(it.value.to_string());
        } else {
            self.facts.mentions.add(&it.value);
        }
    }

    fn visit_template_literal(&mut self, it: &TemplateLiteral<'a>) {
        it.quasis.iter().for_each(|piece| self.facts.mentions.add(&piece.value.raw));
        walk::walk_template_literal(self, it);
    }
}
