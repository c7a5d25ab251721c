//! Reads one word of PowerShell or cmd.

use super::cursor::{ParseError, ParseResult};
use super::windows::WindowsParser;
use super::{Node, Part, Simple, Word, push_text, split_name};
use crate::effects::Span;
use crate::shell::limits::STEP_COST;
use crate::text::UNKNOWN;

/// PowerShell properties and methods that return the same path as the value that they are called on.
const SAME_PATH: &[&str] = &["fullname", "path", "pspath", "providerpath", "tostring", "trim"];

impl WindowsParser<'_> {
    /// The next word, if one starts before the end of the command.
    pub fn word(&mut self) -> ParseResult<Option<Word>> {
        self.skip_blanks();
        self.cursor.budget.spend(STEP_COST)?;
        let start = self.cursor.at;
        let mut parts = Vec::new();
        if self.is_cmd { self.cmd_word(&mut parts) } else { self.powershell_word(&mut parts) }?;
        if self.cursor.at > start {
            self.cursor.budget.count_word()?;
        }
        Ok((self.cursor.at > start).then(|| Word { parts, span: self.cursor.span_from(start) }))
    }

    fn cmd_word(&mut self, parts: &mut Vec<Part>) -> ParseResult {
        let start = self.cursor.at;
        let mut quoted = false;
        while let Some(byte) = self.cursor.peek() {
            // cmd needs no space before a switch, so `rd/s/q` is three words.
            let so_far = &self.cursor.text[start..self.cursor.at];
            let starts_switch = byte == b'/'
                && (so_far.starts_with('/') && so_far.len() == 2 || ["rd", "del", "rmdir"].contains(&so_far));
            match byte {
                b'\n' => break,
                _ if !quoted && (starts_switch || b" \t\r&|<>),;".contains(&byte)) => break,
                b'"' => {
                    self.cursor.eat("\"");
                    push_text(parts, "", true);
                    quoted = !quoted;
                }
                b'^' if !quoted && self.cursor.eat("^") => push_text(parts, self.cursor.take_char(), true),
                b'%' => {
                    self.cursor.take_while(|byte| byte == b'%');
                    let (name, rest) = split_name(self.cursor.rest());
                    // `%NAME%` is an environment variable, and `%f` is a loop variable.
                    let name = if rest.starts_with('%') {
                        self.cursor.take_until("%")?.to_uppercase()
                    } else {
                        self.cursor.take(name.len().min(1)).to_owned()
                    };
                    parts.push(Part::variable(if name == "CD" { "PWD" } else { &name }, true));
                }
                _ => push_text(parts, self.cursor.take_char(), quoted || matches!(byte, b'{' | b'}')),
            }
        }
        Ok(())
    }

    fn powershell_word(&mut self, parts: &mut Vec<Part>) -> ParseResult {
        if let Some(open) = self.cursor.eat_any(&["(", "@(", "{", "@{"]) {
            parts.push(substitution(self.block(if open.ends_with('(') { ")" } else { "}" })?, false));
            return self.members(parts);
        }
        if self.cursor.sees("[") {
            self.type_or_method(parts)?;
        }
        while let Some(byte) = self.cursor.peek().filter(|byte| !b" \t\r\n;|&(){},<>".contains(byte)) {
            match byte {
                b'@' if self.cursor.eat_any(&["@'\n", "@'\r\n"]).is_some() => {
                    push_text(parts, self.cursor.take_until("\n'@")?, true);
                }
                b'@' if self.cursor.eat_any(&["@\"\n", "@\"\r\n"]).is_some() => {
                    self.expanding(parts, "\n\"@")?
                }
                b'\'' => {
                    self.cursor.eat("'");
                    push_text(parts, self.cursor.take_until("'")?, true);
                    push_text(parts, if self.cursor.sees("'") { "'" } else { "" }, true);
                }
                b'"' => {
                    self.cursor.eat("\"");
                    self.expanding(parts, "\"")?;
                    push_text(parts, if self.cursor.sees("\"") { "\"" } else { "" }, true);
                }
                b'`' if self.cursor.sees("`\n") || self.cursor.sees("`\r") => break,
                b'`' if self.cursor.eat("`") => push_text(parts, self.cursor.take_char(), true),
                b'$' => {
                    self.dollar(parts, false)?;
                    self.members(parts)?;
                }
                // On its own, `?` is PowerShell's alias for `Where-Object` and not a wildcard.
                b'?' if parts.is_empty() => push_text(parts, self.cursor.take_char(), true),
                _ => push_text(parts, self.cursor.take_char(), false),
            }
        }
        Ok(())
    }

    /// Reads a string in which variables are expanded, up to `close`.
    fn expanding(&mut self, parts: &mut Vec<Part>, close: &str) -> ParseResult {
        while !self.cursor.eat(close) {
            match self.cursor.peek().ok_or_else(|| ParseError::unclosed("\""))? {
                b'$' => self.dollar(parts, true)?,
                b'`' if self.cursor.eat("`n") => push_text(parts, "\n", true),
                _ => {
                    self.cursor.eat("`");
                    push_text(parts, self.cursor.take_char(), true);
                }
            }
        }
        Ok(())
    }

    fn dollar(&mut self, parts: &mut Vec<Part>, quoted: bool) -> ParseResult {
        self.cursor.eat("$");
        if self.cursor.eat("(") {
            parts.push(substitution(self.block(")")?, quoted));
            return Ok(());
        }
        match self.variable_name().as_str() {
            "" => push_text(parts, "$", true),
            "TRUE" => push_text(parts, "True", true),
            "FALSE" => push_text(parts, "False", true),
            "ARGS" => parts.push(Part::variable("@", true)),
            "PSITEM" => parts.push(Part::variable("_", quoted)),
            name => parts.push(Part::variable(name, quoted)),
        }
        Ok(())
    }

    /// The name after a `$`, in upper case and without its scope.
    pub fn variable_name(&mut self) -> String {
        let braced = self.cursor.eat("{");
        let mut name =
            self.cursor.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_').to_uppercase();
        if ["ENV", "GLOBAL", "SCRIPT", "LOCAL", "USING"].contains(&name.as_str()) && self.cursor.eat(":") {
            name = self.cursor.take(split_name(self.cursor.rest()).0.len()).to_uppercase();
        }
        if braced {
            name += self.cursor.take_while(|byte| byte != b'}');
            self.cursor.eat("}");
        }
        name
    }

    /// Reads each `.Member` or `.Method(…)` after the last of `parts`. Most members make that part's value unknown.
    fn members(&mut self, parts: &mut Vec<Part>) -> ParseResult {
        let start = self.cursor.at;
        let mut members = Vec::new();
        let mut nodes = Vec::new();
        while let Some((name, _)) =
            self.cursor.rest().strip_prefix('.').map(split_name).filter(|(name, _)| !name.is_empty())
        {
            self.cursor.take(1 + name.len());
            members.push(name.to_lowercase());
            if self.cursor.eat("(") {
                nodes.push(self.block(")")?);
            }
        }
        let Some(member) = members.iter().find(|member| !SAME_PATH.contains(&member.as_str())) else {
            return Ok(());
        };
        let span = self.cursor.span_from(start);
        let value = vec![Word { parts: parts.pop().into_iter().collect(), span: span.clone() }];
        nodes.push(if member == "delete" {
            call("[IO.Directory]::Delete", value, span)
        } else {
            Node::Test(value)
        });
        parts.extend([Part::Quoted(UNKNOWN.into()), substitution(Node::Sequence(nodes), true)]);
        Ok(())
    }

    /// Skips a cast such as `[string]`, or reads `[Type]::Method(…)` as a command of that name.
    fn type_or_method(&mut self, parts: &mut Vec<Part>) -> ParseResult {
        let start = self.cursor.at;
        self.cursor.eat("[");
        let name = self.cursor.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'));
        if !self.cursor.eat("]::") {
            self.cursor.at = if self.cursor.sees("]$") { self.cursor.at + 1 } else { start };
            return Ok(());
        }
        let system = name.get(..7).filter(|start| start.eq_ignore_ascii_case("system.")).map_or(0, str::len);
        let method =
            format!("[{}]::{}", &name[system..], self.cursor.take(split_name(self.cursor.rest()).0.len()));
        let mut arguments = Vec::new();
        if self.cursor.eat("(") {
            let values = substitution(self.block(")")?, false);
            arguments.push(Word::of(values, self.cursor.span_from(start)));
        }
        parts.push(substitution(call(&method, arguments, self.cursor.span_from(start)), false));
        self.members(parts)
    }
}

fn substitution(body: Node, quoted: bool) -> Part {
    Part::Substitution { body: Box::new(body), quoted }
}

fn call(program: &str, mut words: Vec<Word>, span: Span) -> Node {
    words.insert(0, Word::of(Part::Quoted(program.to_owned()), span.clone()));
    Node::Simple(Simple { words, span, ..Simple::default() })
}
