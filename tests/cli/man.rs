use crate::support::Sandbox;

#[test]
fn the_page_names_the_commands() {
    let page = Sandbox::new().run(&["man"]).success();
    assert!(page.contains(".TH rulehook 1") && page.contains(r"rulehook\-check(1)"), "{page}");
}

#[test]
fn each_command_gets_a_page_with_its_options() {
    let sandbox = Sandbox::new();
    sandbox.run(&["man", "--into", "share/man1"]).success();
    assert_eq!(sandbox.read("share/man1/rulehook.1"), sandbox.run(&["man"]).success());
    assert!(sandbox.read("share/man1/rulehook-check.1").contains(r"\-\-json"));
}

#[test]
fn a_directory_that_cannot_be_made_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("taken", "");
    assert!(sandbox.run(&["man", "--into", "taken"]).failure().contains("can't write the manual to taken"));
}
