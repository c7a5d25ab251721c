//! Reads the commands of a nox session, where they are spelled out.

use ruff_python_ast::{self as ast, Expr, PySourceType, Stmt};
use ruff_text_size::Ranged;

use super::tasks::Task;
use crate::affected::model::tree::Tree;
use crate::process::quote;

/// Prefixes of the string arguments with which a nox session leaves tests out.
const FILTERS: &[&str] = &["not ", "-k", "--ignore", "--deselect"];

/// The commands of the nox session `name`. If they are computed at run time but set no filter or variable, this gives
/// `None`, and the runner's usual command is used.
pub fn find(tree: &Tree, directory: &str, name: &str) -> Option<Task> {
    let text = tree.read_in(directory, "noxfile.py")?;
    let parsed = ruff_python_parser::parse_unchecked_source(&text, PySourceType::Python);
    let session =
        parsed.suite().iter().filter_map(Stmt::as_function_def_stmt).find(|it| it.name.as_str() == name)?;
    let mut task = Task::default();
    let mut is_computed = false;
    for statement in &session.body {
        let source = &text[statement.range()];
        if [".run(", ".env", ".chdir(", ".cd("].iter().any(|sign| source.contains(sign)) {
            let command = statement.as_expr_stmt().and_then(|it| command(it.value.as_call_expr()?, &text));
            is_computed |= command.is_none();
            task.commands.extend(command);
        }
    }
    if !is_computed {
        return Some(task);
    }
    let source = &text[session.range()];
    let is_written = |sign: &&str| ["\"", "'"].iter().any(|mark| source.contains(&format!("{mark}{sign}")));
    let has_settings = FILTERS.iter().any(is_written) || source.contains("env=") || source.contains(".env[");
    (has_settings && source.contains("pytest")).then(|| Task {
        commands: vec!["pytest".to_owned()],
        doubt: Some("the computed commands".to_owned()),
    })
}

/// The shell text for a call of `session.run`, if all its words and variables are literals.
fn command(call: &ast::ExprCall, text: &str) -> Option<String> {
    let literal = |value: &Expr| Some(value.as_string_literal_expr()?.value.to_str().to_owned());
    if call.func.as_attribute_expr()?.attr.as_str() != "run" {
        return None;
    }
    let mut words = Vec::new();
    if let Some(variables) = call.arguments.find_keyword("env") {
        for item in &variables.value.as_dict_expr()?.items {
            words.push(format!("{}={}", quote(&literal(item.key.as_ref()?)?), quote(&literal(&item.value)?)));
        }
    }
    for argument in call.arguments.args.iter().filter(|it| &text[it.range()] != "*session.posargs") {
        words.push(quote(&literal(argument)?));
    }
    Some(words.join(" "))
}
