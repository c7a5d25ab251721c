//! The library calls that touch files, start processes or build paths, in each language.
//!
//! In the tables, `name` matches a call on any receiver or none. `module.name` matches a call on that module, or a bare
//! call if the code mentions the module. `.name` matches a method, whose receiver becomes the first argument.

use CallKind::*;

use crate::shell::program::Language;

/// What a call does with its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum CallKind {
    Run,
    Read,
    /// The call writes its second argument to the file that its first argument names.
    Write,
    Append,
    /// The call opens a file for reading or writing, depending on its mode argument.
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
    // The kinds from here on have no side effect, and only return a value.
    Import,
    /// Looks up a function by its name, as `getattr` does.
    Member,
    Format,
    JoinStrings,
    Base64,
    JoinPath,
    Identity,
    Parent,
    Glob,
    ListDirectory,
    Split,
    Home,
    CurrentDirectory,
    Temporary,
    TemporaryRoot,
    Environment,
    Arguments,
}

type Table = &'static [(CallKind, &'static str)];

#[derive(Clone, Copy)]
pub struct LibraryCall {
    pub name: &'static str,
    /// The module that the table lists the function under. It is empty for a method.
    pub module: Option<&'static str>,
    pub kind: CallKind,
}

pub fn sorted(language: Language) -> Vec<LibraryCall> {
    let mut calls = Vec::new();
    for &(kind, entries) in table(language) {
        for entry in entries.split_ascii_whitespace() {
            let (module, name) = entry.split_once('.').unzip();
            calls.push(LibraryCall { name: name.unwrap_or(entry), module, kind });
        }
    }
    calls.sort_by_key(|call| call.name);
    calls
}

fn table(language: Language) -> Table {
    match language {
        Language::Python => PYTHON,
        Language::JavaScript => JAVASCRIPT,
        Language::Ruby => RUBY,
        Language::Perl => PERL,
        Language::Php => PHP,
        Language::Other => &[(Run, "system os.execute popen script")],
        _ => &[(Run, "system")],
    }
}

const PYTHON: Table = &[
    (
        Run,
        "system popen Popen check_call check_output getoutput getstatusoutput subprocess.run subprocess.call \
         execv execvp execl execlp spawnlp pty.spawn create_subprocess_shell create_subprocess_exec",
    ),
    (Read, ".read_text .read_bytes dotenv_values read_csv read_json"),
    (Write, ".write_text .write_bytes .touch .chmod os.truncate os.chmod os.chown"),
    (Open, ".open open"),
    (Delete, ".unlink os.remove os.unlink"),
    (DeleteTree, "rmtree send2trash"),
    (Copy, "shutil.copy shutil.copy2 copyfile copytree"),
    (Move, ".rename shutil.move os.rename os.replace"),
    (ChangeDirectory, "chdir"),
    (Evaluate, "exec eval"),
    (Import, "__import__ import_module"),
    (Member, "getattr"),
    (Format, ".format"),
    (JoinStrings, ".join"),
    (Base64, "b64decode"),
    (JoinPath, ".joinpath Path PurePath PosixPath path.join"),
    (
        Identity,
        ".expanduser .resolve .absolute .strip .decode .as_posix expanduser abspath realpath normpath fspath str list sorted",
    ),
    (Parent, ".parent path.dirname"),
    (Glob, ".glob glob iglob"),
    (ListDirectory, ".iterdir"),
    (Split, ".split shlex.split"),
    (Home, "Path.home"),
    (CurrentDirectory, "getcwd Path.cwd"),
    (Temporary, "mkdtemp TemporaryDirectory"),
    (TemporaryRoot, "gettempdir"),
    (Environment, "getenv environ.get environ"),
    (Arguments, "sys.argv"),
];

const JAVASCRIPT: Table = &[
    (Run, "execSync execFile execFileSync spawn spawnSync execa execaSync child_process.exec shelljs.exec"),
    (Read, "readFile readFileSync createReadStream readTextFile readTextFileSync Bun.file"),
    (
        Write,
        "writeFile writeFileSync createWriteStream writeTextFile writeTextFileSync truncateSync chmodSync Bun.write",
    ),
    (Append, "appendFile appendFileSync"),
    (Open, "openSync fs.open"),
    (Delete, "unlink unlinkSync"),
    (
        DeleteTree,
        "rmSync rmdirSync removeSync emptyDirSync rimraf rimrafSync rimraf.sync fs.rm fs.rmdir promises.rm \
         promises.rmdir fs-extra.remove Deno.remove",
    ),
    (Copy, "copyFile copyFileSync cpSync fs.cp"),
    (Move, "renameSync fs.rename promises.rename"),
    (ChangeDirectory, "chdir"),
    (Evaluate, "eval"),
    (Import, "require import"),
    (JoinStrings, ".join"),
    (Base64, "atob"),
    (JoinPath, "path.join path.resolve"),
    (Parent, "path.dirname"),
    (Home, "homedir env.HOME env.USERPROFILE"),
    (CurrentDirectory, "process.cwd"),
    (Temporary, "mkdtempSync"),
    (TemporaryRoot, "tmpdir"),
    (Environment, "process.env"),
    (Arguments, "process.argv"),
];

const RUBY: Table = &[
    (Run, "system exec spawn popen popen3 capture2 capture2e capture3"),
    (Read, "File.read File.readlines File.binread File.foreach IO.read IO.readlines .read"),
    (Write, "File.write File.binwrite IO.write File.truncate .write"),
    (Open, "open File.new"),
    (Delete, "File.delete File.unlink FileUtils.rm rm_f remove_file"),
    (DeleteTree, ".rmtree rm_rf rm_r rmtree remove_dir remove_entry remove_entry_secure"),
    (Copy, "FileUtils.cp FileUtils.copy cp_r"),
    (Move, "FileUtils.mv FileUtils.move File.rename"),
    (ChangeDirectory, "chdir"),
    (Evaluate, "eval"),
    (JoinPath, "File.join Pathname Pathname.new"),
    (Identity, "expand_path"),
    (Glob, "Dir.glob"),
    (Home, "Dir.home"),
    (CurrentDirectory, "Dir.pwd"),
    (Temporary, "mktmpdir"),
    (Environment, "ENV ENV.fetch"),
];

const PERL: Table = &[
    (Run, "system exec readpipe"),
    (Read, "read_file slurp"),
    (Write, "write_file truncate"),
    (OpenHandle, "open"),
    (Delete, "unlink"),
    (DeleteTree, "rmtree remove_tree"),
    (Copy, "copy"),
    (Move, "rename move"),
    (ChangeDirectory, "chdir"),
    (Evaluate, "eval"),
    (Glob, "glob"),
    (Environment, "$ENV"),
];

const PHP: Table = &[
    (Run, "system exec shell_exec passthru popen proc_open"),
    (Read, "file_get_contents readfile file parse_ini_file"),
    (Write, "file_put_contents"),
    (Open, "fopen"),
    (Delete, "unlink"),
    (Copy, "copy"),
    (Move, "rename"),
    (ChangeDirectory, "chdir"),
    (Evaluate, "eval"),
    (Environment, "getenv"),
];
