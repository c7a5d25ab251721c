//! Django: `manage.py test`, with the project's own runner, and code that is loaded by convention.

use serde_json::json;

use super::{Files, Project, assert_says};

const TAGS: &str = "shop/templatetags/prices.py";
const SITE: Files<'_> = &[
    (
        "manage.py",
        "import os\nos.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\n\
         from django.core.management import execute_from_command_line\nexecute_from_command_line()",
    ),
    (
        "settings.py",
        "INSTALLED_APPS = ['shop']\nTEST_RUNNER = 'runner.Runner'\n\
         TEMPLATES = [{'BACKEND': 'django.template.backends.django.DjangoTemplates'}]",
    ),
    (
        "runner.py",
        "import os\nfrom django.test.runner import DiscoverRunner\nos.environ['PRICE'] = '10'\n\
         class Runner(DiscoverRunner): pass",
    ),
    ("shop/__init__.py", ""),
    (
        TAGS,
        "from django import template\nregister = template.Library()\n@register.simple_tag\ndef price(): return 10",
    ),
    (
        "shop/test_tag.py",
        "from django.test import SimpleTestCase\nfrom shop.templatetags.prices import price\n\
         class Tag(SimpleTestCase):\n def test_it(self): self.assertTrue(price())",
    ),
    (
        "shop/tests.py",
        "import os\nfrom django.template import Context, Template\nfrom django.test import SimpleTestCase\n\
         class Page(SimpleTestCase):\n def test_it(self):\n  \
         self.assertEqual(Template('{% load prices %}{% price %}').render(Context()), os.environ['PRICE'])",
    ),
];

#[test]
#[ignore = "needs Django"]
fn a_template_tag_reaches_the_test_that_uses_it_through_a_template() {
    let project = Project::new(SITE);
    project.replace(TAGS, "10", "5 + 5");
    project.expect("passed");
    project.replace(TAGS, "5 + 5", "11");
    let report = project.expect("failed");
    assert_eq!(report["failed"], json!(["shop/tests.py::Page.test_it"]));
    assert_says(&report["for_model"], &["'11' != '10'", "manage.py test shop.tests"]);
    assert_eq!(project.dirt(), format!(" M {TAGS}\n"));
}

#[test]
#[ignore = "needs Django and make"]
fn workers_report_through_the_main_process() {
    let project =
        Project::new(&[SITE, &[("Makefile", "test:\n\tpython manage.py test --parallel 2")]].concat());
    project.replace(TAGS, "10", "5 + 5");
    assert_eq!(project.expect("passed")["ran"].as_array().unwrap().len(), 2);
    project.replace(TAGS, "5 + 5", "11");
    project.expect("failed");
}

#[test]
#[ignore = "needs Django and make"]
fn workers_record_their_tests_however_they_start() {
    let tests = "from django.test import SimpleTestCase\nfrom shop import sums\n\
                 class Add(SimpleTestCase):\n def test_it(self): self.assertEqual(sums.add(), 2)\n\
                 class Double(SimpleTestCase):\n def test_it(self): self.assertEqual(sums.double(), 4)\n\
                 class Tidy(SimpleTestCase):\n def test_it(self): pass\n \
                 @classmethod\n def tearDownClass(cls): sums.tidy(True)";
    let sums = "def add(): return 1 + 1\ndef double(): return 2 * 2\ndef tidy(it):\n if it:\n  assert 7";
    let runner = "from django.test.runner import DiscoverRunner\nclass Runner(DiscoverRunner):\n \
                  def run_suite(self, suite): return super().run_suite(suite)";
    for (method, workers) in [("fork", 2), ("spawn", 2), ("forkserver", 2), ("fork", 1)] {
        let manage = format!(
            "import multiprocessing, os\nos.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\n\
             from django.core.management import execute_from_command_line\nif __name__ == '__main__':\n \
             multiprocessing.set_start_method('{method}')\n execute_from_command_line()"
        );
        let project = Project::new(&[
            ("manage.py", &manage),
            ("Makefile", &format!("test:\n\tpython manage.py test --parallel {workers}")),
            SITE[1],
            ("runner.py", runner),
            ("shop/__init__.py", ""),
            ("shop/sums.py", sums),
            ("shop/tests.py", tests),
        ]);
        project.affected(&["--all", "--run"]);
        for (from, to, class) in [("1 + 1", "1 + 2", "Add"), ("2 * 2", "2 * 3", "Double"), ("7", "0", "Tidy")]
        {
            project.replace("shop/sums.py", from, to);
            assert_eq!(
                project.affected(&[])["tests"][0]["only"],
                json!([format!("{class}.test_it")]),
                "{method}"
            );
            project.replace("shop/sums.py", to, from);
        }
        project.replace("shop/sums.py", "1 + 1", "1 + 2");
        assert_eq!(project.expect("failed")["failed"], json!(["shop/tests.py::Add.test_it"]));
    }
}
