//! Puts selected units in the order most likely to show a failure early.
//!
//! Order can't cause a miss, so every heuristic that is only mostly right belongs here.

use std::collections::{BTreeSet, HashMap};

use super::definitions::{self, contains_word, module_name};
use super::model::graph::{GUESSED_DISTANCE, LOAD_ONLY_DISTANCE};
use super::model::path;
use super::model::runner::Suite;
use super::model::tree::{FileId, Tree};
use super::select::Selection;

/// This many of the highest-ranked units are read, to see whether they mention what was edited.
const MAX_READ_UNITS: usize = 100;

/// Past this many edits, their names are not compared with the tests'.
const MAX_EDITS: usize = 50;

/// Units that run in one process.
#[derive(Debug)]
pub struct Batch<'a> {
    pub suite: &'a Suite,
    pub selections: Vec<&'a Selection<'a>>,
}

/// Sorts `selections`. `failed_last` tells the units that failed when they last ran.
pub fn sort(selections: &mut Vec<Selection<'_>>, tree: &Tree, failed_last: impl Fn(&Selection<'_>) -> bool) {
    let edited = tree.edits.keys().take(MAX_EDITS);
    let topics: HashMap<FileId, EditTopic> = edited.map(|file| (*file, EditTopic::of(tree, *file))).collect();
    let causes = |selection: &Selection<'_>| {
        selection.causes.iter().filter_map(|file| topics.get(file)).collect::<Vec<_>>()
    };

    let mut scored: Vec<(i32, Selection<'_>)> = (selections.drain(..))
        .map(|selection| {
            let title = words(module_name(&selection.unit.path));
            let name_similarity = causes(&selection)
                .iter()
                .map(|topic| topic.name_similarity(&title, &selection.unit.path))
                .max();
            let proximity = match selection.distance {
                GUESSED_DISTANCE.. => 0,
                LOAD_ONLY_DISTANCE.. => -50,
                near => 80 / (near as i32 + 1) + 10,
            };
            let score = 2_000 * i32::from(failed_last(&selection))
                + 1_000 * i32::from(selection.causes.contains(&selection.unit.node))
                + 400 * i32::from(selection.was_seen)
                - 300 * i32::from(selection.unit.runs_last);
            (score + name_similarity.unwrap_or_default() + proximity, selection)
        })
        .collect();
    scored.sort_by_key(|(score, _)| -score);
    for (score, selection) in scored.iter_mut().take(MAX_READ_UNITS) {
        let Some(text) = tree.read(&selection.unit.path) else { continue };
        *score += causes(selection).iter().map(|topic| topic.mentions_in(&text)).max().unwrap_or_default();
    }
    scored.sort_by_key(|(score, _)| -score);
    selections.extend(scored.into_iter().map(|(_, selection)| selection));
}

/// Groups sorted selections by suite, so that each runner starts once.
pub fn batches<'a>(selections: impl IntoIterator<Item = &'a Selection<'a>>) -> Vec<Batch<'a>> {
    let mut batches: Vec<Batch<'a>> = Vec::new();
    for selection in selections {
        match batches.iter_mut().find(|batch| batch.suite.is(selection.suite)) {
            Some(batch) => batch.selections.push(selection),
            None => batches.push(Batch { suite: selection.suite, selections: vec![selection] }),
        }
    }
    batches
}

/// What an edit is about.
struct EditTopic {
    title: Vec<String>,
    directories: Vec<String>,
    /// The definitions that were edited, or the name of a file that has none.
    names: BTreeSet<String>,
}

impl EditTopic {
    fn of(tree: &Tree, file: FileId) -> Self {
        let path = tree.path(file);
        let before = tree.edits.get(&file).and_then(|edit| edit.before.as_deref()).unwrap_or_default();
        let now = tree.read(path).unwrap_or_default();
        let mut names = definitions::edited(&now, before);
        names.extend(definitions::edited(before, &now));
        if names.is_empty() {
            names.insert(path::stem(path).to_owned());
        }
        Self { title: words(module_name(path)), directories: words(path::parent(path)), names }
    }

    /// A score of up to 100 for how much a test's `title` and path resemble the edited file's.
    fn name_similarity(&self, title: &[String], test: &str) -> i32 {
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

    /// A score of up to 70 for how many of the edited definitions a test's `text` mentions.
    fn mentions_in(&self, text: &str) -> i32 {
        let finds = |name: &&String| contains_word(text, name);
        match self.names.iter().take(40).filter(finds).count() {
            0 => 0,
            found => (30 + 40 * found / self.names.len().min(40)) as i32,
        }
    }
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
    fn a_generic_file_goes_by_its_directory() {
        assert_eq!(words(module_name("src/parsers/index.ts")), words(module_name("tests/test_parser.py")));
    }
}
