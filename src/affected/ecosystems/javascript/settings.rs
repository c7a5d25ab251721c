//! Reads a runner's configuration without running it: each string, with the keys that it stands under.

use oxc_ast::ast::{
    ArrayExpression, BooleanLiteral, CallExpression, ConditionalExpression, Expression, ImportDeclaration,
    NewExpression, ObjectProperty, RegExpLiteral, StringLiteral, TemplateLiteral, VariableDeclarator,
};

use oxc_ast_visit::{Visit, walk};
use oxc_span::SourceType;

use super::parse;
use crate::affected::model::{index, path};
use crate::paths::RepoPath;
use crate::text::UNKNOWN;

/// Functions whose arguments are the parts of one path.
const JOINERS: &[&str] = &["resolve", "join"];

#[derive(Debug, Clone)]
pub struct Setting {
    /// The directory that its paths start from.
    pub directory: RepoPath,
    /// From the outermost to the innermost.
    pub keys: Vec<String>,
    /// [`UNKNOWN`] says that the key's other values may not be all, or may not apply.
    pub value: String,
    pub is_regex: bool,
}

impl Setting {
    pub fn new(directory: &str, key: &str, value: &str) -> Self {
        Self {
            directory: RepoPath::new(directory),
            keys: vec![key.to_owned()],
            value: value.to_owned(),
            is_regex: false,
        }
    }

    pub fn key(&self) -> &str {
        self.keys.last().map_or("", String::as_str)
    }

    /// Whether it surely is about tests. Coverage and plugins have an `include` and an `exclude` too.
    pub fn is_about_tests(&self) -> bool {
        self.keys.iter().rev().take(2).any(|key| key.starts_with("test"))
    }

    pub fn is_under(&self, keys: &[&str]) -> bool {
        self.keys.iter().any(|key| keys.iter().any(|wanted| key.starts_with(wanted)))
    }

    /// The value as a path or glob from the repository's root.
    pub fn path(&self) -> Option<RepoPath> {
        path::follow(&self.directory, self.value.trim_start_matches("<rootDir>"))
    }
}

/// The settings in a file of JavaScript, TypeScript, JSON, or flat YAML or TOML.
pub fn read(name: &str, text: &str, directory: &str) -> Vec<Setting> {
    if matches!(path::extension(name), "yml" | "yaml" | "toml") {
        return read_flat(text, directory);
    }
    let text =
        if matches!(path::extension(name), "json" | "jsonc") { format!("({text})") } else { text.to_owned() };
    let mut reader = Reader { directory, keys: Vec::new(), settings: Vec::new() };
    if index::is_parsable(&text) {
        parse::program(SourceType::ts(), &text, |program| reader.visit_program(program));
    }
    reader.settings
}

/// Reads top-level keys whose values are strings or lists of strings.
fn read_flat(text: &str, directory: &str) -> Vec<Setting> {
    let (mut settings, mut key) = (Vec::new(), "");
    for line in text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()) {
        let mut values = line.trim_start_matches("- ");
        if let Some((name, rest)) =
            line.split_once([':', '=']).filter(|_| line.starts_with(char::is_alphabetic))
        {
            (key, values) = (name.trim(), rest);
        }
        let values = values.split(", ").map(|value| value.trim_matches([' ', '[', ']', ',', '"', '\'']));
        settings.extend(values.filter(|it| !it.is_empty()).map(|value| Setting::new(directory, key, value)));
    }
    settings
}

struct Reader<'d> {
    directory: &'d str,
    keys: Vec<String>,
    settings: Vec<Setting>,
}

impl Reader<'_> {
    fn add(&mut self, value: &str, is_regex: bool) {
        let (directory, keys) = (self.directory.to_owned(), self.keys.clone());
        self.settings.push(Setting {
            directory: RepoPath::new(directory),
            keys,
            value: value.to_owned(),
            is_regex,
        });
    }

    fn under(&mut self, key: String, visit: impl FnOnce(&mut Self)) {
        self.keys.push(key);
        visit(self);
        self.keys.pop();
    }
}

impl<'a> Visit<'a> for Reader<'_> {
    fn visit_import_declaration(&mut self, _: &ImportDeclaration<'a>) {}

    fn visit_object_property(&mut self, it: &ObjectProperty<'a>) {
        self.under(it.key.static_name().unwrap_or_default().into_owned(), |reader| {
            reader.visit_expression(&it.value)
        });
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        let name = it.id.get_identifier_name().map(|name| name.to_string()).unwrap_or_default();
        self.under(name, |reader| walk::walk_variable_declarator(reader, it));
    }

    fn visit_call_expression(&mut self, it: &CallExpression<'a>) {
        let start = self.settings.len();
        walk::walk_call_expression(self, it);
        if it.callee_name().is_some_and(|name| JOINERS.contains(&name)) && self.settings.len() > start {
            let parts: Vec<_> = self.settings.drain(start..).map(|part| part.value).collect();
            self.add(&parts.join("/"), false);
        }
    }

    fn visit_new_expression(&mut self, it: &NewExpression<'a>) {
        let start = self.settings.len();
        walk::walk_new_expression(self, it);
        self.settings[start..]
            .iter_mut()
            .for_each(|setting| setting.is_regex |= it.callee.is_specific_id("RegExp"));
    }

    fn visit_array_expression(&mut self, it: &ArrayExpression<'a>) {
        if !it.elements.iter().all(|element| element.as_expression().is_some_and(Expression::is_literal)) {
            self.add(&UNKNOWN.to_string(), false);
        }
        walk::walk_array_expression(self, it);
    }

    fn visit_conditional_expression(&mut self, it: &ConditionalExpression<'a>) {
        self.add(&UNKNOWN.to_string(), false);
        walk::walk_conditional_expression(self, it);
    }

    fn visit_boolean_literal(&mut self, it: &BooleanLiteral) {
        self.add(it.as_str(), false);
    }

    fn visit_string_literal(&mut self, it: &StringLiteral<'a>) {
        self.add(&it.value, false);
    }

    fn visit_template_literal(&mut self, it: &TemplateLiteral<'a>) {
        // A hole at the start is a directory; any other may be anything.
        let pieces: Vec<&str> =
            it.quasis.iter().map(|piece| piece.value.raw.as_str()).skip_while(|it| it.is_empty()).collect();
        self.add(&pieces.join("*"), false);
    }

    fn visit_reg_exp_literal(&mut self, it: &RegExpLiteral<'a>) {
        self.add(&it.regex.pattern.text, true);
    }
}
