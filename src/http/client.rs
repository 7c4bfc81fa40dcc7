//! The one way to make an HTTP client, with proxies and certificate authorities as curl takes them.

use crate::protocol::Problem;
use crate::sys::Env;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, Response, Url};
use std::error::Error;
use std::net::IpAddr;

/// A client for the server at `url`. `adjust` can change any of its settings.
pub fn build(
    url: &Url,
    env: &Env,
    adjust: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> Result<Client, Problem> {
    // An error only says that another part of the process was first.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere without CMake")]
    drop(rustls::crypto::ring::default_provider().install_default());
    // A redirect would take the key to a server that nobody named.
    let mut builder = Client::builder()
        .user_agent(concat!("crewhand/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .no_proxy();
    let mut encrypted = url.scheme() == "https";
    if let Some((name, address)) = proxy_variable(url, env) {
        let proxy = Proxy::all(address).map_err(|_| {
            Problem::new(format!("{name} is not the URL of a proxy."), "Give one such as http://proxy:3128.")
        })?;
        let exempt = env.get("no_proxy").or(env.get("NO_PROXY")).unwrap_or_default();
        if exempt.trim() != "*" {
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(exempt)));
            encrypted |= address.starts_with("https:");
        }
    }
    // Reading the system's roots takes longer than all the rest of starting up.
    if let Some(roots) = if encrypted { custom_roots(env)? } else { Some(Vec::new()) } {
        builder = builder.tls_certs_only(roots);
    }
    adjust(builder).build().map_err(|error| {
        let fix = "Install the system's CA certificates, or name a PEM file of them in CURL_CA_BUNDLE.";
        Problem::new(format!("HTTPS cannot be set up: {}.", root_cause(&error)), fix)
    })
}

/// Whether the URL names this machine, in a way that would mean another machine to a proxy.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// The variable that names the proxy for a URL, and its value. Like curl, this ignores `HTTP_PROXY`.
pub fn proxy_variable<'a>(url: &Url, env: &'a Env) -> Option<(&'static str, &'a str)> {
    if is_loopback(url) {
        return None;
    }
    let own: &[&str] =
        if url.scheme() == "https" { &["https_proxy", "HTTPS_PROXY"] } else { &["http_proxy"] };
    own.iter().chain(&["all_proxy", "ALL_PROXY"]).find_map(|name| Some((*name, env.get(name)?)))
}

/// The authorities to trust in place of the system's. The system's verifier reads `SSL_CERT_DIR` itself.
fn custom_roots(env: &Env) -> Result<Option<Vec<Certificate>>, Problem> {
    let named = |name| Some((name, env.get(name)?));
    let file = named("SSL_CERT_FILE").filter(|_| env.get("SSL_CERT_DIR").is_none());
    let Some((name, path)) = named("CURL_CA_BUNDLE").or(file) else { return Ok(None) };
    let unusable = |why: String| {
        Problem::new(format!("{name} is {path}: {why}."), "Name a file of PEM certificates, or unset it.")
    };
    let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    let roots = Certificate::from_pem_bundle(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem));
    let roots = roots.ok().filter(|roots| !roots.is_empty());
    roots.map(Some).ok_or_else(|| unusable("it holds no certificate".into()))
}

/// Reads the body, but stops once it is longer than `limit`, so the caller can tell that it was.
pub async fn read_body(mut response: Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// The innermost cause, which is the one that people can act on.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}

/// A URL as people are shown it: without a password or a query, either of which may be a key.
pub fn without_credentials(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

/// `route` under a base URL, keeping its query.
pub fn join(base: &Url, route: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}{route}", base.path().trim_end_matches('/')));
    url
}

#[cfg(test)]
mod tests {
    use super::*;
    use axum::Router;

    /// A server on this machine that answers with its name.
    async fn named(name: &'static str) -> std::net::SocketAddr {
        let (listener, address) = crate::http::server::listen("127.0.0.1", 0, "").await.unwrap();
        tokio::spawn(crate::http::server::serve(
            listener,
            Router::new().fallback(move || async move { name }),
        ));
        address
    }

    #[tokio::test]
    async fn plain_http_takes_the_proxy_variables_that_curl_does() {
        let server = named("server").await;
        let proxy = format!("http://{}", named("proxy").await);
        let url: Url = format!("http://model.test:{}/", server.port()).parse().unwrap();
        for (variables, expected) in [
            (&[("http_proxy", &*proxy)][..], "proxy"),
            (&[("ALL_PROXY", &*proxy)], "proxy"),
            (&[("https_proxy", &*proxy)], "server"),
            // Windows has one variable for both spellings.
            (&[("HTTP_PROXY", &*proxy)], if cfg!(windows) { "proxy" } else { "server" }),
            (&[("http_proxy", &*proxy), ("NO_PROXY", "other.test, model.test")], "server"),
            (&[("http_proxy", &*proxy), ("no_proxy", "*")], "server"),
        ] {
            let env: Env = variables.iter().copied().collect();
            let client = build(&url, &env, |client| client.resolve("model.test", server)).unwrap();
            assert_eq!(
                client.get(url.clone()).send().await.unwrap().text().await.unwrap(),
                expected,
                "{variables:?}"
            );
        }
    }

    #[test]
    fn this_machine_is_known_however_it_is_written() {
        let is = |host: &str| is_loopback(&format!("http://{host}:1").parse().unwrap());
        for host in [
            "127.0.0.1",
            "127.8.0.1",
            "LocalHost",
            "llm.localhost.",
            "[::1]",
            "[::ffff:127.0.0.1]",
            "0.0.0.0",
        ] {
            assert!(is(host), "{host}");
        }
        assert!(!is("localhost.test") && !is("192.0.2.1"));
    }
}
