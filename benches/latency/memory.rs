//! Peak resident memory of a hook.
//!
//! Linux counts the memory of whoever starts a process into that process's peak. So the hook is
//! started by a fresh copy of this program, whose own two megabytes or so are the least it can show.

use std::env;
use std::process::{self, Command};

use wait4::Wait4;

use crate::call::Call;
use crate::programs::Program;
use crate::scratch::Scratch;
use crate::timing::median;

const LAUNCH: &str = "--peak-memory-of";
const RUNS: usize = 9;

/// The median peak, in bytes, of `program` answering `payload` with something that holds `answer`.
pub fn peak(scratch: &Scratch, program: &Program, payload: impl ToString, answer: &str) -> u64 {
    let mut launcher = scratch.command(env::current_exe().unwrap());
    launcher.arg(LAUNCH).arg(&program.path).args(&program.hook_args);
    let mut call = Call::new(launcher).input(payload).answers(answer);
    median((0..RUNS).map(|_| call.run().answer.lines().last().unwrap().parse().unwrap()).collect())
}

/// In the fresh copy: runs the hook, prints its peak as a last line, and ends as the hook did.
pub fn launch_if_asked() {
    let mut args = env::args_os().skip(1);
    if args.next().is_some_and(|first| first == LAUNCH) {
        let ended = Command::new(args.next().unwrap()).args(args).spawn().and_then(Wait4::wait4).unwrap();
        println!("\n{}", ended.rusage.maxrss);
        process::exit(ended.status.code().unwrap_or(1));
    }
}
