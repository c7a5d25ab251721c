//! Events that leave rulehook nothing to do, which should cost no more than a guard call.

use serde_json::{Value, json};

use super::{MANY_ROUNDS, quiet_call};
use crate::Bench;
use crate::payload;
use crate::scratch::Scratch;
use crate::table::{Table, Target};

pub fn measure(bench: &Bench) {
    let mut table = Table::new(bench, "Idle events");
    let mut row = |name, logged, payload: fn(&Scratch) -> Value| {
        table.row(name, "A quiet guard call", Target::AtMost(1.0), |program| {
            let scratch = Scratch::with_default_rules(&bench.root, program);
            // A session's first batch gets a snapshot, whatever it did.
            scratch.send(program, payload::batch(&scratch, read(&scratch)));
            let call = scratch.hook(program).input(payload(&scratch)).logs(scratch.log(), logged);
            [call, quiet_call(bench, program)]
        });
    };
    row("An event with no rule", "PostToolUse", |scratch| {
        payload::event(scratch, "PostToolUse", read(scratch))
    });
    row("A batch that only read", "nothing could have changed", |scratch| {
        payload::batch(scratch, read(scratch))
    });
    row("A Stop after a turn that wrote nothing", "nothing could have been written", payload::stop);
    table.measure(MANY_ROUNDS);
}

fn read(scratch: &Scratch) -> Value {
    let mut call = payload::tool("Read", json!({"file_path": scratch.project.join("src/app.py")}));
    call["tool_response"] = json!("1\tANSWER = 42\n");
    call
}
