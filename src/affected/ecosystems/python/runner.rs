//! Runs a project's Python tests by its own command, with rulehook's helpers loaded from outside it.
//!
//! No test file is named on a command line, since that overrides the project's own choice of tests.
//! The helpers read from a file of orders which ones to leave out.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, io};

use serde_json::{Value, json};

use super::command::ProjectCommand;
use super::environment;
use super::framework::Framework;
use super::projects::Project;
use super::{outline, traces};
use crate::affected::copy_environment::NO_UV_SYNC;
use crate::affected::model::mentions::Spellings;
use crate::affected::model::runner::{
    Extent, JsonEventReader, Launcher, OutputReader, Runner, RunnerCall, RunnerCommand, RunnerEvent, Unit,
    command_line,
};
use crate::affected::model::{installed, path};
use crate::affected::recording::{Outliner, Traces};
use crate::paths::file_name;
use crate::process::quote;

const HELPERS: [(&str, &str); 7] = [
    ("sitecustomize.py", include_str!("helpers/sitecustomize.py")),
    ("rulehook_environment.py", include_str!("helpers/rulehook_environment.py")),
    ("rulehook_pytest.py", include_str!("helpers/rulehook_pytest.py")),
    ("rulehook_recorder.py", include_str!("helpers/rulehook_recorder.py")),
    ("rulehook_report.py", include_str!("helpers/rulehook_report.py")),
    ("rulehook_tracer.py", include_str!("helpers/rulehook_tracer.py")),
    ("rulehook_unittest.py", include_str!("helpers/rulehook_unittest.py")),
];

/// The extensions and names of files that an import may load or build without opening them in the recorder's sight.
const BUILD_INPUTS: &str =
    "CMakeLists.txt build c cc cpp cu cxx dll dylib egg f f90 go h hpp pxd pxi pyc pyd pyx rs so whl zig zip";

/// Parts of the names of files that set up the environment before the recorder starts.
const ENVIRONMENT_FILES: &[&str] = &[".env", "mise.toml", ".tool-versions"];

/// Workers take longer to start than they save on less than this.
const MAX_TIME_WITHOUT_WORKERS: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub struct PythonRunner {
    framework: Framework,
    script: Option<ProjectCommand>,
    /// Where `manage.py` is, from the project's directory.
    manage_directory: String,
    /// Where unittest's discovery starts, from the project's directory.
    starts: Vec<String>,
    learns: bool,
    python: OnceLock<Result<Launcher, String>>,
}

impl PythonRunner {
    pub fn new(project: &Project, learns: bool) -> Self {
        let manage = project.manage_directory.as_deref().and_then(|it| path::within(it, &project.directory));
        Self {
            framework: project.framework,
            script: project.script.clone(),
            manage_directory: manage.unwrap_or_default().to_owned(),
            starts: project.discovery_starts.clone(),
            learns,
            python: OnceLock::new(),
        }
    }

    /// The command of a project that declares none.
    fn usual_command(&self, python: &str) -> String {
        let discover = |start: &String| match start.as_str() {
            "" => format!("{python} -m unittest"),
            _ => format!("{python} -m unittest discover -s {}", quote(start)),
        };
        match (self.framework, self.manage_directory.as_str()) {
            (Framework::Pytest, _) => format!("{python} -m pytest"),
            (Framework::Django, "") => format!("{python} manage.py test"),
            (Framework::Django, inner) => format!("cd {} && {python} manage.py test", quote(inner)),
            (Framework::Unittest, _) => self.starts.iter().map(discover).collect::<Vec<_>>().join(" && "),
        }
    }

    fn orders(&self, call: &RunnerCall<'_>, cache: &Path) -> Value {
        let tree = call.tree;
        let wanted: HashSet<&str> = call.units.iter().map(|unit| unit.name.as_str()).collect();
        let is_narrowed = call.extent != Extent::Suite;
        let known = call.suite.units.iter().map(|unit| &unit.name);
        let edited = tree.edits.keys().map(|file| tree.path(*file)).filter(|path| path.ends_with(".py"));
        let skipped = call
            .subsets
            .iter()
            .filter(|(unit, _)| wanted.contains(*unit))
            .map(|(unit, it)| (unit, &it.skipped));
        let watched = call.subsets.iter().filter(|_| call.copy.is_none());
        let passed_before = watched.map(|(unit, it)| (unit, it.passed_before().collect::<Vec<_>>()));
        let sources = tree.with_extension(&["py"]);
        let directories: BTreeSet<&str> = sources.iter().map(|file| path::parent(tree.path(*file))).collect();
        // A private cache keeps the project clean, but starts with every library uncompiled.
        let has_bytecode = env::var_os("PYTHONDONTWRITEBYTECODE").is_none()
            && tree.with_extension(&["pyc"]).is_empty()
            && directories.iter().any(|directory| tree.locate(directory).join("__pycache__").is_dir());
        json!({
            "root": call.copy.unwrap_or(tree.root()),
            "original": tree.original.as_deref().or(call.copy.map(|_| tree.root())),
            "directory": call.suite.directory,
            "bytecode": (!has_bytecode).then(|| cache.join("bytecode")),
            "source_directories": directories,
            "cache": cache.join("pytest"),
            "traces": call.sources.map(|_| call.scratch),
            "cached_lines": call.sources.map(|sources| traces::cached_lines(tree, sources)),
            "skip": skipped.collect::<BTreeMap<_, _>>(),
            "is_small": is_narrowed && call.is_shorter_than(MAX_TIME_WITHOUT_WORKERS),
            "order": call.units.iter().map(|unit| &unit.name).filter(|_| is_narrowed).collect::<Vec<_>>(),
            "omit": known.filter(|name| is_narrowed && !wanted.contains(name.as_str())).collect::<Vec<_>>(),
            "only_listed": call.extent == Extent::Units,
            "edited": edited.collect::<Vec<_>>(),
            "passed_before": passed_before.collect::<BTreeMap<_, _>>(),
            "stop": call.stops_at_failure,
            "has_several_runs": self.has_several_runs(),
            "skips_steps": self.script.as_ref().is_some_and(|script| script.skips_steps),
        })
    }

    fn has_several_runs(&self) -> bool {
        self.script.as_ref().map_or(self.starts.len(), |script| script.runs.len()) > 1
    }
}

impl Runner for PythonRunner {
    fn name(&self) -> String {
        self.framework.to_string()
    }

    fn launcher(&self, directory: &Path) -> Result<Launcher, String> {
        let declared = self.script.as_ref().map(|script| script.command.clone()).transpose()?;
        let python = self.python.get_or_init(|| environment::python(directory, self.framework)).clone()?;
        let text = declared.unwrap_or_else(|| self.usual_command(&python.text));
        Ok(Launcher { text, ..python })
    }

    fn script_text(&self) -> String {
        self.script.as_ref().map_or_else(|| self.usual_command("python"), |script| script.reached.clone())
    }

    fn commands<'a>(&'a self, call: &RunnerCall<'a>) -> io::Result<Vec<RunnerCommand<'a>>> {
        for (name, source) in HELPERS {
            call.supply(name, source)?;
        }
        let cache = call.tree.cache().unwrap_or_else(|| call.scratch.to_owned());
        let orders = call.supply("orders.json", &self.orders(call, &cache).to_string())?;
        let inherited = env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
        let search =
            [PathBuf::from(call.scratch)].into_iter().chain(inherited.iter().flat_map(env::split_paths));
        let switch: (&str, OsString) = if self.framework == Framework::Pytest {
            let plugins = env::var("PYTEST_PLUGINS").unwrap_or_default();
            ("PYTEST_PLUGINS", format!("rulehook_pytest,{plugins}").trim_end_matches(',').into())
        } else {
            ("RULEHOOK_UNITTEST", "1".into())
        };

        let mut command = RunnerCommand::new(Vec::new(), Results::new(call));
        command.env = vec![
            ("PYTHONPATH".into(), env::join_paths(search).map_err(io::Error::other)?),
            ("PYTHONDONTWRITEBYTECODE".into(), "1".into()),
            ("RULEHOOK_HELPERS".into(), call.scratch.into()),
            ("RULEHOOK_ORDERS".into(), orders.into()),
            (switch.0.into(), switch.1),
        ];
        if call.copy.is_some() || call.tree.original.is_some() {
            command.env.push((NO_UV_SYNC.0.into(), NO_UV_SYNC.1.into()));
        }
        Ok(vec![command])
    }

    fn rerun(&self, launcher: &str, unit: &Unit) -> String {
        if self.script.is_some() {
            return self.rerun_all(launcher);
        }
        match self.framework {
            Framework::Pytest => command_line(launcher, [&unit.name]),
            Framework::Django => {
                let file = path::within(&unit.name, &self.manage_directory).unwrap_or(&unit.name);
                command_line(launcher, [file.trim_end_matches(".py").replace('/', ".")])
            }
            Framework::Unittest => {
                command_line(launcher.split(" discover").next().unwrap_or(launcher), [&unit.name])
            }
        }
    }

    fn rerun_all(&self, launcher: &str) -> String {
        // A whole script is too long to show.
        let first_run = self.script.as_ref().and_then(|script| script.runs.first());
        let line = first_run.filter(|_| launcher.contains('\n')).map_or(launcher, |run| &run.line);
        // The script was given no arguments to pass on.
        line.replace(" \"$@\"", "").replace(" $@", "")
    }

    fn version_argument(&self) -> Option<&'static str> {
        // Any other command would run the project's code.
        (self.script.is_none() && self.framework == Framework::Pytest).then_some("--version")
    }

    fn shares_state(&self) -> bool {
        true
    }

    fn outliner(&self) -> Option<&'static Outliner> {
        self.learns.then_some(&outline::OUTLINER)
    }

    fn shows_reads_of(&self, path: &str) -> bool {
        let (name, extension) = (file_name(path), path::extension(path));
        let is_sample = extension != "py" && (path::is_among_tests(path) || path::is_fixture(path));
        self.script.as_ref().is_none_or(|script| !script.has_other_steps)
            && Spellings::is_recognizable(path)
            && !is_sample
            && !BUILD_INPUTS.split(' ').any(|it| it == extension || it == name)
            && !ENVIRONMENT_FILES.iter().any(|word| name.contains(word))
    }

    fn installed_packages(&self, directory: &Path) -> Option<u64> {
        // A Python of the system also finds packages in other places.
        let python = self.launcher(directory).ok()?.program?;
        let prefix = installed::python_prefix(&python)?;
        let is_isolated = ["pyvenv.cfg", "conda-meta"].iter().any(|mark| prefix.join(mark).exists());
        installed::python_environment(prefix).filter(|_| is_isolated)
    }

    fn traces(&self, call: &RunnerCall<'_>, passed: &[&Unit]) -> Option<Traces> {
        // After a failure, a later run of the script may never have listed its tests.
        if self.has_several_runs() && passed.len() < call.units.len() {
            return None;
        }
        traces::read(call.scratch, call.tree, call.sources?)
    }
}

/// Reads the helpers' events, and accounts for the units in which the command found no test.
struct Results<'a> {
    unreported: Vec<&'a str>,
    stops_at_failure: bool,
    /// The runner got through all that it collected.
    is_complete: bool,
    has_failure: bool,
}

impl<'a> Results<'a> {
    fn new(call: &RunnerCall<'a>) -> Self {
        let unreported = call.units.iter().map(|unit| unit.name.as_str()).collect();
        Self { unreported, stops_at_failure: call.stops_at_failure, is_complete: false, has_failure: false }
    }
}

impl OutputReader for Results<'_> {
    fn line(&mut self, line: &str) -> Vec<RunnerEvent> {
        self.is_complete |=
            line.strip_prefix(JsonEventReader::MARK).is_some_and(|it| it.trim() == "\"complete\"");
        let events = JsonEventReader.line(line);
        for event in &events {
            let unit = match event {
                RunnerEvent::Failed(failure) => &failure.unit,
                RunnerEvent::Finished { unit, .. } => unit,
                _ => continue,
            };
            self.has_failure |= matches!(event, RunnerEvent::Failed(_));
            self.unreported.retain(|name| name != unit);
        }
        events
    }

    fn end(&mut self, succeeded: bool) -> Vec<RunnerEvent> {
        let ran_to_end = if self.has_failure { !self.stops_at_failure } else { succeeded };
        let empty = self.unreported.iter().filter(|_| self.is_complete && ran_to_end);
        empty.map(|unit| RunnerEvent::Finished { unit: (*unit).to_owned(), passed: Vec::new() }).collect()
    }
}
