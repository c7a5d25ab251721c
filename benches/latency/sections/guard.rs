//! The call before every tool, with the rules that `init` writes.

use super::{CAT, MANY_ROUNDS, beside_cat};
use crate::Bench;
use crate::payload::{DENIED, NEAR_MISS, QUIET, here_document};
use crate::scratch::Scratch;
use crate::table::{Table, Target};

const GUARD_CALL: Target = Target::AtMost(1.25);

pub fn measure(bench: &Bench) {
    let mut table = Table::new(bench, "Guard call");
    for (name, command, target) in [
        ("Quiet command", QUIET, GUARD_CALL),
        ("Near miss", NEAR_MISS, GUARD_CALL),
        ("Denied command", DENIED, GUARD_CALL),
        ("Command that reads a file", "sed -n 1,20p src/main.rs", GUARD_CALL),
        ("Command that reads, writes and deletes a tree", "sort names > sorted && rm -rf build", GUARD_CALL),
        ("20 KB here-document", &here_document(20_000), Target::AtMost(2.5)),
    ] {
        table.row(name, CAT, target, |program| {
            beside_cat(&Scratch::with_default_rules(&bench.root, program), program, command)
        });
    }
    table.measure(MANY_ROUNDS);
}
