//! What an edit to a manifest or a lockfile selects.

use super::selected;
use crate::support::Sandbox;

const PYPROJECT: &str = "[project]\nname = 'shop'\nversion = '1.0'\ndependencies = ['httpx>=1', 'psycopg']\n\
                         [tool.ruff]\nline-length = 90\n[tool.pytest.ini_options]\naddopts = '-q'\n";
const UV_LOCK: &str = "[[package]]\nname = 'shop'\nversion = '1.0'\ndependencies = [{ name = 'httpx' }]\n\
                       [[package]]\nname = 'httpx'\nversion = '2.0'\ndependencies = [{ name = 'h11' }]\n\
                       [[package]]\nname = 'h11'\nversion = '3.0'\n\
                       [[package]]\nname = 'psycopg'\nversion = '4.0'\n\
                       [[package]]\nname = 'pytest'\nversion = '5.0'\n\
                       [[package]]\nname = 'mypy'\nversion = '6.0'\ndependencies = [{ name = 'librt' }]\n\
                       [[package]]\nname = 'librt'\nversion = '7.0'\n";

#[track_caller]
fn check(files: &[(&str, &str)], edits: &[(&str, &str, &str, &str)]) {
    let sandbox = Sandbox::with_files(files);
    for (file, from, to, expected) in edits {
        sandbox.replace(file, from, to);
        assert_eq!(selected(&sandbox, &[]), *expected, "{from} to {to} in {file}");
        sandbox.git(&["checkout", "--quiet", "."]);
    }
}

#[test]
fn a_python_manifest_selects_what_uses_the_change() {
    let (client, all) = ("tests/test_client.py", "tests/test_cart.py tests/test_client.py");
    check(
        &[
            ("pyproject.toml", PYPROJECT),
            ("uv.lock", UV_LOCK),
            ("mkdocs.yml", "site_name: Shop"),
            ("client.py", "import httpx"),
            (client, "import client\ndef test_it(): pass"),
            ("tests/test_cart.py", "def test_it(): pass"),
        ],
        &[
            ("pyproject.toml", "'1.0'", "'1.1' # released", ""),
            ("mkdocs.yml", "Shop", "Store", ""),
            ("pyproject.toml", "90", "100", ""),
            ("pyproject.toml", "httpx>=1", "httpx>=2", client),
            ("pyproject.toml", "'psycopg'", "'psycopg>3'", all),
            ("pyproject.toml", "-q", "-q -W error", all),
            ("pyproject.toml", "[tool.ruff]", "[tool.ruff", all),
            ("uv.lock", "'1.0'", "'1.1'", ""),
            ("uv.lock", "'3.0'", "'3.1'", client),
            ("uv.lock", "'5.0'", "'5.1'", all),
            ("uv.lock", "'7.0'", "'7.1'", ""),
        ],
    );
}

#[test]
fn a_javascript_manifest_selects_what_uses_the_change() {
    let manifest = r#"{"name": "shop", "version": "1.0.0", "files": ["dist"], "type": "commonjs",
        "scripts": {"test": "prettier -c . && npm run types && node --test", "types": "tsc", "docs": "typedoc"},
        "exports": {"import": "./dist/a.mjs", "default": "./dist/a.js"},
        "dependencies": {"qs": "^2.0.0"}, "devDependencies": {"eslint": "^3.0.0", "prettier": "^4.0.0"}}"#;
    let lock = r#"{"packages": {"": {"version": "1.0.0"}, "node_modules/eslint": {}, "node_modules/side": {"version": "5.0.0"},
        "node_modules/qs": {"dependencies": {"side": "*"}}}}"#;
    let all = "cart.test.js name.test.js query.test.js test/root.js version.test.js";
    check(
        &[
            ("package.json", manifest),
            ("package-lock.json", lock),
            ("query.test.js", "require('qs')"),
            ("version.test.js", "require('./package.json')"),
            ("cart.test.js", "run('yarn', ['docs'])"),
            ("name.test.js", "require('shop')"),
            ("test/root.js", "require('..')"),
            ("a.js", ""),
        ],
        &[
            ("package.json", "1.0.0", "1.1.0", "version.test.js"),
            ("package.json", "^2.0.0", "^2.1.0", "query.test.js version.test.js"),
            ("package.json", "^3.0.0", "^3.1.0", "version.test.js"),
            ("package.json", "^4.0.0", "^4.1.0", all),
            (
                "package.json",
                r#""import": "./dist/a.mjs", "default": "./dist/a.js""#,
                r#""default": "./dist/a.js", "import": "./dist/a.mjs""#,
                "name.test.js test/root.js version.test.js",
            ),
            ("package.json", "./dist/a.js", "./a.js", all),
            ("package.json", "[\"dist\"]", "[\"lib\"]", "version.test.js"),
            ("package.json", "typedoc", "typedoc --out site", "cart.test.js version.test.js"),
            ("package.json", "\"tsc\"", "\"tsc --strict\"", all),
            ("package.json", "\"docs\"", "\"pretest\"", all),
            ("package.json", "commonjs", "module", all),
            ("package-lock.json", "1.0.0", "1.1.0", ""),
            ("package-lock.json", "5.0.0", "5.1.0", "query.test.js"),
        ],
    );
}

/// Each has `odd`, which needs `@kit/number` 6, and `@kit/number` 7 under the name `num`, which needs `deep`.
const LOCKFILES: &[(&str, &str)] = &[
    (
        "pnpm-lock.yaml",
        "lockfileVersion: '9.0'\nimporters:\n  .:\n    dependencies:\n\
         \x20     num: {specifier: 'npm:@kit/number@7', version: '@kit/number@7.0.0'}\n\
         \x20     odd: {specifier: ^3, version: 3.0.0(peer@1.0.0)}\n\
         packages:\n  '@kit/number@6.0.0': {}\n  '@kit/number@7.0.0': {}\n  odd@3.0.0: {}\n  jest@9.0.0: {}\n\
         \x20 deep@8.0.0: {resolution: {integrity: sha512-old}}\n\
         snapshots:\n  '@kit/number@7.0.0': {dependencies: {deep: 8.0.0}}\n\
         \x20 odd@3.0.0(peer@1.0.0): {dependencies: {'@kit/number': 6.0.0}}\n",
    ),
    (
        "pnpm-lock.yaml",
        "lockfileVersion: '6.0'\ndependencies:\n\
         \x20 num: {specifier: 'npm:@kit/number@7', version: /@kit/number@7.0.0}\n  odd: {specifier: ^3, version: 3.0.0}\n\
         packages:\n  /@kit/number@6.0.0: {}\n  /@kit/number@7.0.0: {dependencies: {deep: 8.0.0}}\n  /jest@9.0.0: {}\n\
         \x20 /deep@8.0.0: {resolution: {integrity: sha512-old}}\n\
         \x20 /odd@3.0.0: {dependencies: {'@kit/number': 6.0.0}}\n",
    ),
    (
        "yarn.lock",
        "# Generated\n__metadata:\n  version: 8\n\"@kit/number@npm:^6, @kit/number@npm:6\":\n  version: 6.0.0\n\
         \"deep@npm:^8\":\n  checksum: sha512-old\n\"jest@npm:^9\":\n  version: 9.0.0\n\
         \"num@npm:@kit/number@7\":\n  dependencies:\n    deep: \"npm:^8\"\n\
         \"odd@npm:^3\":\n  version: 3.0.0\n  dependencies:\n    \"@kit/number\": \"npm:^6\"\n",
    ),
    (
        "bun.lock",
        r#"{"workspaces": {"": {"dependencies": {"odd": "^3",},},}, "packages": {
            "odd/@kit/number": ["@kit/number@6.0.0", "", {}, ""], "deep": ["deep@8.0.0", "", {}, "sha512-old"],
            "jest": ["jest@9.0.0", "", {}, ""], "num": ["@kit/number@7.0.0", "", {"dependencies": {"deep": "^8"}}, ""],
            "odd": ["odd@3.0.0", "", {"dependencies": {"@kit/number": "^6"}}, ""],},}"#,
    ),
];

#[test]
fn the_lockfile_of_any_javascript_package_manager_selects_what_uses_the_change() {
    let all = "alias.test.js cart.test.js odd.test.js";
    for (name, lock) in LOCKFILES {
        let sandbox = Sandbox::with_files(&[
            ("package.json", r#"{"name": "shop", "scripts": {"test": "node --test"}}"#),
            (name, lock),
            ("alias.test.js", "require('num')"),
            ("cart.test.js", ""),
            ("odd.test.js", "require('odd')"),
        ]);
        let selected_by = |from: &str, to: &str| {
            sandbox.write(name, lock.replace(from, to));
            selected(&sandbox, &[])
        };
        assert_eq!(selected_by("3.0.0", "3.1.0"), "odd.test.js", "{lock}");
        assert_eq!(selected_by("9.0.0", "9.1.0"), all, "{lock}");
        assert_eq!(selected_by("sha512-old", "\"{["), all, "{lock}");
        // pnpm's two versions of one package are not told apart.
        for (from, to, test) in
            [("6.0.0", "6.1.0", "odd.test.js"), ("sha512-old", "sha512-new", "alias.test.js")]
        {
            let expected = if name.starts_with("pnpm") { "alias.test.js odd.test.js" } else { test };
            assert_eq!(selected_by(from, to), expected, "{lock}");
        }
    }
}

#[test]
fn the_lockfile_of_yarn_1_selects_everything_since_it_omits_peers() {
    check(
        &[
            ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
            (
                "yarn.lock",
                "# yarn lockfile v1\nhooks@1:\n  version \"1.0.0\"\nreact@2:\n  version \"2.0.0\"\n",
            ),
            ("hooks.test.js", "require('hooks')"),
            ("react.test.js", "require('react')"),
        ],
        &[("yarn.lock", "2.0.0", "2.1.0", "hooks.test.js react.test.js")],
    );
}
