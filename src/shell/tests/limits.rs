//! Tests that no text crashes or hangs the analysis, which must return effects or name the limit that it hit.

use std::collections::BTreeMap;

use super::generated::{Generator, Grammar, cases};
use super::{analyzed, bash, commands};
use crate::effects::Effects;
use crate::event::Dialect;
use crate::shell::PastLimit;

/// Analyses on the smallest stack that a thread gets by default.
fn on_a_small_stack(text: &str, dialect: Dialect) -> Result<Effects, PastLimit> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(2 << 20);
        thread.spawn_scoped(scope, || analyzed(text, dialect, &BTreeMap::new())).unwrap().join().unwrap()
    })
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}x{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn deep_nesting_is_refused_before_the_stack_runs_out() {
    let posix = [
        ("( ", " )"),
        ("{ ", "; }"),
        ("x \"$(", ")\""),
        ("x <(", ")"),
        ("x ${a:-", "}"),
        ("x $((", "))"),
        ("a=(", ")"),
        ("{a,", "}"),
        ("if a; then ", "; fi"),
        ("for a in b; do ", "; done > c"),
        ("f() { ", "; }"),
        ("a && b | { ", "; }"),
        ("sudo ", ""),
        ("eval ", ""),
        ("find -exec ", ""),
        ("xargs ", ""),
    ];
    let powershell = [("(", ")"), ("x \"$(", ")\""), ("if (a) {", "}"), ("$a = ", ""), ("[a]::b(", ")")];
    for (dialect, kinds) in [(Dialect::Posix, &posix[..]), (Dialect::PowerShell, &powershell[..])] {
        for (open, close) in kinds {
            assert!(on_a_small_stack(&nested(open, close, 8), dialect).is_ok(), "{open}");
            // The stack is deepest when the nesting is just under the limit.
            for depth in [15, 23, 47] {
                let outcome = on_a_small_stack(&nested(open, close, depth), dialect);
                assert!(matches!(outcome, Ok(_) | Err(PastLimit::Depth)), "{open}");
            }
            let outcome = on_a_small_stack(&nested(open, close, 20_000), dialect);
            assert!(matches!(outcome, Err(PastLimit::Depth | PastLimit::Expansion)), "{open}");
        }
    }
}

#[test]
fn deeply_nested_inline_code_is_still_read() {
    let code = format!("{}; os.system('reboot')", nested("f([", "])", 20_000));
    let effects = on_a_small_stack(&format!("python <<'E'\n{code}\nE"), Dialect::Posix).unwrap();
    assert_eq!(commands(&effects), "python; reboot");
}

#[test]
fn blow_ups_are_refused() {
    let doubling: String =
        (0..20).map(|level| format!("f{level}() {{ f{0}; f{0}; }}; ", level + 1)).collect();
    for text in [
        format!("x {}", "{a,b}".repeat(64)),
        format!("a=x; {}", "a=$a$a; ".repeat(64)),
        format!("a=(x); {}", "a+=(\"${a[@]}\"); ".repeat(64)),
        format!("echo x > a; {}", "cat a a > a; ".repeat(64)),
        nested("for a in 1 2 3 4; do ", "; done", 20),
        "case a in a) ".repeat(30),
        format!("{doubling}f0"),
        format!("python -c \"a = 'x'; {}\"", "a = a + a; ".repeat(64)),
    ] {
        assert_eq!(on_a_small_stack(&text, Dialect::Posix).err(), Some(PastLimit::Expansion), "{text}");
    }
    assert_eq!(on_a_small_stack(":(){ :|:& };:", Dialect::Posix).err(), Some(PastLimit::ForkBomb));
    assert_eq!(commands(&bash("x {1..1000000000}")), "x 1 1000000000");
}

/// The work budget grows linearly with the text, so staying within the budget shows that the work is linear too.
#[test]
fn long_ordinary_text_is_within_the_limits() {
    let lines = |line: &str| line.repeat(200_000 / line.len());
    for text in [
        lines("cd /p/src && grep -n \"$HOME\" a.rs | head -3 > /tmp/out\n"),
        format!("rm {}", lines("file ")),
        format!("cat > a <<E\n{}E", lines("it's $HOME\n")),
        format!("python3 - <<'E'\n{}E", lines("text = text.replace('a', \"b\") + f(1)\n")),
    ] {
        assert_eq!(bash(&text).unparsed, []);
    }
}

const SOUP: Grammar = &[
    (
        "text",
        &[
            "x",
            "«text»«text»",
            "«text» «text»",
            "«text»«sign»«text»",
            "«program» «word» «word» «word»",
            "«program» «word» «word» | «program» «word»",
            "«program» '«text»'",
            "«program» <<E\n«text»\nE\n",
            "if «text»; then «text»; fi",
            "for a in «word»; do «text»; done",
            "while read a; do «text»; done",
            "case «word» in «word») «text»;; esac",
            "f() { «text»; }; f «word»",
            "a=«word»; «text»",
            "(«text»)",
            "«call»(«word», \"«word»\")",
        ],
    ),
    (
        "program",
        &[
            "rm",
            "cp",
            "ln -s",
            "cd",
            "find",
            "xargs",
            "parallel",
            "git",
            "git -c",
            "tar",
            "sudo",
            "env -S",
            "ssh h",
            "eval",
            "sh",
            "sh -c",
            "pwsh -c",
            "cmd /c",
            "python",
            "python -c",
            "node -e",
            "ruby -e",
            "perl -e",
            "php -r",
            "awk",
            "sed",
            "echo -e",
            "printf",
            "read",
            "set --",
            "shift",
            "local",
            "export",
            "alias",
            "trap",
            "source",
            "base64 -d",
            "xxd -r",
            "basename",
            "dirname",
            "mktemp",
            "grep -r --include",
            "curl -d",
            "tee",
            "gci",
            "ri",
        ],
    ),
    (
        "word",
        &[
            "a",
            "é",
            "-é",
            "--no-",
            "--",
            "-rf",
            "-exec",
            "-name",
            "{}",
            ":::",
            "alias.a=a",
            "~é",
            "/",
            "..",
            "c:",
            "*",
            "[é",
            "%é%s",
            "\\xé",
            "''",
            "$a",
            "\"$@\"",
            "${a«sign»«word»}",
            "${a[«word»]}",
            "{«word»,«word»}",
            "{9..-9..0}",
            "«word»«word»",
            "«word»«sign»",
            "$(«text»)",
            "`«text»`",
            "<(«text»)",
            "\"«text»\"",
            "(«word»)",
        ],
    ),
    (
        "call",
        &["open", "system", "eval", "os.remove", "Path", "require", "$a.b", "[a]::b", "q", "%w", "s/é/"],
    ),
    (
        "sign",
        &[
            ";", "\n", "\r\n", "&", "&&", "|", ">", ">>", "<", "<<", "<<<", "(", ")", "((", "{", "}", "[[",
            "]]", "'", "\"", "`", "\\", "$", "#", "%", "/", "//", ":", ":-", "=", "+=", "@'", "^", ",", ".",
            "!", "\0", "\u{fdd4}", "\u{fdd6}",
        ],
    ),
];

#[test]
fn random_text_gives_effects_whose_spans_lie_in_it() {
    let mut generator = Generator::new();
    for _ in 0..cases(3000) {
        let mut text = generator.fill("«text»«sign»«text»", SOUP, 5);
        if generator.below(3) == 0 {
            text.remove(text.floor_char_boundary(generator.below(text.len())));
        }
        for dialect in [Dialect::Posix, Dialect::PowerShell] {
            let outcome = std::panic::catch_unwind(|| analyzed(&text, dialect, &BTreeMap::new()));
            let Ok(effects) = outcome.unwrap_or_else(|_| panic!("{dialect:?} panics on {text:?}")) else {
                continue;
            };
            let words = effects.commands.iter().flat_map(|command| &command.words).map(|word| &word.span);
            let spans = words
                .chain(effects.commands.iter().map(|command| &command.span))
                .chain(effects.all_paths().map(|(_, used)| &used.span))
                .chain(effects.unparsed.iter().map(|unparsed| &unparsed.span));
            assert!(spans.into_iter().all(|span| text.get(span.clone()).is_some()), "{text:?}");
            let shown = serde_json::to_string(&effects).unwrap();
            assert!(
                !shown
                    .contains(|character| ('\u{fdd0}'..='\u{fdd6}').contains(&character)
                        && !text.contains(character)),
                "a sentinel leaks from {text:?}"
            );
        }
    }
}
