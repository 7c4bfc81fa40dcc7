//! A scripted model behind real HTTP, which keeps every request.

use super::latency::Latency;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    pub raw: String,
    pub body: Value,
}

impl Request {
    pub fn role(&self) -> &str {
        self.headers.get("x-crewhand-role").map_or("", String::as_str)
    }

    /// The subtask's id, or else the role.
    pub fn who(&self) -> &str {
        self.headers.get("x-crewhand-subtask").map_or(self.role(), String::as_str)
    }

    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// How many replies the history already holds.
    pub fn step(&self) -> usize {
        self.messages().iter().filter(|message| message["role"] == "assistant").count()
    }

    /// The text of all the messages.
    pub fn text(&self) -> String {
        self.messages().iter().map(text_of).collect::<Vec<_>>().join("\n")
    }

    /// The text of what came after the last reply.
    pub fn news(&self) -> String {
        let news = self.messages().rsplit(|message| message["role"] == "assistant").next().unwrap();
        news.iter().map(text_of).collect::<Vec<_>>().join("\n")
    }

    /// The text of each tool result.
    pub fn results(&self) -> Vec<String> {
        self.messages().iter().filter(|message| message["role"] == "tool").map(text_of).collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
    }
}

fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().into(),
    }
}

#[derive(Clone, Debug)]
pub enum Response {
    /// A well-formed Chat Completions stream. Its usage counts one token for four bytes.
    Turn { text: String, calls: Vec<(String, Value)> },
    /// Exactly this, after which the connection closes.
    Raw { status: u16, headers: Vec<(String, String)>, body: String },
    /// Nothing, until the client goes away.
    Stall,
}

pub fn say(text: &str) -> Response {
    Response::Turn { text: text.into(), calls: Vec::new() }
}

pub fn call(tool: &str, arguments: Value) -> Response {
    calls([(tool, arguments)])
}

pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Response {
    Response::Turn {
        text: String::new(),
        calls: calls.into_iter().map(|(tool, args)| (tool.into(), args)).collect(),
    }
}

pub fn shell(command: &str) -> Response {
    call("shell", json!({"command": command}))
}

pub fn write(path: &str, content: &str) -> Response {
    call("write", json!({"path": path, "content": content}))
}

pub fn dispatch(subtasks: Value) -> Response {
    call("dispatch", json!({"subtasks": subtasks}))
}

pub fn finish(status: &str, summary: &str) -> Response {
    call("finish", json!({"status": status, "summary": summary}))
}

pub fn done() -> Response {
    finish("success", "Done.")
}

/// A success with no summary, which keeps the text of the reply before.
pub fn finish_as_said() -> Response {
    call("finish", json!({"status": "success"}))
}

pub fn status(status: u16, body: &str) -> Response {
    Response::Raw {
        status,
        headers: vec![("Content-Type".into(), "application/json".into())],
        body: body.into(),
    }
}

/// An event stream with this text.
pub fn stream(body: impl Into<String>) -> Response {
    Response::Raw {
        status: 200,
        headers: vec![("Content-Type".into(), "text/event-stream".into())],
        body: body.into(),
    }
}

pub struct Model {
    /// The base URL, ending in `/v1`.
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Model {
    /// Answers each POST with `answer`, on a thread of its own, and anything else with 404.
    pub fn new(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::any(move |request| if request.method == "POST" { answer(request) } else { status(404, "{}") })
    }

    /// Gives each subtask or role its replies in order, and then its last one again and again. It
    /// goes by the request's own history, so retries and resumed runs get the right reply.
    pub fn script<'a>(script: impl IntoIterator<Item = (&'a str, Vec<Response>)>) -> Self {
        let script: HashMap<String, Vec<Response>> =
            script.into_iter().map(|(who, all)| (who.into(), all)).collect();
        Self::new(move |request| match script.get(request.who()).or(script.get(request.role())) {
            Some(replies) => replies[request.step().min(replies.len() - 1)].clone(),
            None => status(
                401,
                &json!({"error": {"message": format!("no script for {}", request.who())}}).to_string(),
            ),
        })
    }

    /// A script for `--agent coder`.
    pub fn coder(replies: impl IntoIterator<Item = Response>) -> Self {
        Self::script([("coder", replies.into_iter().collect())])
    }

    /// Answers requests of every method.
    pub fn any(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model =
            Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = model.requests.clone();
        let answer = Arc::new(answer);
        let latency = Latency::of_this_test();
        std::thread::spawn(move || {
            for (earlier, mut client) in listener.incoming().flatten().enumerate() {
                let latency = latency.clone();
                let requests = requests.clone();
                let answer = answer.clone();
                std::thread::spawn(move || {
                    if let Some(request) = read_request(&mut client) {
                        requests.lock().unwrap().push(request.clone());
                        std::thread::sleep(latency.of(request.who(), earlier));
                        drop(respond(&mut client, &request, answer(&request)));
                    }
                });
            }
        });
        model
    }

    /// Every POST so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|request| request.method == "POST").cloned().collect()
    }

    /// The requests of a subtask or role.
    pub fn requests_of(&self, who: &str) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.who() == who).collect()
    }

    #[track_caller]
    pub fn last_of(&self, who: &str) -> Request {
        self.requests_of(who).pop().unwrap_or_else(|| panic!("{who} sent no request"))
    }
}

fn read_request(client: &mut TcpStream) -> Option<Request> {
    let mut bytes = Vec::new();
    let mut chunk = [0; 8192];
    loop {
        let read = client.read(&mut chunk).ok().filter(|read| *read > 0)?;
        bytes.extend(&chunk[..read]);
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = head.parse(&bytes).ok()? else { continue };
        let pair = |header: &httparse::Header| {
            (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into())
        };
        let headers: HashMap<String, String> = head.headers.iter().map(pair).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        (&bytes[start..]).chain(client).read_exact(&mut body).ok()?;
        let raw = String::from_utf8(body).unwrap();
        let body = serde_json::from_str(&raw).unwrap_or_default();
        return Some(Request { method: head.method?.into(), path: head.path?.into(), headers, raw, body });
    }
}

fn respond(client: &mut TcpStream, request: &Request, response: Response) -> std::io::Result<()> {
    match response {
        Response::Turn { text, calls } => respond(client, request, stream(turn(request, &text, &calls))),
        Response::Stall => client.read(&mut [0]).map(drop),
        Response::Raw { status, headers, body } => {
            let headers: String =
                headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            client.write_all(
                format!("HTTP/1.1 {status} Scripted\r\n{headers}Connection: close\r\n\r\n{body}").as_bytes(),
            )
        }
    }
}

/// The text of a well-formed stream.
pub fn turn(request: &Request, text: &str, calls: &[(String, Value)]) -> String {
    let delta = |delta: Value| json!({"choices": [{"index": 0, "delta": delta}]});
    let mut frames = vec![delta(json!({"role": "assistant", "content": text}))];
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let id = format!("call_{}_{index}", request.step());
        let start = json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}});
        let rest = json!({"index": index, "function": {"arguments": arguments.to_string()}});
        frames.extend([start, rest].map(|part| delta(json!({"tool_calls": [part]}))));
    }
    let reason = if calls.is_empty() { "stop" } else { "tool_calls" };
    frames.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
    let output = (text.len() + json!(calls).to_string().len()) / 4;
    frames.push(json!({"choices": [], "usage": {"prompt_tokens": request.raw.len() / 4, "completion_tokens": output}}));
    frames.iter().map(|frame| format!("data: {frame}\n\n")).chain(["data: [DONE]\n\n".into()]).collect()
}
