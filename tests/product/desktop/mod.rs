//! Real applications on real desktops. Each effect is checked from outside, in what the application wrote.

mod actions;
mod applications;
mod commands;
mod crashes;
mod differential;
mod row_ids;
mod tasks;
mod toolkits;
mod users_desktop;
mod wayland;
mod web;

use crate::harness::*;
use std::process::Command;
use std::sync::{Condvar, Mutex};

/// The system's Python, which has the toolkits.
pub const PYTHON: &str = "/usr/bin/python3";

/// The shell line that starts one of `tests/apps`.
pub fn app(line: &str) -> String {
    format!("{PYTHON} {}/{line}", source("tests/apps").display())
}

/// The shell line that starts the Swing form.
pub fn stock(output: &str) -> String {
    format!("java {} {output}", source("tests/apps/Stock.java").display())
}

pub fn launch(line: &str) -> Response {
    call("gui_launch", json!({"command": line}))
}

pub fn act(actions: Value) -> Response {
    call("gui_act", json!({"actions": actions}))
}

fn dump(arguments: Value) -> Response {
    call("gui_dump_tree", arguments)
}

pub fn click(name: &str) -> Value {
    json!({"action": "click", "name": name})
}

pub fn input(name: &str, text: &str) -> Value {
    json!({"action": "input", "name": name, "text": text})
}

fn select(name: &str, text: &str) -> Value {
    json!({"action": "select", "name": name, "text": text})
}

fn key(keys: &str) -> Value {
    json!({"action": "key", "text": keys})
}

fn wait_for(name: &str) -> Value {
    json!({"action": "wait_until", "name": name, "timeout": 60})
}

/// The id on the first line that holds `part`.
#[track_caller]
pub fn id_of(text: &str, part: &str) -> u32 {
    let line = text.lines().find(|line| line.contains(part)).unwrap_or_else(|| panic!("no {part} in {text}"));
    line.split_whitespace().find_map(|word| word.parse().ok()).unwrap()
}

pub fn operator(steps: impl IntoIterator<Item = Response>) -> Model {
    Model::script([("gui-operator", steps.into_iter().chain([done()]).collect())])
}

/// Runs the operator alone, and returns what each of its calls answered.
#[track_caller]
pub fn operate(project: &Project, model: &Model, args: &[&str]) -> Vec<String> {
    let ran = project.run(model, &[&["--agent", "gui-operator"], args].concat());
    let results = model.last_of("gui-operator").results();
    assert_eq!(ran.code, Some(0), "{}\n{}", results.join("\n\n"), ran.stderr);
    results
}

/// Permission to run a desktop. With more of them than cores, applications miss their deadlines.
pub struct Turn;

static RUNNING: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

pub fn turn() -> Turn {
    let cores = std::thread::available_parallelism().unwrap().get();
    *RUNNING.1.wait_while(RUNNING.0.lock().unwrap(), |running| *running >= cores).unwrap() += 1;
    Turn
}

impl Drop for Turn {
    fn drop(&mut self) {
        *RUNNING.0.lock().unwrap() -= 1;
        RUNNING.1.notify_one();
    }
}

/// A project whose user sits at a desktop, which `gui desktop` holds open.
pub struct Desk {
    pub started: Vec<Started>,
    pub project: Project,
    _turn: Turn,
}

impl Desk {
    pub fn new() -> Self {
        Self::inside(&[])
    }

    /// A Wayland desktop of a kind that `tests/apps/compositor.sh` knows.
    fn on(kind: &str) -> Self {
        Self::inside(&[source("tests/apps/compositor.sh").to_str().unwrap(), kind])
    }

    fn inside(wrapper: &[&str]) -> Self {
        let _turn = turn();
        let mut project = Project::plain(&[]);
        // It lasts as long as the tests do, and no longer if they are killed.
        let hold = format!("exec tail --pid={} -f /dev/null", std::process::id());
        let script = format!("env > ../env.new && mv ../env.new ../env && {hold}");
        let desktop = project.start(project.command(&["gui", "desktop", "--"]).args(wrapper).args([
            "sh",
            "-c",
            script.as_str(),
        ]));
        wait_until("the desktop is up", || project.has("../env"));
        let variables = project.read("../env");
        project.env = variables
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(a, b)| (a.into(), b.into()))
            .collect();
        Self { started: vec![desktop], project, _turn }
    }

    /// Starts an application as the user would, and waits until it shows `control`.
    pub fn open(&mut self, line: &str, name: &str, control: &str) {
        self.started.push(self.project.start(&mut self.shell(&format!("exec {line}"))));
        wait_until("the application is up", || self.gui(&["dump", "--app", name]).stdout.contains(control));
    }

    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.project.program("sh");
        command.args(["-c", line]);
        command
    }

    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.project.start(&mut self.shell(line)).wait().exits(0).stdout
    }

    pub fn gui(&self, args: &[&str]) -> Ran {
        self.project.crewhand(&[&["gui"], args].concat())
    }
}

impl Drop for Desk {
    /// Asked to end, the desktop removes its folder.
    fn drop(&mut self) {
        let desktop = self.started.remove(0);
        desktop.signal(rustix::process::Signal::TERM);
        desktop.wait();
    }
}
