//! Tests of how the program tables give arguments their roles.

use super::{analyzed, bash, check, check_commands, check_paths, command, commands, touched};
use crate::event::Dialect;

fn flags(text: &str) -> String {
    let flags = bash(text).commands.remove(0).flags.into_iter();
    let shown = flags.map(|flag| {
        flag.value.map_or_else(|| flag.name.to_string(), |value| format!("{}={value}", flag.name))
    });
    shown.collect::<Vec<_>>().join(" ")
}

#[test]
fn options_are_read_as_the_program_reads_them() {
    check(
        flags,
        &[
            ("rm x -rf -- -v", "-r -f --"),
            ("rm --rec --for x", "--recursive --force"),
            ("git -C a -c k=v commit -amtext --author me", "-C=a -c=k=v -a -m=text --author=me"),
            ("git commit -m --amend --no-veri", "-m=--amend --no-verify"),
            ("git push --force-w --force", "--force-with-lease --force"),
            ("git push -f --no-force", "--no-force"),
            ("git push --no-force --force", "--force"),
            ("git push $X -$Y", "-¿"),
            ("sudo -u me rm -f x", "-u=me"),
            ("git -C a unlisted -v --hard", "-C=a -v --hard"),
            ("find . -name -x -delete", "-name=-x -delete"),
            ("other -ab --c=d", "-a -b -ab --c=d"),
        ],
    );
    let operands = bash("other --maybe a b").commands.remove(0).operands;
    assert_eq!(operands.iter().map(|operand| operand.may_be_value).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn help_and_rehearsals_are_inert() {
    for text in ["rm -rf x --help", "git clean -fdn", "git push --dry -f", "git -h reset", "command -v rm"] {
        let effects = bash(text);
        assert!(matches!(&effects.commands[..], [only] if only.inert && only.paths.is_empty()), "{text}");
    }
    let acting = [
        "rm -- --help",
        "git clean -f -e -n",
        "git clean -nf --no-dry-run",
        "git commit -m --help",
        "git push --dry-run=$X",
        "python -c pass --help",
        "sudo x --help",
    ];
    for text in acting {
        assert!(!bash(text).commands[0].inert, "{text}");
    }
}

#[test]
fn wrappers_are_seen_through() {
    let wrappers = [
        "sudo -E -u me A=1",
        "sudo --new-option value",
        "env -i - A=1",
        "env -S 'nice -n 1'",
        "timeout -s KILL 5 nohup",
        "command -p exec -a name busybox",
        "watch -n 1",
        "flock -w 1 lock",
        "python3.12 -m",
        "git bisect run",
    ];
    for wrapper in wrappers {
        assert_eq!(command(&format!("{wrapper} rm x"), "rm").paths[0].path, "/p/x", "{wrapper}");
    }
    check_paths(&[("ssh -p 22 host rm x /y; rm z", "delete ¿/x; delete /y; delete /p/z")]);
}

#[test]
fn settings_that_hold_commands_run() {
    for text in [
        "git -c alias.go='!rm' go x",
        "git -c core.pager='rm x' log",
        "GIT_SSH_COMMAND='rm x' git fetch",
        "GIT_CONFIG_KEY_0=alias.go GIT_CONFIG_VALUE_0='!rm x' git go",
        "git config alias.go '!rm x'; git go",
        "git rebase -x 'rm x' main",
    ] {
        assert_eq!(command(text, "rm").paths[0].path, "/p/x", "{text}");
    }
    check_commands(&[
        (
            "git -c alias.go='reset --hard' go",
            "git -c alias.go=reset --hard go; git -c alias.go=reset --hard reset --hard",
        ),
        ("git config alias.go '!rm x'", "git config alias.go !rm x"),
    ]);
}

#[test]
fn operands_are_paths_only_in_their_roles() {
    check_paths(&[
        ("ls .env; stat .env; echo .env; test -f .env; wc .env; grep -l x .env; git rm --cached .env", ""),
        ("grep .env a; grep -e .env b; grep -f c d", "read /p/a; read /p/b; read /p/c; read /p/d"),
        ("rg x; y | rg x", "read tree /p"),
        ("grep -r x --include='*.{c,h}' s", "read /p/s; read glob /p/s/**/*.c; read glob /p/s/**/*.h"),
        ("sed -n p a; sed -i.bak -e p b; sed -i '' p c", "read /p/a; write /p/b; write /p/c"),
        ("jq --arg k v .env a; yq e .env b", "read /p/a; read /p/b"),
        ("tee a | tee -a b; dd if=c of=~/d", "write /p/a; write end /p/b; read /p/c; write /home/dev/d"),
        ("chmod -R 700 a; chmod -x b", "write tree /p/a; write /p/b"),
        ("tar czf a.tgz b; tar -xf c -C /d", "write /p/a.tgz; read tree /p/b; read /p/c; write /d"),
        (
            "git show main:a; git checkout b; git restore -S c; git restore -SW d",
            "read /p/a; write maybe /p/b; write /p/d",
        ),
        ("curl -d @a -F f=@b -d to=me@host", "read /p/a; read /p/b"),
    ]);
}

#[test]
fn a_destination_is_a_name_or_a_directory() {
    check_paths(&[
        ("cp a b.txt", "read /p/a; write /p/b.txt"),
        ("cp a b", "read /p/a; write /p/b/a; write /p/b"),
        ("cp -t d a b", "write /p/d/a; write /p/d/b; read /p/a; read /p/b"),
        ("mv a ~", "delete tree /p/a; write tree /home/dev/a"),
        ("rsync -a --delete a/ /b", "read tree /p/a; delete tree /b"),
        ("scp a host:/b", "read /p/a"),
        ("ln -s /a/b c", "write /p/c/b; write /p/c"),
    ]);
}

#[test]
fn find_and_xargs_pass_on_what_they_select() {
    check_paths(&[
        ("find ~ -type f -delete", "delete tree /home/dev"),
        ("find -delete -name a", "delete tree /p"),
        ("find . ! -name keep -name '*' -delete", "delete tree /p"),
        ("find a b -name '*.o' -delete", "delete glob /p/a/**/*.o; delete glob /p/b/**/*.o"),
        ("find . -maxdepth 1 -name a -exec rm -r {} +", "delete tree /p/a"),
        (
            "find . \\( -name a -o -name b \\) -print0 | xargs -0 rm",
            "delete glob /p/**/a; delete glob /p/**/b",
        ),
        ("find . -name a -o -name b -delete", "delete glob /p/**/b"),
        (
            "find . -path ./x -prune -o -name a -print | while read f; do rm \"$f\"; done",
            "delete glob /p/**/a",
        ),
        ("find . -path '*/a/*' -exec sh -c 'cat \"$1\"' _ {} \\;", "read glob /p/**/a/*"),
        ("find logs -mtime +7 -delete", "delete glob /p/logs/**/?*"),
        ("ls | tail -n +6 | xargs rm; ls | sort | xargs rm", "delete glob /p/?*; delete glob /p/*"),
        ("find . | grep a | xargs rm; find . | grep -v a | xargs rm", "delete glob /p/**/?*; delete tree /p"),
        ("rm $(find . -name a)", "delete glob /p/**/a"),
        ("echo a 'b c' | xargs rm", "delete /p/a; delete /p/b; delete /p/c"),
        ("printf 'a b\\n' | xargs -I % rm %.o", "delete /p/a b.o"),
        ("x | xargs rm; xargs rm < list", "delete ¿; read /p/list; delete ¿"),
        ("parallel sh -c ::: 'rm a'; parallel ::: 'rm b'", "delete /p/a; delete /p/b"),
        ("git ls-files | xargs rm; git ls-files '*.o' | xargs rm", "delete tree /p; delete glob /p/**/*.o"),
        ("cat $(ls .env)", "read /p/.env"),
        ("parallel -j 2 rm {}/x ::: a b", "delete /p/a/x; delete /p/b/x"),
    ]);
    assert!(command("find . -name '*.o' -delete", "find").paths[0].matches_hidden);
    assert!(!command("rm *.o", "rm").paths[0].matches_hidden);
}

#[test]
fn only_commands_known_to_change_nothing_are_read_only() {
    let is_read_only = |text: &str| bash(text).commands.iter().all(|command| command.read_only);
    for text in ["cd a && ls | grep b; git status", "sudo sh -c 'cat a'", "find . -name a", "sed -n p a"] {
        assert!(is_read_only(text), "{text}");
    }
    for text in [
        "make",
        "git commit",
        "sed -i p a",
        "find . -delete",
        "sh script",
        ". ./script",
        "python -c x",
        "sudo make",
    ] {
        assert!(!is_read_only(text), "{text}");
    }
}

#[test]
fn a_users_tables_extend_and_replace_the_built_in_ones() {
    let tables = r#"
        in-env = { also = "ie", values.text = "--stage", operands = "command" }
        dc = { stands-for = "docker compose" }
        "tool cache drop" = { operands = "delete...", recursive = true }
        cat = {}
        with = { operands = "text... command" }
    "#;
    let programs = toml::from_str(tables).unwrap();
    let effects = |text: &str| analyzed(text, Dialect::Posix, &programs).unwrap();
    check(|text| commands(&effects(text)), &[("dc down -v", "dc down -v; docker compose down -v")]);
    check(
        |text| touched(&effects(text)),
        &[
            ("ie --stage a rm b", "delete /p/b"),
            ("tool cache drop a", "delete tree /p/a"),
            ("cat a", ""),
            ("with a rm b -- rm c", "delete /p/c"),
        ],
    );
}
