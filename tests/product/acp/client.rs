//! A bare client of `crewhand acp`, for what acpx does not send or show.

use crate::harness::*;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

pub struct Client {
    child: Child,
    lines: Receiver<String>,
    sent: u64,
    folder: Value,
    pub session: Value,
    /// Every message so far.
    received: Vec<Value>,
}

impl Client {
    pub fn start(project: &Project, model: &Model, args: &[&str]) -> Self {
        let mut command = project.command_with(model, &[&["acp"], args].concat());
        // Editors start an agent anywhere.
        command.current_dir(&project.scratch).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let folder = json!(project.dir);
        let mut client = Self { child, lines, sent: 0, folder, session: Value::Null, received: Vec::new() };
        let capabilities = json!({"elicitation": {"form": {}}});
        client.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
        client
    }

    /// With a new session.
    pub fn open(project: &Project, model: &Model, args: &[&str]) -> Self {
        let mut client = Self::start(project, model, args);
        client.new_session(json!([]));
        client
    }

    /// A coder that is never asked about.
    pub fn coder(project: &Project, model: &Model) -> Self {
        Self::open(project, model, &["--agent", "coder", "--permissions", "full"])
    }

    pub fn new_session(&mut self, servers: Value) -> Value {
        let answer = self.call("session/new", json!({"cwd": self.folder, "mcpServers": servers}));
        self.session = answer["result"]["sessionId"].clone();
        answer
    }

    pub fn load(&mut self, session: &Value) -> Value {
        self.session = session.clone();
        self.call("session/load", json!({"cwd": self.folder, "mcpServers": []}))
    }

    pub fn write_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// Adds the session's id, and returns the request's.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if !self.session.is_null() {
            params["sessionId"] = self.session.clone();
        }
        self.sent += 1;
        self.write_line(
            &json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}).to_string(),
        );
        self.sent
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.answer_to(id)
    }

    pub fn begin(&mut self, text: &str) -> u64 {
        self.send("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}))
    }

    pub fn prompt(&mut self, text: &str) -> Value {
        let id = self.begin(text);
        self.answer_to(id)
    }

    pub fn cancel(&mut self) {
        let params = json!({"sessionId": self.session});
        self.write_line(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}).to_string());
    }

    pub fn respond(&mut self, request: &Value, result: Value) {
        self.write_line(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string());
    }

    /// Answers a request for permission with its option of this kind.
    pub fn choose(&mut self, request: &Value, kind: &str) {
        let options = request["params"]["options"].as_array().unwrap();
        let option = options.iter().find(|option| option["kind"] == kind).unwrap();
        self.respond(request, json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}));
    }

    pub fn question(&mut self) -> Value {
        self.until(|message| message["method"] == "session/request_permission")
    }

    pub fn answer_to(&mut self, id: u64) -> Value {
        let is_answer = |message: &Value| message["id"] == id && message["method"].is_null();
        self.received
            .iter()
            .find(|message| is_answer(message))
            .cloned()
            .unwrap_or_else(|| self.until(is_answer))
    }

    /// The next message that fits. Any line that is not JSON-RPC fails the test.
    pub fn until(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = self.lines.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("{:#?}", self.received));
            let message: Value = serde_json::from_str(&line).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            self.received.push(message.clone());
            if fits(&message) {
                return message;
            }
        }
    }

    pub fn updates(&self, kind: &str) -> Vec<&Value> {
        let updates = self.received.iter().map(|message| &message["params"]["update"]);
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    pub fn text_of(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
    }

    pub fn said(&self) -> String {
        self.text_of("agent_message_chunk")
    }

    /// What crewhand itself has said, which comes in the form of tool calls.
    pub fn notices(&self) -> Vec<&Value> {
        self.updates("tool_call").into_iter().filter(|call| is_notice(call)).collect()
    }

    /// Each of the crew's tool calls with its updates applied, as an editor shows it.
    pub fn tool_calls(&self) -> Vec<Value> {
        let mut calls: Vec<Value> = self.updates("tool_call").into_iter().cloned().collect();
        calls.retain(|call| !is_notice(call));
        for update in self.updates("tool_call_update") {
            let call = calls.iter_mut().find(|call| call["toolCallId"] == update["toolCallId"]).unwrap();
            call.as_object_mut().unwrap().extend(update.as_object().unwrap().clone());
        }
        calls
    }

    /// Closes crewhand's input, and returns its exit code.
    pub fn leave(mut self) -> Option<i32> {
        drop(self.child.stdin.take());
        wait_until("crewhand has ended", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

fn is_notice(call: &Value) -> bool {
    call["name"].is_null() && call["title"].as_str().unwrap().starts_with("crewhand: ")
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
