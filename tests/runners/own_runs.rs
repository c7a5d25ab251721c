//! What the gate need not run: what the agent ran itself, and what an earlier stop showed.

use serde_json::{Value, json};

use super::Project;
use crate::support::finish;

const RULES: (&str, &str) =
    (".rulehook/rules.toml", "[[rule]]\nid = 'tests'\non = 'Stop'\ngate = 'affected-tests'");
const CALC: (&str, &str) = ("calc.py", "def add(a, b):\n    return a + b\n");
/// Each start of pytest adds a line to a file outside the project.
const COUNTER: (&str, &str) =
    ("conftest.py", "import os\nopen(os.path.expanduser('~/starts'), 'a').write('start\\n')\n");
const TEST: (&str, &str) =
    ("test_calc.py", "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n");

impl Project {
    fn event(&self, event: &str, fields: Value) -> Value {
        let payload = self.sandbox.payload(event, fields).to_string();
        serde_json::from_str(&finish(self.command().arg("hook"), payload.as_bytes()).success())
            .unwrap_or_default()
    }

    /// The agent's shell call `command`, in which `run` happens and gives the output.
    fn call(&self, command: &str, run: impl FnOnce() -> &'static str) {
        let mut call =
            json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "call"});
        self.event("PreToolUse", call.clone());
        call["tool_response"] = run().into();
        self.event("PostToolBatch", json!({"tool_calls": [call]}));
    }

    fn edit(&self, from: &str, to: &str) {
        self.call("./edit", || {
            self.sandbox.replace(CALC.0, from, to);
            ""
        });
    }

    /// Whether a stop is blocked, and how often it started pytest.
    fn stop(&self) -> (bool, usize) {
        let starts = self.sandbox.home.join("starts");
        self.sandbox.write(&starts, "");
        let answer = self.event("Stop", json!({}));
        (answer["decision"] == "block", self.sandbox.read(starts).lines().count())
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_stop_after_the_agents_own_green_run_starts_nothing() {
    let project = Project::new(&[RULES, CALC, COUNTER, TEST]);
    let advice = |source| project.event("SessionStart", json!({"source": source})).to_string();
    assert!(advice("startup").contains("rulehook affected --run"));
    assert!(!advice("resume").contains("rulehook affected --run"));

    project.edit("a + b", "b + a");
    project.call("python -m pytest -q", || "1 passed in 0.01s");
    project.call("git commit -am work", || {
        project.sandbox.commit_all();
        ""
    });
    assert_eq!(project.stop(), (false, 0));

    project.edit("b + a", "b + a + 0");
    project.call("pytest", || "1 passed in 0.01s");
    project.edit("+ 0", "+ 1");
    assert!(project.stop().0);
    for (command, output) in [
        ("pytest", "Exit code 1\n1 failed, 1 passed"),
        ("pytest | tail -1", "1 failed, 1 passed"),
        ("pytest -k other", "1 passed"),
        ("pytest other.py", "1 passed"),
    ] {
        project.event("UserPromptSubmit", json!({"prompt": "again"}));
        project.call(command, || output);
        assert!(project.stop().0, "{command}");
    }
}

#[test]
#[ignore = "needs pytest"]
fn an_old_failure_that_a_run_has_seen_costs_no_second_start() {
    let old = ("test_old.py", "import calc\n\n\ndef test_old():\n    assert calc.add(1, 1) == 3\n");
    let project = Project::new(&[RULES, CALC, COUNTER, TEST, old, ("README.md", "")]);
    project.affected(&["--all", "--run"]);
    project.event("SessionStart", json!({"source": "startup"}));
    for (from, to) in [("a + b", "b + a"), ("b + a", "b + a + 0")] {
        project.edit(from, to);
        assert_eq!(project.stop(), (false, 1));
        project.sandbox.commit_all();

        project.call("./edit", || {
            project.sandbox.write("README.md", to);
            ""
        });
        assert_eq!(project.stop(), (false, 0));
    }

    // After a pull the new baseline has to show the failure, but the first run does not stop at it.
    project.sandbox.write("README.md", "Pulled.");
    project.sandbox.commit_all();
    project.event("UserPromptSubmit", json!({"prompt": "go"}));
    project.edit("b + a + 0", "a + b");
    assert_eq!(project.stop(), (false, 2));
}

#[test]
#[ignore = "needs pytest"]
fn tests_that_were_deleted_earlier_cost_no_run_of_the_old_tests() {
    let tests =
        "import calc\ndef test_add(): assert calc.add(2, 3) == 5\ndef test_gone(): assert calc.add(0, 1)\n";
    let project =
        Project::new(&[RULES, CALC, COUNTER, (TEST.0, tests), ("test_gone.py", "def test_it(): pass")]);
    project.affected(&["--all", "--run"]);
    project.event("SessionStart", json!({"source": "startup"}));
    project.call("./edit", || {
        project.replace(TEST.0, "def test_gone(): assert calc.add(0, 1)", "");
        project.sandbox.git(&["rm", "--quiet", "test_gone.py"]);
        ""
    });
    assert!(!project.stop().0);

    project.call("./edit", || {
        project.replace(CALC.0, "a + b", "b + a");
        project.replace(TEST.0, "(2, 3)", "(3, 2)");
        ""
    });
    assert_eq!(project.stop(), (false, 1));
}
