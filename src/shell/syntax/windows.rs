//! PowerShell and cmd.

use super::cursor::Cursor;
use super::{Language, Limited, Node, posix};

pub fn parse(cursor: Cursor, _language: Language) -> Limited<Node> {
    posix::Lexer::new(cursor).script()
}
