//! Shows a rule's text, for a rule that has no match in the log.

use miette::miette;
use serde_json::json;

use crate::cli::layout::paragraph;
use crate::cli::output::{self, FAINT, STRONG, paint};
use crate::cli::project;
use crate::rules::{Origin, Rule};
use crate::store::display_path;
use crate::text::{nearest, printable};
use crate::{explain, paths, process};

/// Shows the rule `id`, which is in force here or built in.
pub fn show(id: &str, as_json: bool) -> miette::Result<()> {
    let mut rules = project::rules_in_force(&project::layers()?);
    let in_force = rules.len();
    let anchor = paths::from_native(&project::current_directory()?);
    rules.extend(explain::every_pack(&anchor).iter().flat_map(|layer| layer.rules()));
    let Some(index) = rules.iter().position(|rule| rule.id == id) else { return Err(unknown(id, &rules)) };
    let (rule, is_in_force) = (&rules[index], index < in_force);
    if as_json {
        let tables: Vec<&Origin> = rule.tables().collect();
        return output::json(&json!({"rule": id, "in_force": is_in_force, "tables": tables}));
    }
    let state = if is_in_force {
        "It is in force, and the log has no call that it matched."
    } else {
        "It is not in force here: its pack is not in `use`, or it is in `disable`."
    };
    let titles = [format!("Rule {id}")].into_iter().chain(std::iter::repeat("Overridden".to_owned()));
    let tables: String = titles.zip(rule.tables()).map(|(title, origin)| table(&title, origin)).collect();
    output::print(tables + &paragraph("", FAINT, state))
}

/// Formats one TOML table in full and without decoration, so that the user can copy it.
fn table(title: &str, origin: &Origin) -> String {
    let at = paint(FAINT, format_args!("{}:{}", display_path(&origin.file), origin.line));
    format!(
        "{}  {at}\n{}\n\n",
        paint(STRONG, title),
        textwrap::indent(&printable(origin.text.trim_end()), "  ")
    )
}

fn unknown(id: &str, rules: &[Rule]) -> miette::Report {
    let ids = || rules.iter().map(|rule| rule.id.as_str());
    let without_its_pack = ids().find(|known| paths::file_name(known) == id);
    let help = match without_its_pack.or_else(|| nearest(id, ids())) {
        _ if id.contains(char::is_whitespace) => {
            format!("to try it as a command: rulehook explain --command {}", process::quote(id))
        }
        Some(known) => format!("did you mean `{known}`?"),
        None => "`rulehook log` shows the records, and `rulehook list` the rules".to_owned(),
    };
    miette!(
        help = printable(&help).into_owned(),
        "there is no rule and no record with the id `{}`",
        printable(id)
    )
}
