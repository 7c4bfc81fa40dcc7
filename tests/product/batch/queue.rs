//! Batches on workers, through a real NATS server.

mod outages;

use super::*;
use crate::isolation::Port;
use rustix::process::Signal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A server with a folder of its own.
struct Nats {
    machine: Project,
    server: Option<Started>,
    /// It is held while the server is down.
    port: Port,
    url: String,
}

impl Nats {
    fn start(machine: Project, args: &[&str]) -> Self {
        let port = Port::reserve();
        let url = format!("nats://127.0.0.1:{}", port.number);
        let mut nats = Self { machine, server: None, port, url };
        nats.restart(args);
        nats
    }

    /// Kills the server, if there is one, and starts another on its port and its files.
    fn restart(&mut self, args: &[&str]) {
        self.server = None;
        let mut command = self.machine.program("nats-server");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        command.args(["-js", "-sd", ".", "-a", "127.0.0.1", "-p", &self.port.number.to_string()]).args(args);
        let server = self.machine.start(&mut command);
        wait_until("NATS is ready", || server.stderr().contains("Server is ready"));
        self.server = Some(server);
    }
}

/// A worker in an empty folder, with a home of its own. The process goes before the folder.
fn worker(model: &Model, url: &str, mode: &str, args: &[&str]) -> (Started, Project) {
    let machine = Project::plain(&[]).with_env("OPENAI_API_KEY", "the-workers-key");
    let mut command = machine.command_with(model, &["worker", "--queue", url, "--permissions", mode]);
    (machine.start(command.args(args)), machine)
}

/// The submitter's model, which must never be asked.
fn unused() -> Model {
    Model::new(|_| status(401, "{}"))
}

#[test]
fn workers_get_the_dirty_tree_and_use_their_own_keys() {
    let nats = Nats::start(Project::plain(&[]), &[]);
    let model = obedient();
    let project = Project::new(&[("sub/a.txt", "a\n"), (".gitignore", "ready")])
        .with_env("OPENAI_API_KEY", "the-submitters-key");
    project.write("sub/a.txt", "dirty\n");
    project.write("sub/new.txt", "new\n");
    project.settings("setup: touch ready");
    let tasks = "
- {id: a, task: 'Do: cat a.txt new.txt > b.txt', folder: sub, check: test -f ../ready}
- {id: b, task: 'Do: cp sub/b.txt c.txt; git status -s > status.txt', after: a}
- {id: c, task: 'Do: fail', retries: 1}";
    let submitter = launch(&project, &unused(), tasks, &["--queue", &nats.url]);
    wait_until("the batch has begun", || submitter.stderr().contains("3 tasks"));
    let (worker, machine) = worker(&model, &nats.url, "auto", &[]);
    submitter.wait().exits(1);

    assert_eq!(statuses(&project), "a=success b=success c=failure");
    assert_eq!(results(&project)["c"]["attempts"], 2);
    ["a", "b"].iter().for_each(|id| apply(&project, id));
    assert_eq!(project.read("c.txt"), "dirty\nnew\n");
    assert_has(&project.read("status.txt"), "?? c.txt");
    assert!(
        model.requests().iter().all(|request| request.headers["authorization"] == "Bearer the-workers-key")
    );
    let run = results(&project)["a"]["run"].as_str().unwrap().to_owned();
    assert!(out(&project).join("journals/a").join(run).join("journal.jsonl").exists());

    batch(&project, &unused(), tasks, &["--queue", &nats.url]).exits(1);
    assert_eq!(begun(&model)[4..], ["fail", "fail"]);
    worker.signal(Signal::TERM);
    worker.wait().exits(143);
    assert!(!machine.home.join("workers/1").exists());
}

#[test]
fn a_workers_permissions_are_a_ceiling() {
    let nats = Nats::start(Project::plain(&[]), &[]);
    let model = obedient();
    let project = Project::new(&[]);
    let _worker = worker(&model, &nats.url, "read-only", &[]);
    let mark = project.scratch.join("mark");
    let tasks = format!(
        "- {{id: a, task: 'Do: touch {0}', permissions: full}}\n- {{id: b, task: 'Do: nothing', check: touch {0}}}",
        mark.display()
    );
    batch(&project, &unused(), &tasks, &["--queue", &nats.url]).exits(1);
    assert!(!mark.exists());
    assert_has(&results(&project)["a"]["warnings"].to_string(), "Refused");
    assert_eq!(results(&project)["b"]["status"], "blocked");
}

#[test]
fn a_killed_worker_and_a_restarted_server_lose_and_repeat_no_result() {
    for _ in 0..trials(10).div_ceil(3) {
        let mut nats = Nats::start(Project::plain(&[]), &[]);
        let project = Project::new(&[]);
        let model = obedient();
        let stuck = Model::new(|_| Response::Stall);
        let doomed = worker(&stuck, &nats.url, "full", &[]);
        let submitter =
            launch(&project, &unused(), &numbered(100, "touch {{item}}"), &["--queue", &nats.url]);
        wait_until("a worker holds tasks", || stuck.requests().len() == 4);
        let _others = [(); 2].map(|()| worker(&model, &nats.url, "full", &[]));
        wait_until("some have ended", || results(&project).len() >= 15);
        doomed.0.kill();
        wait_until("more have ended", || results(&project).len() >= 40);
        nats.restart(&[]);
        let ran = submitter.wait().exits(0);
        assert_eq!((results(&project).len(), ran.events("result").len()), (100, 100));
        for (id, result) in results(&project) {
            assert_eq!(result["changed_files"], json!([id["t-".len()..]]));
        }
    }
}

#[test]
fn the_submitter_can_leave_and_come_back() {
    let nats = Nats::start(Project::plain(&[]), &[]);
    let project = Project::new(&[]);
    let open = Arc::new(AtomicBool::new(false));
    let gate = open.clone();
    let model = Model::new(move |request| {
        wait_until("the submitter has left", || gate.load(Ordering::SeqCst));
        obey(request)
    });
    let (worker, _machine) = worker(&model, &nats.url, "full", &[]);
    let tasks = numbered(4, "touch {{item}}");
    let first = launch(&project, &unused(), &tasks, &["--queue", &nats.url]);
    wait_until("all are at work", || model.requests().len() == 4);
    first.kill();
    open.store(true, Ordering::SeqCst);
    wait_until("all have ended", || worker.stderr().matches(": success").count() == 4);
    worker.kill();
    project.write("meanwhile.txt", "");
    batch(&project, &unused(), &tasks, &["--queue", &nats.url]).exits(0);
    assert_eq!(begun(&model).len(), 4);
    apply(&project, "t-4");
}

#[test]
fn a_worker_that_is_stopped_gives_its_task_back() {
    let nats = Nats::start(Project::plain(&[]), &[]);
    let project = Project::new(&[]);
    let stuck = Model::new(|_| Response::Stall);
    let first = worker(&stuck, &nats.url, "full", &[]);
    let submitter = launch(&project, &unused(), "- {id: a, task: 'Do: touch a'}", &["--queue", &nats.url]);
    wait_until("it is at work", || stuck.requests().len() == 1);
    first.0.signal(Signal::INT);
    first.0.wait().exits(130);
    let _second = worker(&obedient(), &nats.url, "full", &[]);
    submitter.wait().exits(0);
}

#[test]
fn workers_whose_endpoint_is_down_stop_the_batch() {
    let nats = Nats::start(Project::plain(&[]), &[]);
    let project = Project::new(&[]);
    // The later tasks never end, so the worker cannot fail them all before the submitter has heard of any.
    let down = Model::new(|request| match order(request).parse().unwrap() {
        ..=8_u32 => status(401, "{}"),
        _ => Response::Stall,
    });
    let _worker = worker(&down, &nats.url, "full", &[]);
    batch(&project, &unused(), &numbered(30, "{{item}}"), &["--queue", &nats.url]).exits(4);
    assert_eq!(results(&project)["t-30"]["status"], "pending");
}

#[test]
fn passwords_and_certificates_work_and_stay_secret() {
    let machine = Project::plain(&[]);
    let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=host -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let made = machine.program("openssl").args(common.split(' ')).args(rest.split(' ')).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    let [ca, cert, key] =
        ["ca.pem", "host.pem", "host.key"].map(|name| machine.dir.join(name).display().to_string());
    let server = [
        "--user",
        "me",
        "--pass",
        "p@ss+word-1",
        "--tlsverify",
        "--tlscacert",
        &ca,
        "--tlscert",
        &cert,
        "--tlskey",
        &key,
    ];
    let nats = Nats::start(machine, &server);
    let tls = ["--queue-ca", &ca, "--queue-cert", &cert, "--queue-key", &key];
    let tasks = "- {id: a, task: 'Do: touch a'}";

    let project = Project::new(&[]);
    let wrong = nats.url.replace("//", "//me:wrong-password@");
    let ran = batch(&project, &unused(), tasks, &[&["--queue", &wrong], &tls[..]].concat()).exits(2);
    assert_has(&ran.stderr, "Cannot connect");
    assert_lacks(&ran.stderr, "wrong-password");
    let right = nats.url.replace("//", "//me:p%40ss+word-1@");
    batch(&project, &unused(), tasks, &["--queue", &right]).exits(2);

    let _worker = worker(&obedient(), &right, "full", &tls);
    let project = project.with_env("NATS_USER", "me").with_env("NATS_PASSWORD", "p@ss+word-1");
    batch(&project, &unused(), tasks, &[&["--queue", &nats.url], &tls[..]].concat()).exits(0);
}

#[test]
fn an_nkey_seed_signs_in() {
    // The key pair whose 32 secret bytes are all 1.
    let seed = "SUAACAIBAEAQCAIBAEAQCAIBAEAQCAIBAEAQCAIBAEAQCAIBAEAQCAN7EY";
    let public = "UCFIRY65OQE7DFP5KLNS2PF2LVZMUZYJX4OZIEQ36N2IQANUB5XVZ45L";
    let machine = Project::plain(&[
        ("nats.conf", &format!("authorization {{users: [{{nkey: {public}}}]}}")),
        ("seed", seed),
    ]);
    let file = machine.dir.join("seed").display().to_string();
    let nats = Nats::start(machine, &["-c", "nats.conf"]);
    let project = Project::new(&[]);
    let tasks = "- {id: a, task: 'Do: nothing'}";
    batch(&project, &unused(), tasks, &["--queue", &nats.url]).exits(2);
    let _worker = worker(&obedient(), &nats.url, "full", &["--queue-creds", &file]);
    batch(&project, &unused(), tasks, &["--queue", &nats.url, "--queue-creds", &file]).exits(0);
}

#[test]
fn tasks_are_handed_out_in_the_order_of_the_file() {
    let nats = Nats::start(Project::plain(&[]), &[]);
    let model = obedient();
    let project = Project::new(&[]);
    // The first has a picture to upload, and so is the last to be ready.
    project.write("large.png", [&b"\x89PNG\r\n\x1a\n"[..], &[0; 1 << 20]].concat());
    let first = "- {id: first, task: 'Do: nothing', image: large.png}";
    let tasks = format!("{first}\n{}", numbered(8, "true {{item}}"));
    let _worker = worker(&model, &nats.url, "full", &["--jobs", "1"]);
    batch(&project, &unused(), &tasks, &["--queue", &nats.url]);
    assert_eq!(begun(&model).join(",").replace("true ", ""), "nothing,1,2,3,4,5,6,7,8");
}
