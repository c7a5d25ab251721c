//! Cargo workspaces: packages, their dependents, and inputs from outside a package.

use super::{Files, in_order, selected};
use crate::support::Sandbox;

const TESTED: &str = "#[test] fn works() {}";

/// A workspace of packages, each given by its name, the rest of its manifest, and its `lib.rs`.
pub fn workspace(packages: &[(&str, &str, &str)], more: Files<'_>) -> Sandbox {
    let members: Vec<_> = packages.iter().map(|(name, ..)| name).collect();
    let sandbox = Sandbox::with_files(&[(".gitignore", "target\nCargo.lock")]);
    sandbox.write("Cargo.toml", format!("[workspace]\nresolver = '2'\nmembers = {members:?}"));
    for (name, rest, source) in packages {
        sandbox.write(
            format!("{name}/Cargo.toml"),
            format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n{rest}"),
        );
        sandbox.write(format!("{name}/src/lib.rs"), source);
    }
    more.iter().for_each(|(path, content)| sandbox.write(path, content));
    sandbox.commit_all();
    sandbox
}

/// The packages with a selected target.
#[track_caller]
fn packages(sandbox: &Sandbox, file: &str) -> String {
    selected(sandbox, &[file]).replace("/src/lib.rs", "")
}

#[test]
fn every_kind_of_dependency_is_followed_and_a_dev_dependency_goes_no_further() {
    let sandbox = workspace(
        &[
            ("base", "", TESTED),
            ("build", "[build-dependencies]\nbase.path = '../base'", TESTED),
            ("dev", "[dev-dependencies]\nbase.path = '../base'", TESTED),
            ("optional", "[dependencies]\nbase = { path = '../base', optional = true }", TESTED),
            ("platform", "[target.'cfg(windows)'.dependencies]\nbase.path = '../base'", TESTED),
            ("above_dev", "[dependencies]\ndev.path = '../dev'", TESTED),
            ("above_build", "[dependencies]\nbuild.path = '../build'", TESTED),
        ],
        &[],
    );
    assert_eq!(packages(&sandbox, "base/src/lib.rs"), "above_build base build dev optional platform");
    assert_eq!(in_order(&sandbox, &["base/src/lib.rs"])[0], "base/src/lib.rs");
    assert_eq!(sandbox.git(&["status", "--short", "--ignored"]), "");
}

#[test]
fn a_readme_counts_where_it_is_included() {
    let included = "#![doc = include_str!(\"../../README.md\")]";
    let sandbox = workspace(&[("a", "", included), ("b", "", TESTED)], &[("README.md", ""), ("NEWS.md", "")]);
    assert_eq!(packages(&sandbox, "README.md"), "a");
    assert_eq!(packages(&sandbox, "NEWS.md"), "");
}

#[test]
fn inputs_from_another_package_are_followed() {
    let sandbox = workspace(
        &[
            ("a", "", TESTED),
            (
                "bytes",
                "",
                "const B: &[u8] = include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../a/blob\"));",
            ),
            ("path", "", "#[path = \"../../a/src/shared.rs\"] mod shared;"),
            ("script", "", ""),
        ],
        &[
            ("a/blob", ""),
            ("a/src/shared.rs", ""),
            ("a/proto/x.proto", ""),
            ("script/build.rs", "fn main() { read(\"../a/proto\") }"),
        ],
    );
    assert_eq!(packages(&sandbox, "a/blob"), "a bytes");
    assert_eq!(packages(&sandbox, "a/src/shared.rs"), "a path");
    assert_eq!(packages(&sandbox, "a/proto/x.proto"), "a script");
}

#[test]
fn an_integration_test_and_its_modules_select_that_target_alone() {
    let more = [
        ("a/tests/one.rs", "mod common;"),
        ("a/tests/two.rs", ""),
        ("a/tests/common/mod.rs", ""),
        ("a/tests/input.txt", ""),
    ];
    let sandbox = workspace(&[("a", "", TESTED), ("b", "", TESTED)], &more);
    assert_eq!(selected(&sandbox, &["a/tests/one.rs"]), "a/tests/one.rs");
    assert_eq!(selected(&sandbox, &["a/tests/common/mod.rs"]), "a/tests/one.rs");
    assert_eq!(selected(&sandbox, &["a/tests/input.txt"]), "a/src/lib.rs a/tests/one.rs a/tests/two.rs");
}

#[test]
fn the_workspace_s_own_files_and_a_broken_manifest_select_everything() {
    let sandbox = workspace(
        &[("a", "", TESTED), ("b", "", TESTED)],
        &[(".cargo/config.toml", ""), ("data/x.json", "")],
    );
    for file in ["Cargo.toml", ".cargo/config.toml", "data/x.json"] {
        assert_eq!(packages(&sandbox, file), "a b", "for {file}");
    }
    sandbox.write("a/Cargo.toml", "[broken");
    assert!(selected(&sandbox, &[]).contains("b/src/lib.rs"));
    assert!(sandbox.run(&["affected", "--run"]).failure().contains("a/Cargo.toml"));
}

#[test]
fn only_default_members_are_selected_and_no_excluded_package() {
    let outside = "[package]\nname = 'c'\nversion = '0.1.0'\n[dependencies]\na.path = '../a'";
    let sandbox = workspace(
        &[("a", "", TESTED), ("b", "[dependencies]\na.path = '../a'", TESTED)],
        &[
            ("Cargo.toml", "[workspace]\nmembers = ['a', 'b']\ndefault-members = ['a']\nexclude = ['c']"),
            ("c/Cargo.toml", outside),
            ("c/src/lib.rs", TESTED),
        ],
    );
    assert_eq!(packages(&sandbox, "a/src/lib.rs"), "a");
}

#[test]
fn a_projects_settings_do_not_reach_another_whose_path_ends_alike() {
    let manifest = "[package]\nname = 'demo'\nversion = '0.1.0'\n[workspace]";
    let sandbox = workspace(
        &[("a", "", TESTED)],
        &[("examples/demo/Cargo.toml", manifest), ("examples/demo/src/lib.rs", TESTED)],
    );
    for (key, is_run) in [("demo", false), ("examples/demo", true)] {
        sandbox.write(".rulehook/rules.toml", format!("[tests.project.'{key}']\nenabled = true"));
        assert_eq!(packages(&sandbox, "examples/demo/src/lib.rs").contains("demo"), is_run, "{key}");
    }
}
