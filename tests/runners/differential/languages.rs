//! Writes a [`Model`] as a project for each runner. In the templates, `<name>` stands for a value.

use std::collections::BTreeMap;
use std::path::Path;

use super::model::{Model, Module, Test};

pub struct Language {
    pub name: &'static str,
    pub needs_node_modules: bool,
    source: Source,
    test_file: (&'static str, &'static str),
    test: &'static str,
    /// What `<skip>` stands for in a test that is skipped.
    skip: &'static str,
    /// A test file that every variant's command leaves out.
    live_file: (&'static str, &'static str),
    pub variants: &'static [Variant],
}

#[derive(Clone, Copy)]
struct Source {
    file: (&'static str, &'static str),
    /// How a module imports the one called `<inner>`, and calls it.
    import: &'static str,
    call: &'static str,
}

/// One way in which a project may run its tests.
pub struct Variant {
    pub command: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// The directory that tests import the code from.
    code: &'static str,
}

impl Language {
    pub fn files(&self, variant: usize, model: &Model, trace: &Path) -> BTreeMap<String, String> {
        let Variant { files: fixed, code, .. } = self.variants[variant];
        let mut files: Vec<_> =
            fixed.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect();
        let mut add = |(path, text): (&str, String), module: usize| {
            files.push((path.replace("<m>", &module.to_string()), text.replace("<m>", &module.to_string())));
        };
        for (place, module) in model.modules.iter().enumerate() {
            add((self.source.file.0, self.source.text(module)), place);
            let tests: String =
                model.tests.iter().filter(|it| it.module == place).map(|it| self.test(it)).collect();
            if !tests.is_empty() {
                add((self.test_file.0, self.test_file.1.replace("<tests>", &tests)), place);
            }
        }
        let live = self.test(&Test { name: "live".into(), module: 0, expected: 0, is_skipped: false });
        add(
            (
                self.live_file.0,
                self.live_file.1.replace("<file>", self.test_file.1).replace("<tests>", &live),
            ),
            0,
        );
        let fill = |text: String| text.replace("<trace>", &trace.to_string_lossy()).replace("<code>", code);
        files.into_iter().map(|(path, text)| (path, fill(text))).collect()
    }

    fn test(&self, test: &Test) -> String {
        (self.test.replace("<name>", &test.name))
            .replace("<expected>", &test.expected.to_string())
            .replace("<skip>", if test.is_skipped { self.skip } else { "" })
    }
}

impl Source {
    fn text(&self, module: &Module) -> String {
        let with_inner = |text: &str| module.calls.map(|inner| text.replace("<inner>", &inner.to_string()));
        let start = with_inner(self.call).unwrap_or("x".into());
        let end = if module.is_corrupt { " + )".into() } else { " + 0".repeat(module.padding) };
        (self.file.1.replace("<import>", &with_inner(self.import).unwrap_or_default()))
            .replace("<body>", &format!("{start} + {}{end}", module.step))
    }
}

const PYTHON: Source = Source {
    file: ("m<m>.py", "<import>\n\ndef value(x):\n    return <body>\n"),
    import: "import m<inner>\n",
    call: "m<inner>.value(x)",
};

pub static PYTEST: Language = Language {
    name: "pytest",
    needs_node_modules: false,
    source: PYTHON,
    test_file: ("tests/test_m<m>.py", "import os\nimport pytest\nimport m<m>\n<tests>"),
    test: "\n\n<skip>def test_<name>():\n    value = m<m>.value(1)\n    with open('<trace>', 'a') as trace:\n        \
           print('<name>', os.environ.get('DB', 'dev'), value, <expected>, file=trace)\n    assert value == <expected>\n",
    skip: "@pytest.mark.skip\n",
    live_file: ("e2e/test_live.py", "<file>\n\npytestmark = pytest.mark.live\n"),
    variants: &[
        Variant {
            command: "python -m pytest",
            files: &[("pyproject.toml", "[tool.pytest.ini_options]\ntestpaths = ['tests']\n")],
            code: "",
        },
        Variant {
            command: "make test",
            files: &[("Makefile", "test:\n\tDB=test python -m pytest -m 'not live'\n"), ("pytest.ini", "")],
            code: "",
        },
        Variant {
            command: "python -m pytest",
            files: &[("pytest.ini", "[pytest]\naddopts = --ignore-glob=*live*\n")],
            code: "",
        },
    ],
};

pub static UNITTEST: Language = Language {
    name: "unittest",
    needs_node_modules: false,
    source: PYTHON,
    test_file: (
        "tests/test_m<m>.py",
        "import os\nimport unittest\nimport m<m>\n\n\nclass Case(unittest.TestCase):<tests>",
    ),
    test: "\n    <skip>def test_<name>(self):\n        value = m<m>.value(1)\n        with open('<trace>', 'a') as trace:\n            \
           print('<name>', os.environ.get('DB', 'dev'), value, <expected>, file=trace)\n        \
           self.assertEqual(value, <expected>)\n",
    skip: "@unittest.skip('off')\n    ",
    live_file: ("tests/live_check.py", "<file>"),
    variants: &[
        Variant { command: "python -m unittest", files: &[("tests/__init__.py", "")], code: "" },
        Variant {
            command: "make test",
            files: &[("Makefile", "test:\n\tDB=test python -m unittest discover -s tests\n")],
            code: "",
        },
    ],
};

const JAVASCRIPT: Language = Language {
    name: "",
    needs_node_modules: true,
    source: Source {
        file: ("src/m<m>.js", "<import>exports.value = function (x) {\n  return <body>;\n};\n"),
        import: "const inner = require('./m<inner>.js');\n",
        call: "inner.value(x)",
    },
    test_file: (
        "unit/m<m>.test.js",
        "const fs = require('fs');\nconst code = require('../<code>/m<m>.js');\n<tests>",
    ),
    test: "it<skip>('<name>', () => {\n  const value = code.value(1);\n  \
           fs.appendFileSync('<trace>', `<name> ${process.env.DB ?? 'dev'} ${value} <expected>\\n`);\n  \
           require('assert').strictEqual(value, <expected>);\n});\n",
    skip: ".skip",
    live_file: ("e2e/live.test.js", "<file>"),
    variants: &[],
};

/// Scripts around `$runner`, which is given the directory `unit` in its own way.
macro_rules! scripts {
    ($runner:literal) => {
        &[
            Variant {
                command: "npm test",
                files: &[
                    ("package.json", concat!(r#"{"scripts": {"test": "dotenv -e test.env -- "#, $runner, r#""}}"#)),
                    ("test.env", "DB=test\n"),
                ],
                code: "src",
            },
            Variant {
                command: "npm test",
                files: &[(
                    "package.json",
                    concat!(r#"{"scripts": {"pretest": "rm -rf dist && cp -R src dist", "test": ""#, $runner, r#""}}"#),
                )],
                code: "dist",
            },
            Variant {
                command: "npm test",
                files: &[(
                    "package.json",
                    concat!(
                        r#"{"scripts": {"test": "export DB=test && node --check src/m0.js && npm run unit", "#,
                        r#""unit": "NODE_OPTIONS=--no-warnings "#,
                        $runner,
                        r#""}}"#
                    ),
                )],
                code: "src",
            },
        ]
    };
}

pub static JEST: Language = Language { name: "jest", variants: scripts!("jest -i unit/"), ..JAVASCRIPT };
pub static VITEST: Language =
    Language { name: "vitest", variants: scripts!("vitest run --globals unit/"), ..JAVASCRIPT };
pub static MOCHA: Language = Language { name: "mocha", variants: scripts!("mocha unit"), ..JAVASCRIPT };
pub static NODE: Language = Language {
    name: "node --test",
    test_file: (
        "unit/m<m>.test.js",
        "const { it } = require('node:test');\nconst fs = require('fs');\nconst code = require('../<code>/m<m>.js');\n<tests>",
    ),
    variants: scripts!("node --test unit/*.test.js"),
    ..JAVASCRIPT
};

const GO_MODULE: (&str, &str) = ("go.mod", "module example.com/p\n\ngo 1.21\n");

pub static GO: Language = Language {
    name: "go",
    needs_node_modules: false,
    source: Source {
        file: ("m<m>/m.go", "package m<m>\n\n<import>func Value(x int) int {\n\treturn <body>\n}\n"),
        import: "import \"example.com/p/m<inner>\"\n\n",
        call: "m<inner>.Value(x)",
    },
    test_file: ("m<m>/m_test.go", "package m<m>\n\nimport (\n\t\"fmt\"\n\t\"os\"\n\t\"testing\"\n)\n<tests>"),
    test: "\nfunc Test_<name>(t *testing.T) {\n<skip>\tvalue := Value(1)\n\
           \ttrace, _ := os.OpenFile(\"<trace>\", os.O_APPEND|os.O_WRONLY, 0)\n\
           \tfmt.Fprintln(trace, \"<name>\", \"dev\"+os.Getenv(\"DB\"), value, <expected>)\n\
           \tif value != <expected> {\n\t\tt.Errorf(\"got %d\", value)\n\t}\n}\n",
    skip: "\tt.Skip()\n",
    live_file: ("m0/live_test.go", "//go:build live\n\n<file>"),
    variants: &[
        Variant { command: "go test -count=1 ./...", files: &[GO_MODULE], code: "" },
        Variant {
            command: "make test",
            files: &[GO_MODULE, ("Makefile", "test:\n\tDB=test go test -count=1 ./...\n")],
            code: "",
        },
    ],
};

pub static CARGO: Language = Language {
    name: "cargo",
    needs_node_modules: false,
    source: Source {
        file: ("src/m<m>.rs", "<import>pub fn value(x: i32) -> i32 {\n    <body>\n}\n"),
        import: "use crate::m<inner>;\n\n",
        call: "m<inner>::value(x)",
    },
    test_file: ("tests/m<m>.rs", "use std::io::Write;\n<tests>"),
    test: "\n#[test]\n<skip>fn <name>() {\n    let value = p::m<m>::value(1);\n    \
           let mut trace = std::fs::OpenOptions::new().append(true).open(\"<trace>\").unwrap();\n    \
           trace.write_all(format!(\"<name> dev {value} <expected>\\n\").as_bytes()).unwrap();\n    \
           assert_eq!(value, <expected>);\n}\n",
    skip: "#[ignore]\n",
    live_file: ("tests/live.rs", "#![cfg(feature = \"live\")]\n<file>"),
    variants: &[Variant {
        command: "cargo test --no-fail-fast",
        files: &[
            (
                "Cargo.toml",
                "[package]\nname = 'p'\nedition = '2021'\n[lib]\ndoctest = false\n[features]\nlive = []\n",
            ),
            ("src/lib.rs", "pub mod m0;\npub mod m1;\npub mod m2;\npub mod m3;\n"),
        ],
        code: "",
    }],
};
