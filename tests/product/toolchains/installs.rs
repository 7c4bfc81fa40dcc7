//! What a coder installs stays in its worktree until its work lands, and then the user's tree has it.

use super::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

struct Install {
    /// Installs a package, and records it in the project's files.
    add: &'static str,
    /// Succeeds if the package is there, and installs nothing.
    import: &'static str,
}

const NODE_IMPORT: &str = r#"cd packages/app && node -e "require('left-pad')""#;
const VENV_IMPORT: &str = ".venv/bin/python -c 'import six'";

const NPM: Install = Install { add: "npm install left-pad", import: NODE_IMPORT };
const PNPM: Install = Install { add: "pnpm --filter app add left-pad", import: NODE_IMPORT };
const UV: Install = Install { add: "uv add six", import: VENV_IMPORT };
const REQUIREMENTS: Install =
    Install { add: ".venv/bin/pip install six && echo six >> requirements.txt", import: VENV_IMPORT };
const PYPROJECT: Install = Install {
    add: r#"pip install six && sed -i 's/^dependencies = .*/dependencies = ["six"]/' pyproject.toml"#,
    import: "python -c 'import six'",
};
const POETRY: Install = Install { add: "poetry add six", import: "poetry run python -c 'import six'" };
const CONDA: Install =
    Install { add: "pip install six && echo six >> requirements.txt", import: "python -c 'import six'" };

/// Has a sibling look for the package once it is installed, and lets neither land until the user has looked too.
#[derive(Default)]
struct Meeting {
    installed: AtomicBool,
    sibling_has_looked: AtomicBool,
    user_has_looked: AtomicBool,
}

impl Meeting {
    fn answer(&self, install: &Install, request: &Request) -> Response {
        match (order_in(request) == install.add, request.step()) {
            (true, 1) => self.installed.store(true, SeqCst),
            (false, 0) => wait_until("the package is installed", || self.installed.load(SeqCst)),
            (false, 1) => self.sibling_has_looked.store(true, SeqCst),
            _ => {}
        }
        wait_until("the user has looked", || request.step() == 0 || self.user_has_looked.load(SeqCst));
        obey(request)
    }
}

#[derive(Clone, Copy)]
enum Through {
    Run,
    Batch,
}

#[track_caller]
fn assert_arrives_on_landing(sample: &Sample, install: &'static Install, through: Through) {
    let meeting = Arc::new(Meeting::default());
    let shared = meeting.clone();
    let coder = move |request: &Request| shared.answer(install, request);
    let add = order(install.add);
    let look = order(&format!("echo notes > NOTES; {} || echo The sibling lacks it", install.import));
    let check = format!("({}) && ({})", install.import, sample.check(1));
    let subtask = |id, brief| json!({"id": id, "role": "coder", "brief": brief});
    let model = planning([subtask("add", &add), subtask("look", &look)], coder);
    let mut started = None;
    sample.assert_untouched_by(|| {
        let started = started.insert(match through {
            Through::Run => sample.start(&model, &["run", "Do the task", "--permissions", "auto", "--no-baseline", "--check", &check]),
            Through::Batch => {
                let file = json!({"check": check, "tasks": [{"id": "add", "task": add}, {"id": "look", "task": look}]});
                sample.start_batch(&model, file, "auto", &["--apply"])
            }
        });
        wait_until("the sibling has looked", || meeting.sibling_has_looked.load(SeqCst) || started.has_ended());
    });
    assert_has(&told(&model), "The sibling lacks it");
    meeting.user_has_looked.store(true, SeqCst);

    let ran = started.unwrap().wait();
    assert_eq!(ran.code, Some(0), "{}\n{}", ran.stderr, told(&model));
    sample.sh(&check);
}

#[test]
fn npm_install_arrives_when_a_subtask_lands() {
    assert_arrives_on_landing(&node::with_npm(), &NPM, Through::Run);
}

#[test]
fn npm_install_arrives_when_a_batch_is_applied() {
    assert_arrives_on_landing(&node::with_npm(), &NPM, Through::Batch);
}

#[test]
fn pnpm_add_arrives_when_a_subtask_lands() {
    assert_arrives_on_landing(&node::with_pnpm(), &PNPM, Through::Run);
}

#[test]
fn pnpm_add_arrives_when_a_batch_is_applied() {
    assert_arrives_on_landing(&node::with_pnpm(), &PNPM, Through::Batch);
}

#[test]
fn uv_add_arrives_when_a_subtask_lands() {
    assert_arrives_on_landing(&python::with_uv(), &UV, Through::Run);
}

#[test]
fn uv_add_arrives_when_a_batch_is_applied() {
    assert_arrives_on_landing(&python::with_uv(), &UV, Through::Batch);
}

#[test]
fn a_line_of_requirements_arrives_when_a_subtask_lands() {
    assert_arrives_on_landing(&python::with_pip(".venv/bin/pytest"), &REQUIREMENTS, Through::Run);
}

#[test]
fn a_dependency_in_pyproject_arrives_when_a_batch_is_applied() {
    assert_arrives_on_landing(&python::with_activated_venv(), &PYPROJECT, Through::Batch);
}

/// Two parallel coders, of whom one installs.
fn adding(install: &Install) -> Model {
    let subtask = |id, line| json!({"id": id, "role": "coder", "brief": order(line)});
    planning([subtask("add", install.add), subtask("other", "echo notes > NOTES")], obey)
}

/// Runs in `auto` with nobody to ask. Returns the run's warnings and what its agents were told.
#[track_caller]
fn run_leaving_outside_unchanged(sample: &Sample, install: &Install, flags: &[&str]) -> (String, String) {
    let outside = sample.outside.as_ref().unwrap();
    let files =
        || sample.files().into_iter().filter(|(path, _)| path.starts_with(outside)).collect::<Vec<_>>();
    let before = files();
    let model = adding(install);
    let args = ["run", &order(install.add), "--permissions", "auto"];
    let ran = sample.start(&model, &[&args, flags].concat()).wait();
    assert!(files() == before, "{}", told(&model));
    (ran.warnings(), told(&model))
}

#[test]
fn poetry_installs_only_in_the_worktree_with_nobody_to_ask() {
    let (warnings, told) = run_leaving_outside_unchanged(&python::with_poetry(), &POETRY, &[]);
    assert_has(&told, "Installing six");
    assert_has(&warnings, "poetry install");
}

#[test]
fn pip_in_conda_installs_only_in_the_worktree_with_nobody_to_ask() {
    let (warnings, told) = run_leaving_outside_unchanged(&python::with_conda(), &CONDA, &[]);
    assert_has(&told, "Successfully installed six");
    assert_has(&warnings, "pip install");
}

#[test]
fn a_coder_in_the_users_tree_cannot_change_poetrys_environment_unasked() {
    let (_, told) = run_leaving_outside_unchanged(&python::with_poetry(), &POETRY, &["--agent", "coder"]);
    assert_has(&told, "Permission denied");
}

#[test]
fn poetrys_environment_gets_the_package_once_the_user_agrees() {
    let sample = python::with_poetry();
    let model = adding(&POETRY);
    let line = format!(
        "OPENAI_BASE_URL={} CREWHAND_MODEL=scripted {EXECUTABLE} run 'Do it' --permissions auto --no-baseline \
         --check \"{}\"; echo Ended with $?; read",
        model.url, POETRY.import,
    );
    let screen = Screen::open(&sample.project, 200, &line);
    screen.wait_for("[y]es once");
    sample.sh(&format!("if {}; then exit 1; fi", POETRY.import));
    screen.enter("y");
    assert_has(&screen.wait_for("Ended with"), "Ended with 0");
    sample.sh(POETRY.import);
}
