//! `rulehook list`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use super::layout::{self, pad, paragraph};
use super::output::{self, BAD, FAINT, GOOD, STRONG, WARN, paint};
use super::project;
use crate::engine::{self, Facts};
use crate::event::EventName;
use crate::rules::{Layer, Problem, Rule, Scope, packs};
use crate::store::display_path;
use crate::system::SystemFacts;
use crate::text::{counted, printable};

/// Show the rules in force here, and the packs on offer
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    layers: Vec<ListedLayer>,
    rules: Vec<ListedRule>,
    packs: Vec<ListedPack>,
    /// Whether checkpoints are made here.
    undo: bool,
}

#[derive(Serialize)]
struct ListedLayer {
    scope: Scope,
    /// The path of the layer's `rules.toml`, which may not exist.
    file: PathBuf,
    trusted: bool,
    /// A note that says which rules stay in force although git has removed them from the working tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    kept: Option<String>,
    /// The mistakes in the layer's files. While there are any, the rules listed are the last good ones.
    mistakes: Vec<String>,
}

#[derive(Serialize)]
struct ListedRule {
    id: String,
    /// The index of the rule's layer in [`Report::layers`].
    layer: usize,
    scope: Scope,
    on: Vec<EventName>,
    action: &'static str,
    file: String,
    line: usize,
    overridden: bool,
    /// The rule does nothing until its layer is trusted.
    skipped: bool,
    /// The rule's matches are logged, but its action is not taken.
    observes: bool,
}

#[derive(Serialize)]
struct ListedPack {
    name: &'static str,
    about: String,
    in_use: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let report = Report::new(&project::layers()?, &SystemFacts::outside_a_session());
    output::report(args.json, &report, |report| output::print(report.page()))?;
    Ok(output::exit_code(report.layers.iter().all(|layer| layer.mistakes.is_empty())))
}

impl Report {
    fn new(layers: &[Layer], facts: &SystemFacts) -> Self {
        let listed_layer = |layer: &Layer| ListedLayer {
            scope: layer.scope,
            file: layer.files[0].clone(),
            trusted: facts.trusts(layer),
            kept: layer.kept_note(),
            mistakes: layer.problems.iter().flat_map(|problems| &problems.all).map(Problem::brief).collect(),
        };
        let listed_rule = |layer: usize, rule: Rule| ListedRule {
            layer,
            scope: layers[layer].scope,
            action: rule.action.kind().into(),
            overridden: !rule.overrides.is_empty(),
            observes: rule.only_observes(),
            skipped: !rule.action.kind().is_guard() && !rule.only_observes() && !facts.trusts(&layers[layer]),
            id: rule.id,
            on: rule.events,
            file: rule.origin.file,
            line: rule.origin.line,
        };
        let rules: Vec<ListedRule> = (0..layers.len())
            .flat_map(|layer| {
                engine::in_force(layers, layer, facts).into_iter().map(move |rule| listed_rule(layer, rule))
            })
            .collect();
        let is_used = |pack: &str| {
            packs::source(pack).is_some_and(|source| rules.iter().any(|rule| rule.file == source.name()))
        };
        let packs = packs::all().map(|(name, header)| ListedPack {
            name,
            about: header.about,
            in_use: is_used(name),
        });
        let undo = crate::rules::UndoSettings::of(layers, |layer| facts.trusts(layer)).enabled;
        Self { layers: layers.iter().map(listed_layer).collect(), packs: packs.collect(), rules, undo }
    }

    fn page(&self) -> String {
        let mut page = String::new();
        if self.layers.is_empty() {
            page += "There are no rules here or in any directory above. `rulehook init` writes some.\n\n";
        }
        for (index, layer) in self.layers.iter().enumerate() {
            let rules: Vec<&ListedRule> = self.rules.iter().filter(|rule| rule.layer == index).collect();
            let summary = format!("{} layer, {}", layer.scope, counted(rules.len(), "rule"));
            page += &format!("{}  {}\n", paint(STRONG, display_path(&layer.file)), paint(FAINT, summary));
            for mistake in &layer.mistakes {
                page += &paragraph("  ", BAD, &format!("{mistake}. Only the last good rules are in force."));
            }
            if let Some(note) = &layer.kept {
                page += &paragraph("  ", FAINT, note);
            }
            if rules.iter().any(|rule| rule.skipped) {
                let note = "These rules can only deny and ask until you run `rulehook trust`.";
                page += &paragraph("  ", WARN, note);
            }
            page += &table(&rules);
        }
        if !self.undo && !self.layers.is_empty() {
            page += &paragraph("", WARN, "No checkpoints are made, as `[undo]` has `enabled = false`.");
        }
        page +=
            &format!("{}  {}\n", paint(STRONG, "Packs"), paint(FAINT, "✓ is in use; add others to `use`"));
        let widest = self.packs.iter().map(|pack| pack.name.len()).max().unwrap_or_default();
        for pack in &self.packs {
            let mark = paint(GOOD, if pack.in_use { "✓" } else { " " });
            page += &paragraph(&format!("  {mark} {}  ", pad(pack.name, widest)), FAINT, &pack.about);
        }
        page + "\n" + &paragraph("", FAINT, "`rulehook explain RULE` shows a rule.")
    }
}

/// A line for each rule. On a narrow terminal, the rule's file and line number go on a second line.
fn table(rules: &[&ListedRule]) -> String {
    let events = |rule: &ListedRule| rule.on.iter().map(EventName::to_string).collect::<Vec<_>>().join(",");
    let origin = |rule: &ListedRule| {
        let remarks = [
            (rule.overridden, ", overridden"),
            (rule.skipped, ", skipped"),
            (rule.observes, ", only observes"),
        ];
        let remarks: String =
            remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark)).collect();
        format!("{}:{}{remarks}", display_path(&rule.file), rule.line)
    };
    let widest = |cell: &dyn Fn(&ListedRule) -> String| {
        rules.iter().map(|rule| cell(rule).len()).max().unwrap_or_default()
    };
    let (ids, names) = (widest(&|rule| rule.id.clone()), widest(&events));
    let gap = if ids + names + widest(&origin) + 15 > layout::width() { "\n    " } else { "  " };
    let line = |rule: &&ListedRule| {
        let style = match rule.action {
            "deny" => BAD,
            "ask" | "gate" => WARN,
            _ => GOOD,
        };
        let (id, action) = (pad(&printable(&rule.id), ids), paint(style, pad(rule.action, 7)));
        format!("  {id}  {action}  {}{gap}{}\n", pad(&events(rule), names), paint(FAINT, origin(rule)))
    };
    rules.iter().map(line).collect::<String>() + "\n"
}
