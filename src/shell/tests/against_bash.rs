//! Compares the words that the analysis derives with those that Bash really passes.
//!
//! The scripts use builtins alone, and run with no `PATH` in an empty directory.

use std::process::Command;

use super::bash;
use super::generated::{Generator, Grammar, cases};

const SETUP: &str =
    "a='x y' b= c=' p  q:r::s ' d=dir/sub/file.tar.gz; unset u; l=(one 'two 2' ''); set -- 1st '2 nd'";

const SCRIPTS: Grammar = &[
    (
        "statement",
        &[
            "show «word» «word»",
            "show «word» «word» «word»",
            "a=«value»; show $a \"$a\"",
            "a+=«value»; «statement»",
            "l=(«word» «word»); show \"${l[@]}\" ${l[1]}",
            "l+=(«word»); «statement»",
            "export e=«value»; show \"$e\"",
            "(a=«value»); «statement»",
            "a=«value» show $a; «statement»",
            "set -- «word» «word»; «statement»",
            "shift; «statement»",
            "IFS=«separators»; «statement»",
            "for a in «word» «word»; do «statement»; done",
            "f() { local a=«value»; show $a \"$@\"; }; f «word»; show $a",
            "{ «statement»; } && «statement»",
            "read -r a b <<< «value»; show \"$a\" \"$b\"",
            "eval 'show $a \"$d\"'",
            // Bash joins `$*` with spaces in a here-document, whatever `IFS` holds, so this script unsets `IFS`.
            "unset IFS; show \"$(while read -r a; do echo \"<$a>\"; done <<E\n«quoted»\n «quoted»\nE\n)\"",
        ],
    ),
    ("separators", &[":", "' :'", "''", "/."]),
    (
        "word",
        &[
            "w",
            "«value»",
            "«value»",
            "«value»«braces»",
            "«braces»«value»",
            "«braces»«braces»",
            "~",
            "~/«text»",
        ],
    ),
    ("value", &["v", "«piece»", "«piece»«piece»", "«piece»«piece»«piece»"]),
    (
        "braces",
        &[
            "{m,n}",
            "{«value»,«value»}",
            "{,k}",
            "{1..3}",
            "{08..10}",
            "{c..a}",
            "{1..7..3}",
            "{k}",
            "{}",
            "{j,«braces»}",
        ],
    ),
    ("text", &["t", "é", "-f", "k=v", "1.2", "%", "*", "a?", "[ab]", "x#y", "@"]),
    (
        "piece",
        &[
            "«text»",
            "«text»",
            "'«single»'",
            "\"«quoted»\"",
            "\"«quoted»«quoted»\"",
            "''",
            "\"\"",
            "\\ ",
            "\\$",
            "\\\\",
            "\\'",
            "\\\n«text»",
            r"$'\x41\101\t\'\\z'",
            "«expansion»",
            "«expansion»",
        ],
    ),
    ("single", &["s", " ", "$a", "\\", "\"", "{a,b}", "~", "; #"]),
    (
        "quoted",
        &["q", " ", "'", "\\\"", "\\$a", "\\z", "\\\\", "{a,b}", "~", "$ ", "«expansion»", "«expansion»"],
    ),
    (
        "expansion",
        &[
            "${a}",
            "${«name»}",
            "${«name»}",
            "$1",
            "$@",
            "$*",
            "${l[@]}",
            "${l[*]}",
            "${l[1]}",
            "${@:2}",
            "${«name»:-«default»}",
            "${«name»-«default»}",
            "${«name»:+«default»}",
            "${b:=«text»}",
            "${«name»«trim»«pattern»}",
            "${«name»/«pattern»/«text»}",
            "${«name»//«pattern»}",
            "${«name»:1:3}",
            "${d: -2}",
            "${«name»^^}",
            "$(echo = «word»)",
            "$(printf '%s-' «word» «word»)",
            "`echo = ${a}`",
        ],
    ),
    ("name", &["a", "b", "c", "d", "u"]),
    ("default", &["z", "z z", "\"z z\"", "${a}", "\"${c}\"", ""]),
    ("trim", &["#", "##", "%", "%%"]),
    ("pattern", &["x", "*.", ".*", "*\\/", "?", "[a-p]", "[!d]*", "' '"]),
];

#[test]
#[ignore = "needs Bash 5"]
fn words_expand_as_they_do_in_bash() {
    let mut generator = Generator::new();
    let scripts: Vec<_> =
        (0..cases(5000)).map(|_| generator.fill(&format!("{SETUP}; «statement»"), SCRIPTS, 7)).collect();
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("scripts"), scripts.join("\0") + "\0").unwrap();
    let driver = r#"
        PATH=; set -f; exec 3>&1
        show() { printf '[%s]' show "$@" >&3; }
        while IFS= read -rd '' script; do (eval "$script") < /dev/null; printf '\0'; done < scripts
    "#;
    let mut real = Command::new("bash");
    real.args(["--norc", "-c", driver])
        .env("HOME", "/home/dev")
        .env("LC_ALL", "C.UTF-8")
        .current_dir(&directory);
    let real = String::from_utf8(real.output().unwrap().stdout).unwrap();
    assert_eq!(real.matches('\0').count(), scripts.len());

    let mut wrong = Vec::new();
    for (script, real) in scripts.iter().zip(real.split('\0')) {
        let effects = bash(script);
        let shown = effects.commands.iter().filter(|command| command.program == "show");
        let derived: String =
            shown.flat_map(|command| &command.words).map(|word| format!("[{}]", word.text)).collect();
        if derived != real {
            wrong.push(format!("{}\n  bash: {real:?}\n  ours: {derived:?}\n", &script[SETUP.len() + 2..]));
        }
    }
    wrong.sort_by_key(String::len);
    assert!(
        wrong.is_empty(),
        "{} of {} differ:\n{}",
        wrong.len(),
        scripts.len(),
        wrong[..wrong.len().min(20)].concat()
    );
}
