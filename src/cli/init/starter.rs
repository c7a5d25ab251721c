//! The rules that `init` writes to start from.

use crate::pattern::Wildcard;
use crate::rules::packs;

const TEMPLATE: &str = include_str!("starter.toml");

const GATE: &str = r#"
# Before the agent stops, run the tests that its changes can affect. A failure sends it back to work.
[[rule]]
id = "tests"
on = "Stop"
gate = "affected-tests"
"#;

/// A pack that is not on by default, and a file that speaks for it.
#[derive(Debug, serde::Serialize)]
pub struct Offer {
    pub pack: &'static str,
    pub about: String,
    pub sign: String,
}

/// The packs whose signs are among `files`.
pub fn offers(files: &[String]) -> Vec<Offer> {
    let optional = packs::all().filter(|(_, header)| !header.default);
    let offer = optional.filter_map(|(pack, header)| {
        let signs: Vec<Wildcard> =
            header.signs.iter().flat_map(|sign| Wildcard::parse(sign)).flatten().collect();
        let is_sign = |name: &&str| signs.iter().any(|sign| sign.matches(name));
        let sign = files.iter().flat_map(|file| stretches(file)).find(is_sign)?;
        Some(Offer { pack, about: header.about, sign: sign.to_owned() })
    });
    offer.collect()
}

/// What a sign may match: each name in a path, and each of its leading parts.
fn stretches(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').chain(path.match_indices('/').map(|(slash, _)| &path[..slash])).chain([path])
}

/// A project's first rules.
pub fn for_project(offers: &[Offer]) -> String {
    let mut lines: Vec<String> =
        offers.iter().map(|offer| format!("#   \"{}\": {}\n", offer.pack, offer.about)).collect();
    if !lines.is_empty() {
        lines.insert(0, "# These suit this repository too. Add them to `use`:\n".to_owned());
    }
    fill(&lines.concat(), GATE)
}

/// A user's first rules. They have no test gate, which would run the code of any clone.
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
        let starter = for_project(&[]);
        let (rules, examples) = starter.split_once("#\n").unwrap();
        let examples: Vec<&str> = examples.lines().map(|line| line.trim_start_matches('#')).collect();
        let layer = Layer::from_text(&format!("{rules}{}", examples.join("\n")), "/project").unwrap();
        assert!(layer.rules().any(|rule| rule.id == "generated"));
    }

    #[test]
    fn a_pack_is_offered_for_a_file_or_directory_at_any_depth() {
        let files = ["api/migrations/0001.py", "deploy/Dockerfile", "src/main.rs"].map(String::from);
        let offers = offers(&files);
        let offered: Vec<_> = offers.iter().map(|offer| (offer.pack, offer.sign.as_str())).collect();
        assert_eq!(offered, [("containers", "Dockerfile"), ("database", "migrations")]);
    }
}
