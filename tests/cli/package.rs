//! The package's manifest and build script.

use std::fs;
use std::path::Path;

#[path = "../../build/build_id.rs"]
mod build_id;

/// Dependencies that are named only to turn on their features.
const FEATURE_ONLY: [&str; 1] = ["libz-sys"];

fn rust_source(roots: &[&str]) -> String {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = roots.iter().flat_map(|root| walkdir::WalkDir::new(package.join(root))).flatten();
    files
        .filter(|file| file.path().extension().is_some_and(|extension| extension == "rs"))
        .map(|file| fs::read_to_string(file.path()).unwrap())
        .collect()
}

#[test]
fn every_dependency_is_used() {
    let manifest: toml::Table = include_str!("../../Cargo.toml").parse().unwrap();
    let platforms = manifest["target"].as_table().unwrap().values();
    let mut sections = vec![
        (&manifest["dependencies"], &["src"][..]),
        (&manifest["build-dependencies"], &["build.rs", "build"]),
        (&manifest["dev-dependencies"], &["src", "tests", "benches"]),
    ];
    sections.extend(platforms.map(|platform| (&platform["dependencies"], &["src"][..])));

    for (dependencies, roots) in sections {
        let source = rust_source(roots);
        for name in dependencies.as_table().unwrap().keys() {
            let is_used = source.contains(&format!("{}::", name.replace('-', "_")));
            assert!(is_used || FEATURE_ONLY.contains(&name.as_str()), "nothing in {roots:?} uses {name}");
        }
    }
}

#[test]
fn any_source_file_changes_the_key_of_the_caches() {
    let package = tempfile::tempdir().unwrap();
    for file in ["src/shell/program.rs", "src/effects.rs", "rules/programs/git.toml", "Cargo.lock"] {
        let path = package.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let [before, after] = ["old", "new"].map(|content| {
            fs::write(&path, content).unwrap();
            build_id::hash_sources(package.path()).unwrap()
        });
        assert_ne!(before, after, "{file}");
    }
}
