//! Which processes and sockets a sandboxed command can reach. The test starts every one that is tried.

use super::*;
use std::io::{BufRead, BufReader};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Stdio;

/// The versions of Landlock that keep signals and abstract sockets inside, and then sockets with a path.
const SCOPES: i64 = 6;
const SOCKET_PATHS: i64 = 9;

fn landlock_version() -> i64 {
    // SAFETY: with this flag the call only returns Landlock's version.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) }
}

fn connect(address: &str) -> Response {
    shell(&format!("python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{address}')\""))
}

fn failed(told: &str) -> bool {
    !told.contains("[exit code 0]")
}

/// X servers have their sockets in /tmp, which is not granted at all while it holds the home folder.
fn with_tmp_granted(project: Project) -> (Project, tempfile::TempDir) {
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let project = project
        .with_env("HOME", home.path().to_str().unwrap())
        .with_env("CREWHAND_HOME", home.path().join("own").to_str().unwrap());
    (project, home)
}

/// An X server that stands for the user's, and lets in anyone who can connect. It ends when this is dropped.
struct UsersDisplay {
    server: std::process::Child,
    number: String,
}

impl UsersDisplay {
    fn start(project: &Project) -> Self {
        let mut server = project.program("Xvfb");
        server.args(["-displayfd", "1", "-ac", "-noreset", "-nolisten", "tcp"]).stdout(Stdio::piped());
        let mut server = server.stderr(Stdio::null()).spawn().unwrap();
        let number = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let answer = project.program("xdpyinfo").args(["-display", &format!(":{number}")]).output().unwrap();
        assert!(answer.status.success());
        Self { server, number }
    }
}

impl Drop for UsersDisplay {
    fn drop(&mut self) {
        // SIGTERM lets it remove its socket.
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.server),
            rustix::process::Signal::TERM,
        );
        drop(self.server.wait());
    }
}

#[test]
fn a_command_cannot_signal_a_process_that_the_run_did_not_start() {
    let project = Project::new(&[]);
    let mut users = project.start(project.program("sleep").arg("1000"));
    project.write("stop.sh", format!("kill {}", users.child.id()));
    let (_, told) = attempt(&project, AUTO, [shell("sh stop.sh")]);
    assert_eq!(failed(&told[0]), landlock_version() >= SCOPES, "{}", told[0]);
    assert!(!users.has_ended() || landlock_version() < SCOPES);
}

#[test]
fn a_command_cannot_signal_the_process_of_another_run_in_the_batch() {
    let project = Project::new(&[]);
    let tasks = "tasks: [{id: a, task: Serve, agent: coder}, {id: b, task: Stop, agent: coder}]";
    let tasks = put(&project, "tasks.yaml", tasks);
    let model = Model::new(|request| match request.step() {
        0 if request.text().contains("Serve") => {
            shell("echo $$ > $TMPDIR/pid; until [ -e $TMPDIR/tried ]; do sleep 0.05; done")
        }
        0 => shell(
            "until [ -s $TMPDIR/pid ]; do sleep 0.05; done; kill -0 $(cat $TMPDIR/pid); echo $? > $TMPDIR/tried",
        ),
        _ => done(),
    });
    project.settings("permissions: {allow: [shell]}");
    let out = project.scratch.join("out");
    let args = [tasks.to_str().unwrap(), "--out", out.to_str().unwrap(), "--jobs", "2"];
    project.launch(&model, "batch", &[AUTO, &args].concat()).wait().exits(0);
    assert_eq!(project.read("../tmp/tried") != "0\n", landlock_version() >= SCOPES);
}

#[test]
fn a_command_stops_a_server_that_an_earlier_command_started() {
    let project = Project::new(&[
        ("serve.sh", "trap 'touch stopped; exit' TERM; echo $$ > pid; while :; do sleep 0.05; done"),
        (
            "stop.sh",
            "until [ -s pid ]; do sleep 0.05; done; kill $(cat pid) && until [ -e stopped ]; do sleep 0.05; done",
        ),
    ]);
    let serve = call("shell", json!({"command": "sh serve.sh", "background": true}));
    assert_eq!(attempt(&project, AUTO, [serve, shell("sh stop.sh")]).1[1], "[exit code 0]");
}

#[test]
fn a_command_cannot_reach_the_users_x_server() {
    let project = Project::new(&[]);
    let display = UsersDisplay::start(&project);
    let number = &display.number;
    let (project, _home) = with_tmp_granted(project.with_env("DISPLAY", &format!(":{number}")));
    let calls = [
        shell("printenv DISPLAY"),
        connect(&format!("\\0/tmp/.X11-unix/X{number}")),
        connect(&format!("/tmp/.X11-unix/X{number}")),
        shell(&format!("xdpyinfo -display unix:{number}")),
        shell("python3 -c \"import tempfile; tempfile.NamedTemporaryFile(dir='/tmp')\""),
    ];
    let failures: Vec<bool> = attempt(&project, AUTO, calls).1.iter().map(|told| failed(told)).collect();
    let version = landlock_version();
    assert_eq!(failures[..3], [true, version >= SCOPES, version >= SOCKET_PATHS]);
    assert!(failures[3] || version < SOCKET_PATHS);
    assert!(!failures[4]);
}

#[test]
fn a_command_uses_an_x_server_that_an_earlier_one_started() {
    let (project, _home) = with_tmp_granted(Project::new(&[("show.sh", "xdpyinfo -display :$(cat number)")]));
    let start =
        shell("Xvfb -displayfd 1 -nolisten tcp > number 2> log & until [ -s number ]; do sleep 0.05; done");
    assert_has(&attempt(&project, AUTO, [start, shell("sh show.sh")]).1[1], "number of screens");
}

#[test]
fn an_application_on_a_private_desktop_cannot_reach_the_users_x_server() {
    let project = Project::new(&[]);
    let display = UsersDisplay::start(&project);
    let script =
        format!("xdpyinfo -display unix:{} > /dev/null; echo $? > tried; exec galculator", display.number);
    project.write("start.sh", script);
    let launch = call("gui_launch", json!({"command": "sh start.sh"}));
    let model = Model::script([("gui-operator", vec![launch, done()])]);
    project.run(&model, &[AUTO, &["--agent", "gui-operator", "--desktop", "private"]].concat()).exits(0);
    assert_has(&model.last_of("gui-operator").results()[0], "window \"galculator\"");
    assert!(project.read("tried") != "0\n" || landlock_version() < SOCKET_PATHS);
}

#[test]
fn a_command_reaches_the_sockets_of_an_earlier_one() {
    let server = "import os, socket, time\n\
                  for address in ('\\0' + os.environ['TMPDIR'], '../tmp/own'):\n    \
                  s = socket.socket(socket.AF_UNIX); s.bind(address); s.listen(); s.detach()\n\
                  open('ready', 'w'); time.sleep(1000)";
    let project = Project::new(&[("server.py", server)]);
    let calls = [
        shell("python3 server.py > /dev/null 2>&1 & until [ -e ready ]; do sleep 0.05; done"),
        connect(&format!("\\0{}", project.scratch.join("tmp").display())),
        connect("../tmp/own"),
    ];
    assert_eq!(attempt(&project, AUTO, calls).1, ["[exit code 0]"; 3]);
}

#[test]
fn the_users_sockets_are_closed_but_for_those_in_the_workspace_or_named() {
    let project = Project::new(&[]);
    project.settings("permissions: {writable: [~/named]}");
    let paths = ["../service", "../tmp/service", "../user/named", "run/inside"];
    project.write("run/a", "");
    let _services = paths.map(|path| UnixListener::bind(project.dir.join(path)).unwrap());
    let name = project.scratch.to_str().unwrap();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let calls = paths.map(connect).into_iter().chain([connect(&format!("\\0{name}"))]);
    let failures: Vec<bool> = attempt(&project, AUTO, calls).1.iter().map(|told| failed(told)).collect();
    let closes_paths = landlock_version() >= SOCKET_PATHS;
    assert_eq!(failures, [closes_paths, closes_paths, false, false, landlock_version() >= SCOPES]);
}

#[test]
fn commands_go_on_after_one_has_killed_the_runs_keeper() {
    let kill = "keeper=$(cut -d' ' -f4 /proc/$1/stat); kill -9 $keeper || exit
        while grep -qsv ') Z' /proc/$keeper/stat; do :; done";
    let project = Project::new(&[("kill.sh", kill)]);
    let calls = [shell("sh kill.sh $PPID"), shell("echo a"), shell("echo b")];
    assert_eq!(attempt(&project, AUTO, calls).1, ["[exit code 0]", "a\n[exit code 0]", "b\n[exit code 0]"]);
}
