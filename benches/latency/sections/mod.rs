//! The cases, one file for each table.

mod footprint;
mod guard;
mod hosts;
mod idle;
mod input_size;
mod log;
mod peers;
mod repository;
mod rules;

use crate::Bench;
use crate::call::Call;
use crate::payload::{self, QUIET};
use crate::programs::Program;
use crate::scratch::Scratch;

pub const ALL: [fn(&Bench); 9] = [
    guard::measure,
    peers::measure,
    rules::measure,
    idle::measure,
    hosts::measure,
    input_size::measure,
    repository::measure,
    log::measure,
    footprint::measure,
];

/// Rounds for processes that take about a millisecond.
const MANY_ROUNDS: u16 = 500;
/// Rounds for those that take a good part of a second.
const FEW_ROUNDS: u16 = 15;

const CAT: &str = "`/bin/cat`";

/// `program` asked about `command`, and `/bin/cat` given the same payload.
fn beside_cat(scratch: &Scratch, program: &Program, command: &str) -> [Call; 2] {
    let payload = payload::before_bash(scratch, command);
    let (own, text) = (scratch.clone(), payload.to_string());
    let call = scratch.hook(program).input_by_run(move |_| {
        own.forget_unfinished_calls();
        text.clone()
    });
    [if command == payload::DENIED { call.denies() } else { call }, scratch.cat(&payload)]
}

/// The cheapest guard call: a quiet command under the default rules.
fn quiet_call(bench: &Bench, program: &Program) -> Call {
    let scratch = Scratch::with_default_rules(&bench.root, program);
    scratch.hook(program).input(payload::before_bash(&scratch, QUIET))
}
