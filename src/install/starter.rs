//! The rules that `init` writes to start from.

use crate::pattern::Wildcard;
use crate::rules::packs;
use crate::rules::test_settings::Mapping;

const TEMPLATE: &str = include_str!("starter.toml");

const GATE_COMMENT: &str =
    "# Before the agent stops, run the tests that its changes can affect. A failure sends it back to work.";
pub const GATE_RULE: &str = "[[rule]]\nid = \"tests\"\non = \"Stop\"\ngate = \"affected-tests\"\n";
pub const COMMAND_GATE_RULE: &str =
    "[[rule]]\nid = \"tests\"\non = \"Stop\"\ngate = { run = \"make test\" }\n";

/// What a project's first rules say about tests.
#[derive(Debug)]
pub enum TestGate {
    /// A gate on the affected tests, with entries for the suites that only a command can run.
    On(Vec<Mapping>),
    /// A comment that shows how to add a gate.
    Example,
}

impl TestGate {
    fn text(&self) -> Result<String, toml::ser::Error> {
        let Self::On(mappings) = self else {
            let rule: String = COMMAND_GATE_RULE.lines().map(|line| format!("# {line}\n")).collect();
            let advice = "# No test runner was found. To send the agent back to work while a command fails:";
            return Ok(format!("\n{advice}\n{rule}"));
        };
        let mut text = format!("\n{GATE_COMMENT}\n{GATE_RULE}");
        for mapping in mappings {
            let mut entry = toml::Table::try_from(mapping)?;
            entry.retain(|_, value| value.as_array().is_none_or(|items| !items.is_empty()));
            text += &format!("\n[[tests.map]]\n{entry}");
        }
        Ok(text)
    }
}

/// A pack that is not on by default, and a file that suggests it.
#[derive(Debug, serde::Serialize)]
pub struct Offer {
    pub pack: &'static str,
    pub about: String,
    pub sign: String,
}

/// The optional packs to suggest, which are those with a `signs` pattern that matches one of `files`.
pub fn offers(files: &[String]) -> Vec<Offer> {
    let optional = packs::all().filter(|(_, header)| !header.default);
    let offer = optional.filter_map(|(pack, header)| {
        let signs: Vec<Wildcard> =
            header.signs.iter().flat_map(|sign| Wildcard::parse(sign)).flatten().collect();
        let is_sign = |name: &&str| signs.iter().any(|sign| sign.matches(name));
        let sign = files.iter().flat_map(|file| path_parts(file)).find(is_sign)?;
        Some(Offer { pack, about: header.about, sign: sign.to_owned() })
    });
    offer.collect()
}

/// The texts that a pack's `signs` are matched against: each name in `path`, and each of its leading parts.
fn path_parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').chain(path.match_indices('/').map(|(slash, _)| &path[..slash])).chain([path])
}

/// A project's first rules.
pub fn for_project(offers: &[Offer], gate: &TestGate) -> Result<String, toml::ser::Error> {
    let mut lines: Vec<String> =
        offers.iter().map(|offer| format!("#   \"{}\": {}\n", offer.pack, offer.about)).collect();
    if !lines.is_empty() {
        lines.insert(0, "# These suit this repository too. Add them to `use`:\n".to_owned());
    }
    Ok(fill(&lines.concat(), &gate.text()?))
}

/// A user's first rules. They have no test gate, since that would run the code of any repository that the user clones.
pub fn for_user() -> String {
    fill("", "")
}

fn fill(offers: &str, gate: &str) -> String {
    TEMPLATE.replace("{offers}", offers).replace("{gate}", gate)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::rules::Layer;

    #[test]
    fn the_starter_uses_exactly_the_default_packs() {
        let starter: toml::Table = for_user().parse().unwrap();
        let used = starter["use"].as_array().unwrap().iter().map(|pack| pack.as_str().unwrap());
        let defaults = packs::all().filter(|(_, header)| header.default).map(|(name, _)| name);
        assert_eq!(used.collect::<BTreeSet<_>>(), defaults.collect());
    }

    #[test]
    fn the_commented_examples_are_valid_rules() {
        let starter = for_project(&[], &TestGate::Example).unwrap();
        let (rules, examples) = starter.split_once("#\n").unwrap();
        let examples: Vec<&str> = examples.lines().map(|line| line.trim_start_matches('#')).collect();
        let layer = Layer::from_text(&format!("{rules}{}", examples.join("\n")), "/project").unwrap();
        assert!(layer.rules().any(|rule| rule.id == "generated"));
    }

    #[test]
    fn a_mapping_is_read_back_as_it_was_given() {
        let run = Some("./gradlew \"a b\" 'c'\n\\".to_owned());
        let mappings = vec![Mapping { paths: vec!["*.java".into()], tests: Vec::new(), run, report: None }];
        let starter = for_project(&[], &TestGate::On(mappings.clone())).unwrap();
        assert_eq!(
            Layer::from_text(&starter, "/project").unwrap().settings().tests.clone().unwrap().map,
            mappings
        );
    }

    #[test]
    fn a_pack_is_offered_for_a_file_or_directory_at_any_depth() {
        let files = ["web/.husky/pre-commit", "src/main.rs"].map(String::from);
        let offers = offers(&files);
        let offered: Vec<_> = offers.iter().map(|offer| (offer.pack, offer.sign.as_str())).collect();
        assert_eq!(offered, [("git-hooks", ".husky")]);
    }
}
