//! Looks into Python, JavaScript, Ruby, Perl, PHP, awk and sed for what they hand to the system.
//!
//! One tolerant reader serves them all. It follows strings through variables, concatenation and
//! path helpers to the calls in [`calls`], and reports those whose arguments the code spells out.
//! It knows nothing of control flow, so every call counts as made.

mod calls;
mod effects;
mod reader;
mod strings;
mod tokens;

use super::limits::{Budget, Limited};
use super::program::Language;
use crate::effects::{Access, Content};

/// What the code finds around it.
pub struct Surroundings<'a> {
    pub home: &'a str,
    pub temp: &'a str,
    /// The words after the code on its command line.
    pub arguments: &'a [String],
    pub budget: &'a Budget,
}

/// Something that the code asks the system to do.
pub enum Action {
    /// Runs a command, or shell text if there is only one word.
    Run {
        words: Vec<String>,
        directory: Option<String>,
    },
    ChangeDirectory(String),
    Touch(Touch),
}

#[derive(Default)]
pub struct Touch {
    pub path: String,
    pub access: Access,
    pub recursive: bool,
    pub append: bool,
    pub content: Option<Content>,
}

pub fn actions(code: &str, language: Language, surroundings: &Surroundings) -> Limited<Vec<Action>> {
    match language {
        Language::Sed => Ok(code.lines().filter_map(sed_action).collect()),
        _ => reader::read(code, language, surroundings),
    }
}

/// sed's `e`, `r` and `w` commands, where one starts a line.
fn sed_action(line: &str) -> Option<Action> {
    let (command, rest) = line
        .trim_start_matches(|next: char| next.is_ascii_digit() || "$, ".contains(next))
        .split_once(' ')?;
    let access = match command {
        "e" => return Some(Action::Run { words: vec![rest.to_owned()], directory: None }),
        "r" | "R" => Access::Read,
        "w" | "W" => Access::Write,
        _ => return None,
    };
    Some(Action::Touch(Touch { path: rest.trim().to_owned(), access, ..Touch::default() }))
}
