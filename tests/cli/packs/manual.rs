//! Writes `docs/reference/packs.md` from the packs themselves.

use std::fmt::Write;

use rulehook::test_api::packs;
use toml::{Table, Value};

const OPENING: &str = r#"# Packs

<!-- Generated from rules/*.toml by `RULEHOOK_UPDATE=1 cargo test --test cli packs::`. -->

A pack is an ordinary rules file that is built into rulehook. `rulehook init` turns on the default
packs, and offers each of the others if the project has the files listed below.
[Rules files](rules.md#including-packs) shows how to include a pack and change its rules, and
[Protection](../guide/protection.md) says how well the default packs work.

A rule denies a call that nobody would want, and asks about a call that may be intended. Its reason
tells the agent a safer way, which every pack allows.
"#;

pub fn render() -> String {
    let mut all: Vec<_> = packs::all().collect();
    all.sort_by_key(|(name, header)| (!header.default, *name));

    let mut page = format!("{OPENING}\n| Pack | Guards against | Turned on |\n|---|---|---|\n");
    for (name, header) in &all {
        let signs: Vec<String> = header.signs.iter().map(|sign| code(sign)).collect();
        let when = match (header.default, signs.is_empty()) {
            (true, _) => "By default".to_owned(),
            (false, true) => "On request".to_owned(),
            (false, false) => format!("Offered for {}", signs.join(", ")),
        };
        writeln!(page, "| [{name}](#{name}) | {} | {when} |", header.about).unwrap();
    }
    for (name, _) in &all {
        write!(page, "\n## {name}\n\nSource: [rules/{name}.toml](../../rules/{name}.toml)\n").unwrap();
        let pack: Table = packs::source(name).unwrap().text().parse().unwrap();
        page.extend(pack["rule"].as_array().unwrap().iter().map(|rule| section(name, rule)));
    }
    page
}

fn section(pack: &str, rule: &Value) -> String {
    let text = |key: &str| rule.get(key).and_then(Value::as_str);
    let answer = text("deny")
        .map_or_else(|| format!("**Ask.** {}", text("ask").unwrap()), |why| format!("**Deny.** {why}"));
    let [stops, passes] = ["match", "pass"].map(|side| {
        let examples: Vec<String> = rule["examples"][side].as_array().unwrap().iter().map(example).collect();
        examples.join(", ")
    });
    format!("\n### `{pack}/{}`\n\n{answer}\n\n- Stops: {stops}\n- Passes: {passes}\n", text("id").unwrap())
}

fn example(example: &Value) -> String {
    match example.as_str() {
        Some(command) => code(command),
        None => format!(
            "{} {}",
            example["tool"].as_str().unwrap(),
            code(example["input"]["file_path"].as_str().unwrap())
        ),
    }
}

fn code(text: &str) -> String {
    format!("`{text}`")
}
