//! Finding a model server that runs on this machine.

use super::{DEADLINE, Probe, lm_studio};
use crate::config::models::Model;
use crate::http::client as http;
use crate::model::choice::{self, Key, Target};
use crate::model::providers::PROVIDERS;
use crate::model::settings::ModelSettings;
use crate::model::window::ServerKind;
use crate::protocol::Problem;
use crate::sys::Env;
use reqwest::Url;
use reqwest::header::HeaderMap;
use tokio::time::timeout;

/// Looks for Ollama, then for llama-server, and then for LM Studio.
pub async fn find_local(entry: &str, settings: &ModelSettings) -> Result<Target, Problem> {
    let mut model = choice::entry_model(entry, settings);
    let env = &settings.env;
    let servers = [
        (ServerKind::Ollama, local_url(env.get("OLLAMA_HOST"), "11434")),
        (
            ServerKind::Llama,
            local_url(env.get("LLAMA_ARG_HOST"), env.get("LLAMA_ARG_PORT").unwrap_or("8080")),
        ),
        (ServerKind::LmStudio, local_url(env.get("LM_STUDIO_API_BASE"), "1234")),
    ];
    let mut unfit = None;
    for (server, base) in servers {
        let Some(base) = base else { continue };
        let client = http::build(&base, &Env::default(), |client| client)?;
        let probe = Probe { client: &client, base: &base, headers: &HeaderMap::new() };
        match pick(&probe, server, &mut model).await {
            Ok(true) => {}
            Ok(false) => continue,
            Err(problem) => {
                unfit.get_or_insert(problem);
                continue;
            }
        }
        let api = model.api.unwrap_or_default();
        let entry = entry.into();
        return Ok(Target { entry, model, api, url: base, key: Key::None, provider: None, discovered: true });
    }
    Err(unfit.unwrap_or_else(|| {
        let keys = PROVIDERS.iter().flat_map(|provider| provider.key_variables);
        let fix = format!(
            "Set one of {}; or sign in with `crewhand login`; or start Ollama, llama-server or LM Studio; or give \
             --base-url URL and --model NAME; or set models.{entry} in the settings.",
            keys.copied().collect::<Vec<_>>().join(", ")
        );
        Problem::new("No model is set: there is no key, no server is named, and none runs on this machine.", fix)
    }))
}

/// Names one of the server's models in `model`. Returns whether that kind of server is there at all:
/// anything may be listening on its port, and only the real one is sent the task.
async fn pick(probe: &Probe<'_>, server: ServerKind, model: &mut Model) -> Result<bool, Problem> {
    let wanted = model.name.as_deref();
    let (title, fix, name) = match server {
        ServerKind::Ollama => {
            let listed = timeout(DEADLINE, probe.get("/api/tags")).await.unwrap_or_default();
            if listed["models"].is_null() {
                return Ok(false);
            }
            let name = probe.pick_from_ollama(wanted, &listed).await;
            ("Ollama", "Get one, for example with `ollama pull qwen3`.", name)
        }
        ServerKind::LmStudio => {
            let Ok(Some(info)) =
                timeout(DEADLINE, lm_studio::info(probe.get_all(lm_studio::ROUTES), wanted)).await
            else {
                return Ok(false);
            };
            ("LM Studio", "Download one that is trained for tool use, or name one with --model.", info.name)
        }
        _ => return Ok(probe.server_info(wanted).await.server == server),
    };
    let Some(name) = name else {
        let named = wanted.map(|name| format!(" `{name}`")).unwrap_or_default();
        let address = http::without_credentials(probe.base);
        return Err(Problem::new(format!("{title} at {address} has no model{named} that calls tools."), fix));
    };
    model.name = Some(name);
    Ok(true)
}

/// The base URL of a local server, from the variable with which that server is told where to listen.
fn local_url(address: Option<&str>, port: &str) -> Option<Url> {
    let address = address.unwrap_or_default().trim().trim_end_matches('/').trim_end_matches("/v1");
    let (scheme, host) = address.split_once("://").unwrap_or(("http", address));
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let port = if has_port || address.contains("://") { String::new() } else { format!(":{port}") };
    let unnamed = if host.is_empty() || host.starts_with(':') { "0.0.0.0" } else { "" };
    let mut url = Url::parse(&format!("{scheme}://{unnamed}{host}{port}/v1")).ok()?;
    match url.host_str()? {
        "0.0.0.0" => url.set_host(Some("127.0.0.1")).ok()?,
        "[::]" => url.set_host(Some("[::1]")).ok()?,
        _ => {}
    }
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listening_address_is_read_in_the_ways_that_people_write_it() {
        for (address, url) in [
            (None, "http://127.0.0.1:11434/v1"),
            (Some("0.0.0.0"), "http://127.0.0.1:11434/v1"),
            (Some(":9"), "http://127.0.0.1:9/v1"),
            (Some("[::]:9"), "http://[::1]:9/v1"),
            (Some("[::1]"), "http://[::1]:11434/v1"),
            (Some("10.0.0.0:9"), "http://10.0.0.0:9/v1"),
            (Some("box.test"), "http://box.test:11434/v1"),
            (Some("http://box.test:9/v1"), "http://box.test:9/v1"),
            (Some("https://box.test/"), "https://box.test/v1"),
        ] {
            assert_eq!(local_url(address, "11434").unwrap().as_str(), url);
        }
    }
}
