use std::io::Write;
use std::{fs, thread};

use tempfile::TempDir;

use super::{Lines, Log, LoggedHit, Record};
use crate::action_result::Status;

fn log(file_size: u64) -> (TempDir, Log) {
    let root = tempfile::tempdir().unwrap();
    let log = Log { file_size, ..Log::at(root.path().join("state")) };
    (root, log)
}

/// A record whose `micros` field serves as a number to identify it.
fn numbered(micros: u64) -> Record {
    Record { micros, ..Record::new() }
}

fn numbers(lines: std::io::Result<Lines>) -> Vec<u64> {
    lines.unwrap().records().map(|record| record.unwrap().micros).collect()
}

fn append_raw(log: &Log, text: &str) {
    crate::store::files::open_to_append(&log.current()).unwrap().write_all(text.as_bytes()).unwrap();
}

#[test]
fn a_log_that_does_not_exist_is_empty() {
    assert!(numbers(log(1000).1.newest_first()).is_empty());
}

#[test]
fn a_record_comes_back_as_it_was_written() {
    let (_root, log) = log(1 << 20);
    let hit = LoggedHit {
        rule: "a".into(),
        action: "deny".into(),
        spans: vec![1..2, 3..4],
        ..LoggedHit::default()
    };
    let record = Record { cwd: "a\n\"b\"".into(), hits: vec![hit], ..Record::new() };
    log.append(record.clone()).unwrap();
    log.append(Record::new()).unwrap();
    assert_eq!(log.find(&record.id[..8]).unwrap().as_ref(), Some(&record));
    assert_eq!(log.find("none").unwrap(), None);

    let mut lines = log.oldest_first().unwrap();
    let summary = lines.next_line().unwrap().unwrap().summary().unwrap();
    assert_eq!((&*summary.cwd, &*summary.hits[0].rule), (&*record.cwd, "a"));
}

#[test]
fn lines_of_any_length_are_read_in_both_directions() {
    let (_root, log) = log(1 << 20);
    for number in 0..300 {
        let notices = vec!["x".repeat(4000); if number % 50 == 7 { 40 } else { number % 2 }];
        log.append(Record { notices, ..numbered(number as u64) }).unwrap();
    }
    assert!(numbers(log.oldest_first()).into_iter().eq(0..300));
    assert!(numbers(log.newest_first()).into_iter().eq((0..300).rev()));
}

#[test]
fn parallel_writers_lose_nothing_across_rotation() {
    let (_root, log) = log(50_000);
    thread::scope(|scope| {
        for writer in 0..64 {
            let log = &log;
            scope.spawn(move || {
                (0..20).for_each(|record| log.append(numbered(writer * 20 + record)).unwrap())
            });
        }
    });
    let mut found = numbers(log.oldest_first());
    found.sort_unstable();
    assert!(found.into_iter().eq(0..64 * 20));
    assert!(!log.retired_numbers().unwrap().is_empty());
}

#[test]
fn a_full_log_drops_its_oldest_records() {
    let (_root, log) = log(1000);
    (0..200).for_each(|number| log.append(numbered(number)).unwrap());
    let size: u64 =
        fs::read_dir(&log.directory).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    let kept = numbers(log.oldest_first());
    assert!((3000..4500).contains(&size) && kept.iter().copied().eq(kept[0]..200));
}

#[test]
fn a_write_cut_anywhere_costs_only_its_own_record() {
    let line = r#"{"v":1,"id":"a","micros":9,"calls":[{"input":{"v":{"v":1}}}],"cwd":"é"}"#;
    for cut in (0..line.len()).filter(|cut| line.is_char_boundary(*cut)) {
        let (_root, log) = log(1 << 20);
        log.append(numbered(1)).unwrap();
        append_raw(&log, &line[..cut]);
        assert_eq!(numbers(log.newest_first()), [1], "{cut}");
        log.append(numbered(2)).unwrap();
        assert_eq!(numbers(log.oldest_first()), [1, 2], "{cut}");
    }
}

#[test]
fn a_later_version_is_read_as_far_as_it_is_understood() {
    let (_root, log) = log(1 << 20);
    append_raw(
        &log,
        "{\"v\":2,\"id\":\"a\",\"new\":[],\"event\":\"Next\",\"hits\":[{\"result\":{\"outcome\":\"new\"}}]}\n",
    );
    append_raw(&log, "{\"v\":3,\"id\":\"b\",\"hits\":7}\n");
    let records: Vec<_> = log.oldest_first().unwrap().records().map(Result::unwrap).collect();
    let [record] = &records[..] else { panic!("{records:?}") };
    assert_eq!(record.hits[0].result.as_ref().unwrap().status, Status::Unknown);
}

#[test]
fn a_follower_sees_each_record_once_across_rotation() {
    let (_root, log) = log(500);
    let mut position = log.newest_first().unwrap().end();
    for round in 0..20 {
        let added = round * 7..round * 7 + round % 8;
        added.clone().for_each(|number| log.append(numbered(number)).unwrap());
        let lines = log.after(&position).unwrap();
        position = lines.end();
        assert!(numbers(Ok(lines)).into_iter().eq(added));
    }
}
