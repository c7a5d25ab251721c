//! Tests of PowerShell and cmd.

use std::collections::BTreeMap;

use super::{analyzed, check, check_paths, commands, touched};
use crate::effects::Effects;
use crate::event::Dialect;

fn powershell(text: &str) -> Effects {
    let effects = analyzed(text, Dialect::PowerShell, &BTreeMap::new()).unwrap();
    assert_eq!(effects.unparsed, [], "{text}");
    effects
}

#[test]
fn statements_yield_their_commands() {
    check(
        |text| commands(&powershell(text)),
        &[
            ("git add .; git reset `\n --hard && git gc # git push", "git add .; git reset --hard; git gc"),
            (r"& 'C:\Program Files\Git\git.exe' clean -fd", "git clean -fd"),
            ("if (a) { b }\nelse { c }; try { d } catch [E] { e }", "a; b; c; d; e"),
            ("$x = a; \"$(b)\"; '$(c)'; <# d #>", "a; b"),
            ("function f { a }; f", "f; a"),
            ("[string]$a = 'b'; get-process $a | sort", "Get-Process b; Sort-Object"),
            ("iex ('git ' + 'gc')", "Invoke-Expression git gc; git gc"),
            ("Start-Process git -ArgumentList 'gc','-q'", "Start-Process git -ArgumentList gc -q; git gc -q"),
            ("git commit -m @'\nrm 'a'\n'@", "git commit -m rm 'a'"),
        ],
    );
}

#[test]
fn cmdlets_and_their_aliases_touch_paths() {
    check(
        |text| touched(&powershell(text)),
        &[
            (
                r"Remove-Item -Recurse $env:USERPROFILE\a, 'C:\b c'",
                "delete tree /home/dev/a; delete tree c:/b c",
            ),
            ("RM -r -fo '~'; del -Path a*", "delete tree /home/dev; delete glob /p/a*"),
            ("ri a -WhatIf; ri b -WhatIf:$false", "delete /p/b"),
            ("gc a | sls b; type c; Select-String -Pattern d e", "read /p/a; read /p/c; read /p/e"),
            ("'x' > a 2>$null; 'x' | Out-File -Append b; sc c d", "write end /p/b; write /p/c; write /p/a"),
            ("$d = Join-Path $HOME a; cd $D; rd b", "delete /home/dev/a/b"),
            ("foreach ($d in 'a', 'b') { rm $d }", "delete /p/a; delete /p/b"),
            ("gci a -Recurse -Filter *.o | ? { $_.Length } | rm", "delete glob /p/a/**/*.o"),
            ("ls ~ | % { rm $_.FullName }", "delete glob /home/dev/*"),
            ("[System.IO.File]::ReadAllText('a'); (gi b).Delete()", "read /p/a; delete tree /p/b"),
        ],
    );
}

#[test]
fn they_are_followed_from_bash() {
    check_paths(&[
        (r"powershell.exe -NoProfile -Command '& { rm -Recurse C:\a }'", "delete tree c:/a"),
        ("pwsh -enc cgBtACAAYQA=", "delete /p/a"),
        (
            r"cmd /c 'rd/s/q C:\a & if exist b del /f %USERPROFILE%\*'",
            "delete tree c:/a; delete glob /home/dev/*",
        ),
        (r"cmd //c 'for %f in (a b) do type %f'", "read /p/a; read /p/b"),
    ]);
}
