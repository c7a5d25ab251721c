//! Puts selected units in the order most likely to show a failure early.
//!
//! Order can't cause a miss, so every heuristic that is only mostly right belongs here.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::model::graph::{GUESS, IDLE};
use super::model::path;
use super::model::runner::Suite;
use super::model::tree::{FileId, Tree};
use super::select::Pick;
use crate::paths::file_name;

/// How many of a suite's units run in a process of their own, ahead of the rest.
const FIRST_BATCH: usize = 3;

/// How many of the best units are read, to see whether they name what was edited.
const READ: usize = 100;

/// Past this many edits, their names are not compared with the tests'.
const MOST_EDITS: usize = 50;

/// File names that say nothing, so that their directory's is used.
const GENERIC_STEMS: &[&str] = &["index", "__init__", "mod", "lib", "main", "tests", "test"];

/// The words after which source code names what it defines.
const DEFINING: &[&str] = &["def", "class", "function", "const", "fn", "struct", "enum", "func"];

/// Units that run in one process.
#[derive(Debug)]
pub struct Batch<'a> {
    pub suite: &'a Suite,
    pub picks: Vec<&'a Pick<'a>>,
}

/// Sorts `picks`. `failed_last` tells the units that failed when they last ran.
pub fn sort(picks: &mut Vec<Pick<'_>>, tree: &Tree, failed_last: impl Fn(&Pick<'_>) -> bool) {
    let edited = tree.edits.keys().take(MOST_EDITS);
    let subjects: HashMap<FileId, Subject> = edited.map(|file| (*file, Subject::of(tree, *file))).collect();
    let causes =
        |pick: &Pick<'_>| pick.causes.iter().filter_map(|file| subjects.get(file)).collect::<Vec<_>>();

    let mut scored: Vec<(i32, Pick<'_>)> = (picks.drain(..))
        .map(|pick| {
            let title = words(subject_name(&pick.unit.path));
            let likeness =
                causes(&pick).iter().map(|subject| subject.likeness(&title, &pick.unit.path)).max();
            let nearness = match pick.distance {
                GUESS.. => 0,
                IDLE.. => -50,
                near => 80 / (near as i32 + 1) + 10,
            };
            let score = 2_000 * i32::from(failed_last(&pick))
                + 1_000 * i32::from(pick.causes.contains(&pick.unit.node))
                + 400 * i32::from(pick.was_seen)
                - 300 * i32::from(pick.unit.runs_last);
            (score + likeness.unwrap_or_default() + nearness, pick)
        })
        .collect();
    scored.sort_by_key(|(score, _)| -score);
    for (score, pick) in scored.iter_mut().take(READ) {
        let Some(text) = tree.read(&pick.unit.path) else { continue };
        *score += causes(pick).iter().map(|subject| subject.presence(&text)).max().unwrap_or_default();
    }
    scored.sort_by_key(|(score, _)| -score);
    picks.extend(scored.into_iter().map(|(_, pick)| pick));
}

/// Splits sorted picks into batches: each suite's best few, then each suite's rest.
pub fn batches<'a>(picks: impl IntoIterator<Item = &'a Pick<'a>>) -> Vec<Batch<'a>> {
    let mut first: Vec<Batch<'a>> = Vec::new();
    for pick in picks {
        match first.iter_mut().find(|batch| std::ptr::eq(batch.suite, pick.suite)) {
            Some(batch) => batch.picks.push(pick),
            None => first.push(Batch { suite: pick.suite, picks: vec![pick] }),
        }
    }
    let rest: Vec<_> = (first.iter_mut())
        .filter(|batch| batch.suite.runner.runs_parts() && batch.picks.len() > FIRST_BATCH)
        .map(|batch| Batch { suite: batch.suite, picks: batch.picks.split_off(FIRST_BATCH) })
        .collect();
    first.into_iter().chain(rest).collect()
}

/// What an edit is about.
struct Subject {
    title: Vec<String>,
    directories: Vec<String>,
    /// The definitions that were edited, or the name of a file that has none.
    names: BTreeSet<String>,
}

impl Subject {
    fn of(tree: &Tree, file: FileId) -> Self {
        let path = tree.path(file);
        let before = tree.edits.get(&file).and_then(|edit| edit.before.as_deref()).unwrap_or_default();
        let now = tree.read(path).unwrap_or_default();
        let mut names = edited_definitions(&now, before);
        names.extend(edited_definitions(before, &now));
        if names.is_empty() {
            names.insert(path::stem(path).to_owned());
        }
        Self { title: words(subject_name(path)), directories: words(path::parent(path)), names }
    }

    /// How much a test's `title` and path look like this file's, up to 100.
    fn likeness(&self, title: &[String], test: &str) -> i32 {
        let shared = self.title.iter().filter(|word| title.contains(word)).count();
        let by_name = match shared {
            0 => 0,
            _ if self.title == title => 85,
            _ => 60 * shared / self.title.len().max(title.len()),
        };
        let around = words(test);
        let by_place =
            self.directories.iter().chain(&self.title).filter(|word| around.contains(word)).count();
        (by_name + 5 * by_place.min(3)) as i32
    }

    /// How much of this edit a test's `text` names, up to 70.
    fn presence(&self, text: &str) -> i32 {
        let finds = |name: &&String| {
            memchr::memmem::find_iter(text.as_bytes(), name.as_bytes()).any(|at| {
                !text[..at].ends_with(is_word_character)
                    && !text[at + name.len()..].starts_with(is_word_character)
            })
        };
        match self.names.iter().take(40).filter(finds).count() {
            0 => 0,
            found => (30 + 40 * found / self.names.len().min(40)) as i32,
        }
    }
}

/// The names of the definitions in `text` that hold a line which `other` lacks, and of those around them.
fn edited_definitions(text: &str, other: &str) -> BTreeSet<String> {
    let known: HashSet<&str> = other.lines().collect();
    let mut open: Vec<(usize, &str)> = Vec::new();
    let mut names = BTreeSet::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        if let Some(name) = defined_name(line, indent) {
            open.retain(|(outer, _)| *outer < indent);
            open.push((indent, name));
        }
        if !known.contains(line) {
            names.extend(
                open.iter().filter(|(_, name)| !name.starts_with("__")).map(|(_, name)| (*name).to_owned()),
            );
        }
    }
    names
}

fn defined_name(line: &str, indent: usize) -> Option<&str> {
    let mut words = line.split(|character| !is_word_character(character)).filter(|word| !word.is_empty());
    let keyword = words.by_ref().take(3).find(|word| DEFINING.contains(word))?;
    // An indented `const` is a local variable.
    words.next().filter(|name| name.len() > 2 && (keyword != "const" || indent == 0))
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn subject_name(file: &str) -> &str {
    let telling = |name: &&str| !GENERIC_STEMS.contains(name) && *name != "src";
    [path::stem(file)]
        .into_iter()
        .chain(path::ancestors(file).map(file_name))
        .find(telling)
        .unwrap_or_default()
}

/// The words of a name, in the singular and without those that mark a test.
fn words(name: &str) -> Vec<String> {
    (name.split(|character: char| !character.is_alphanumeric()))
        .map(|word| word.trim_end_matches('s').to_lowercase())
        .filter(|word| !["", "test", "spec", "src", "py"].contains(&word.as_str()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_about_the_definitions_around_it() {
        let before =
            "class Cart:\n    def add(self):\n        return 1\n    def total(self):\n        return 2\n";
        let names = edited_definitions(&before.replace("return 2", "return 3"), before);
        assert_eq!(names, ["Cart", "total"].map(String::from).into());
    }

    #[test]
    fn a_generic_file_goes_by_its_directory() {
        assert_eq!(words(subject_name("src/parsers/index.ts")), words(subject_name("tests/test_parser.py")));
    }
}
