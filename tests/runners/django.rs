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
