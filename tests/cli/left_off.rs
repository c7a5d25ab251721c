//! Which suites the gate leaves off, as `init` and `doctor` report it.

use serde_json::Value;

use crate::support::Sandbox;

type Files<'a> = &'a [(&'a str, &'a str)];

const ENV: (&str, &str) = (".env", "\u{feff}DATABASE_URL=\"postgres://app:hunter2@localhost/app\"\r\n");
const TEST_ENV: (&str, &str) = (".env.test", "DATABASE_URL=postgres://localhost/other\n");
const COMPOSE: (&str, &str) =
    ("docker-compose.yml", "services:\n  db:\n    image: postgres:16\n    ports:\n      - 5432:5432\n");

const PYTHON: Files = &[
    ("pyproject.toml", "[project]\nname = 'app'\n[tool.pytest.ini_options]\n"),
    ("db.py", "import os\nurl = os.environ['DATABASE_URL']\n"),
    ("tests/test_a.py", "import db\ndef test_a():\n    assert db.url\n"),
];
const EMPTIES: (&str, &str) =
    ("tests/conftest.py", "import db\ndef clean():\n    db.Base.metadata.drop_all(db.url)\n");

const JEST: Files = &[
    ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}"#),
    ("db.js", "exports.url = process.env.DATABASE_URL\n"),
    ("a.test.js", "const db = require('./db')\ntest('a', () => db.url)\n"),
];

fn project(layers: &[Files]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", ".env\n");
    layers.iter().copied().flatten().for_each(|(path, text)| sandbox.write(path, text));
    sandbox
}

fn suites(sandbox: &Sandbox) -> Value {
    let report = sandbox.run(&["init", "--json"]).success();
    assert!(!report.contains("hunter2"), "{report}");
    serde_json::from_str::<Value>(&report).unwrap()["tests"]["suites"].take()
}

/// Each case gives the files that differ from `base`, and a part of the reason; none if the suite stays on.
fn check(base: Files, cases: &[(Files, Option<&str>)]) {
    let mut wrong = Vec::new();
    for (files, expected) in cases {
        let suites = suites(&project(&[base, files]));
        assert!(suites[0].is_object(), "no suite in {files:?}");
        let reason = suites[0]["left_off"]["reason"].as_str();
        if reason.is_some() != expected.is_some() || !reason.unwrap_or("").contains(expected.unwrap_or("")) {
            wrong.push(format!("{files:?}: {reason:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn script(text: &str) -> String {
    serde_json::json!({"scripts": {"test": text}, "devDependencies": {"jest": "29"}}).to_string()
}

#[test]
fn a_python_suite_is_off_only_while_it_gets_the_developers_database() {
    let overriding =
        "import os\nos.environ['DATABASE_URL'] = make()\ndef clean():\n    Base.metadata.drop_all(e)\n";
    let in_memory = "e = create_engine('sqlite:///:memory:')\ndef clean():\n    Base.metadata.drop_all(e)\n";
    let falling_back =
        "url = getenv('TEST_DATABASE_URL') or getenv('DATABASE_URL')\nBase.metadata.drop_all(url)\n";
    let written = ("db.py", "url = 'postgresql://localhost/app'\n");
    check(
        PYTHON,
        &[
            (&[], None),
            (&[COMPOSE], None),
            (&[ENV], Some("`DATABASE_URL` in .env")),
            (&[ENV, EMPTIES], Some("tests/conftest.py empties")),
            (&[ENV, EMPTIES, TEST_ENV], Some("empties")),
            (&[ENV, EMPTIES, ("tests/test_b.py", "url = 'sqlite:///:memory:'\n")], Some("empties")),
            (&[ENV, EMPTIES, ("tests/helpers.py", "# os.environ['DATABASE_URL'] = ''\n")], Some("empties")),
            (&[ENV, ("tests/test_a.py", "def test_a():\n    pass\n")], None),
            (&[ENV, ("db.py", "url = 1\n")], None),
            (&[ENV, ("tests/conftest.py", overriding)], None),
            (&[ENV, ("tests/conftest.py", in_memory)], None),
            (&[ENV, EMPTIES, ("pytest.ini", "[pytest]\nenv =\n  DATABASE_URL=postgres:///other\n")], None),
            (&[ENV, EMPTIES, ("pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = app.settings\n")], None),
            (&[(".env", "DATABASE_URL=postgres://localhost/app_test\n"), EMPTIES], None),
            (&[ENV, ("tests/conftest.py", falling_back)], Some("empties")),
            (&[ENV, EMPTIES, ("tests/unit/conftest.py", in_memory)], Some("empties")),
            (&[ENV, EMPTIES, ("db.py", "class S(BaseSettings):\n    database_url: str\n")], Some("empties")),
            (&[written, ("tests/test_b.py", "def test_b():\n    assert sql() == 'DELETE FROM a'\n")], None),
            (
                &[written, ("tests/test_b.py", "def test_b():\n    c.execute('DELETE FROM a')\n")],
                Some("test_b.py"),
            ),
            (
                &[
                    ("db.py", "url = getenv('DATABASE_URL', 'mysql://localhost/app')\n"),
                    ("tests/conftest.py", overriding),
                ],
                None,
            ),
            (&[written], None),
            (&[written, COMPOSE], Some("db.py")),
            (&[written, EMPTIES], Some("empties")),
            (&[("db.py", "url = 'sqlite:///./dev.db'\n"), ("dev.db", "rows"), EMPTIES], Some("empties")),
            (
                &[("tests/test_b.py", "from selenium import webdriver\n")],
                Some("tests/test_b.py drives a browser"),
            ),
        ],
    );
}

#[test]
fn a_javascript_suite_is_judged_by_its_script_too() {
    let scripts = [
        "dotenv -e .env.test -- jest",
        "DATABASE_URL=postgres:///other jest",
        "docker compose up -d && jest",
        "prisma migrate reset --force && jest",
        "start-server-and-test dev 3000 jest",
        "playwright test",
    ]
    .map(script);
    let [env_file, variable, compose, migrate, server, browser] =
        scripts.each_ref().map(|text| ("package.json", text.as_str()));
    let names_setup = ("jest.config.js", "module.exports = {setupFiles: ['<rootDir>/boot.js']}\n");
    let unrelated = ("a.test.js", "test('a', () => 1)\n");
    check(
        JEST,
        &[
            (&[ENV], Some("nothing replaces it")),
            (&[(".env", "DB=dev.db\n"), ("db.js", "exports.url = process.env.DB\n")], Some("`DB` in .env")),
            (&[ENV, TEST_ENV, env_file], None),
            (&[ENV, variable], None),
            (&[ENV, names_setup, ("boot.js", "process.env.DATABASE_URL = 'postgres:///other'\n")], None),
            (
                &[ENV, unrelated, names_setup, ("boot.js", "require('./db').users.deleteMany()\n")],
                Some("boot.js"),
            ),
            (&[ENV, unrelated], None),
            (&[ENV, ("a.test.js", "jest.mock('./db')\nrequire('./db')\n")], None),
            (&[ENV, unrelated, migrate], Some("empties or migrates")),
            (&[compose], Some("containers")),
            (&[server], Some("starts a server")),
            (&[browser], Some("drives a browser")),
        ],
    );
}

#[test]
fn one_line_turns_a_suite_below_an_env_file_on_or_off() {
    let sandbox = project(&[&[ENV]]);
    for (path, text) in PYTHON.iter().chain([&EMPTIES]) {
        sandbox.write(format!("backend/{path}"), text);
    }
    let table = "[tests.project.\"backend\"]";
    assert!(sandbox.run(&["init"]).success().contains(&format!("`enabled = true` under `{table}`")));
    assert!(sandbox.run(&["doctor"]).success().contains("is left off: backend/tests/conftest.py empties"));
    let rules = sandbox.read(".rulehook/rules.toml");

    sandbox.write(
        ".rulehook/rules.toml",
        format!("{rules}{table}\nenabled = true\ncommand.pytest = 'run it'\n"),
    );
    assert!(suites(&sandbox)[0]["left_off"].is_null());
    assert!(sandbox.run(&["doctor"]).success().contains("backend$ run it"));

    sandbox.write(".rulehook/rules.toml", format!("{rules}{table}\nenabled = false\n"));
    assert_eq!(suites(&sandbox)[0]["left_off"]["by_user"], true);
}

#[test]
fn without_a_runner_no_gate_is_written() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["init"]).success().contains("gate = { run = \"make test\" }"));
    assert!(!sandbox.read(".rulehook/rules.toml").contains("\ngate ="));
}

#[test]
fn a_make_target_gets_a_mapping_and_its_recipes_are_searched() {
    let makefile = "test: up\n\t./check\nup:\n\tdocker compose up -d\n";
    let sandbox = project(&[&[("Makefile", makefile), ("main.c", "")]]);

    let suites = suites(&sandbox);

    assert!(sandbox.read(".rulehook/rules.toml").contains("[[tests.map]]"));
    assert_eq!(suites[0]["command"], "make test");
    assert_eq!(suites[0]["left_off"]["reason"], "its command starts or enters containers");
}
