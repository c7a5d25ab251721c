//! Finds the files and commands that inline Python, JavaScript, Ruby, Perl, PHP, awk and sed code uses.
//!
//! One error-tolerant evaluator serves all the languages but sed. It follows strings through variables, concatenation
//! and path helpers to the library calls in [`calls`], and reports the calls whose arguments are known. It ignores
//! control flow, so every call counts as made.

mod calls;
mod evaluator;
mod library;
mod strings;
mod substitutions;
mod tokens;

pub use self::substitutions::inserted_text;
use super::limits::{Budget, Limited};
use super::program::Language;
use crate::effects::{Access, Content};

pub struct InlineContext<'a> {
    pub home: &'a str,
    pub temp: &'a str,
    /// The words after the code on its command line.
    pub arguments: &'a [String],
    pub budget: &'a Budget,
}

impl InlineContext<'_> {
    /// Expands a leading `~`. Code that writes `~` means the home directory, even if the code never expands it.
    fn path(&self, path: &str) -> String {
        crate::paths::expand_tilde(path, self.home)
    }
}

/// Something that the code asks the system to do.
pub enum InlineEffect {
    /// Runs a command, or shell text if there is only one word.
    Run {
        words: Vec<String>,
        directory: Option<String>,
    },
    ChangeDirectory(String),
    Access(FileAccess),
}

#[derive(Default)]
pub struct FileAccess {
    pub path: String,
    pub access: Access,
    pub recursive: bool,
    pub append: bool,
    /// The file is opened in a mode that empties it.
    pub truncates: bool,
    pub content: Option<Content>,
}

pub fn effects(code: &str, language: Language, context: &InlineContext) -> Limited<Vec<InlineEffect>> {
    match language {
        Language::Sed => Ok(code.lines().filter_map(sed_effect).collect()),
        _ => evaluator::read(code, language, context),
    }
}

/// The effect of a line that starts with sed's `e` (run), `r` (read) or `w` (write) command.
fn sed_effect(line: &str) -> Option<InlineEffect> {
    let (command, rest) = line
        .trim_start_matches(|next: char| next.is_ascii_digit() || "$, ".contains(next))
        .split_once(' ')?;
    let access = match command {
        "e" => return Some(InlineEffect::Run { words: vec![rest.to_owned()], directory: None }),
        "r" | "R" => Access::Read,
        "w" | "W" => Access::Write,
        _ => return None,
    };
    Some(InlineEffect::Access(FileAccess { path: rest.trim().to_owned(), access, ..FileAccess::default() }))
}
