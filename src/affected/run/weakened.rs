//! Notices tests that the changes delete or switch off. A suite passes more easily without them.

use std::collections::BTreeSet;

use regex::Regex;

use super::message::listed;
use crate::affected::ecosystems;
use crate::affected::model::survey::Ecosystem;
use crate::affected::model::tree::{EditKind, Tree};
use crate::text::counted;

/// One sentence for each file that lost tests, and one for each that gained skips.
pub fn notices(tree: &Tree) -> Vec<String> {
    ecosystems::ALL.iter().flat_map(|ecosystem| notices_in(tree, ecosystem)).collect()
}

fn notices_in(tree: &Tree, ecosystem: &Ecosystem) -> Vec<String> {
    let edits = tree.edits.iter().map(|(file, edit)| (tree.path(*file), edit));
    let edits: Vec<_> = (edits.filter(|(path, _)| ecosystem.is_source(path)))
        .filter(|(_, edit)| edit.before.is_some() || edit.kind == EditKind::Added)
        .map(|(path, edit)| {
            (path, edit.before.as_deref().unwrap_or_default(), tree.read(path).unwrap_or_default())
        })
        .collect();
    if edits.is_empty() {
        return Vec::new();
    }
    let (Ok(test), Ok(skip)) = (Regex::new(ecosystem.test), Regex::new(ecosystem.skip)) else {
        return Vec::new();
    };

    // A test that moved to another file is not deleted.
    let arrived: BTreeSet<&str> =
        edits.iter().flat_map(|(_, before, now)| &names(&test, now) - &names(&test, before)).collect();
    let mut notices = Vec::new();
    for (path, before, now) in &edits {
        let gone = &(&names(&test, before) - &names(&test, now)) - &arrived;
        if !gone.is_empty() {
            notices.push(format!(
                "{path}: {} deleted or renamed: {}",
                counted(gone.len(), "test"),
                listed(&gone)
            ));
        }
        let skips = skip.find_iter(now).count().saturating_sub(skip.find_iter(before).count());
        if skips > 0 {
            notices.push(format!("{path}: tests are newly skipped, in {}", counted(skips, "place")));
        }
    }
    notices
}

fn names<'a>(test: &Regex, text: &'a str) -> BTreeSet<&'a str> {
    test.captures_iter(text)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ecosystem_knows_its_tests_and_skips() {
        let samples = [
            "@pytest.mark.skip\nasync def test_one():",
            "it.skip('test_one', () => {})",
            "#[tokio::test]\n#[ignore]\nasync fn test_one() {}",
            "func Test_one(t *testing.T) { t.Skip() }",
        ];
        assert_eq!(samples.len(), ecosystems::ALL.len());
        for (ecosystem, sample) in ecosystems::ALL.iter().zip(samples) {
            let found = names(&Regex::new(ecosystem.test).unwrap(), sample);
            assert_eq!(listed(&found).to_lowercase(), "test_one", "{}", ecosystem.name);
            assert!(Regex::new(ecosystem.skip).unwrap().is_match(sample), "{}", ecosystem.name);
        }
    }
}
