//! Batches whose NATS servers die, freeze or lose their store.

use super::*;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

const STREAMS: [&str; 3] = ["CREWHAND_TASKS", "CREWHAND_RESULTS", "OBJ_crewhand"];

/// How long a request that will be made again waits for its answer.
const RETRY: Duration = Duration::from_secs(2);

/// Three servers on this machine, named by their places in the list.
struct Cluster {
    nodes: Vec<Nats>,
    routes: Vec<String>,
    _ports: [Port; 3],
}

impl Cluster {
    /// Starts the first `running` of them.
    fn start(running: usize) -> Self {
        let ports = [(); 3].map(|()| Port::reserve());
        let routes = ports.iter().map(|port| format!("nats://127.0.0.1:{}", port.number)).collect();
        let mut cluster = Self { nodes: Vec::new(), routes, _ports: ports };
        (0..running).for_each(|_| cluster.add_node());
        cluster
    }

    fn add_node(&mut self) {
        let name = self.nodes.len().to_string();
        let own = &self.routes[self.nodes.len()];
        let routes = self.routes.join(",");
        let args = ["--name", &name, "--cluster_name", "test", "--cluster", own, "--routes", &routes];
        self.nodes.push(Nats::start(Project::plain(&[]), &args));
    }

    /// The servers that hold a stream and are up to date, its leader first.
    fn holders(&self, stream: &str) -> Vec<usize> {
        // A stream that has no leader gives no answer.
        let info = request_within(&self.nodes[0], &format!("$JS.API.STREAM.INFO.{stream}"), RETRY);
        let replicas = info["cluster"]["replicas"].as_array().into_iter().flatten();
        let current = replicas.filter(|replica| replica["current"] == true).map(|replica| &replica["name"]);
        let names = std::iter::once(&info["cluster"]["leader"]).chain(current);
        names.filter_map(|name| name.as_str()?.parse().ok()).collect()
    }

    /// Each batch that starts asks for the replicas that are missing. It needs a worker.
    fn wait_for_replicas(&self) {
        let project = Project::new(&[]);
        let tasks = "- {id: a, task: 'Do: nothing'}";
        wait_until("the streams have replicas", || {
            batch(&project, &unused(), tasks, &["--queue", &self.nodes[0].url]).exits(0);
            STREAMS.iter().all(|stream| self.holders(stream).len() == 3)
        });
    }
}

fn request(nats: &Nats, subject: &str) -> Value {
    request_within(nats, subject, PATIENCE)
}

/// The server's answer to an empty request, or null if it gives none.
fn request_within(nats: &Nats, subject: &str, limit: Duration) -> Value {
    let mut socket = TcpStream::connect(nats.url.trim_start_matches("nats://")).unwrap();
    socket.set_read_timeout(Some(limit)).unwrap();
    write!(socket, "CONNECT {{}}\r\nSUB answer 1\r\nPUB {subject} answer 0\r\n\r\n").unwrap();
    let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
    let answer = lines.find(|line| line.starts_with('{'));
    answer.map_or(Value::Null, |answer| serde_json::from_str(&answer).unwrap())
}

/// A model that holds back its answers to the tasks with work after the first few, until the flag is set.
fn gated(free: usize) -> (Model, Arc<AtomicBool>) {
    let open = Arc::new(AtomicBool::new(false));
    let gate = open.clone();
    let begun = std::sync::atomic::AtomicUsize::new(0);
    let model = Model::new(move |request| {
        if request.step() == 0 && order(request) != "nothing" && begun.fetch_add(1, Ordering::SeqCst) >= free
        {
            wait_until("the gate is open", || gate.load(Ordering::SeqCst));
        }
        obey(request)
    });
    (model, open)
}

#[track_caller]
fn assert_each_task_has_its_own_result(project: &Project, tasks: usize) {
    assert_eq!(results(project).len(), tasks);
    for (id, result) in results(project) {
        assert_eq!(result["changed_files"], json!([id["t-".len()..]]), "{result}");
    }
}

#[test]
fn a_batch_outlives_the_node_that_leads_its_tasks() {
    let mut cluster = Cluster::start(3);
    let project = Project::new(&[]);
    let (model, gate) = gated(3);
    let _worker = worker(&model, &cluster.nodes[0].url, "full", &[]);
    cluster.wait_for_replicas();
    let tasks = numbered(12, "touch {{item}}");
    let submitter = launch(&project, &unused(), &tasks, &["--queue", &cluster.nodes[1].url]);
    wait_until("some tasks have ended", || results(&project).len() == 3);

    let mut holders = Vec::new();
    wait_until("every node has the tasks", || {
        holders = cluster.holders("CREWHAND_TASKS");
        holders.len() == 3
    });
    cluster.nodes[holders[0]].server = None;
    gate.store(true, Ordering::SeqCst);
    submitter.wait().exits(0);
    assert_each_task_has_its_own_result(&project, 12);
}

#[test]
fn streams_made_while_a_node_was_away_get_their_replicas_later() {
    let mut cluster = Cluster::start(2);
    let _worker = worker(&obedient(), &cluster.nodes[0].url, "full", &[]);
    wait_until("the streams exist", || STREAMS.iter().all(|stream| cluster.holders(stream).len() == 1));

    cluster.add_node();
    cluster.wait_for_replicas();
}

#[test]
fn a_batch_outlives_a_server_that_restarts_with_an_empty_store() {
    let mut nats = Nats::start(Project::plain(&[]), &[]);
    let project = Project::new(&[]);
    let (model, gate) = gated(3);
    let _worker = worker(&model, &nats.url, "full", &[]);
    let submitter = launch(&project, &unused(), &numbered(12, "touch {{item}}"), &["--queue", &nats.url]);
    wait_until("some tasks have ended", || results(&project).len() == 3);

    nats.server = None;
    std::fs::remove_dir_all(nats.machine.dir.join("jetstream")).unwrap();
    nats.restart(&[]);
    // This one has no tree from before.
    let _newcomer = worker(&obedient(), &nats.url, "full", &[]);
    wait_until("the newcomer has done the rest", || results(&project).len() >= 8);
    gate.store(true, Ordering::SeqCst);
    assert_has(&submitter.wait().exits(0).stderr, "lost the queue's streams");
    assert_each_task_has_its_own_result(&project, 12);
}

#[test]
fn a_task_whose_files_were_lost_is_not_failed_for_it() {
    let nats = Nats::start(Project::plain(&[]), &[]);
    let project = Project::new(&[]);
    let tasks = numbered(1, "touch {{item}}");
    let first = launch(&project, &unused(), &tasks, &["--queue", &nats.url]);
    wait_until("it is queued", || {
        request(&nats, "$JS.API.STREAM.INFO.CREWHAND_TASKS")["state"]["messages"] == 1
    });
    first.kill();
    assert_eq!(request(&nats, "$JS.API.STREAM.DELETE.OBJ_crewhand")["success"], true);

    let (worker, _machine) = worker(&obedient(), &nats.url, "full", &[]);
    wait_until("the worker has met the loss", || worker.stderr().contains("no longer has the object"));
    batch(&project, &unused(), &tasks, &["--queue", &nats.url]).exits(0);
}

#[test]
fn a_task_whose_patch_was_lost_is_run_again() {
    let nats = Nats::start(Project::plain(&[]), &[]);
    let project = Project::new(&[]);
    let (model, gate) = gated(0);
    let (worker, _machine) = worker(&model, &nats.url, "full", &[]);
    let tasks = numbered(1, "touch {{item}}");
    let first = launch(&project, &unused(), &tasks, &["--queue", &nats.url]);
    wait_until("it is at work", || model.requests().len() == 1);
    first.kill();
    gate.store(true, Ordering::SeqCst);
    wait_until("it has ended", || worker.stderr().contains(": success"));
    assert_eq!(request(&nats, "$JS.API.STREAM.DELETE.OBJ_crewhand")["success"], true);

    batch(&project, &unused(), &tasks, &["--queue", &nats.url]).exits(0);
    assert_each_task_has_its_own_result(&project, 1);
}

#[test]
fn a_frozen_server_is_reported_while_the_batch_waits_for_it() {
    let nats = Nats::start(Project::plain(&[]), &[]);
    let project = Project::new(&[]);
    let submitter = launch(&project, &unused(), &numbered(1, "touch {{item}}"), &["--queue", &nats.url]);
    wait_until("the batch has begun", || submitter.stderr().contains("1 task"));

    let server = nats.server.as_ref().unwrap();
    server.signal(Signal::STOP);
    wait_until("the stall is reported", || submitter.stderr().contains("has stalled"));
    server.signal(Signal::CONT);
    wait_until("its end is reported", || submitter.stderr().contains("works again"));
}

#[test]
fn a_queue_with_no_worker_is_reported() {
    let nats = Nats::start(Project::plain(&[]), &[]);
    let project = Project::new(&[]);
    let submitter = launch(&project, &unused(), &numbered(1, "touch {{item}}"), &["--queue", &nats.url]);
    wait_until("it is reported", || submitter.stderr().contains("No worker has taken a task"));
}
