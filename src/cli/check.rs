//! `rulehook check`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use serde::Serialize;

use super::output::{self, BAD, GOOD, WARN, paint};
use super::project;
use crate::engine::{Facts, MemoryFacts, sample};
use crate::host_config::{self, Requirements};
use crate::rules::{Layer, Problem, Scope};
use crate::system::SystemFacts;
use crate::text::counted;
use crate::{config, host};

/// Validate the rules, run their examples, and see that the hook entries are current
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    rules: usize,
    examples: usize,
    #[serde(serialize_with = "serialize_problems")]
    problems: Vec<Problem>,
    /// Rules that a host in use can't honour.
    unsupported: Vec<String>,
    /// For each host, the things that it can't do, each with the number of built-in rules that this affects.
    #[serde(skip)]
    built_in_limits: BTreeMap<&'static str, BTreeMap<String, usize>>,
    stale_entries: Vec<String>,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let layers = project::layers()?;
    if layers.is_empty() {
        return Err(project::no_rules());
    }
    let mut report = Report::default();
    for (index, layer) in layers.iter().enumerate() {
        report.add(layer, &layers[..index]);
    }
    for limits in report.built_in_limits.values() {
        let parts =
            limits.iter().map(|(limit, count)| format!("{}: {limit}", counted(*count, "built-in rule")));
        report.unsupported.push(parts.collect::<Vec<_>>().join("; "));
    }
    let is_valid = report.problems.iter().all(|problem| problem.is_warning);
    let outermost = layers.iter().find(|layer| layer.scope == Scope::Project);
    if let Some(outermost) = outermost.filter(|_| is_valid) {
        report.stale_entries =
            host_config::stale_entries(Path::new(&outermost.anchor), &Requirements::of(&layers));
    }
    report.ok = is_valid && report.stale_entries.is_empty();
    output::report(args.json, &report, Report::print)?;
    Ok(output::exit_code(report.ok))
}

impl Report {
    fn add(&mut self, layer: &Layer, outer: &[Layer]) {
        let compiled = config::recompile(layer, outer);
        self.problems.extend(compiled.problems.iter().cloned());
        self.rules += compiled.rules.len();
        // Run the examples against an empty disk, so that they give the same result on every machine.
        let empty_disk = MemoryFacts::new(SystemFacts::outside_a_session().home());
        let examples: Vec<_> = compiled.examples.iter().filter(|example| !example.file.is_built_in).collect();
        self.examples += examples.len();
        self.problems.extend(sample::failures(&compiled, examples, &layer.anchor, &empty_disk));
        if layer.problems.is_some() {
            return;
        }
        let hosts = host_config::in_use(Path::new(&layer.anchor));
        for (host, rule) in hosts.iter().flat_map(|host| compiled.rules.iter().map(move |rule| (host, rule)))
        {
            let limits =
                rule.events.iter().filter_map(|event| host::limitation(host, *event, rule.action.kind()));
            for limit in limits {
                if rule.is_built_in {
                    *self.built_in_limits.entry(host.name).or_default().entry(limit).or_default() += 1;
                } else {
                    self.unsupported.push(format!("{}: {limit}", rule.id));
                }
            }
        }
    }

    fn print(&self) -> miette::Result<()> {
        for problem in &self.problems {
            output::line(format_args!("{:?}", miette::Report::new(problem.clone())))?;
        }
        for limit in &self.unsupported {
            output::line(format_args!("{} {}", paint(WARN, "!"), crate::text::printable(limit)))?;
        }
        for entry in &self.stale_entries {
            output::line(format_args!("{} {}", paint(BAD, "✗"), crate::text::printable(entry)))?;
        }
        let mistakes =
            self.problems.iter().filter(|problem| !problem.is_warning).count() + self.stale_entries.len();
        let (rules, examples) = (counted(self.rules, "rule"), counted(self.examples, "example"));
        output::line(match mistakes {
            0 => format!("{} {rules}, {examples}", paint(GOOD, "✓")),
            _ => paint(BAD, format_args!("{} to fix", counted(mistakes, "thing"))),
        })
    }
}

fn serialize_problems<S: serde::Serializer>(problems: &[Problem], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(problems.iter().map(|problem| {
        serde_json::json!({
            "severity": if problem.is_warning { "warning" } else { "error" },
            "file": problem.file.name(),
            "line": problem.line(),
            "text": problem.file.text().get(problem.span.clone()),
            "message": problem.message,
            "help": problem.help,
        })
    }))
}
