//! The library calls that touch files, start processes or build paths, in each language.
//!
//! `name` matches on any receiver or none. `module.name` needs that module, or no receiver where the
//! code names the module. `.name` is a method of a path, which becomes its first argument.

use crate::shell::program::Language;

/// What a call does with its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    Run,
    Read,
    /// Writes its second argument to its first.
    Write,
    Append,
    /// Reads or writes, as its mode says.
    Open,
    /// Perl's `open`, whose mode comes before the path.
    OpenHandle,
    Delete,
    DeleteTree,
    Copy,
    Move,
    ChangeDirectory,
    /// Runs more code of the same language.
    Evaluate,
    /// The rest only yield values.
    Import,
    Member,
    Format,
    JoinWith,
    Base64,
    Join,
    Same,
    Parent,
    Glob,
    Entries,
    Split,
    Home,
    Here,
    Temporary,
    TemporaryRoot,
    Environment,
    Arguments,
}

type Table = &'static [(Call, &'static str)];

pub fn table(language: Language) -> Table {
    match language {
        Language::Python => PYTHON,
        Language::JavaScript => JAVASCRIPT,
        Language::Ruby => RUBY,
        Language::Perl => PERL,
        Language::Php => PHP,
        Language::Other => &[(Call::Run, "system os.execute popen script")],
        _ => &[(Call::Run, "system")],
    }
}

const PYTHON: Table = &[
    (
        Call::Run,
        "system popen Popen check_call check_output getoutput getstatusoutput subprocess.run subprocess.call \
         execv execvp execl execlp spawnlp pty.spawn create_subprocess_shell create_subprocess_exec",
    ),
    (Call::Read, ".read_text .read_bytes dotenv_values read_csv read_json"),
    (Call::Write, ".write_text .write_bytes .touch .chmod os.truncate os.chmod os.chown"),
    (Call::Open, ".open open"),
    (Call::Delete, ".unlink os.remove os.unlink"),
    (Call::DeleteTree, "rmtree send2trash"),
    (Call::Copy, "shutil.copy shutil.copy2 copyfile copytree"),
    (Call::Move, ".rename shutil.move os.rename os.replace"),
    (Call::ChangeDirectory, "chdir"),
    (Call::Evaluate, "exec eval"),
    (Call::Import, "__import__ import_module"),
    (Call::Member, "getattr"),
    (Call::Format, ".format"),
    (Call::JoinWith, ".join"),
    (Call::Base64, "b64decode"),
    (Call::Join, ".joinpath Path PurePath PosixPath path.join"),
    (
        Call::Same,
        ".expanduser .resolve .absolute .strip .decode .as_posix expanduser abspath realpath normpath fspath str list sorted",
    ),
    (Call::Parent, ".parent path.dirname"),
    (Call::Glob, ".glob glob iglob"),
    (Call::Entries, ".iterdir"),
    (Call::Split, ".split shlex.split"),
    (Call::Home, "Path.home"),
    (Call::Here, "getcwd Path.cwd"),
    (Call::Temporary, "mkdtemp TemporaryDirectory"),
    (Call::TemporaryRoot, "gettempdir"),
    (Call::Environment, "getenv environ.get environ"),
    (Call::Arguments, "sys.argv"),
];

const JAVASCRIPT: Table = &[
    (
        Call::Run,
        "execSync execFile execFileSync spawn spawnSync execa execaSync child_process.exec shelljs.exec",
    ),
    (Call::Read, "readFile readFileSync createReadStream readTextFile readTextFileSync Bun.file"),
    (
        Call::Write,
        "writeFile writeFileSync createWriteStream writeTextFile writeTextFileSync truncateSync chmodSync Bun.write",
    ),
    (Call::Append, "appendFile appendFileSync"),
    (Call::Open, "openSync fs.open"),
    (Call::Delete, "unlink unlinkSync"),
    (
        Call::DeleteTree,
        "rmSync rmdirSync removeSync emptyDirSync rimraf rimrafSync rimraf.sync fs.rm fs.rmdir promises.rm \
         promises.rmdir fs-extra.remove Deno.remove",
    ),
    (Call::Copy, "copyFile copyFileSync cpSync fs.cp"),
    (Call::Move, "renameSync fs.rename promises.rename"),
    (Call::ChangeDirectory, "chdir"),
    (Call::Evaluate, "eval"),
    (Call::Import, "require import"),
    (Call::JoinWith, ".join"),
    (Call::Base64, "atob"),
    (Call::Join, "path.join path.resolve"),
    (Call::Parent, "path.dirname"),
    (Call::Home, "homedir env.HOME env.USERPROFILE"),
    (Call::Here, "process.cwd"),
    (Call::Temporary, "mkdtempSync"),
    (Call::TemporaryRoot, "tmpdir"),
    (Call::Environment, "process.env"),
    (Call::Arguments, "process.argv"),
];

const RUBY: Table = &[
    (Call::Run, "system exec spawn popen popen3 capture2 capture2e capture3"),
    (Call::Read, "File.read File.readlines File.binread File.foreach IO.read IO.readlines .read"),
    (Call::Write, "File.write File.binwrite IO.write File.truncate .write"),
    (Call::Open, "open File.new"),
    (Call::Delete, "File.delete File.unlink FileUtils.rm rm_f remove_file"),
    (Call::DeleteTree, ".rmtree rm_rf rm_r rmtree remove_dir remove_entry remove_entry_secure"),
    (Call::Copy, "FileUtils.cp FileUtils.copy cp_r"),
    (Call::Move, "FileUtils.mv FileUtils.move File.rename"),
    (Call::ChangeDirectory, "chdir"),
    (Call::Evaluate, "eval"),
    (Call::Join, "File.join Pathname Pathname.new"),
    (Call::Same, "expand_path"),
    (Call::Glob, "Dir.glob"),
    (Call::Home, "Dir.home"),
    (Call::Here, "Dir.pwd"),
    (Call::Temporary, "mktmpdir"),
    (Call::Environment, "ENV ENV.fetch"),
];

const PERL: Table = &[
    (Call::Run, "system exec readpipe"),
    (Call::Read, "read_file slurp"),
    (Call::Write, "write_file truncate"),
    (Call::OpenHandle, "open"),
    (Call::Delete, "unlink"),
    (Call::DeleteTree, "rmtree remove_tree"),
    (Call::Copy, "copy"),
    (Call::Move, "rename move"),
    (Call::ChangeDirectory, "chdir"),
    (Call::Evaluate, "eval"),
    (Call::Glob, "glob"),
    (Call::Environment, "$ENV"),
];

const PHP: Table = &[
    (Call::Run, "system exec shell_exec passthru popen proc_open"),
    (Call::Read, "file_get_contents readfile file parse_ini_file"),
    (Call::Write, "file_put_contents"),
    (Call::Open, "fopen"),
    (Call::Delete, "unlink"),
    (Call::Copy, "copy"),
    (Call::Move, "rename"),
    (Call::ChangeDirectory, "chdir"),
    (Call::Evaluate, "eval"),
    (Call::Environment, "getenv"),
];
