//! The values of string literals, with their escapes and the expressions inside them.

use super::calls::CallKind;
use super::evaluator::{InlineEvaluator, Value};
use super::tokens::{Literal, is_name};
use crate::shell::limits::Limited;
use crate::shell::program::Language::{JavaScript, Perl, Php, Ruby};
use crate::shell::syntax::escapes::{Escapes, decode};

impl InlineEvaluator<'_> {
    pub(super) fn literal(&mut self, literal: &Literal) -> Limited<Value> {
        let unescaped = |text: &str| if literal.raw { text.to_owned() } else { decode(text, Escapes::Quote) };
        let mut text = String::new();
        let mut rest = literal.written;
        while literal.interpolates
            && let Some((before, inside, after)) = self.interpolation(rest)
        {
            text += &unescaped(before);
            text += &self.code(inside)?.text();
            rest = after;
        }
        text += &unescaped(rest);
        Ok(match literal {
            Literal { runs: true, .. } => self.call(CallKind::Run, &[Value::Text(text)])?,
            Literal { splits: true, .. } => self.call(CallKind::Split, &[Value::Text(text)])?,
            _ => Value::Text(text),
        })
    }

    /// The text before the first expression in a string, that expression, and the text after it.
    fn interpolation<'t>(&self, text: &'t str) -> Option<(&'t str, &'t str, &'t str)> {
        if let Perl | Php = self.language {
            let (before, rest) = text.split_at(text.find('$')?);
            let length = if rest.starts_with("$ENV{") {
                rest.find('}')? + 1
            } else {
                rest.find(|next| !is_name(next)).unwrap_or(rest.len())
            };
            return Some((before, &rest[..length], &rest[length..]));
        }
        let (before, rest) = text.split_once(match self.language {
            JavaScript => "${",
            Ruby => "#{",
            _ => "{",
        })?;
        rest.split_once('}').map(|(inside, after)| (before, inside, after))
    }
}
