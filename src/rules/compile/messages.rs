//! Rewords the errors of serde and the TOML parser for people who write rules.

/// Rule keys from other tools, each with advice on what to write in rulehook.
const FOREIGN_KEYS: [(&[&str], &str); 6] = [
    (
        &["action", "decision", "reason", "block"],
        r#"the action is the key, and the reason its value: deny = "why""#,
    ),
    (&["name"], "a rule is named by its `id`"),
    (&["description", "comment"], "write a comment, after `#`"),
    (&["pattern", "regex"], "say what to match: `command`, `command_regex`, `writes`, `reads` or `content`"),
    (&["matcher"], r#"name the tools, as in tool = ["Edit", "Write"]"#),
    (&["event"], r#"name the event with `on`, as in on = "Stop""#),
];

/// What to write in place of `key`, if it is a key of some other tool's rules.
pub fn foreign_key_help(key: &str) -> Option<&'static str> {
    FOREIGN_KEYS.iter().find(|(keys, _)| keys.contains(&key)).map(|(_, help)| *help)
}

/// serde's error for a key or a value that is not among the allowed ones.
pub struct UnknownName<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub allowed: Vec<&'a str>,
}

impl<'a> UnknownName<'a> {
    pub fn parse(message: &'a str) -> Option<Self> {
        let (kind, rest) = match message.strip_prefix("unknown field `") {
            Some(rest) => ("key", rest),
            None => ("value", message.strip_prefix("unknown variant `")?),
        };
        // The name is the user's text and may hold anything, so its end is found from the right.
        let (name, allowed) = rest.rsplit_once("`, expected ").or(rest.rsplit_once("`, there are no "))?;
        Some(Self { kind, name, allowed: allowed.split('`').skip(1).step_by(2).collect() })
    }
}

/// `message` with TOML's terms in place of serde's.
///
/// Only the start and the end of the message are reworded, since the middle may quote the user's text.
pub fn in_toml_terms(message: &str) -> String {
    const STARTS: [(&str, &str); 5] = [
        ("missing field", "missing key"),
        ("duplicate field", "duplicate key"),
        ("invalid type: map", "invalid type: table"),
        ("invalid type: sequence", "invalid type: list"),
        ("wanted string or table", "expected a word in quotes"),
    ];
    const ENDS: [(&str, &str); 2] =
        [(", expected a map", ", expected a table"), (", expected a sequence", ", expected a list")];

    let mut message = message.to_owned();
    for (theirs, ours) in STARTS {
        if let Some(rest) = message.strip_prefix(theirs) {
            message = format!("{ours}{rest}");
        }
    }
    for (theirs, ours) in ENDS {
        if let Some(rest) = message.strip_suffix(theirs) {
            message = format!("{rest}{ours}");
        }
    }
    message
}

/// The fix for a line that is not TOML, if the mistake is a common one.
pub fn syntax_help(line: &str) -> Option<String> {
    let line = line.trim();
    if line == "[rule]" {
        Some("write `[[rule]]`, with double brackets, above each rule".into())
    } else if line.contains(['“', '”', '‘', '’']) {
        Some(format!("use straight quotes: {}", line.replace(['“', '”'], "\"").replace(['‘', '’'], "'")))
    } else if line.contains('\u{a0}') {
        Some("this line has a no-break space; use a plain one".into())
    } else if line.contains('\\') && line.contains('"') && line.contains('\'') {
        Some(r"in double quotes, write a backslash as \\".into())
    } else if line.contains('\\') && line.contains('"') {
        Some(format!("in single quotes a backslash is itself: {}", line.replace('"', "'")))
    } else {
        let (key, value) = line.split_once('=')?;
        let is_bare = value.trim().starts_with(char::is_alphabetic) && value.trim().parse::<bool>().is_err();
        is_bare.then(|| format!("put text in quotes: {} = {:?}", key.trim(), value.trim()))
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::Layer;

    #[test]
    fn the_users_text_is_quoted_unchanged() {
        for (rules, expected) in [
            ("attempts = 'sitemap field sequence'", r#"string "sitemap field sequence""#),
            ("attempts = { a = 1 }", "invalid type: table"),
            ("attempts = [1]", "invalid type: list"),
            ("program = 'map'", r#"string "map", expected a table"#),
            ("tests.ignore = 'sequence'", r#"string "sequence", expected a list"#),
            ("tests.map = [{ run = 'x' }]", "missing key `paths`"),
            ("tests.'a`b' = 1", "unknown key `a`b` (choose from: ignore, "),
            (r#"use = "it's \d""#, r"write a backslash as \\"),
        ] {
            let message = Layer::from_text(rules, "/project").unwrap_err().all[0].brief();
            assert!(message.contains(expected), "{message}");
        }
    }
}
