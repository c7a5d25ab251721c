//! Mapped commands that write JUnit XML. pytest stands in for any build tool, since it is cheap to install.

use super::{Project, assert_says};

const TESTS: &str = "import pathlib\n\
    def test_old():\n    assert pathlib.Path('old.txt').read_text() == 'right'\n\
    def test_total():\n    assert int(pathlib.Path('total.txt').read_text()) == 10\n";

fn project(run: &str, report: &str) -> Project {
    let rules = format!("[[tests.map]]\npaths = ['*.txt']\nrun = '{run}'\nreport = '{report}'");
    Project::new(&[
        (".rulehook/rules.toml", &rules),
        (".gitignore", "build"),
        ("checks.py", TESTS),
        ("old.txt", "wrong"),
        ("total.txt", "10"),
    ])
}

#[test]
#[ignore = "needs pytest"]
fn a_report_tells_an_old_failure_from_a_new_one() {
    let run = "python -B -m pytest -p no:cacheprovider checks.py --junitxml={reports}/r.xml";
    let project = project(run, "{reports}/*.xml");
    project.sandbox.write("total.txt", "010");
    assert_says(&project.expect("passed")["for_user"], &["checks.test_old"]);
    project.sandbox.write("total.txt", "11");
    assert_says(&project.expect("failed")["failed"], &["checks.test_total"]);
    assert_eq!(project.dirt().trim(), "M total.txt");
}

#[test]
#[ignore = "runs with the other runners"]
fn an_earlier_report_counts_only_if_its_task_is_up_to_date() {
    for (run, passes) in [("true", false), ("exit 1", false), ("echo \"> Task :test UP-TO-DATE\"", true)] {
        let project = project(run, "build/**/*.xml");
        project
            .sandbox
            .write("build/test-results/test/TEST-a.xml", "<testsuite><testcase name='a'/></testsuite>");
        project.sandbox.write("total.txt", "11");
        assert_eq!(project.affected(&["--run"])["outcome"] == "passed", passes, "{run}");
    }
}
