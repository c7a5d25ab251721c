//! Uses of a file that imports do not show, and imports that change less than they seem to.

use super::recording::{BABEL, LOADER, learned, selected_by};
use super::{Files, Project};

/// A project in which `_load.test.js` imports `lib.js`, so that no fallback selects `main.test.js`.
fn with_packages(script: &str, files: Files<'_>, packages: Files<'_>) -> Project {
    let project = learned(script, &[BABEL, LOADER, ("lib.js", "")]);
    for (name, text) in packages {
        project.sandbox.write(format!("node_modules/{name}/index.js"), text);
        project.sandbox.write(format!("node_modules/{name}/package.json"), r#"{"main": "index.js"}"#);
    }
    files.iter().for_each(|(name, text)| project.sandbox.write(name, text));
    project.sandbox.commit_all();
    let report = project.affected(&["--all", "--run"]);
    assert_eq!(report["outcome"], "passed", "{report:#}");
    project
}

/// What a new file selects. The file is then removed.
fn selected_by_new(project: &Project, file: &str) -> String {
    project.sandbox.write(file, "1");
    let selected = project.selected();
    std::fs::remove_file(project.sandbox.project.join(file)).unwrap();
    selected
}

const MAIN: (&str, &str) = ("main.test.js", "test('t', () => {})");

#[test]
#[ignore = "needs vitest and jest"]
fn what_a_global_setup_loads_or_lists_through_a_library_is_for_every_test() {
    let migrate = "module.exports = () => {
        for (const name of require('fs').readdirSync('steps')) require(`${process.cwd()}/steps/${name}`)
    }";
    let set_up =
        ("lib.js", "import migrate from 'migrate'\nexport default () => { migrate(); process.env.PORT = 1 }");
    for (script, configuration) in [
        ("jest", ("jest.config.js", "module.exports = { globalSetup: './lib.js' }")),
        ("vitest --globals", ("vitest.config.mjs", "export default { test: { globalSetup: './lib.js' } }")),
    ] {
        let files = [MAIN, set_up, configuration, ("steps/a.js", "exports.version = 1")];
        let project = with_packages(script, &files, &[("migrate", migrate)]);
        assert_eq!(selected_by(&project, "lib.js", "= 1", "= 2"), "main", "{script}");
        assert_eq!(selected_by(&project, "steps/a.js", "1", "2"), "main", "{script}");
        assert!(selected_by_new(&project, "steps/b.js").contains("main"), "{script}");
    }
}

#[test]
#[ignore = "needs vitest and jest"]
fn what_a_library_loads_or_looks_for_counts() {
    let autoload = "require('fs').existsSync('local.json')
        module.exports = (name) => require(`${process.cwd()}/${name}.js`).size";
    let test = ("main.test.js", "import size from 'autoload'\ntest('t', () => { size('l' + 'ib') })");
    for script in ["jest", "vitest --globals"] {
        let project = with_packages(
            script,
            &[test, ("lib.js", "const size = 1\nexports.size = () => size")],
            &[("autoload", autoload)],
        );
        assert_eq!(selected_by(&project, "lib.js", "1", "2"), "main", "{script}");
        assert!(selected_by_new(&project, "local.json").contains("main"), "{script}");
    }
}

#[test]
#[ignore = "needs vitest"]
fn source_that_is_imported_as_text_or_by_node_itself_counts_whole() {
    let importer = ("importer", "module.exports = (name) => import(`file://${process.cwd()}/${name}.mjs`)");
    let files = [
        ("lib.js", "// Licence.\nimport './plain.mjs'\n"),
        ("plain.mjs", "export const size = 1\n"),
        ("raw.test.js", "import text from './lib.js?raw'\ntest('t', () => { text })"),
        ("node.test.js", "import load from 'importer'\ntest('t', () => load('pl' + 'ain'))"),
    ];
    let project = with_packages("vitest --globals", &files, &[importer]);
    assert_eq!(selected_by(&project, "lib.js", "Licence", "None"), "raw");
    assert!(selected_by(&project, "plain.mjs", "1", "2").contains("node"));
}

#[test]
#[ignore = "needs vitest"]
fn a_new_import_matters_to_the_tests_that_did_not_load_its_module() {
    let test = |more: &str| format!("import './app.js'\n{more}\ntest('t', () => {{}})");
    let files = [
        ("app.js", "export const a = 1\nexport const b = 2\n"),
        ("noisy.js", "import { log } from 'logger'\nlog()\nexport const level = 1\n"),
        ("both.test.js", &test("import './noisy.js'")),
        ("one.test.js", &test("")),
        (
            "keys.test.js",
            "import * as app from './app.js'\nimport './noisy.js'\ntest('t', () => { Object.keys(app) })",
        ),
    ];
    let project = with_packages("vitest --globals", &files, &[("logger", "exports.log = () => {}")]);
    for (added, expected) in [
        ("import { level } from './noisy.js'\nconst f = () => level", "one"),
        ("import { log } from 'logger'\nconst f = () => log", "one"),
        ("import './noisy.js'", "both keys one"),
    ] {
        assert_eq!(
            selected_by(&project, "app.js", "export", &format!("{added}\nexport")),
            expected,
            "{added}"
        );
    }
    let (a, b) = ("export const a = 1\n", "export const b = 2\n");
    assert!(selected_by(&project, "app.js", &[a, b].concat(), &[b, a].concat()).contains("keys"));
}
