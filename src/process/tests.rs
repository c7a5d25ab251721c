use std::ops::ControlFlow;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::{Ending, Finished, Job, quote};

/// Runs `script`, and stops it at the first line that it prints.
fn stop_when_ready(script: &str) -> Finished {
    Job::shell(script).on_line(|_, _| ControlFlow::Break(())).run().unwrap()
}

fn process(pid: &str) -> Pid {
    Pid::from_raw(pid.trim().parse().unwrap()).unwrap()
}

/// Whether the process is running. A zombie counts as ended, since a container may have nothing to reap it.
fn is_alive(pid: &str) -> bool {
    let state = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).unwrap_or_default();
    test_kill_process(process(pid)).is_ok() && !state.contains(") Z ")
}

#[track_caller]
fn assert_ends(pid: &str) {
    let ended = (0..1000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        !is_alive(pid)
    });
    assert!(ended, "process {pid} was left behind");
}

#[test]
fn outputs_and_the_exit_code_are_reported() {
    let finished = Job::shell("cat; echo $WORD >&2; exit 3").stdin("in").env("WORD", "err").run().unwrap();
    assert_eq!((finished.ending, finished.output().as_str()), (Ending::Exited(3), "in\nerr"));
    assert_eq!(Job::shell("kill -s KILL $$").run().unwrap().ending, Ending::Signalled);
}

#[test]
fn a_missing_program_is_an_error() {
    assert_eq!(Job::program("no-such-program").run().unwrap_err().kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn input_never_blocks_either_side() {
    assert!(Job::shell("cat").run().unwrap().succeeded());
    assert!(Job::shell("true").stdin(vec![0; 4 << 20]).run().unwrap().succeeded());
    assert_eq!(Job::shell("cat").stdin(vec![0xff; 4 << 20]).read().unwrap(), vec![0xff; 4 << 20]);
}

#[test]
fn an_endless_flood_is_bounded_and_still_times_out() {
    let finished = Job::shell("yes").output_limit(100).timeout(Duration::from_millis(200)).run().unwrap();
    assert_eq!(finished.ending, Ending::TimedOut);
    assert!(finished.stdout.len() < 200);
}

#[test]
fn a_stopped_job_may_clean_up() {
    let finished = stop_when_ready("trap 'echo cleaned; exit' TERM; echo ready; while :; do sleep 0.1; done");
    assert_eq!((finished.ending, finished.stdout.as_str()), (Ending::Stopped, "ready\ncleaned\n"));
}

#[test]
fn a_job_that_ignores_the_signal_is_killed_with_its_children() {
    assert_ends(&stop_when_ready("trap '' TERM; sleep 600 & echo $!; wait").stdout);
}

#[cfg(target_os = "linux")]
#[test]
fn a_descendant_in_a_group_of_its_own_is_ended_too() {
    for script in
        ["exec timeout 600 sh -c 'echo $$; exec sleep 600'", "(setsid sh -c 'echo $$; exec sleep 600'; :); :"]
    {
        assert_ends(&stop_when_ready(script).stdout);
    }
}

#[test]
fn what_a_job_leaves_running_is_ended_and_not_waited_for() {
    let finished = Job::shell("sleep 600 & echo $!").run().unwrap();
    assert!(finished.succeeded());
    assert_ends(&finished.stdout);
}

#[test]
fn leftovers_can_be_spared() {
    let pid = Job::shell("sleep 600 & echo $!").spare_leftovers().run().unwrap().stdout;
    assert!(is_alive(&pid));
    kill_process(process(&pid), Signal::KILL).unwrap();
}

#[test]
fn quoted_text_is_one_argument() {
    for text in ["", "plain", "a b;$(echo x).rs", "it's", "a\nb", "*", "~", "a=b", "\\", "`echo`", "é"] {
        let finished = Job::shell(&format!("printf '[%s]' {}", quote(text))).run().unwrap();
        assert_eq!(finished.stdout, format!("[{text}]"));
    }
}
