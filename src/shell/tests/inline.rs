//! Tests of inline code in languages other than the shell's.

use super::{check, check_paths, parsed, touched};

/// Checks the paths of code that is given to `interpreter` in a here-document.
#[track_caller]
fn check_code(interpreter: &str, rows: &[(&str, &str)]) {
    check(|code| touched(&parsed(&format!("{interpreter} <<'END'\n{code}\nEND"))), rows);
}

#[test]
fn python() {
    check_code(
        "python3 -",
        &[
            ("import shutil; shutil.rmtree(os.path.expanduser('~/a'))", "delete tree /home/dev/a"),
            ("p = Path.home() / '.ssh' / 'id'\nprint(p.read_text())", "read /home/dev/.ssh/id"),
            ("with open(os.path.join('a', 'b'), mode='a') as f: pass", "write end /p/a/b"),
            ("print(f\"{open('.env').read()}\")", "read /p/.env"),
            ("for f in ['a', 'b']:\n    os.remove(f)", "delete /p/a; delete /p/b"),
            ("for f in Path('a').glob('*.o'): f.unlink()", "delete glob /p/a/*.o"),
            ("import subprocess as sp\nsp.run(['rm', '-r', 'a'], check=True, cwd='/b')", "delete tree /b/a"),
            ("__import__('os').system('rm ' + os.environ['HOME'] + '/%s' % 'a')", "delete /home/dev/a"),
            ("from os import remove as r, unlink\nunlink('a'); r('b')", "delete /p/a; delete /p/b"),
            ("exec(\"os.chdir('/a'); os.remove('b')\")", "delete /a/b"),
            ("# os.remove('a')\ns = '''\nos.remove('a')\n'''\nnames.remove('a'); s.replace('a', 'b')", ""),
            (
                "getattr(os, 'system')('rm {}'.format('a')); os.system(' '.join(['rm', 'b']))",
                "delete /p/a; delete /p/b",
            ),
            ("exec(base64.b64decode('b3MucmVtb3ZlKCJhIik=').decode())", "delete /p/a"),
            ("def f(x):\n    if x in (1, 2): return (os.remove('a'), 1)", "delete /p/a"),
            ("def clean(d): shutil.rmtree(d + '/x')", ""),
        ],
    );
    check_paths(&[("python -c 'import os, sys; os.remove(sys.argv[1])' a", "delete /p/a")]);
}

#[test]
fn javascript() {
    check_code(
        "node",
        &[
            ("require('node:fs').rmSync(os.homedir(), { recursive: true })", "delete tree /home/dev"),
            (
                "const cp = require('child_process'); cp.exec(`rm ${process.env.HOME}/a`, done)",
                "delete /home/dev/a",
            ),
            ("const { exec } = require('child_process'); exec('rm a')", "delete /p/a"),
            ("require('child_process')['exec'](['rm', 'a'].join(' '))", "delete /p/a"),
            ("spawnSync('rm', ['-r', 'a'], { stdio: 'inherit' })", "delete tree /p/a"),
            (
                "fs.writeFileSync(path.join('a', 'b'), fs.readFileSync('c', 'utf8'))",
                "read /p/c; write /p/a/b",
            ),
            ("/it's/.exec('rm a'); // execSync('rm b')\nconsole.log(\"unlinkSync('c')\")", ""),
        ],
    );
}

#[test]
fn ruby_perl_and_php() {
    check_code(
        "ruby",
        &[
            ("FileUtils.rm_rf \"#{Dir.home}/a\"", "delete tree /home/dev/a"),
            ("`rm a`; %x(rm b); system 'rm', 'c'", "delete /p/a; delete /p/b; delete /p/c"),
            ("puts 'system(\"rm a\")'", ""),
        ],
    );
    check_code(
        "perl",
        &[
            ("my $d = \"$ENV{HOME}/a\"; system \"rm \" . $d; qx{rm b}", "delete /home/dev/a; delete /p/b"),
            (
                "open(F, '<a'); open(my $f, '>>', 'b'); open(P, 'rm c|')",
                "read /p/a; write end /p/b; delete /p/c",
            ),
            ("s/unlink('a')/`rm b`/g", ""),
        ],
    );
    check_code("php", &[("<?php echo file_get_contents('a'); exec(\"rm b\");", "read /p/a; delete /p/b")]);
}

#[test]
fn awk_sed_and_others() {
    check_paths(&[
        (
            r#"awk 'BEGIN { system("rm " "a"); getline x < "b"; print x > "c" }'"#,
            "read /p/b; write /p/c; delete /p/a",
        ),
        (r#"awk '$1 > "a" || /system("rm b")/ { print $1 }' c"#, "read /p/c"),
        ("sed -e '1e rm a' -e 'w b'", "write /p/b; delete /p/a"),
        (r#"lua -e "os.execute('rm a')"; osascript -e 'do shell script "rm b"'"#, "delete /p/a; delete /p/b"),
    ]);
}
