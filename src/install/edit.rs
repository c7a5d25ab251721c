//! Edits the text of a settings file so that its rulehook entries are exactly the expected ones. No I/O is done here.

use serde_json::{Value, json};

use super::receipt::Receipt;
use crate::host_config::Layout;
use crate::host_config::document::Segment::{Index, Key};
use crate::host_config::document::{Document, Segment};
use crate::host_config::read::{self, HookEntry};

const HOOKS: &str = "hooks";
const VERSION: &str = "version";

/// The file's new text, or `None` if it held only rulehook's entries. Records in `receipt` how to undo the change.
pub fn reconcile(
    layout: &Layout,
    text: Option<&str>,
    expected: &[(&str, Value)],
    receipt: &mut Receipt,
) -> Result<Option<String>, String> {
    let mut document = Document::parse(text.unwrap_or_default(), layout.comments)?;
    let settings = document.json();
    let present: Vec<HookEntry> = read::own_entries(&settings).collect();
    if present.is_empty() {
        if expected.is_empty() {
            return Ok(text.map(str::to_owned));
        }
        receipt.blank_file = text.filter(|_| is_empty(&settings)).map(str::to_owned);
        receipt.had_version = Some(settings.get(VERSION).is_some());
    }

    if layout.versioned && !expected.is_empty() && settings.get(VERSION).is_none() {
        document.append(&[], Some(VERSION), &json!(1));
    }
    let mut surplus: Vec<&HookEntry> = present.iter().collect();
    for (wire, entry) in expected {
        let is_kept = |own: &&HookEntry| match layout.approves_text {
            true => own.serves_as(wire, entry),
            false => own.is(wire, entry) && !own.lacks_status_of(entry),
        };
        match surplus.iter().position(is_kept) {
            Some(position) => _ = surplus.remove(position),
            None => add(&mut document, layout, wire, entry, receipt)?,
        }
    }
    // Removing from the end keeps the other positions valid.
    for own in surplus.into_iter().rev() {
        remove(&mut document, own, receipt);
    }
    Ok(if expected.is_empty() { finish(document, layout, receipt) } else { Some(document.text()) })
}

/// Appends an entry. It goes last because some hosts remember approved entries by their positions.
fn add(
    document: &mut Document,
    layout: &Layout,
    wire: &str,
    entry: &Value,
    receipt: &mut Receipt,
) -> Result<(), String> {
    let path = [Key(HOOKS), Key(wire)];
    let item = if layout.grouped { json!({HOOKS: [entry]}) } else { entry.clone() };
    let settings = document.json();
    let mut note_if_blank = |key: &str, value: &Value, path: &[Segment]| {
        if let Some(source) = document.source(path).filter(|_| is_empty(value)) {
            receipt.blanks.insert(key.to_owned(), source.to_owned());
        }
    };
    match settings.get(HOOKS).map(|hooks| (hooks, hooks.get(wire))) {
        None => document.append(&[], Some(HOOKS), &json!({wire: [item]})),
        Some((hooks @ Value::Object(_), None)) => {
            note_if_blank(HOOKS, hooks, &path[..1]);
            document.append(&path[..1], Some(wire), &json!([item]));
        }
        Some((_, Some(list @ Value::Array(_)))) => {
            note_if_blank(wire, list, &path);
            document.append(&path, None, &item);
        }
        Some((_, None)) => return Err(format!("`{HOOKS}` is not an object")),
        Some((_, Some(_))) => return Err(format!("`{HOOKS}.{wire}` is not a list")),
    }
    Ok(())
}

fn remove(document: &mut Document, own: &HookEntry, receipt: &mut Receipt) {
    let path = [Key(HOOKS), Key(own.wire), Index(own.item), Key(HOOKS), Index(own.position)];
    let shares_group = read::entries_of(&document.json()[HOOKS][own.wire][own.item]).len() > 1;
    document.remove(if shares_group { &path } else { &path[..3] });
    prune(document, &path[..2], own.wire, receipt);
    prune(document, &path[..1], HOOKS, receipt);
}

/// Removes a JSON list or object that we emptied, or restores its original text if it was empty before `init`.
fn prune(document: &mut Document, path: &[Segment], key: &str, receipt: &mut Receipt) {
    let left = without_whitespace(document.source(path).unwrap_or_default());
    match receipt.blanks.get(key) {
        Some(original) if without_whitespace(original) == left => {
            document.replace(path, original);
            receipt.blanks.remove(key);
        }
        _ if left == "[]" || left == "{}" => document.remove(path),
        _ => {}
    }
}

fn finish(mut document: Document, layout: &Layout, receipt: &Receipt) -> Option<String> {
    let settings = document.json();
    let alone = settings.as_object().is_some_and(|keys| keys.len() == 1);
    // Keep the `version` key if other hooks have been added since, because they need it.
    let needed = settings.get(HOOKS).is_some_and(|hooks| !is_empty(hooks));
    if layout.versioned && !needed && receipt.had_version.map_or(alone, |had| !had) {
        document.remove(&[Key(VERSION)]);
    }
    let text = document.text();
    let left = without_whitespace(&text);
    match &receipt.blank_file {
        Some(original) if ["", "{}"].iter().any(|added| without_whitespace(original) + added == left) => {
            Some(original.clone())
        }
        _ => (left != "{}").then_some(text),
    }
}

fn is_empty(container: &Value) -> bool {
    container.as_object().is_some_and(|keys| keys.is_empty())
        || container.as_array().is_some_and(Vec::is_empty)
}

fn without_whitespace(text: &str) -> String {
    text.trim_start_matches('\u{feff}').split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::event::EventName;
    use crate::host::{self, Host};
    use crate::host_config::entries::{self, JudgeEntry, Requirements};
    use crate::host_config::layout;
    use crate::host_config::read::SettingsScope;

    /// Settings with `~` wherever space may stand, and `EVENT` for the host's event before a tool.
    fn skeletons() -> impl Strategy<Value = String> {
        let hooks = select(vec![
            "",
            r#""hooks"~:~{~}"#,
            r#""hooks":~{~"EVENT":~[~]~}"#,
            r#""hooks":~{~"Other":~[~]~,~"EVENT":~[~{~"matcher":~"Bash",~"hooks":~[~{"command":~"guard"}~]~}~]~}"#,
            r#""hooks":~{~"EVENT":~[~{~"command":~"my-rulehook-audit hook"~}~,~{"hooks":~[~]}~]~}"#,
        ]);
        let others = [r#""env":~{~"É":~"a\u00e9,]}//"~}"#, r#""n":~1.50e3"#, r#""list":~[~1,~[~]~]"#];
        let members = (subsequence(others.to_vec(), 0..=3), hooks).prop_flat_map(|(mut members, hooks)| {
            // Add `version` beside the hooks, since some hosts require it in a file that has hooks.
            members.extend([hooks, r#""version":~1"#].iter().filter(|_| !hooks.is_empty()));
            Just(members).prop_shuffle()
        });
        prop_oneof![1 => Just("~".to_owned()), 9 => members.prop_map(|all| format!("~{{~{}~}}~", all.join("~,~")))]
    }

    fn settings_files() -> impl Strategy<Value = (&'static Host, String)> {
        let gaps = proptest::collection::vec(0..8usize, 64);
        let hosts: Vec<_> = host::all().filter(|host| layout(host).script.is_none()).collect();
        (select(hosts), skeletons(), gaps, any::<(bool, bool)>()).prop_map(
            |(host, skeleton, gaps, (crlf, bom))| {
                let spaces = ["", "", " ", "\n", "\n  ", "\n\t\t", " /* a, b */ ", " // c \n"];
                let kinds = if layout(host).comments { 8 } else { 6 };
                let mut text = String::from(if bom { "\u{feff}" } else { "" });
                for (piece, gap) in skeleton.split('~').zip(gaps.iter().cycle()) {
                    text.extend([piece, spaces[gap % kinds]]);
                }
                let text = text.replace("EVENT", layout(host).host.events[0].wire);
                (host, if crlf { text.replace('\n', "\r\n") } else { text })
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn removing_the_entries_gives_back_the_original_bytes((host, original) in settings_files()) {
            let more = Requirements {
                events: [EventName::PermissionRequest].into(),
                judges: vec![JudgeEntry { on: EventName::Stop, prompt: "Done? \"$1\"\n".into(), ..JudgeEntry::default() }],
            };
            let (mut text, mut receipt) = (original.clone(), Receipt::default());
            for (requirements, strict) in [(&more, false), (&Requirements::default(), true)] {
                let expected = entries::expected(host, SettingsScope::Project, requirements, strict);
                text = reconcile(layout(host), Some(&text), &expected, &mut receipt).unwrap().unwrap();
                let settings = Document::parse(&text, layout(host).comments).unwrap().json();
                let own: Vec<HookEntry> = read::own_entries(&settings).collect();
                prop_assert_eq!(own.len(), expected.len());
                prop_assert!(expected.iter().all(|(wire, entry)| own.iter().any(|own| own.serves_as(wire, entry))));
                let again = reconcile(layout(host), Some(&text), &expected, &mut receipt).unwrap();
                prop_assert_eq!(again.as_ref(), Some(&text));
            }
            prop_assert_eq!(reconcile(layout(host), Some(&text), &[], &mut receipt).unwrap(), Some(original));
        }
    }

    #[test]
    fn an_entry_that_shares_a_group_leaves_the_group_to_its_neighbour() {
        let layout = layout(&host::claude::HOST);
        let text =
            r#"{"hooks": {"Stop": [{"hooks": [{"command": "notify"}, {"command": "/opt/rulehook hook"}]}]}}"#;
        let left = reconcile(layout, Some(text), &[], &mut Receipt::default()).unwrap();
        assert_eq!(left.as_deref(), Some(r#"{"hooks": {"Stop": [{"hooks": [{"command": "notify"}]}]}}"#));
    }
}
