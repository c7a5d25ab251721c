use crate::sandbox::Sandbox;

#[test]
fn completions_name_the_commands() {
    assert!(Sandbox::new().run(&["completions", "bash"]).success().contains("completions"));
}
