//! Listening on a port.

use super::*;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;

/// The status with which the server answers a client's first request.
fn knock(url: &str, host: &str, headers: &str) -> u16 {
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello("2025-06-18")}).to_string();
    let (start, body) = if url.ends_with("/sse") { ("GET /sse", "") } else { ("POST /mcp", &*body) };
    let kinds = "Accept: application/json, text/event-stream\r\nContent-Type: application/json";
    let request = format!(
        "{start} HTTP/1.1\r\nHost: {host}\r\n{headers}{kinds}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut stream = TcpStream::connect(address(url)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    BufReader::new(stream).lines().next().unwrap().unwrap().split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_request_needs_the_key_our_name_and_no_other_origin() {
    let project = Project::new(&[]);
    for transport in ["http", "sse"] {
        let (server, url) = listening(&project, transport, &[]);
        assert!(url.starts_with("http://127.0.0.1:"), "{url}");
        let key = format!("Authorization: Bearer {}\r\n", server.stderr().split_whitespace().last().unwrap());
        let host = address(&url);
        assert_eq!(knock(&url, host, &key), 200);
        assert_eq!(knock(&url, host, ""), 401);
        assert_eq!(knock(&url, host, "Authorization: Bearer wrong\r\n"), 401);
        assert_eq!(knock(&url, "other.example", &key), 403);
        assert_eq!(knock(&url, host, &format!("{key}Origin: http://other.example\r\n")), 403);
        server.signal(rustix::process::Signal::TERM);
        server.wait().exits(143);
    }
}

#[test]
fn a_call_ends_when_its_sse_client_goes_away() {
    let project = Project::new(&[]).with_env("CREWHAND_KEY", KEY);
    let (_server, url) = listening(&project, "sse", &["--permissions", "full"]);
    let send = |start: &str, body: &str| {
        let mut stream = TcpStream::connect(address(&url)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers =
            format!("Host: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {}", body.len());
        write!(stream, "{start} HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
        BufReader::new(stream).lines().map(Result::unwrap)
    };
    let mut events = send("GET /sse", "");
    let endpoint = events.find_map(|line| line.strip_prefix("data: ").map(str::to_owned)).unwrap();
    let post = |body: &str| send(&format!("POST {endpoint}"), body).next().unwrap();
    let request =
        |id, method, params| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
    assert_has(&post("not json"), "400");
    assert_has(&send("POST /sse", "").next().unwrap(), "405");
    assert_has(&send("POST /mcp", "").next().unwrap(), "404");
    assert_has(&post(&request(1, "initialize", hello("2024-11-05")).to_string()), "202");
    post(
        &request(
            2,
            "tools/call",
            json!({"name": "repo_exec_cmd", "arguments": {"command": "sleep 987", "timeout": 900}}),
        )
        .to_string(),
    );
    let sleeps = || project.processes().contains(&"sleep 987".into());
    wait_until("the command runs", sleeps);
    drop(events);
    wait_until("the command ends", || !sleeps());
    wait_until("the session is gone", || post(&request(3, "ping", json!({})).to_string()).contains("404"));
}

#[test]
fn a_given_key_is_used_and_never_shown() {
    let project =
        Project::new(&[("key.txt", "\u{feff}the-key-in-the-file\r\n")]).with_env("CREWHAND_KEY", KEY);
    for (args, key) in [(&[][..], KEY), (&["--key-file", "key.txt"], "the-key-in-the-file")] {
        let (server, url) = listening(&project, "http", args);
        assert_eq!(knock(&url, address(&url), &format!("Authorization: Bearer {key}\r\n")), 200);
        assert_lacks(&server.stderr(), key);
    }
    let mut client = Client::new(&project, &["--permissions", "full"]);
    assert_lacks(&client.works("repo_exec_cmd", exec("env")), "CREWHAND_KEY");
}

#[test]
fn what_keeps_a_server_from_starting_is_named() {
    let project = Project::new(&[("empty", "\n")]);
    let refusal = |args: &[&str]| project.crewhand(&[&["mcp", "serve"], args].concat()).exits(2).stderr;
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert_has(&refusal(&["--transport", "http", "--port", &port]), "Pick another port");
    assert_has(&refusal(&["--transport", "sse", "--key-file", "empty"]), "holds no key");
    assert_has(&refusal(&["--port", "0"]), "Add --transport http");
}
