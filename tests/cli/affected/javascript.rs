//! JavaScript and TypeScript: resolving, barrels, and what runners load without an import.

use super::{Files, check, in_order, selected};
use crate::support::Sandbox;

const VITEST: (&str, &str) = (
    "package.json",
    r##"{"name": "lib", "scripts": {"test": "vitest"},
    "exports": {".": "./src/index.ts", "./extra": "./src/more.ts"}, "imports": {"#own/*": "./src/own/*.ts"}}"##,
);
const A: &str = "a.test.ts";
const BOTH: &str = "a.test.ts b.test.ts";

/// Checks that each of `inputs` selects `a.test.ts` and not a test that has nothing to do with it.
#[track_caller]
fn reach_only_a(files: Files<'_>, inputs: &[&str]) {
    let empty: Vec<_> = inputs.iter().chain(&["b.test.ts"]).map(|file| (*file, "")).collect();
    check(
        &[&[VITEST][..], &empty, files].concat(),
        &inputs.iter().map(|file| (*file, A)).collect::<Vec<_>>(),
    );
}

const BARREL: Files<'_> = &[
    VITEST,
    ("src/index.ts", "export * from './a'\nexport { b as bee } from './b'"),
    ("src/a.ts", "export const LIMIT = 1\nexport function a() { return 10 }"),
    ("src/b.ts", "export const b = () => 20"),
    (A, "import { a } from './src'\na()"),
    ("b.test.ts", "import { bee } from './src'\nbee()"),
];

/// What is selected once the barrel project, with `more`, has `from` replaced in `src/a.ts`.
#[track_caller]
fn after_edit(more: Files<'_>, from: &str, to: &str) -> String {
    let sandbox = Sandbox::with_files(&[BARREL, more].concat());
    sandbox.replace("src/a.ts", from, to);
    selected(&sandbox, &[])
}

#[test]
fn an_edit_inside_a_function_selects_by_name_through_a_barrel() {
    assert_eq!(after_edit(&[], "10", "11"), A);
}

#[test]
fn any_other_edit_selects_all_that_load_the_file() {
    for (from, to) in [
        ("= 1", "= 2"),
        ("function a", "function c"),
        ("10 }", "10"),
        ("export const", "import 'x'\nexport const"),
    ] {
        assert_eq!(after_edit(&[], from, to), BOTH, "{to}");
    }
}

#[test]
fn a_deletion_behind_a_barrel_selects_all_that_load_it() {
    let sandbox = Sandbox::with_files(&[BARREL, &[("c.test.ts", "")]].concat());
    sandbox.git(&["rm", "--quiet", "src/a.ts"]);
    assert_eq!(selected(&sandbox, &[]), BOTH);
}

#[test]
fn a_function_that_runs_while_a_barrel_loads_selects_all_that_load_it() {
    for eager in [
        "import { a } from './a'\nexport const c = a()",
        "import { a } from './a'\nconst make = () => a()\nexport const c = make()",
        "import { a } from './a'\nglobalThis.hook = a",
    ] {
        let more = [
            ("src/c.ts", eager),
            ("src/index.ts", "export * from './a'\nexport * from './c'\nexport { b as bee } from './b'"),
        ];
        assert_eq!(after_edit(&more, "10", "11"), BOTH, "{eager}");
    }
}

#[test]
fn names_are_followed_through_namespaces_and_local_reexports() {
    let index = ("src/index.ts", "import { a } from './a'\nexport { a }\nexport * as all from './all'");
    let all = ("src/all.ts", "export * from './a'\nexport * from './b'");
    for (test, expected) in [
        ("import * as lib from './src'\nlib.all.b()", BOTH),
        ("import { all } from './src'\nall.b()", A),
        ("import * as all from './src/all'\nall.b()", A),
        ("import * as all from './src/all'\nObject.values(all)", BOTH),
        ("const { b } = await import('./src/all')", BOTH),
        ("const { b } = require('./src/all')", BOTH),
    ] {
        assert_eq!(after_edit(&[index, all, ("b.test.ts", test)], "10", "11"), expected, "{test}");
    }
}

#[test]
fn tsconfig_paths_resolve_through_extends_and_references() {
    let files = [
        ("tsconfig.json", r#"{"files": [], "references": [{"path": "./tsconfig.app.json"}]}"#),
        ("tsconfig.app.json", r#"{"extends": "./tsconfig.base.json", "include": ["**/*"]} // comment"#),
        ("tsconfig.base.json", r#"{"compilerOptions": {"paths": {"shared": ["./deep/down/there.ts"]}}}"#),
        (A, "import 'shared'"),
    ];
    reach_only_a(&files, &["deep/down/there.ts"]);
}

#[test]
fn exports_imports_and_compiled_extensions_resolve() {
    let test = "import 'lib'\nimport 'lib/extra'\nimport '#own/x'\nimport './src/typed.js'";
    reach_only_a(&[(A, test)], &["src/index.ts", "src/more.ts", "src/own/x.ts", "src/typed.ts"]);
}

#[test]
fn the_aliases_of_vite_and_jest_resolve() {
    let vite = "export default { resolve: { alias: { ui: path.resolve(__dirname, 'x', 'y') } }, \
                test: { alias: [{ find: /^react$/, replacement: './z/shim.ts' }] } }";
    reach_only_a(
        &[("vitest.config.ts", vite), (A, "import 'ui/button'\nimport 'react'")],
        &["x/y/button.ts", "z/shim.ts"],
    );
    let jest =
        r#"{"scripts": {"test": "jest"}, "jest": {"moduleNameMapper": {"^ui/(.*)$": "<rootDir>/x/y/$1"}}}"#;
    reach_only_a(&[("package.json", jest), (A, "import 'ui/button'")], &["x/y/button.ts"]);
}

#[test]
fn an_alias_that_cannot_be_read_is_guessed_or_may_be_anything() {
    reach_only_a(&[(A, "import '@/parts/x'")], &["src/parts/x.ts"]);
    check(
        &[VITEST, (A, "import '$odd/name'"), ("b.test.ts", "import './x'"), ("x.ts", "")],
        &[("x.ts", BOTH)],
    );
}

const WORKSPACE: Files<'_> = &[
    (".gitignore", "dist\nnode_modules"),
    ("package.json", r#"{"workspaces": ["*"], "scripts": {"test": "turbo run test"}}"#),
    ("package-lock.json", ""),
    ("core/package.json", r#"{"name": "@x/core", "main": "dist/index.js", "scripts": {"test": "vitest"}}"#),
    ("core/src/index.ts", "export const one = () => 1"),
    ("core/core.test.ts", "import { one } from './src'\none()"),
    ("app/package.json", r#"{"name": "app", "scripts": {"test": "jest"}}"#),
    ("app/app.test.ts", "import { one } from '@x/core'\none()"),
    ("app/other.test.ts", ""),
];

#[test]
fn a_workspace_package_leads_to_its_source_even_if_it_resolves_to_built_output() {
    let sandbox = Sandbox::with_files(WORKSPACE);
    let expected = "app/app.test.ts core/core.test.ts";
    assert_eq!(selected(&sandbox, &["core/src/index.ts"]), expected);
    sandbox.write("core/dist/index.js", "");
    sandbox.write("node_modules/@x/.keep", "");
    #[cfg(unix)]
    std::os::unix::fs::symlink("../../core", sandbox.project.join("node_modules/@x/core")).unwrap();
    assert_eq!(selected(&sandbox, &["core/src/index.ts"]), expected);
    assert_eq!(selected(&sandbox, &["core/package.json"]), expected);
    assert_eq!(
        selected(&sandbox, &["package-lock.json"]),
        "app/app.test.ts app/other.test.ts core/core.test.ts"
    );
}

#[test]
fn setup_files_and_their_imports_serve_every_test() {
    let config = "export default { test: { setupFiles: ['./setup'], globalSetup: 'global.ts', coverage: { include: ['x.ts'] } } }";
    check(
        &[
            VITEST,
            ("vitest.config.ts", config),
            ("setup.ts", "import { h } from './helper'\nh()"),
            ("global.ts", "import { g } from './other'\nexport default () => g()"),
            ("helper.ts", "export const h = () => 1"),
            ("other.ts", "export const g = () => 1"),
            ("x.ts", ""),
            (A, "import { h } from './helper'\nimport { g } from './other'\nimport './x'\nh(g())"),
            ("b.test.ts", ""),
        ],
        &[("helper.ts", BOTH), ("other.ts", BOTH), ("x.ts", A)],
    );
}

#[test]
fn mocks_are_edges() {
    reach_only_a(
        &[(A, "vi.mock('./src/db')\njest.requireActual('./src/real')")],
        &["src/db.ts", "src/__mocks__/db.ts", "src/real.ts"],
    );
}

#[test]
fn every_way_of_loading_is_an_edge() {
    let test = "import './effect'\nrequire('./old')\nimport('./lazy')\nimport(`./kinds/${k}.ts`)\n\
                import.meta.glob('./pages/*.ts')\nnew URL('./worker.ts', import.meta.url)\nimport e = require('./equal')";
    reach_only_a(
        &[(A, test)],
        &["effect.ts", "old.js", "lazy.ts", "kinds/a.ts", "pages/a.ts", "worker.ts", "equal.ts"],
    );
}

#[test]
fn an_import_of_a_constant_loads_only_that() {
    let other = ("b.test.ts", "const name = 'cloud:workers'\nimport(name)");
    let files = [VITEST, (A, "const name = './lazy'\nimport(name)"), other, ("lazy.ts", "")];
    check(&files, &[("lazy.ts", A)]);
}

#[test]
fn the_setup_file_of_one_project_serves_only_its_tests() {
    let project = "module.exports = { setupFiles: ['<rootDir>/setup.js'] }";
    let files = [
        ("package.json", r#"{"workspaces": ["*"], "scripts": {"test": "jest"}}"#),
        ("jest.config.js", "module.exports = { projects: ['<rootDir>/*/jest.config.js'] }"),
        ("one/package.json", r#"{"name": "one"}"#),
        ("one/jest.config.js", project),
        ("one/setup.js", ""),
        ("one/a.test.js", ""),
        ("two/package.json", r#"{"name": "two"}"#),
        ("two/jest.config.js", project),
        ("two/setup.js", ""),
        ("two/b.test.js", ""),
    ];
    check(&files, &[("one/setup.js", "one/a.test.js"), ("two/setup.js", "two/b.test.js")]);
}

#[test]
fn a_new_file_can_match_a_glob() {
    let sandbox = Sandbox::with_files(&[
        VITEST,
        (A, "import.meta.glob('./pages/*.ts')"),
        ("pages/a.ts", ""),
        ("b.test.ts", ""),
    ]);
    sandbox.write("pages/new.ts", "");
    assert_eq!(selected(&sandbox, &[]), A);
}

#[test]
fn snapshots_data_styles_and_components_are_edges() {
    let files = [
        (
            A,
            "import d from './d.json'\nimport './s.css?inline'\nimport V from './V.vue'\nimport S from './S.svelte'",
        ),
        ("V.vue", "<template><p/></template><script setup lang='ts'>import { v } from './v'</script>"),
        ("S.svelte", "<script>import { s } from './s'</script><p>{s()}</p>"),
    ];
    reach_only_a(&files, &["d.json", "s.css", "v.ts", "s.ts", "__snapshots__/a.test.ts.snap"]);
}

#[test]
fn type_only_imports_count_if_the_runner_checks_types() {
    let files =
        [("x.ts", "export type X = 1"), (A, "import './x'"), ("b.test.ts", "import type { X } from './x'")];
    check(&[&[VITEST][..], &files].concat(), &[("x.ts", A)]);
    check(
        &[&[("package.json", r#"{"jest": {"preset": "ts-jest"}}"#)][..], &files].concat(),
        &[("x.ts", BOTH)],
    );
}

#[test]
fn a_test_that_calls_a_bundler_or_a_program_or_lists_sources_may_use_anything() {
    for test in
        ["import { build } from 'esbuild'", "import cp from 'node:child_process'", "fs.readdirSync(src)"]
    {
        assert_eq!(after_edit(&[("b.test.ts", test)], "10", "11"), BOTH, "{test}");
    }
}

#[test]
fn the_configuration_or_the_script_says_which_files_are_tests() {
    let files = ["checks/a.ts", "checks/old/b.ts", "c.test.ts"].map(|file| (file, ""));
    for configuration in [
        (
            "vitest.config.ts",
            "export default { test: { include: ['checks/**/*.ts'], exclude: ['checks/old'] } }",
        ),
        (
            "jest.config.js",
            "module.exports = { testRegex: '/checks/', testPathIgnorePatterns: ['<rootDir>/checks/old'] }",
        ),
        ("package.json", r#"{"scripts": {"test": "node --import tsx --test checks/*.ts"}}"#),
    ] {
        let sandbox = Sandbox::with_files(&[&files[..], &[("package.json", "{}"), configuration]].concat());
        assert_eq!(selected(&sandbox, &["--all"]), "checks/a.ts", "{}", configuration.0);
    }
}

#[test]
fn a_setting_that_is_not_surely_about_tests_rules_none_out() {
    for settings in [
        "export default { test: { include: [...configDefaults.include, 'checks/*.ts'] } }",
        "const report = { include: ['checks/*.ts'], exclude: ['*.test.ts'] }",
        "export default { test: { exclude: process.env.QUICK ? ['*.test.ts'] : [] } }",
    ] {
        let sandbox =
            Sandbox::with_files(&[VITEST, ("vitest.config.ts", settings), ("checks/x.ts", ""), (A, "")]);
        assert!(selected(&sandbox, &["--all"]).contains(A), "{settings}");
    }
}

#[test]
fn a_member_without_configuration_takes_its_workspace_s() {
    let shared = [
        ("vitest.config.ts", "export default { test: { setupFiles: './core/src/index.ts' } }"),
        ("app/package.json", r#"{"name": "app", "scripts": {"test": "vitest"}}"#),
    ];
    check(
        &[WORKSPACE, &shared].concat(),
        &[("core/src/index.ts", "app/app.test.ts app/other.test.ts core/core.test.ts")],
    );
}

#[test]
fn type_tests_are_selected_by_name_like_any_other() {
    let more = [
        ("vitest.config.ts", "export default { test: { typecheck: { enabled: true } } }"),
        ("a.test-d.ts", "import type { a } from './src'\nexpectTypeOf<typeof a>()"),
        ("b.test-d.ts", "import { bee } from './src'\nexpectTypeOf(bee())"),
    ];
    assert_eq!(after_edit(&more, "10", "11"), "a.test-d.ts a.test.ts");
}

#[test]
fn tests_that_call_a_file_run_before_those_that_only_load_it() {
    let more = [
        ("src/b.ts", "import { a } from './a'\nexport const b = () => a()"),
        ("0.test.ts", "import './src' // LIMIT"),
        (A, ""),
    ];
    let sandbox = Sandbox::with_files(&[BARREL, &more].concat());

    sandbox.replace("src/a.ts", "= 1", "= 2");
    assert_eq!(in_order(&sandbox, &[]), ["b.test.ts", "0.test.ts"]);
}

#[test]
fn only_what_the_root_script_reaches_is_a_suite() {
    let member = r#"{"scripts": {"test": "jest", "test:e2e": "playwright test"}}"#;
    let members = ["packages/a", "packages/b", "examples/c", "site"];
    let paths = members.map(|it| [format!("{it}/package.json"), format!("{it}/x.test.js")]);
    let files: Vec<_> =
        paths.iter().flat_map(|[manifest, test]| [(&**manifest, member), (&**test, "")]).collect();
    for (script, expected) in [
        ("npm test --workspaces", "packages/a/x.test.js packages/b/x.test.js"),
        ("tsc -b && npm test --workspaces", "packages/a/x.test.js packages/b/x.test.js"),
        ("npm test -w packages/b", "packages/b/x.test.js"),
        ("tsc -b && cd packages/a && npm test", "packages/a/x.test.js"),
    ] {
        let root = format!(r#"{{"workspaces": ["packages/*"], "scripts": {{"test": "{script}"}}}}"#);
        let sandbox = Sandbox::with_files(&[&files[..], &[("package.json", &root)]].concat());
        assert_eq!(selected(&sandbox, &["--all"]), expected, "{script}");
        sandbox.write("site/new.js", "");
        assert!(sandbox.run(&["affected", "--json"]).success().contains("site/ changed"), "{script}");
    }
}

#[test]
fn a_script_that_runs_no_tests_is_no_suite() {
    for script in ["true", "echo none && exit 1", "tsc --noEmit"] {
        let manifest = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
        assert_eq!(
            selected(&Sandbox::with_files(&[("package.json", &manifest), (A, "")]), &["--all"]),
            "",
            "{script}"
        );
    }
}

#[test]
fn a_source_selects_the_tests_of_its_checked_in_build() {
    let files = [
        ("package.json", r#"{"scripts": {"pretest": "babel src -d lib", "test": "jest"}}"#),
        ("src/x.js", ""),
        ("lib/x.js", ""),
        (A, "import './src/x'"),
        ("b.test.ts", "import './lib/x'"),
    ];
    check(&files, &[("src/x.js", BOTH)]);
}

#[test]
fn mocha_s_required_files_serve_every_test_and_are_none_themselves() {
    let files = [
        ("package.json", r#"{"scripts": {"test": "mocha"}}"#),
        (".mocharc.yml", "require:\n  - test/env.js\n"),
        ("test/env.js", ""),
        ("test/a.js", "require('./env')\nit('a', () => {})"),
        ("test/b.js", "describe('b', () => {})"),
    ];
    check(&files, &[("test/env.js", "test/a.js test/b.js")]);
}

#[test]
fn a_build_script_that_no_test_runs_ties_no_packages_together() {
    check(
        &[
            ("package.json", r#"{"workspaces": ["one", "two"], "scripts": {"test": "vitest"}}"#),
            ("scripts/bundle.mjs", "import { rollup } from 'rollup'\nexport const bundle = () => rollup()"),
            ("one/package.json", r#"{"name": "one"}"#),
            ("one/rollup.config.mjs", "import { bundle } from '../scripts/bundle.mjs'\nbundle()"),
            ("one/a.test.ts", "import './dist/index.js'"),
            ("two/package.json", r#"{"name": "two"}"#),
            ("two/b.ts", "export const b = 1"),
            ("two/b.test.ts", "import { b } from './b'\nb"),
        ],
        &[("two/b.ts", "two/b.test.ts")],
    );
}
