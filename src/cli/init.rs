//! `crewhand init`: a first settings file, from the keys and the servers that can be found.

use super::{Exit, output};
use crate::config::stage;
use crate::model::{self, DiscoveredModel, Discovery, ModelSettings};
use crate::protocol::{Answer, Overrides, Problem, Question};
use crate::runtime::Host;
use serde_json::Value;
use std::io;
use std::path::Path;

const HEAD: &str = "\
# crewhand's settings. docs/keys.md lists every key, and `crewhand doctor` checks them.
version: 1

# `default` serves every role. --model NAME picks another entry.
";

const NO_MODELS: &str = "\
# With none here, crewhand uses a provider's key from the environment, or a running Ollama or llama-server.
# models:
#   default:
#     base_url: http://127.0.0.1:11434/v1
#     name: qwen3
#     api_key_env: MY_KEY   # the variable that holds the key, if the server needs one
";

const TAIL: &str = "
# permissions:
#   mode: auto              # read-only, ask (the default), auto or full
#   deny: [\"shell(git push *)\"]

# gui:
#   allow_apps: [galculator]   # what agents may operate on your desktop
";

#[derive(clap::Args)]
#[command(after_help = "It writes your config.yaml, or the file given with --config. It never replaces \
settings, and never writes a key.

Examples:
  crewhand init
  crewhand init --base-url http://127.0.0.1:8000/v1 --model qwen3-coder")]
pub struct Init {}

impl Init {
    pub async fn run(self, host: &Host) -> Exit {
        host.refuse_under_a_run("`init`")?;
        let models = match discover(host).await? {
            Discovery::Models(models) => models,
            Discovery::Nothing(why) => {
                output::progress(&why.to_string());
                Vec::from_iter(ask_for_server(host).await)
            }
        };
        save(host, &models)?;
        output::answer(match models.is_empty() {
            true => "It names no model yet. Once you have one, `crewhand doctor` checks it.",
            false => "Next: `crewhand doctor` checks it, and `crewhand` starts a chat.",
        });
        Ok(0)
    }
}

/// Offers to write the settings. Returns whether they now name a model.
pub async fn offer(host: &Host) -> Result<bool, Problem> {
    let wanted = ask(host, "No model is set. Set one up now? [Y/n]").await;
    if !wanted.is_some_and(|answer| ["", "y", "yes"].contains(&answer.to_lowercase().as_str())) {
        return Ok(false);
    }
    let models = match discover(host).await? {
        Discovery::Models(models) => models,
        Discovery::Nothing(_) => Vec::from_iter(ask_for_server(host).await),
    };
    if !models.is_empty() {
        save(host, &models)?;
    }
    Ok(!models.is_empty())
}

async fn discover(host: &Host) -> Result<Discovery, Problem> {
    model::discover(ModelSettings {
        models: Default::default(),
        role_efforts: Default::default(),
        login: host.login(),
        overrides: host.flags.over(Overrides::default()),
        env: host.env.clone(),
        cache_dir: Default::default(),
        spawner: host.spawner.clone(),
        secrets: host.secrets.clone(),
    })
    .await
}

/// `None` if there is nobody to ask, or they end their input.
async fn ask(host: &Host, prompt: &str) -> Option<String> {
    match host.person()?.ask("crewhand", Question::Text { prompt: prompt.into() }).await {
        Answer::Text(answer) => Some(answer.trim().into()),
        _ => None,
    }
}

async fn ask_for_server(host: &Host) -> Option<DiscoveredModel> {
    let given = |answer: String| (!answer.is_empty()).then_some(answer);
    let mut server = loop {
        let prompt = "The base URL of an OpenAI-compatible server, such as http://127.0.0.1:8000/v1?\n\
                      For a hosted provider, press Enter, and set its key in your shell.";
        match DiscoveredModel::at(&given(ask(host, prompt).await?)?) {
            Ok(server) => break server,
            Err(problem) => output::progress(&problem.to_string()),
        }
    };
    server.name = given(ask(host, "The model's name? Enter takes the server's first.").await?);
    loop {
        let prompt = "The environment variable that holds its key? Enter if it needs none.";
        server.api_key_env = given(ask(host, prompt).await?);
        // What names no variable may be the key itself, so it is neither kept nor repeated.
        if server.api_key_env.iter().all(|name| host.env.get(name).is_some()) {
            return Some(server);
        }
        output::progress("No such variable is set. Give its name, not the key.");
    }
}

fn save(host: &Host, models: &[DiscoveredModel]) -> Result<(), Problem> {
    let path = host.flags.overrides.config.clone();
    let text = settings(models);
    let path = path.unwrap_or_else(|| host.home.settings_file());
    host.secrets.add_from(&host.env);
    let mut urls = models.iter().filter_map(|model| model.base_url.as_deref());
    if urls.any(|url| url.contains(['@', '?'])) || host.secrets.mask(&text) != text {
        let what = "The base URL or the model's name may hold a key, and `init` writes none.";
        let fix = "Give the URL without its password and query. `api_key_env` names the key's variable.";
        return Err(Problem::new(what, fix));
    }
    create(&path, &text).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists if path.symlink_metadata().is_ok() => {
            let fix = match models.is_empty() {
                true => "Edit it. `crewhand doctor` checks it.".into(),
                false => format!("To use what was found, put this in it:\n\n{}", entries(models).trim_end()),
            };
            Problem::new(format!("{} is already there, and was left as it is.", path.display()), fix)
        }
        _ => Problem::new(
            format!("Cannot write {}: {error}.", path.display()),
            "Check its folder, or name another file with --config.",
        ),
    })?;
    output::answer(&format!("Wrote {}.", path.display()));
    for (entry, model) in named(models) {
        let parts = [("", &model.name), ("at ", &model.base_url), ("with the key in ", &model.api_key_env)];
        let parts = parts.iter().filter_map(|(lead, part)| Some(format!(", {lead}{}", part.as_ref()?)));
        output::answer(&format!("  {entry}: {}{}", model.title, parts.collect::<String>()));
    }
    Ok(())
}

/// All at once. It replaces only the file that an `init` which found nothing wrote, if that is unedited.
fn create(path: &Path, text: &str) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let new = stage(&path, text.as_bytes())?;
    let blank = settings(&[]);
    let is_blank = path.symlink_metadata().is_ok_and(|old| old.is_file() && old.len() == blank.len() as u64)
        && std::fs::read(&path)? == blank.as_bytes();
    if is_blank { new.persist(&path) } else { new.persist_noclobber(&path) }?;
    Ok(())
}

fn settings(models: &[DiscoveredModel]) -> String {
    format!("{HEAD}{}{TAIL}", if models.is_empty() { NO_MODELS.into() } else { entries(models) })
}

fn entries(models: &[DiscoveredModel]) -> String {
    let mut text = String::from("models:\n");
    for (entry, model) in named(models) {
        text += &format!("  {entry}:   # {}\n", model.title);
        let keys =
            [("base_url", &model.base_url), ("name", &model.name), ("api_key_env", &model.api_key_env)];
        for (key, value) in keys {
            // As JSON, so that a name which a server gave stays one text.
            text.extend(value.as_deref().map(|value| format!("    {key}: {}\n", Value::from(value))));
        }
    }
    text
}

/// Each with the name of its entry.
fn named(models: &[DiscoveredModel]) -> impl Iterator<Item = (String, &DiscoveredModel)> {
    let word = |model: &DiscoveredModel| model.title.split(' ').next().unwrap_or_default().to_lowercase();
    models
        .iter()
        .enumerate()
        .map(move |(n, model)| (if n == 0 { "default".into() } else { word(model) }, model))
}
