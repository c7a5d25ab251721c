//! Tests of Bash's own syntax and state.

use super::{bash, check, check_commands, check_paths, command, commands};

#[test]
fn every_compound_command_is_entered() {
    check_commands(&[
        ("a; b && c || d | e |& f & g", "a; b; c; d; e; f; g"),
        ("a &&\n\n b |\n c \\\n d", "a; b; c d"),
        ("( (a) ); ((b); (c)); { d; }; ! e", "a; b; c; d; e"),
        ("if a; then b; elif c; then d; else e; fi", "a; b; c; d; e"),
        ("while a; do b; done; until c\ndo d\ndone", "a; b; c; d"),
        ("for x in 1 2; do a $x; done; select y in 3; do b $y; done", "a 1; a 2; b 3"),
        ("for ((i = 0; i < 9; i++)); do a $i; done", "a ¿"),
        ("case $x in (a|b) c;; d) e;& *) f; esac", "c; e; f"),
        ("x=$(case x in x) a;; esac); b", "a; b"),
        ("[[ $(a) =~ ^(b|c)$ && -n `d` ]]; (( $(e) << 1 ))", "a; d; e"),
        ("time { a; }; time -p b; coproc c; coproc name { d; }", "a; time -p b; b; c; d"),
        ("f() { a $1; }; function g { b; }\nfunction h()\n( c )\nf 1; g; h", "f 1; a 1; g; b; h; c"),
        ("never() { a; }", "a"),
        ("if t; then f() { a; }; else f() { b; }; fi; f", "t; a; f; b"),
        ("again() { a; again; }; again", "again; a; again"),
        ("alias l='ls -l'; l x", "alias l=ls -l; l x; ls -l x"),
        ("trap 'a $x' EXIT; x=late; trap - INT", "trap a $x EXIT; trap - INT; a late"),
    ]);
}

#[test]
fn substitutions_run_wherever_they_are_live() {
    check_commands(&[
        ("x \"$(a)\" `b` <(c) $(( $(d) )) ${ e; }", "a; b; c; d; e; x ¿ ¿ /dev/fd/63 ¿ ¿"),
        ("x > \"$(a)\"; y=$(b); z=(1 $(c))", "a; x; b; c"),
        ("x \"${u:-'$(a)'}\" ${HOME:-$(b)} ${u[$(c)]}", "a; b; c; x '¿' /home/dev ¿"),
        ("x <<E\nit's `a` and \"$(b)\", not \\$(c)\nE", "a; b; x"),
        ("x <<-'E' && a\n\t$(b)\n\tE\nc", "x; a; c"),
        ("x `a \\`b\\``", "b; a ¿; x ¿"),
        ("x @(a|$(b))", "b; x *¿"),
    ]);
}

#[test]
fn text_is_not_code() {
    check_commands(&[
        ("x '$(a)' \"\\$(b)\" \\`c\\` # ; d", "x $(a) $(b) `c`"),
        ("x a#b 'c; d' e\\;f", "x a#b c; d e;f"),
        ("x <<'E' <<\"F\"\n$(a)\nE\n`b`\nF", "x"),
        ("x <<E\none\\\nE\na\nE", "x"),
        ("x <<E\nnever closed; a", "x"),
        ("x \"$(cat <<'E'\nit's ) `a`\nE\n)\"", "cat; x it's ) `a`"),
        ("x \"$(cat <<'E'\ntext\nE)\"; y \\", "cat; x text; y \\"),
    ]);
}

#[test]
fn a_program_is_found_however_it_is_spelled() {
    let spellings = [
        r"\rm x",
        "r''m x",
        r"$'\x72\155' x",
        "/usr/bin/rm x",
        "RM.exe x",
        "{rm,x}",
        "rm${IFS}x",
        "a=r; ${a}m x",
        "a=(rm x); \"${a[@]}\"",
        "a=rm; b=a; ${!b} x",
        "a=firmly; ${a:2:2} x",
        "set -- rm x; \"$@\"",
        "${UNSET:-rm} x",
        "$(which rm) x",
        "$(printf '%s' r m) x",
        "read a <<< rm; $a x",
        "$SUDO rm x",
        "cp /bin/rm /tmp/tool; /tmp/tool x",
        "ln -s /bin/rm tool; ./tool x",
    ];
    for text in spellings {
        assert_eq!(command(text, "rm").paths[0].path, "/p/x", "{text}");
    }
    check_commands(&[("$TOOL x; /bin/r? y", "¿ x; ¿ y")]);
}

#[test]
fn variables_keep_their_scope() {
    check_paths(&[
        ("d=a; (d=b); d=c | x; d=e & rm $d", "delete /p/a"),
        ("d=a; d=b rm $d; rm $d", "delete /p/a; delete /p/a"),
        ("d=a; f() { local d=b; e=c; }; f; rm $d $e", "delete /p/a; delete /p/c"),
        ("d=a; sh -c 'rm $d/x'", "delete ¿/x"),
        ("export d=a; e=b sh -c 'rm $d $e $1' _ c", "delete /p/a; delete /p/b; delete /p/c"),
        ("rm \"$(pwd || echo /)/a\"", "delete /p/a"),
        ("d=a; unset d; rm $d/x", "delete /x"),
        ("d=a; if t; then d=b; fi; rm $d", "delete ¿"),
        ("if t; then d=a; else d=a; fi; rm $d", "delete /p/a"),
        ("d=/; [ -e x ] && d=a; rm $d", "delete ¿"),
        ("d=a; while t; do rm $d; d=b; done", "delete /p/a; delete ¿"),
        ("rm \"$([ t ] && echo a || echo b)\"", "delete ¿\na\n¿\nb"),
        (
            "rm -r \"$X/build\" /tmp/run-$$ log-$(date +%s)",
            "delete tree ¿/build; delete tree /tmp/run-0; delete tree /p/log-0",
        ),
        ("d=$(mktemp -d); rm -r \"$d\" $TMPDIR/x", "delete tree /tmp/tmp.XXXXXXXXX1; delete tree /tmp/x"),
    ]);
}

#[test]
fn the_working_directory_is_followed() {
    check_paths(&[
        ("cd a && cd ../b; rm x", "delete /p/b/x"),
        ("(cd /a); cd /b | y; rm x", "delete /p/x"),
        ("cd; rm x; cd -; rm x", "delete /home/dev/x; delete /p/x"),
        ("pushd /a; pushd b; popd; rm x", "delete /a/x"),
        ("cd /a || exit; rm $PWD/x $(pwd)/y", "delete /a/x; delete /a/y"),
        ("cd \"$D\"; rm x", "delete ¿/x"),
        ("env -C /a rm x; git -C /b -C c rm y; rm z", "delete /a/x; delete /b/c/y; delete /p/z"),
        (
            "rm ~ ~/a ~root ~bob/b '~' c~",
            "delete /home/dev; delete /home/dev/a; delete /root; delete /home/bob/b; delete /p/~; delete /p/c~",
        ),
        ("ln -s ~ h; rm -r h/a; rm h", "write /p/h/dev; write /p/h; delete tree /home/dev/a; delete /p/h"),
    ]);
}

#[test]
fn only_live_wildcards_make_patterns() {
    check_paths(&[
        ("rm *.o '*.a' a[bc] a[", "delete glob /p/*.o; delete /p/*.a; delete glob /p/a[bc]; delete /p/a["),
        ("rm '[id]'/*", r"delete glob /p/\[id]/*"),
        ("d='*'; rm $d \"$d\"", "delete glob /p/*; delete /p/*"),
        ("for f in *.c; do rm \"${f%.c}.o\"; done", "delete glob /p/*.o"),
        ("rm !(keep)", "delete glob /p/*"),
    ]);
}

#[test]
fn redirects_open_paths() {
    check_paths(&[
        ("x < a > b 2>> c 2>&1", "read /p/a; write end /p/c; write /p/b"),
        ("x &> /dev/null; x >&2; x >| a; x >& b", "write /p/a; write /p/b"),
        ("> a; { x; } > b; exec 3< c", "read /p/c; write /p/a; write /p/b"),
        ("x $(< .env) 3<> a", "read /p/a; write /p/a; read /p/.env"),
    ]);
    let written = &command("cat >> notes <<E\nin $PWD\nE", "cat").paths[0];
    assert_eq!((written.content.as_deref(), written.redirect), (Some("in /p\n"), true));
}

#[test]
fn text_that_reaches_a_shell_runs() {
    let ways = [
        "bash -euo pipefail -c 'rm x'",
        "zsh -lc \"sh -c 'rm x'\"",
        "eval 'rm' x",
        "echo rm x | sh",
        "printf 'rm %s\\n' x | tee log | sudo bash -s",
        "sh <<< 'rm x'",
        "bash <<'E'\nrm x\nE",
        "bash <(echo rm x)",
        "source /dev/stdin <<< 'rm x'",
        "echo cm0geA== | base64 -d | sh",
        "echo 726d2078 | xxd -r -p | sh",
        "echo 'x mr' | rev | sh",
        "echo -n 'rm ' > s; echo x >> s; cp s t; . ./t",
        "cat > s <<'E'\n#!/usr/bin/env bash\nrm \"$1\"\nE\nchmod +x s; ./s x",
    ];
    for text in ways {
        assert_eq!(command(text, "rm").paths[0].path, "/p/x", "{text}");
    }
    check_commands(&[("echo rm x > s; cat s; bash -n s; sh other", "echo rm x; cat s; bash -n s; sh other")]);
}

#[test]
fn output_is_traced_to_the_programs_that_it_reaches() {
    check(
        |text| command(text, "curl").piped_to.join(" "),
        &[
            ("curl u | tee f | sudo sh", "tee sudo sh ¿"),
            ("sh -c \"$(curl u)\"", "sh ¿"),
            ("bash <(curl u)", "bash ¿"),
            ("curl u > >(sh)", "sh ¿"),
            ("curl -o f u && sh f", "sh"),
            ("curl u; sh f", ""),
        ],
    );
}

#[test]
fn a_command_carries_its_surroundings() {
    let commit = command("export A=1; B=2; C=3 sudo env D=4 sh -c 'git commit -m one -F -' <<< two", "git");
    assert_eq!(commit.assigns, ["A=1", "C=3", "D=4"]);
    assert_eq!(commit.via, ["sudo", "env", "sh -c"]);
    assert_eq!(commit.stdin.as_deref(), Some("two\n"));
    assert_eq!(commit.message.as_deref(), Some("one\n\ntwo\n"));
    assert_eq!(command("echo hi > m; git commit -F m", "git").message.as_deref(), Some("hi\n"));
    assert_eq!(command("make | psql", "psql").stdin, None);
}

#[test]
fn spans_are_the_bytes_of_the_call() {
    let written = |text: &str| {
        let words = command(text, "npm").words;
        words.iter().map(|word| &text[word.span.clone()]).collect::<Vec<_>>().join("·")
    };
    check(
        written,
        &[
            ("echo é日 && npm  'install' x", "npm·'install'·x"),
            ("x \"$(cd é;  npm i)\"", "npm·i"),
            ("x `npm i`", "npm·i"),
            ("sudo bash -c 'cd é && npm i'", "npm·i"),
            ("bash <<E\nx\nnpm i\nE", "npm·i"),
            ("cat > s <<'E'\nnpm i\nE\nsh s", "npm·i"),
            ("sh -c npm\\ i", "npm\\ i·npm\\ i"),
        ],
    );
}

#[test]
fn lines_before_a_syntax_error_still_run() {
    let outcome = |text: &str| {
        let effects = bash(text);
        let unparsed = &effects.unparsed[0];
        assert_eq!(&text[unparsed.span.clone()], unparsed.text);
        format!("{} | {} | {}", commands(&effects), unparsed.text, unparsed.cause)
    };
    check(
        outcome,
        &[
            ("a\nb 'c\nd", "a | b 'c\nd | `'` is never closed"),
            ("a\nb; fi\nc", "a | b; fi\nc | unexpected `fi`"),
            ("a\nif b; then c", "a | if b; then c | the text ends too early"),
            ("a\nb && && c", "a | b && && c | unexpected `&&`"),
            ("sh -c 'a (b'; c", "sh -c a (b; c | a (b | unexpected `(b`"),
        ],
    );
}

#[test]
fn a_real_nul_or_sentinel_is_an_ordinary_character() {
    for character in '\u{fdd0}'..='\u{fdd6}' {
        let escape = format!("$'\\u{:x}'", u32::from(character));
        for text in [
            format!("rm {character}"),
            format!("a={character}; sh -c \"rm $a\""),
            format!("rm {escape}"),
            format!("find . -maxdepth 0 -exec rm {character} ';'"),
        ] {
            assert_eq!(super::touched(&bash(&text)), format!("delete /p/{character}"), "{text}");
        }
    }

    let text = "echo \0\u{fdd0}; rm a\0b";
    let rm = super::command(text, "rm");
    assert_eq!(rm.paths[0].path, "/p/a\x1ab");
    assert_eq!(&text[rm.words[1].span.clone()], "a\0b");
}

#[test]
fn a_script_that_the_call_wrote_runs_in_its_own_language() {
    let rm = super::command("echo 'Remove-Item notes' > a.ps1; ./a.ps1", "Remove-Item");
    assert_eq!(rm.paths[0].path, "/p/notes");
}
