//! Servers at a web address: tokens, logins, redirects and refusals. The scripted HTTP server plays them.

use super::*;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

fn authorization(request: &Request) -> &str {
    request.headers.get("authorization").map_or("", String::as_str)
}

fn with_header(status: u16, name: &str, value: String) -> Response {
    Response::Raw { status, headers: vec![(name.into(), value)], body: String::new() }
}

/// A stateless server of revision 2025-03-26, whose one tool tells the token that it was sent.
fn mcp(request: &Request) -> Response {
    let result = match request.body["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": {"name": "web", "version": "2"},
        }),
        Some("tools/list") => json!({"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]}),
        Some("tools/call") => {
            json!({"content": [{"type": "text", "text": format!("you are {}", authorization(request))}]})
        }
        Some(_) => return status(202, ""),
        None => return status(405, ""),
    };
    status(200, &json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}).to_string())
}

fn with_remote(server: &Model, mut keys: Value) -> Project {
    let project = Project::new(&[]);
    keys["url"] = server.url.clone().into();
    set_servers(&project, json!({"web": keys}));
    project
}

#[test]
fn headers_and_tokens_are_sent_and_kept_from_the_model() {
    for keys in [
        json!({"headers": {"X-Team": "${TEAM}", "Authorization": "Bearer ${MINE}"}}),
        json!({"headers": {"X-Team": "blue"}, "token_env": "MINE"}),
    ] {
        let server = Model::any(mcp);
        let project =
            with_remote(&server, keys).with_env("TEAM", "blue").with_env("MINE", "tok-0123456789\n");
        let last = coder_calls(&project, [plain("web__whoami")]);
        assert_has(&last.news(), "you are Bearer {{secret:");
        assert_lacks(&last.raw, "tok-0123456789");
        for request in server.requests() {
            assert_eq!(
                (authorization(&request), &*request.headers["x-team"]),
                ("Bearer tok-0123456789", "blue")
            );
        }
    }
}

#[test]
fn a_redirect_is_followed_within_the_site_and_not_to_another() {
    let slash = |request: &Request| match &*request.path {
        "/v1" => with_header(307, "Location", "/v1/".into()),
        _ => mcp(request),
    };
    with_remote(&Model::any(slash), json!({})).crewhand(&["mcp", "call", "web", "whoami", "{}"]).exits(0);

    let other = Model::any(mcp);
    let elsewhere = other.url.clone();
    let server = Model::any(move |_| with_header(307, "Location", elsewhere.clone()));
    let ran = with_remote(&server, json!({"headers": {"X-Key": "k"}}))
        .crewhand(&["mcp", "call", "web", "whoami", "{}"]);
    assert_has(&ran.exits(2).stderr, "307");
    assert!(other.requests().is_empty());
}

#[test]
fn a_failure_to_connect_names_the_likely_cause() {
    let page = || Response::Raw {
        status: 200,
        headers: vec![("Content-Type".into(), "text/html".into())],
        body: "<p>".into(),
    };
    for (answer, expected) in [
        (status(401, "{}"), "crewhand mcp login web"),
        (
            status(401, r#"{"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "no"}}"#),
            "crewhand mcp login web",
        ),
        (status(404, "{}"), "Check the path"),
        (page(), "Check the path"),
        (status(503, "{}"), "503"),
        (stream("event: endpoint\ndata: http://127.0.0.1:0/messages\n\n"), "another site"),
    ] {
        let kind = if expected == "another site" { json!("sse") } else { Value::Null };
        let project = with_remote(&Model::any(move |_| answer.clone()), json!({"type": kind}));
        assert_has(&project.run_coder(&Model::coder([done()]), &[]).exits(2).stderr, expected);
    }
}

#[test]
fn a_call_that_may_have_run_is_not_sent_again() {
    for answer in [status(502, ""), stream(""), status(200, "{\"jsonrpc\": ")] {
        let server =
            Model::any(
                move |request| {
                    if request.body["method"] == "tools/call" { answer.clone() } else { mcp(request) }
                },
            );
        assert_has(
            &coder_calls(&with_remote(&server, json!({})), [plain("web__whoami")]).news(),
            "outcome is unknown",
        );
        assert_eq!(
            server.requests().iter().filter(|request| request.body["method"] == "tools/call").count(),
            1
        );
    }
}

#[test]
fn a_refusal_without_an_id_or_past_the_limit_fails_its_call_at_once() {
    let nameless =
        json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32603, "message": "session store down"}});
    let huge = json!({"jsonrpc": "2.0", "id": 2, "result": {"content": "x".repeat(16 << 20)}});
    for (answer, expected) in [
        (status(500, &nameless.to_string()), "session store down"),
        (status(429, ""), "Too Many Requests"),
        (status(200, &huge.to_string()), "over the limit of 16 MB"),
    ] {
        let server =
            Model::any(
                move |request| {
                    if request.body["method"] == "tools/call" { answer.clone() } else { mcp(request) }
                },
            );
        let ran = with_remote(&server, json!({})).crewhand(&["mcp", "call", "web", "whoami"]);
        assert_has(&ran.exits(1).stderr, expected);
        assert_eq!(
            server.requests().iter().filter(|request| request.body["method"] == "tools/call").count(),
            1
        );
    }
}

/// A server with its own authority. It takes only the token numbered `valid`, and a refresh hands that one out.
fn guarded(valid: Arc<AtomicU32>) -> Model {
    Model::any(move |request| {
        let site = format!("http://{}", request.headers["host"]);
        let url = reqwest::Url::parse(&format!("{site}{}", request.path)).unwrap();
        let query = |name: &str| url.query_pairs().find(|(key, _)| key == name).unwrap().1;
        let token = format!("access-{:08}", valid.load(SeqCst));
        let body = match url.path() {
            "/v1" if authorization(request) == format!("Bearer {token}") => return mcp(request),
            "/v1" => {
                return with_header(
                    401,
                    "WWW-Authenticate",
                    format!("Bearer resource_metadata=\"{site}/resource\""),
                );
            }
            "/resource" => json!({"resource": format!("{site}/v1"), "authorization_servers": [site]}),
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": site, "authorization_endpoint": format!("{site}/authorize"),
                "token_endpoint": format!("{site}/token"), "registration_endpoint": format!("{site}/register"),
                "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["client_secret_post"],
            }),
            "/register" => {
                json!({"client_id": "me", "client_secret": "hush", "redirect_uris": request.body["redirect_uris"]})
            }
            "/authorize" => {
                let outcome = if valid.load(SeqCst) == 0 { "error=access_denied" } else { "code=c" };
                return with_header(
                    302,
                    "Location",
                    format!("{}?{outcome}&state={}", query("redirect_uri"), query("state")),
                );
            }
            "/token" if request.raw.contains("client_secret=hush") => {
                json!({"access_token": token, "token_type": "Bearer", "refresh_token": "refresh-12345678"})
            }
            _ => return status(404, "{}"),
        };
        status(200, &body.to_string())
    })
}

#[test]
fn a_login_is_kept_privately_refreshed_and_masked() {
    let valid = Arc::new(AtomicU32::new(1));
    let server = guarded(valid.clone());
    let project = with_remote(&server, json!({}));
    attended(&project, "", &["mcp", "login", "web"]).exits(0);
    let file = std::fs::read_dir(project.home.join("mcp-logins")).unwrap().next().unwrap().unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);

    valid.store(0, SeqCst);
    assert_has(&attended(&project, "", &["mcp", "login", "web"]).exits(1).stdout, "access_denied");

    valid.store(2, SeqCst);
    let refreshes = || {
        server.requests().iter().filter(|request| request.raw.contains("grant_type=refresh_token")).count()
    };
    let before = refreshes();
    for _ in 0..2 {
        assert_eq!(
            coder_calls(&project, [plain("web__whoami")]).results(),
            ["you are Bearer {{secret:access_token}}"]
        );
    }
    assert_eq!(refreshes(), before + 1);
}
