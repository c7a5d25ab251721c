//! Layouts and settings that change what `git status` says.

use super::Checkout;

#[test]
fn a_separate_git_directory_leaves_the_working_tree_where_it_is() {
    let checkout =
        Checkout::after("echo 1 > a; commit; git init -q --separate-git-dir ../apart.git; echo 2 > a");
    assert_eq!(checkout.repo().root(), checkout.root);
    assert_eq!(checkout.status(), [" M a"]);
}

#[test]
fn settings_give_the_rows_that_git_gives() {
    let cases: &[(&str, &[&str])] = &[
        (
            "git config core.repositoryFormatVersion 1; git config extensions.partialClone origin; touch b",
            &["?? b"],
        ),
        (r"echo '* crlf' > .gitattributes; printf 'x\r\n' > b; commit; touch -t 200101010000 b", &[]),
        (
            "git config status.showUntrackedFiles all; mkdir d; touch d/x d/y; git init -q d/r",
            &["?? d/r/", "?? d/x", "?? d/y"],
        ),
        ("git config status.renames false; git mv a b", &["D  a", "A  b"]),
        ("git config diff.renames false; git mv a b", &["D  a", "A  b"]),
        ("mv a b; git add -N b", &[" R a -> b"]),
        (
            "git clone -q . ../inner; git submodule -q add ../inner s; commit; echo 1 > s/a
             git config diff.ignoreSubmodules dirty",
            &[],
        ),
        (
            r#"git remote add origin https://example.com/a; echo b > ../ignored; touch b c
               git config -f ../extra core.excludesFile "$PWD/../ignored"
               git config 'includeIf.hasconfig:remote.*.url:https://example.com/**.path' "$PWD/../extra""#,
            &["?? c"],
        ),
    ];
    for (script, rows) in cases {
        assert_eq!(Checkout::after(&format!("seq 9 > a; commit; {script}")).status(), *rows, "{script}");
    }
}

#[test]
fn a_large_text_file_is_told_from_an_edited_one() {
    let checkout = Checkout::after(
        r"echo '* text=auto' > .gitattributes; yes | head -n 2000000 | awk '{printf $0 ORS}' ORS='\r\n' > touched
          echo a > grown; commit; touch -t 200101010000 touched; cp touched grown",
    );
    assert_eq!(checkout.status(), [" M grown"]);
}
