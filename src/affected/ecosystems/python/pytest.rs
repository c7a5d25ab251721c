//! Runs pytest, with rulehook's plugin loaded from outside the project.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{env, fs, io};

use serde_json::json;

use super::projects::Project;
use super::recordings::{self, Shapes};
use crate::affected::model::runner::{Call, Command, Extent, Launcher, Reported, Runner, Unit};
use crate::affected::model::{index, path, tree};
use crate::process::Job;

const MODULES: [(&str, &str); 2] = [
    ("rulehook_pytest.py", include_str!("rulehook_pytest.py")),
    ("rulehook_recorder.py", include_str!("rulehook_recorder.py")),
];

const SCRIPTS: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// Lockfiles, and the tool that runs a command in the environment that each describes.
const MANAGERS: &[(&str, &str, &str)] =
    &[("uv.lock", "uv", "run --frozen"), ("pdm.lock", "pdm", "run"), ("Pipfile.lock", "pipenv", "run")];

#[derive(Debug)]
pub struct Pytest {
    /// The directories that the repository's packages are likely to be imported from.
    import_roots: Vec<String>,
    learns: bool,
    poetry: OnceLock<Option<Launcher>>,
    /// The tree as it was when the run under way began.
    shapes: Mutex<Option<Shapes>>,
}

impl Pytest {
    pub fn new(projects: &[Project], learns: bool) -> Self {
        let roots = |project: &Project| ["src", "lib", ""].map(|name| path::child(&project.directory, name));
        let import_roots = projects.iter().flat_map(roots).collect();
        Self { import_roots, learns, poetry: OnceLock::new(), shapes: Mutex::new(None) }
    }

    fn poetry(&self, directory: &Path) -> Option<Launcher> {
        let ask = || {
            let place = Job::program("poetry").args(["env", "info", "--path"]).cwd(directory).read().ok()?;
            environment(Path::new(String::from_utf8_lossy(&place).trim()))
        };
        self.poetry.get_or_init(ask).clone()
    }
}

fn executable(directory: &Path, name: &str) -> Option<PathBuf> {
    Some(directory.join(name).with_extension(env::consts::EXE_EXTENSION)).filter(|place| place.is_file())
}

/// `python -m pytest` in the environment at `place`, if pytest is installed there.
fn environment(place: &Path) -> Option<Launcher> {
    let scripts = place.join(SCRIPTS);
    executable(&scripts, "pytest")
        .and(executable(&scripts, "python"))
        .map(|python| Launcher::at(python, "-m pytest"))
}

impl Runner for Pytest {
    fn name(&self) -> String {
        "pytest".to_owned()
    }

    fn launcher(&self, directory: &Path) -> Result<Launcher, String> {
        let outside =
            directory.ancestors().position(|place| place.join(".git").exists()).unwrap_or_default() + 1;
        let places = || directory.ancestors().take(outside);
        let has = |name: &str| places().any(|place| place.join(name).is_file());
        let local = || places().flat_map(|place| [".venv", "venv", "env"].map(|name| place.join(name)));
        let managed = |(lock, tool, run): &(&str, &str, &str)| {
            has(lock).then(|| Launcher::on_path(tool, &format!("{run} python -m pytest")).ok())?
        };
        // An environment that sees the system's packages has no pytest script of its own.
        let inheriting = |place: PathBuf| {
            let settings = fs::read_to_string(place.join("pyvenv.cfg")).ok()?;
            let python = executable(&place.join(SCRIPTS), "python")
                .filter(|_| settings.contains("site-packages = true"))?;
            Some(Launcher::at(python, "-m pytest"))
        };
        (local().find_map(|place| environment(&place).or_else(|| inheriting(place))))
            .or_else(|| environment(Path::new(&env::var_os("VIRTUAL_ENV")?)))
            .or_else(|| has("poetry.lock").then(|| self.poetry(directory))?)
            .or_else(|| MANAGERS.iter().find_map(managed))
            .or_else(|| {
                // `python -m` also puts the project on the path, ahead of any installed copy.
                let pytest = Launcher::on_path("pytest", "").ok()?;
                let python = Launcher::on_path("python", "-m pytest").ok();
                let home = |launcher: &Launcher| {
                    launcher.program.as_deref().and_then(Path::parent).map(Path::to_owned)
                };
                Some(python.filter(|python| home(python) == home(&pytest)).unwrap_or(pytest))
            })
            .or_else(|| {
                ["python3", "python"].iter().find_map(|python| Launcher::on_path(python, "-m pytest").ok())
            })
            .ok_or_else(|| "neither pytest nor Python was found".to_owned())
    }

    fn commands<'a>(&'a self, call: &Call<'a>) -> io::Result<Vec<Command<'a>>> {
        let tree = call.tree;
        let root = call.copy.unwrap_or(tree.root());
        let cache = tree.cache().unwrap_or_else(|| call.scratch.to_owned());
        let records = self.learns && call.copy.is_none();
        if let Some(mut shapes) = self.shapes.lock().ok().filter(|_| records) {
            *shapes = Some(index::with_parsers(|| Shapes::of(tree)));
        }
        let is_wanted = |unit: &&Unit| call.units.iter().any(|wanted| std::ptr::eq(*wanted, *unit));
        let omitted = call.suite.units.iter().filter(|unit| call.extent == Extent::Rest && !is_wanted(unit));
        let order = call.units.iter().filter(|_| call.extent != Extent::Suite);
        let orders = json!({
            "root": root,
            "original": call.copy.map(|_| tree.root()),
            "bytecode": cache.join("bytecode"),
            "traces": records.then_some(call.scratch),
            "order": order.map(|unit| &unit.name).collect::<Vec<_>>(),
            "omit": omitted.map(|unit| &unit.name).collect::<Vec<_>>(),
            "edited": tree.edits.keys().map(|file| tree.path(*file)).filter(|path| path.ends_with(".py")).collect::<Vec<_>>(),
            "stop": call.stops_at_failure,
        });
        for (name, source) in MODULES {
            call.supply(name, source)?;
        }

        // In a copy, an editable install would still lead to the changed files, so the copy's come first.
        let roots =
            self.import_roots.iter().filter(|_| call.copy.is_some()).map(|path| tree::locate(root, path));
        let inherited: Vec<_> = env::var_os("PYTHONPATH").iter().flat_map(env::split_paths).collect();
        let search =
            [call.scratch.to_owned()].into_iter().chain(roots.filter(|root| root.is_dir())).chain(inherited);

        let cache_directory = format!("cache_dir={}", cache.join("pytest").display());
        let options = ["-p", "rulehook_pytest", "-o", &cache_directory, "--tb=short"].map(String::from);
        let names = call
            .named_units()
            .map(|name| if name.starts_with(['-', '@']) { format!("./{name}") } else { name.to_owned() });
        let mut command = Command::new(options.into_iter().chain(names).collect(), Reported);
        command.env = vec![
            ("PYTHONPATH".into(), env::join_paths(search).map_err(io::Error::other)?),
            ("PYTHONDONTWRITEBYTECODE".into(), "1".into()),
            ("RULEHOOK_PYTEST".into(), call.supply("orders.json", &orders.to_string())?.into()),
        ];
        Ok(vec![command])
    }

    fn shares_state(&self) -> bool {
        true
    }

    fn learn(&self, call: &Call<'_>, passed: &[&Unit]) {
        let Some(before) = self.shapes.lock().ok().and_then(|mut shapes| shapes.take()) else { return };
        // Line numbers mean nothing in a file that was edited while the tests ran.
        let is_steady = index::with_parsers(|| Shapes::of(call.tree)) == before;
        if let Some(traces) = recordings::traces(call.scratch).filter(|_| is_steady) {
            recordings::keep(call.tree, &before, call.suite, passed, &traces);
        }
    }
}
