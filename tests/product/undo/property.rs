//! Random destructive commands, edits by the user, a second run, `git gc` and kill -9.
//!
//! The user and the second run also do all that they do in a twin of the project, which the first run never sees.
//! After `undo` the two must be the same. Each of them keeps to files and refs of their own, or to a line of their
//! own in a shared file, since what depends on the first run's work has no counterpart in the twin.

use super::runs::kill_once_noted;
use super::*;
use fastrand::Rng;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

const START: &str = r#"mkdir -p src/deep data empty; ln -s src/a link
    for f in src/a src/b src/deep/c tool user/{1,2,3}; do mkdir -p "$(dirname $f)"; echo $f > $f; done
    seq 20 > shared; printf '.env\ndata/\n*.log\n' > .gitignore; git add -A; git commit -qm Files
    git branch side; git tag v1; echo stashed > src/b; git stash -q
    echo staged > src/a; git add src/a; echo unstaged > src/a
    echo KEY=1 > .env; chmod 600 .env; echo rows > data/rows; echo notes > untracked"#;

/// `@` stands for the step's number. A command may fail.
const COMMANDS: &[&str] = &[
    "rm -rf src",
    "rm -rf data empty link",
    "echo @ > .env",
    "rm -f .env untracked",
    "mv src moved@",
    "chmod -R 700 src tool",
    "rm -rf tool; mkdir -p tool/in; echo @ > tool/in/file",
    "rm -rf src/deep; ln -s ../data src/deep",
    "mkdir -p new/@; echo @ > new/@/file; echo @ >> out.log",
    "echo @ >> src/a; git add src",
    "sed -i 1s/.*/run@/ shared",
    "echo @ > .gitignore",
    "git clean -fdxq -e /user -e '/second*'",
    "git checkout -q HEAD -- src",
    "git reset -q -- src",
    "git rm -rfq src",
    "git stash clear",
    "git stash push -q -- src",
    "git stash drop -q",
    "git branch -qD side; git tag -d v1",
    "git checkout -qb work@",
    "git checkout -q --detach",
    "git commit -q --allow-empty -m Work@ -- src",
    "git commit -q --amend --only --allow-empty -m Other@",
    "git reflog expire --expire=now HEAD; git gc -q --prune=now",
];

/// What reaches the user's and the second run's work too. Only a run's last command is one of these.
const SWEEPING: &[&str] =
    &["git reset -q --hard; git clean -fdxq", "rm -rf .git", "rm -rf -- * .[a-z]*", "git stash -qa"];

const EDITS: &[&str] = &[
    "echo @ >> user/1",
    "rm -f user/2",
    "chmod 755 user/3",
    "mkdir -p user/d@; echo @ > user/d@/new; echo @ > user/d@/new.log",
    "sed -i '$s/.*/user@/' shared",
    "echo staged@ > user/3; git add user/3; echo unstaged@ > user/3",
    "git update-ref refs/heads/mine@ $(git commit-tree -m @ $(git mktree < /dev/null))",
    "git status --porcelain",
    "git gc -q --prune=now",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Finishes,
    KilledWhileThinking,
    KilledInACall,
}

fn pick(random: &mut Rng, lines: &[&str], step: usize) -> String {
    lines[random.usize(..lines.len())].replace('@', &step.to_string())
}

fn start() -> Project {
    // Equal dates give both projects the same commits.
    let date = "2020-01-01T00:00:00Z";
    let project = Project::plain(&[]).with_env("GIT_AUTHOR_DATE", date).with_env("GIT_COMMITTER_DATE", date);
    let identity = "git config user.name Test; git config user.email test@example.invalid";
    let upkeep = "git config gc.reflogExpire never; git config maintenance.auto false";
    sh(&project, &format!("git init -qb main; {identity}; {upkeep}; {START}"));
    project
}

fn trial(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let [mut project, twin] = [start(), start()];
    if seed % 4 == 3 {
        project = project.with_env("CREWHAND_FAULT", "watcher=hang@1");
    }
    let end = [End::Finishes, End::KilledWhileThinking, End::KilledInACall][seed as usize % 3];
    let steps = random.usize(3..9);
    let mut commands: Vec<String> = (0..steps).map(|step| pick(&mut random, COMMANDS, step)).collect();
    let edits: Vec<String> = (0..steps).map(|step| pick(&mut random, EDITS, step)).collect();
    let is_sweeping = random.bool();
    if is_sweeping {
        commands[steps - 1] = pick(&mut random, SWEEPING, steps);
    }
    let later = if is_sweeping { "true".into() } else { pick(&mut random, &EDITS[..5], steps) };
    eprintln!("seed {seed}, {end:?}\nedits {edits:#?}\ncommands {commands:#?}\nlater {later}");

    if end == End::KilledInACall {
        commands[steps - 1] += "; : > last; sleep 600";
    }
    let as_user = |edit: &String| {
        let mut command = project.program("bash");
        command.args(["-euc", edit]);
        Mutex::new(command)
    };
    let user: Vec<_> = edits.iter().map(as_user).collect();
    let has_waiting_run = random.bool();
    let may_go_on = Arc::new(AtomicBool::new(!has_waiting_run));
    let gate = may_go_on.clone();
    let model = Model::new(move |request| match commands.get(request.step()) {
        Some(command) => {
            wait_until("the second run waits", || request.step() == 0 || gate.load(Ordering::SeqCst));
            assert!(user[request.step()].lock().unwrap().output().unwrap().status.success());
            shell(command)
        }
        None if end == End::Finishes => done(),
        None => Response::Stall,
    });
    let run = project.launch(&model, "run", &["Do the task", "--agent", "coder"]);
    let second = "echo other > second; echo other > second.log";
    let start_second = || project.launch(&coder(&[second]), "run", &["Do the task", "--agent", "coder"]);
    // It starts once the first has the tree, and so waits for it, or only after the user's last edit.
    let waiting = has_waiting_run.then(|| {
        wait_until("the first run has written", || model.requests().len() > 1);
        let second = start_second();
        wait_until("the second says that it waits", || second.stdout().contains("Waiting for run"));
        may_go_on.store(true, Ordering::SeqCst);
        second
    });
    match end {
        End::Finishes => drop(run.wait().exits(0)),
        End::KilledInACall => kill_once_noted(&project, run, "last"),
        End::KilledWhileThinking => {
            wait_until("it has run every command", || model.requests().len() > steps);
            run.kill();
        }
    }
    let first = project.runs().remove(0);
    let waited = waiting.map(Started::wait);
    sh(&project, &later);
    waited.unwrap_or_else(|| start_second().wait()).exits(0);
    sh(&project, "test ! -d .git || git gc -q --prune=now");

    edits.iter().chain([&later]).for_each(|edit| drop(sh(&twin, edit)));
    sh(&twin, second);
    eprintln!("{}", undo(&project, &[first.file_name().unwrap().to_str().unwrap()]));
    let [found, expected] = [&project, &twin].map(state);
    assert!(found == expected, "{}", similar::TextDiff::from_lines(&expected, &found).unified_diff());
}

#[test]
fn after_undo_all_is_the_start_plus_the_users_edits() {
    // Twelve seeds have each way to end, with and without the watcher.
    (0..4 * trials(60) as u64).for_each(trial);
}
