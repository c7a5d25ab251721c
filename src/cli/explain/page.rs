//! An explanation as a page for the terminal: the verdict first, then the reasons for it, then what to do.

use anstyle::Style;
use serde_json::Value;

use super::snippet::Snippet;
use crate::action_result::ActionResult;
use crate::cli::figures::local_time;
use crate::cli::layout::{self, clip, pad, paragraph};
use crate::cli::output::{FAINT, GOOD, STRONG, WARN, paint, verdict_style};
use crate::effects::Span;
use crate::event::{EventName, Verdict};
use crate::explain::{
    ExplainedCall, ExplainedCommand, ExplainedHit, ExplainedPath, Explanation, MAIN_HITS, NearMiss,
};
use crate::paths;
use crate::rules::{ConditionKey, Scope};
use crate::store::display_path;
use crate::text::{printable, shorten};

const PLAIN: Style = Style::new();
/// How many items of a list are shown. `--json` has them all.
const MAX_ITEMS: usize = 12;
const MAX_NEAR_MISSES: usize = 4;

struct Page<'a> {
    explanation: &'a Explanation,
    width: usize,
    text: String,
}

pub fn render(explanation: &Explanation) -> String {
    let mut page = Page { explanation, width: layout::width(), text: String::new() };
    page.headline();
    page.subject();
    for hit in explanation.hits.iter().take(MAIN_HITS) {
        page.rule(hit);
    }
    page.other_rules();
    page.derived();
    page.near_misses();
    page.text += &layout::notes(&explanation.notes);
    page.exception();
    page.text
}

impl Page<'_> {
    fn say(&mut self, lead: &str, style: Style, text: &str) {
        self.text += &paragraph(lead, style, text);
    }

    fn heading(&mut self, title: &str, aside: &str) {
        let gap = if title.len() + aside.len() + 2 > self.width { "\n  " } else { "  " };
        let aside = if aside.is_empty() { String::new() } else { format!("{gap}{}", paint(FAINT, aside)) };
        self.text += &format!("\n{}{aside}\n", paint(STRONG, title));
    }

    /// One line of a table of two columns. A long value is cut.
    fn row(&mut self, label: &str, value: &str) {
        self.text += &format!("  {} {}\n", paint(FAINT, pad(label, 7)), clip(value, self.width - 10));
    }

    fn more(&mut self, all: usize, shown: usize) {
        if all > shown {
            self.say("  ", FAINT, &format!("and {} more, which --json lists", all - shown));
        }
    }

    fn headline(&mut self) {
        let explanation = self.explanation;
        let is_stop = explanation.event.parse().is_ok_and(EventName::is_stop);
        let is_pending = |hit: &ExplainedHit| {
            explanation.id.is_none() && matches!(hit.logged.action.as_str(), "gate" | "script")
        };
        let shortfall = explanation.hits.iter().filter(|hit| hit.logged.is_failed_gate()).find_map(|hit| {
            Some(format!("gate {} {}", hit.logged.rule, hit.logged.result.as_ref()?.shortfall()?))
        });
        let (sign, words) = match explanation.verdict {
            Some(Verdict::Deny) if is_stop => ("✗", "deny: the agent is sent back to work"),
            Some(Verdict::Deny) => ("✗", "deny: refused"),
            Some(Verdict::Ask) => ("?", "ask: put to the user"),
            _ if let Some(shortfall) = &shortfall => ("!", shortfall.as_str()),
            _ if explanation.hits.iter().any(is_pending) => {
                ("…", "undecided: a gate or script has the last word")
            }
            Some(Verdict::Allow) => ("✓", "allow: runs without a permission prompt"),
            None if explanation.rewritten.is_some() => ("✓", "rewritten, and not blocked"),
            None => ("✓", "no opinion: not blocked"),
        };
        let is_warning = shortfall.is_some() && explanation.verdict.is_none();
        let style = if is_warning { WARN } else { verdict_style(explanation.verdict) }.bold();
        self.say(&format!("{} ", paint(style, sign)), style, words);
        if let Some(reason) = explanation
            .reason
            .as_ref()
            .filter(|_| explanation.hits.iter().all(|hit| !hit.logged.is_failed_gate()))
        {
            // With many rules, the reason has a line for each. Show only those of the main rules.
            let lines = if explanation.hits.len() > MAIN_HITS { MAIN_HITS } else { usize::MAX };
            for line in reason.lines().take(lines) {
                self.say("  ", PLAIN, line);
            }
        }
        let facts = [
            explanation.time.map_or("dry run".into(), local_time),
            explanation.host.clone(),
            explanation.event.clone(),
            display_path(&explanation.cwd),
        ];
        let facts: Vec<String> = facts.into_iter().chain(explanation.id.clone()).collect();
        self.say("  ", FAINT, &facts.join(" · "));
    }

    fn subject(&mut self) {
        let explanation = self.explanation;
        let style = verdict_style(explanation.verdict);
        for (index, call) in explanation.calls.iter().enumerate().take(MAX_ITEMS) {
            // Underline only what the deciding rules matched. Other matches would distract from that.
            let decides = |hit: &&ExplainedHit| {
                hit.logged.verdict() == explanation.hits.first().and_then(|first| first.logged.verdict())
            };
            let hits = explanation.hits.iter().filter(decides).filter(|hit| hit.logged.call == index);
            let (text, marks) = match &call.command {
                Some(command) => (command.clone(), hits.flat_map(|hit| hit.logged.spans.clone()).collect()),
                None => fields(
                    &call.input,
                    &hits.filter_map(|hit| hit.logged.path.as_deref()).collect::<Vec<_>>(),
                ),
            };
            self.heading("Call", &call.tool);
            self.text +=
                &Snippet { text: &text, marks: &marks, style, ..Snippet::default() }.render(self.width);
        }
        for (title, text) in [("Prompt", &explanation.prompt), ("Rewritten to", &explanation.rewritten)] {
            if let Some(text) = text {
                self.heading(title, "");
                self.text += &Snippet { text, ..Snippet::default() }.render(self.width);
            }
        }
    }

    fn rule(&mut self, hit: &ExplainedHit) {
        for (index, excerpt) in hit.excerpts.iter().enumerate() {
            let title =
                if index == 0 { format!("Rule {}", hit.logged.rule) } else { "Overridden".to_owned() };
            self.heading(&title, &format!("{}:{}", display_path(&excerpt.origin.file), excerpt.origin.line));
            let snippet = Snippet {
                text: &excerpt.origin.text,
                marks: &excerpt.marks,
                style: verdict_style(
                    hit.logged.verdict().or(self.explanation.verdict.filter(|_| hit.logged.result.is_some())),
                ),
                first_line: Some(excerpt.origin.line),
                omitted: excerpt.examples.as_slice(),
            };
            self.text += &snippet.render(self.width);
        }
        if let Some(path) = &hit.logged.path {
            self.row("path", &display_path(path));
        }
        if hit.logged.uncertain {
            self.say("  ", WARN, "The match hangs on something that can't be known from the text.");
        }
        if let Some(result) = &hit.logged.result {
            self.result(result);
        }
    }

    fn other_rules(&mut self) {
        let others = self.explanation.hits.get(MAIN_HITS..).unwrap_or_default();
        if !others.is_empty() {
            self.heading("Also matched", "");
        }
        for ExplainedHit { logged, .. } in others {
            self.row(
                &logged.action,
                &format!("{}  {}:{}", logged.rule, display_path(&logged.file), logged.line),
            );
            if let Some(result) = &logged.result {
                self.result(result);
            }
        }
    }

    fn result(&mut self, result: &ActionResult) {
        self.row("result", &result.status.to_string().replace('-', " "));
        for (label, items) in [("changed", &result.changed), ("ran", &result.ran), ("failed", &result.failed)]
        {
            for (index, item) in items.iter().enumerate().take(MAX_ITEMS) {
                self.row(if index == 0 { label } else { "" }, item);
            }
            self.more(items.len(), MAX_ITEMS);
        }
        for line in result.detail.lines() {
            self.text += &format!("  {} {}\n", paint(FAINT, "│"), printable(line));
        }
    }

    fn derived(&mut self) {
        let calls = &self.explanation.calls;
        let rows: Vec<(&str, String)> = calls.iter().flat_map(effects).collect();
        if !rows.is_empty() {
            self.heading("What rulehook sees", "");
        }
        for (label, value) in rows.iter().take(2 * MAX_ITEMS) {
            self.say(&format!("  {} ", paint(FAINT, pad(label, 7))), PLAIN, value);
        }
        self.more(rows.len(), 2 * MAX_ITEMS);
    }

    fn near_misses(&mut self) {
        let misses = &self.explanation.near_misses;
        if !misses.is_empty() {
            self.heading("Near misses", "");
        }
        for miss in misses.iter().take(MAX_NEAR_MISSES) {
            let origin = format!("{}:{}", display_path(&miss.file), miss.line);
            self.text += &format!("  {}  {}\n", printable(&miss.rule), paint(FAINT, origin));
            for cause in causes(miss) {
                self.text += &format!("    {}\n", clip(&cause, self.width - 4));
            }
        }
        self.more(misses.len(), MAX_NEAR_MISSES);
    }

    /// Shows how to make an exception. The TOML is neither wrapped nor decorated, so that it can be copied.
    fn exception(&mut self) {
        let explanation = self.explanation;
        let blocks =
            |hit: &&ExplainedHit| hit.logged.verdict() >= Some(Verdict::Ask) || hit.logged.is_failed_gate();
        let blocking = explanation
            .hits
            .iter()
            .filter(blocks)
            .find_map(|hit| Some((&hit.logged.rule, hit.disable_in.as_ref()?)));
        let Some((rule, file)) = blocking.filter(|_| explanation.is_blocked()) else { return };
        self.heading("To make an exception", "");
        for addition in &explanation.exception {
            let why = if addition.scope == Scope::User {
                " (your own rules, which no project can weaken)"
            } else {
                ""
            };
            self.say("  ", PLAIN, &format!("Add this to the end of {}{why}:", display_path(&addition.file)));
            let lines = addition.toml.lines().map(|line| paint(GOOD, format!("    {line}").trim_end()));
            self.text += &format!("\n{}\n\n", lines.collect::<Vec<_>>().join("\n"));
        }
        let lead = if explanation.exception.is_empty() {
            "Give the rule an `unless`, or turn it off"
        } else {
            "Or turn the rule off"
        };
        self.say(
            "  ",
            FAINT,
            &format!("{lead}: add {rule:?} to `disable` at the top of {}.", display_path(file)),
        );
    }
}

/// Formats a tool's input with one field to a line. Also returns the spans of the values that name a `matched` path.
fn fields(input: &Value, matched: &[&str]) -> (String, Vec<Span>) {
    let (mut text, mut marks) = (String::new(), Vec::new());
    for (name, value) in input.as_object().into_iter().flatten().filter(|(_, value)| *value != "") {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text += &format!("{name}: ");
        let start = text.len();
        text += &clip(&value, 300);
        if matched.iter().any(|path| paths::file_name(path) == paths::file_name(&paths::standard(&value))) {
            marks.push(start..text.len());
        }
        text.push('\n');
    }
    (text, marks)
}

/// What a call would do, as labels and values.
fn effects(call: &ExplainedCall) -> Vec<(&'static str, String)> {
    let of_commands = call
        .commands
        .iter()
        .flat_map(|step| [("runs", command(step))].into_iter().chain(step.paths.iter().map(path)));
    let unparsed =
        call.unparsed.iter().map(|cause| ("unknown", format!("text that does not parse: {cause}")));
    of_commands.chain(call.paths.iter().map(path)).chain(unparsed).collect()
}

fn command(step: &ExplainedCommand) -> String {
    let word = |word: &String| {
        let is_plain = !word.is_empty() && !word.contains(char::is_whitespace);
        if is_plain { clip(word, 80) } else { format!("'{}'", clip(word, 60)) }
    };
    let words: Vec<String> = step.assigns.iter().chain(&step.words).map(word).collect();
    let list =
        |lead: &str, items: &[String]| (!items.is_empty()).then(|| format!("{lead} {}", items.join(" → ")));
    let traits = [
        list("via", &step.via),
        step.directory.as_ref().map(|directory| format!("in {}", clip(&display_path(directory), 300))),
        list("piped to", &step.piped_to),
        (!step.shows.is_empty()).then(|| format!("shows ${}", step.shows.join(", $"))),
        step.inert.then(|| "inert: it only prints help or rehearses".to_owned()),
    ];
    let traits: Vec<&str> = traits.iter().flatten().map(String::as_str).collect();
    with_traits(&shorten(&words.join(" "), 300), &traits)
}

fn path(used: &ExplainedPath) -> (&'static str, String) {
    (ConditionKey::from(used.access).into(), with_traits(&clip(&display_path(&used.path), 300), &used.traits))
}

fn with_traits(text: &str, traits: &[&str]) -> String {
    if traits.is_empty() { text.to_owned() } else { format!("{text}  ({})", traits.join(", ")) }
}

fn causes(miss: &NearMiss) -> Vec<String> {
    let unmet = miss.unmet.iter().map(|condition| format!("needs {condition}"));
    let excepted = miss.excepted_by.iter().map(|exception| format!("let off by {exception}"));
    let causes: Vec<String> = unmet.chain(excepted).collect();
    if !causes.is_empty() {
        causes
    } else if miss.inert {
        vec!["would match, but the command only prints help or rehearses".into()]
    } else {
        vec!["hangs on something that can't be known from the text".into()]
    }
}
