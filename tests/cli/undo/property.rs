//! After any sequence of file operations and undos, the tree is what it was, but for a person's edits.

use fastrand::Rng;

use super::{Project, let_time_pass};

const PATHS: &[&str] =
    &["src/a.py", "src/b.py", "src", "notes", "notes/deep/x", ".env", "data/rows", "'a b é'", "empty"];

fn operation(random: &mut Rng) -> String {
    let [path, other] = [(); 2].map(|()| PATHS[random.usize(..PATHS.len())]);
    let number = random.u32(..);
    match random.u8(..12) {
        0 | 1 => format!("mkdir -p \"$(dirname {path})\"; echo {number} > {path}"),
        2 => format!("echo {number} >> {path}"),
        3 | 4 => format!("rm -rf {path}"),
        5 => format!("mv {path} {other}"),
        6 => format!("cp -R {path} {other}"),
        7 => format!("rm -rf {path}; ln -s src/b.py {path}"),
        8 => format!("test -f {path} && chmod {} {path}", ["600", "755", "640", "700"][random.usize(..4)]),
        9 => format!("mkdir -p {path}"),
        10 => "git checkout -q -- .".to_owned(),
        _ => "git clean -qfdx -e person".to_owned(),
    }
}

fn check(seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let project = Project::new();
    project.shell("echo work >> src/a.py; echo KEY=1 > .env; chmod 600 .env src/b.py; mkdir data empty; echo 1 > data/rows");
    project.prompt();
    let mut trees = vec![project.tree()];
    let mut story = Vec::new();
    let mut personal = None;
    let tree = || {
        let mut tree = project.tree();
        (tree.remove(std::path::Path::new("person")).map(|(_, content)| content), tree)
    };
    let undo = |args: &[&str], story: &[String]| {
        let ran = project.run(&[&["undo"], args].concat());
        assert_eq!(ran.code, Some(0), "seed {seed}: {story:#?}\n{ran:?}");
        ran.stdout
    };
    for step in 0..14 {
        match random.u8(..8) {
            0 | 1 if trees.len() > 1 => {
                story.push(undo(&[], &story));
                trees.pop();
            }
            2 => {
                personal = Some(step.to_string().into_bytes());
                project.write("person", step.to_string());
                let_time_pass();
            }
            _ => {
                for _ in 0..random.u8(1..3) {
                    // `touch` makes every batch one that changed a file.
                    let command = format!("{}; touch batch{step}", operation(random));
                    let is_visible = random.bool();
                    project.announce(if is_visible { &command } else { "some-program" });
                    project.shell(&command);
                    story.push(format!("{command} (visible: {is_visible})"));
                }
                project.end_batch();
                trees.push(tree().1);
            }
        }
        assert_eq!(tree(), (personal.clone(), trees.last().unwrap().clone()), "seed {seed}: {story:#?}");
    }
    story.push(undo(&["--turn"], &story));
    assert_eq!(tree(), (personal, trees.swap_remove(0)), "seed {seed}: {story:#?}");
}

#[test]
fn any_sequence_of_operations_is_taken_back() {
    let cases = std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap());
    (0..cases).for_each(check);
}
