//! Runs Vitest, Jest or Node's own runner, each with a small reporter that rulehook supplies.

use std::io;
use std::path::Path;

use super::script::Invocation;
use crate::affected::model::runner::{Call, Command, Launcher, Reported, Runner, Unit, command_line};
use crate::affected::settings::RunnerName;
use crate::{paths, process};

const SHARED: &str = include_str!("reporters/report.cjs");

/// How one runner is driven.
struct Protocol {
    runner: RunnerName,
    /// The reporter's file name and text.
    reporter: (&'static str, &'static str),
    /// The option that loads it, up to its path.
    reporter_option: &'static str,
    /// Options that make it run once. They go first.
    once: &'static [&'static str],
    /// Options that keep it from writing to the project, or failing over part of a suite.
    quiet: &'static [&'static str],
    /// The option that stops it at a failure, if it has one.
    bail: Option<&'static str>,
    /// The option that goes before the test files.
    by_path: Option<&'static str>,
}

const PROTOCOLS: [Protocol; 3] = [
    Protocol {
        runner: RunnerName::Vitest,
        reporter: ("vitest.mjs", include_str!("reporters/vitest.mjs")),
        reporter_option: "--reporter=",
        once: &["--run"],
        quiet: &["--passWithNoTests", "--coverage.enabled=false", "--allowOnly"],
        bail: Some("--bail=1"),
        by_path: None,
    },
    Protocol {
        runner: RunnerName::Jest,
        reporter: ("jest.cjs", include_str!("reporters/jest.cjs")),
        reporter_option: "--reporters=",
        once: &[],
        quiet: &["--ci", "--passWithNoTests", "--coverage=false", "--watchAll=false"],
        bail: Some("--bail=1"),
        by_path: Some("--runTestsByPath"),
    },
    Protocol {
        runner: RunnerName::Node,
        reporter: ("node.mjs", include_str!("reporters/node.mjs")),
        reporter_option: "--test-reporter=file:///",
        once: &["--test"],
        quiet: &[],
        bail: None,
        by_path: None,
    },
];

#[derive(Debug)]
pub struct NodeRunner {
    pub invocation: Invocation,
}

impl NodeRunner {
    fn protocol(&self) -> &'static Protocol {
        PROTOCOLS.iter().find(|protocol| protocol.runner == self.invocation.runner).unwrap_or(&PROTOCOLS[0])
    }

    fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let Invocation { variables, node_options, .. } = &self.invocation;
        let for_node =
            (!node_options.is_empty()).then(|| ("NODE_OPTIONS".to_owned(), node_options.join(" ")));
        // A script may add to a variable, as in `A="$A more"`.
        let expand = |(name, value): &(String, String)| {
            (name.clone(), value.replace(&format!("${name}"), &std::env::var(name).unwrap_or_default()))
        };
        variables.iter().map(expand).chain(for_node)
    }

    fn options(&self) -> impl Iterator<Item = String> {
        self.protocol().once.iter().map(ToString::to_string).chain(self.invocation.options.iter().cloned())
    }
}

impl Runner for NodeRunner {
    fn name(&self) -> String {
        self.invocation.runner.to_string()
    }

    fn launcher(&self, directory: &Path) -> Result<Launcher, String> {
        let program = &self.invocation.program;
        let file = if cfg!(windows) { format!("{program}.cmd") } else { program.clone() };
        let mut installed = directory.ancestors().map(|place| place.join("node_modules/.bin").join(&file));
        if let Some(place) = installed.find(|place| place.is_file()) {
            Ok(Launcher::at(place, ""))
        } else if directory.ancestors().any(|place| place.join(".pnp.cjs").is_file()) {
            Launcher::on_path("yarn", &process::quote(program))
        } else {
            Launcher::on_path(program, "").map_err(|_| format!("`{program}` is not installed"))
        }
    }

    fn commands<'a>(&'a self, call: &Call<'a>) -> io::Result<Vec<Command<'a>>> {
        let protocol = self.protocol();
        let is_node = protocol.runner == RunnerName::Node;
        call.supply("report.cjs", SHARED)?;
        let reporter = paths::from_native(&call.supply(protocol.reporter.0, protocol.reporter.1)?);
        let reporter = if is_node { reporter.trim_start_matches('/') } else { &reporter };

        // Node's own search differs between its versions, so it is always told the files.
        let names: Vec<&str> = if is_node {
            call.units.iter().map(|unit| unit.name.as_str()).collect()
        } else {
            call.named_units().collect()
        };
        let fixed = protocol.quiet.iter().copied().chain(protocol.bail.filter(|_| call.stops_at_failure));
        let mut arguments: Vec<String> = self.options().collect();
        arguments.push(format!("{}{reporter}", protocol.reporter_option));
        arguments.extend(fixed.chain(protocol.by_path.filter(|_| !names.is_empty())).map(String::from));
        // Vitest takes each as a filter. A whole path matches one file, and is no option.
        arguments.extend(names.iter().map(|name| paths::from_native(&call.directory().join(name))));

        let mut command = Command::new(arguments, Reported);
        // Under `CI`, a missing snapshot fails and is not written.
        command.env.push(("CI".into(), "true".into()));
        command.env.extend(self.variables().map(|(name, value)| (name.into(), value.into())));
        Ok(vec![command])
    }

    fn rerun(&self, launcher: &str, unit: &Unit) -> String {
        let variables = self.variables().filter(|_| cfg!(unix));
        let start: String =
            variables.map(|(name, value)| format!("{name}={} ", process::quote(&value))).collect();
        command_line(&(start + launcher), self.options().chain([unit.name.clone()]))
    }

    fn stops_itself(&self) -> bool {
        self.protocol().bail.is_some()
    }
}
