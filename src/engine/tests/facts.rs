//! Verdicts that depend on the disk or the repository.

use super::*;

#[test]
fn a_glob_matches_through_the_files_that_it_expands_to() {
    let facts = MemoryFacts { files: &["keys/test.pem", "docs/test.md"], ..empty_repository() };
    check_with(&facts, "reads = '*.pem'\ndeny = 'no'", &[("cat */test*", "deny"), ("cat docs/*", "-")]);
}

#[test]
fn a_deleted_tree_is_searched_unless_it_is_generated_or_temporary() {
    let files = &["api/a/.env", "web/node_modules/a/.env", "/tmp/copy/.env"];
    let cases = [("rm -r api", "deny"), ("rm -r web", "-"), ("rm -r /tmp/copy", "-")];
    check_with(&MemoryFacts { files, ..empty_repository() }, "deletes = '.env'\ndeny = 'no'", &cases);
}

#[test]
fn a_link_neither_hides_its_target_nor_earns_an_exemption() {
    let facts = MemoryFacts { files: &["src/a"], links: &[("build/link", "src")], ..empty_repository() };
    let cases = [("touch build/link/a", "deny"), ("rm build/link", "-"), ("rm -r build/link/", "deny")];
    check_with(&facts, "writes = './src'\ndeny = 'no'", &cases);
    check_with(&facts, "writes = ['./', '!./build']\ndeny = 'no'", &cases);
}

#[test]
fn a_search_matches_a_protected_path_only_if_that_exists() {
    let rule = "reads = 'config/*.key'\ndeny = 'no'";
    check_with(
        &MemoryFacts { files: &["config/a.key"], ..empty_repository() },
        rule,
        &[("grep -r x .", "deny")],
    );
    check(rule, &[("grep -r x .", "-")]);
}

#[test]
fn the_temporary_directory_around_a_project_is_not_scratch_space() {
    let layers =
        [Layer::from_text("[[rule]]\nid = 'a'\ndeletes = '$TMP/*'\nask = 'no'", "/tmp/job/app").unwrap()];
    let verdict =
        |command| evaluate(&layers, &Event::sample_command(command, "/"), &empty_repository()).verdict();
    assert_eq!([verdict("rm /tmp/job/other"), verdict("rm /tmp/other")], [None, Some(Verdict::Ask)]);
}

#[test]
fn a_guard_asks_and_names_the_cause_when_the_repository_fails() {
    let working = MemoryFacts {
        files: &["a/.env"],
        changed: &[".env"],
        staged: &[".env"],
        branch: Some("main"),
        ..empty_repository()
    };
    let broken = MemoryFacts { git_error: Some("bad index"), ..working.clone() };
    for condition in
        ["staged = '.env'", "changed = '.env'", "exists = '.env'", "branch = 'main'", "unless.branch = 'dev'"]
    {
        let rule = format!("command = 'git commit'\n{condition}\ndeny = 'no'");
        check_with(&working, &rule, &[("git commit", "deny")]);
        check_with(&broken, &rule, &[("git commit", "ask"), ("git status", "-")]);

        let layers = layers(&format!("[[rule]]\nid = 'a'\n{rule}"));
        let evaluation = evaluate(&layers, &Event::sample_command("git commit", PROJECT), &broken);
        assert!(evaluation.hits[0].doubt().unwrap().to_string().contains("bad index"), "{condition}");
        assert_eq!(evaluation.warnings, ["can't read the repository: bad index"]);
    }
    check_with(&broken, "command = 'ls'\nunless.staged = '*'\nallow = true", &[("ls", "-")]);
}

#[test]
fn a_guard_asks_when_a_directory_fails_to_be_listed() {
    let facts = MemoryFacts { files: &["api/a/b", "web/b"], unreadable: &["api/a"], ..empty_repository() };
    let cases = [("rm -r api", "ask"), ("cat api/a/*", "ask"), ("rm -r web", "-")];
    check_with(&facts, "touches = '*.pem'\ndeny = 'no'", &cases);
}
