//! `crewhand mcp serve`, as clients use it.

mod calls;
mod conformance;
mod hub;
mod sdk;
mod tasks;
mod web;

use crate::harness::*;
use std::io::Write;
use std::process::{ChildStdin, Command, Stdio};

const KEY: &str = "a-key-for-the-tests";

fn project_with_node() -> Project {
    let path = format!("{}:{}", installed("mcp-node/node_modules/.bin"), std::env::var("PATH").unwrap());
    Project::new(&[]).with_env("PATH", &path)
}

/// A client that writes plain JSON-RPC to the server's standard input.
pub struct Client {
    server: Started,
    input: ChildStdin,
    sent: u64,
}

impl Client {
    pub fn new(project: &Project, args: &[&str]) -> Self {
        Self::of(project, project.command(&["mcp", "serve"]).args(args), "2025-06-18")
    }

    fn of(project: &Project, command: &mut Command, revision: &str) -> Self {
        let mut server = project.start(command.stdin(Stdio::piped()));
        let mut client = Self { input: server.child.stdin.take().unwrap(), server, sent: 0 };
        let id = client.send("initialize", hello(revision));
        assert_eq!(client.answer(id)["result"]["protocolVersion"], revision);
        client.notify("notifications/initialized", json!({}));
        client
    }

    fn notify(&mut self, method: &str, params: Value) {
        writeln!(self.input, "{}", json!({"jsonrpc": "2.0", "method": method, "params": params})).unwrap();
    }

    fn send(&mut self, method: &str, params: Value) -> u64 {
        self.sent += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params});
        writeln!(self.input, "{request}").unwrap();
        self.sent
    }

    /// Every whole line of standard output, each of which must be a message.
    fn received(&self) -> Vec<Value> {
        let output = self.server.stdout();
        let lines = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn answer(&mut self, id: u64) -> Value {
        let find = |client: &Self| client.received().into_iter().find(|message| message["id"] == id);
        wait_until("the server answers", || find(self).is_some() || self.server.has_ended());
        find(self).expect("the server has ended")
    }

    fn tools(&mut self) -> Vec<Value> {
        let id = self.send("tools/list", json!({}));
        self.answer(id)["result"]["tools"].as_array().unwrap().clone()
    }

    fn names(&mut self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    /// Its id is its progress token too.
    fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        let meta = json!({"progressToken": self.sent + 1});
        self.send("tools/call", json!({"name": tool, "arguments": arguments, "_meta": meta}))
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        let answer = self.answer(id);
        assert!(answer["result"].is_object(), "{answer}");
        answer["result"].clone()
    }

    #[track_caller]
    pub fn works(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments);
        assert_ne!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments);
        assert_eq!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().into()
    }

    fn progress(&self, id: u64) -> String {
        let notes = self.received().into_iter().filter(|message| message["params"]["progressToken"] == id);
        notes.map(|note| format!("{}\n", note["params"]["message"].as_str().unwrap())).collect()
    }

    fn cancel(&mut self, id: u64) {
        self.notify("notifications/cancelled", json!({"requestId": id}));
    }

    /// The name of each of the server's threads.
    pub fn threads(&self) -> Vec<String> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.server.child.id())).unwrap().flatten();
        let names = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("comm")).ok());
        names.map(|name| name.trim().into()).collect()
    }

    pub fn leave(self) -> Ran {
        drop(self.input);
        self.server.wait().exits(0)
    }
}

/// The parameters of `initialize`.
fn hello(revision: &str) -> Value {
    json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}})
}

fn exec(command: &str) -> Value {
    json!({"command": command})
}

/// Starts a server on a free port, and returns it with its URL.
fn listening(project: &Project, transport: &str, args: &[&str]) -> (Started, String) {
    let mut command = project.command(&["mcp", "serve", "--transport", transport, "--port", "0"]);
    let mut server = project.start(command.args(args));
    wait_until("the server listens", || server.stderr().contains("http://") || server.has_ended());
    let url = server.stderr().split_whitespace().find(|word| word.starts_with("http://")).unwrap().to_owned();
    (server, url)
}

/// The host and port in a URL.
fn address(url: &str) -> &str {
    url.split('/').nth(2).unwrap()
}
