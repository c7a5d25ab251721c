//! The docs say what the code does.

use std::fs;
use std::path::{Path, PathBuf};

use rulehook::rules::raw::{self, field_names};

use crate::support::Sandbox;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn page(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap().replace("\r\n", "\n")
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let files = [".", "docs", "docs/guide", "docs/internals", "docs/reference"]
        .into_iter()
        .flat_map(|directory| fs::read_dir(root().join(directory)).unwrap());
    let paths = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.map(|path| (path.clone(), page(path)))
}

#[test]
fn every_toml_block_passes_check() {
    let sandbox = Sandbox::new();
    for (path, text) in pages() {
        for block in text.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            sandbox.write(".rulehook/rules.toml", block);
            let ran = sandbox.run(&["check"]);
            assert_eq!(ran.code, Some(0), "{}:\n{block}\n{}", path.display(), ran.stdout);
        }
    }
}

#[test]
fn every_link_leads_to_a_file() {
    for (path, text) in pages() {
        let prose: String = text.split('`').step_by(2).collect();
        for link in prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(
                link.contains("://") || path.parent().unwrap().join(link).exists(),
                "{}: {link}",
                path.display()
            );
        }
    }
}

#[test]
fn the_reference_names_every_key() {
    let reference = page("docs/reference/rules.md");
    for key in [field_names::<raw::Conditions>(), field_names::<raw::ActionKeys>()].concat() {
        assert!(reference.contains(&format!("`{key}`")), "{key}");
    }
}

#[test]
fn the_commands_page_names_every_command() {
    let commands = page("docs/commands.md");
    let help = Sandbox::new().run(&["--help"]).success();
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    for name in listed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !matches!(*name, "" | "help"))
    {
        assert!(commands.contains(&format!("`{name}")), "{name}");
    }
}
