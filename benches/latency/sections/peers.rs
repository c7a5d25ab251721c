//! The same guard call, answered by other hooks.

use super::{CAT, beside_cat};
use crate::payload::{DENIED, NEAR_MISS, QUIET};
use crate::scratch::Scratch;
use crate::table::{Table, Target};
use crate::{Bench, programs};

const TITLE: &str = "Peers";
const ROUNDS: u16 = 60;
const ROWS: [(&str, &str); 3] =
    [("Quiet command", QUIET), ("Near miss", NEAR_MISS), ("Denied command", DENIED)];

pub fn measure(bench: &Bench) {
    if !ROWS.iter().any(|(name, _)| bench.options.selects(TITLE, name)) {
        return;
    }
    let peers = [programs::python_script(), programs::safety_net(&bench.root)];
    let mut table = Table::new(bench, TITLE).with_peers(peers.iter().flatten());
    for (name, command) in ROWS {
        table.row(name, CAT, Target::None, |program| {
            beside_cat(&Scratch::with_default_rules(&bench.root, program), program, command)
        });
    }
    table.measure(ROUNDS);
    for note in peers.iter().filter_map(|peer| peer.as_ref().err()) {
        println!("\n{note}");
    }
}
