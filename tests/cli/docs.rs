//! The docs say what the code does.

mod examples;

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

use crate::support::{Sandbox, repository_path};

fn page(path: impl AsRef<Path>) -> String {
    fs::read_to_string(repository_path(path)).unwrap().replace("\r\n", "\n")
}

/// The path and text of each page, at the top of the repository and under `docs`.
fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let top = WalkDir::new(repository_path("")).max_depth(1).into_iter();
    top.chain(WalkDir::new(repository_path("docs")))
        .map(|file| file.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| (path.clone(), page(path)))
}

/// The anchors that GitHub gives to the headings of a page.
fn anchors(text: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for line in text.split("```").step_by(2).flat_map(str::lines).filter(|line| line.starts_with('#')) {
        let mut anchor = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
        anchors.push(anchor);
    }
    anchors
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
fn every_link_leads_to_a_file_or_a_heading() {
    let code = Regex::new(r"(?s)```.*?```|`[^`]*`").unwrap();
    let link = Regex::new(r"\]\(([^)#:]*)#?([^):]*)\)").unwrap();
    let mut broken = Vec::new();
    for (path, text) in pages() {
        for (whole, [file, anchor]) in link.captures_iter(&code.replace_all(&text, "")).map(|it| it.extract())
        {
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&page(target)).contains(&anchor.into())) {
                broken.push(format!("{}: {whole}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
