//! Ways to put agents in a certain order, by holding a scripted reply until something has happened.

use crate::harness::*;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

/// As [`Model::script`], with `before` called ahead of each reply.
pub fn script_with<'a>(
    script: impl IntoIterator<Item = (&'a str, Vec<Response>)>,
    before: impl Fn(&Request) + Send + Sync + 'static,
) -> Model {
    let script: BTreeMap<String, _> = script.into_iter().map(|(who, all)| (who.into(), all)).collect();
    Model::new(move |request| {
        before(request);
        let replies = script.get(request.who()).unwrap_or_else(|| &script[request.role()]);
        replies[request.step().min(replies.len() - 1)].clone()
    })
}

/// Holds requests until so many different agents have sent one. From then on it holds none.
pub struct Barrier {
    agents: usize,
    arrived: Mutex<BTreeSet<String>>,
}

impl Barrier {
    pub fn new(agents: usize) -> Self {
        Self { agents, arrived: Mutex::default() }
    }

    pub fn wait(&self, request: &Request) {
        self.arrived.lock().unwrap().insert(request.who().into());
        wait_until("every agent has come this far", || self.arrived.lock().unwrap().len() >= self.agents);
    }
}

/// The journal of a project's only run, which may be yet to start.
pub struct Journal {
    runs: PathBuf,
}

impl Journal {
    pub fn of(project: &Project) -> Self {
        Self { runs: project.home.join("runs") }
    }

    pub fn text(&self) -> String {
        let run = self.runs.read_dir().unwrap().next().unwrap().unwrap().path();
        String::from_utf8_lossy(&fs::read(run.join("journal.jsonl")).unwrap()).into()
    }

    /// The events of this type so far, without one that is only half written.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let text = self.text();
        let events = text.lines().filter(|line| line.contains(kind)).flat_map(serde_json::from_str::<Value>);
        events.filter(|event| event["type"] == kind).collect()
    }

    /// Waits until each of these agents has an event of this type.
    pub fn wait_for(&self, kind: &str, agents: &[&str]) {
        for agent in agents {
            wait_until(&format!("{agent} has a `{kind}` event"), || {
                self.events(kind).iter().any(|event| event["agent"] == *agent)
            });
        }
    }
}

/// Waits until crewhand has noted that the running call changed this file, and so all that it changed before. What a
/// call writes in the last moment before kill -9 is kept as the user's.
pub fn wait_until_noted(project: &Project, file: &str) {
    let note = format!("\0.{file}\0");
    let has_note = |path| fs::read_to_string(path).is_ok_and(|notes| notes.contains(&note));
    wait_until("the write has been noted", || {
        let mut files = ignore::Walk::new(project.home.join("trees")).flatten();
        files.any(|file| file.file_name() == "lock" && has_note(file.into_path()))
    });
}
