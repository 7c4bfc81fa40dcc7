//! `crewhand mcp`: looking at servers, calling their tools and logging in to them.

mod progress;
mod serve;
mod setup;

use super::signals::Signals;
use super::{Exit, output};
use crate::broker::Toolboxes;
use crate::mcp::Description;
use crate::protocol::{Overrides, Problem, Scope, ToolError};
use crate::runtime::{Host, Runtime};
use crate::sys::text::{count, nearest, one_line};
use futures::future::join_all;
use progress::Progress;
use serde_json::{Map, Value};
use std::sync::Arc;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand mcp add git -- uvx mcp-server-git && crewhand mcp list")]
pub struct Mcp {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Serve(serve::Serve),
    List(List),
    Call(Call),
    Add(setup::Add),
    Sync(setup::Sync),
    Login(Login),
}

/// Start the servers of the settings, and list their tools
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand mcp list git")]
struct List {
    /// Only this server
    server: Option<String>,
}

/// Call one tool of a server, and print its result
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand mcp call git git_status '{\"repo_path\": \".\"}'")]
struct Call {
    server: String,
    tool: String,
    /// The tool's arguments, as an object
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Print the result as the server sent it
    #[arg(long)]
    json: bool,
}

/// Log in to a server that uses OAuth
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand mcp login tracker")]
struct Login {
    server: String,
}

impl Mcp {
    pub async fn run(self, host: &Host) -> Exit {
        match self.command {
            Command::Serve(command) => command.run(host).await,
            Command::List(command) => command.run(host).await,
            Command::Call(command) => command.run(host).await,
            Command::Add(command) => command.run(host),
            Command::Sync(command) => command.run(host).await,
            Command::Login(command) => command.run(host).await,
        }
    }
}

impl List {
    async fn run(self, host: &Host) -> Exit {
        let runtime = runtime_for(host, self.server.as_deref()).await?;
        let toolboxes = runtime.toolboxes().await?;
        if toolboxes.servers.entries().is_empty() {
            output::progress("No MCP servers are set up. Add one with `crewhand mcp add`.");
        }
        let show = |name: &str, server: &Description| {
            output::answer(&summary(name, server));
            for tool in server.tools.iter() {
                output::answer(&format!("  {}  {}", tool.spec.name, one_line(&tool.spec.description, 80)));
            }
            true
        };
        let list = async |scope: Scope| Ok(survey(&toolboxes, &scope, &show).await);
        until_interrupted(host, &runtime, list).await
    }
}

impl Call {
    async fn run(self, host: &Host) -> Exit {
        let arguments: Map<String, Value> = serde_json::from_str(&self.arguments).map_err(|error| {
            let fix = r#"Write them like '{"path": "a.txt"}', with the single quotes."#;
            Problem::new(format!("The arguments are not a JSON object: {error}."), fix)
        })?;
        let runtime = runtime_for(host, Some(&self.server)).await?;
        let toolboxes = runtime.toolboxes().await?;
        let call = async |scope: Scope| {
            let tool = self.full_name(&toolboxes.servers.describe(&self.server, &scope).await?)?;
            match scope.run.broker.call(&scope, &tool, arguments.into()).await {
                Ok(result) => {
                    // The data is whole even where the text was cut.
                    let data = result.data.unwrap_or_default();
                    match self.json {
                        true => output::json(&host.secrets.mask(&data.to_string())),
                        false => output::answer(
                            host.secrets.mask(&crate::mcp::whole_text(&data, &scope)).trim_end(),
                        ),
                    }
                    Ok(result.failed.into())
                }
                Err(error) => {
                    output::progress(&format!("error: {error}"));
                    Ok(if matches!(error, ToolError::Refused(_) | ToolError::Blocked(_)) { 5 } else { 1 })
                }
            }
        };
        until_interrupted(host, &runtime, call).await
    }

    /// The tool may be given by the server's name for it, or by crewhand's.
    fn full_name(&self, server: &Description) -> Result<String, Problem> {
        let tools = || server.tools.iter();
        let found = tools().find(|tool| tool.own_name == self.tool);
        let found = found.or_else(|| tools().find(|tool| tool.spec.name == self.tool));
        found.map(|tool| tool.spec.name.clone()).ok_or_else(|| {
            let near = nearest(&self.tool, tools().map(|tool| &*tool.own_name));
            let near = near.map(|near| format!("Did you mean `{near}`? ")).unwrap_or_default();
            let what = format!("The MCP server `{}` offers no tool `{}`.", self.server, self.tool);
            Problem::new(what, format!("{near}`crewhand mcp list` shows its tools."))
        })
    }
}

impl Login {
    async fn run(self, host: &Host) -> Exit {
        host.refuse_under_a_run("`mcp login`")?;
        let runtime = runtime_for(host, Some(&self.server)).await?;
        let toolboxes = runtime.toolboxes().await?;
        // A browser that crewhand started would end with it, so the person opens their own.
        let show =
            |address: &str| output::progress(&format!("Open this address to log in:\n\n  {address}\n"));
        let log_in = async |scope: Scope| {
            let outcome = toolboxes.servers.login(&self.server, &scope).await?.complete(show).await;
            match &outcome {
                Ok(()) => output::answer(&format!("Logged in to `{}`.", self.server)),
                Err(problem) => output::progress(&format!("error: {problem}")),
            }
            Ok(outcome.is_err().into())
        };
        until_interrupted(host, &runtime, log_in).await
    }
}

/// crewhand with only the named server, if one is named.
async fn runtime_for(host: &Host, server: Option<&str>) -> Result<Runtime, Problem> {
    let mut loaded = host.load(&host.folder, Overrides::default()).await?;
    if let Some(server) = server {
        let servers = &mut loaded.config.settings.mcp_servers;
        servers.retain(|_, entry| entry.is_on());
        if !servers.contains_key(server) {
            let fix = match servers.keys().cloned().collect::<Vec<_>>().join(", ") {
                known if known.is_empty() => "Add it with `crewhand mcp add`.".into(),
                known => format!("The settings have: {known}."),
            };
            return Err(Problem::new(format!("No MCP server `{server}` is set up and enabled."), fix));
        }
        servers.retain(|name, _| name == server);
    }
    host.assemble(loaded)
}

/// A signal cancels what is under way, so that the servers are told and ended in good order.
async fn until_interrupted(host: &Host, runtime: &Runtime, work: impl AsyncFnOnce(Scope) -> Exit) -> Exit {
    let signals = Signals::listen();
    let guarded = async |scope: Scope| {
        let cancel = signals.interrupt.clone();
        cancel.run_until_cancelled(work(Scope { cancel: cancel.clone(), ..scope })).await
    };
    let exit = runtime.with_calls_seen_by(host, Arc::new(Progress::new(&host.secrets)), guarded).await?;
    exit.filter(|_| !signals.interrupt.is_cancelled()).unwrap_or(Ok(signals.code()))
}

/// Starts all the servers side by side. Gives 1 if a required one fails, or `accept` says no to any.
async fn survey(toolboxes: &Toolboxes, scope: &Scope, accept: &dyn Fn(&str, &Description) -> bool) -> u8 {
    let entries = toolboxes.servers.entries();
    let servers = join_all(entries.keys().map(|name| toolboxes.servers.describe(name, scope))).await;
    let mut failed = false;
    for ((name, entry), server) in entries.iter().zip(servers) {
        failed |= match server {
            Ok(server) => !accept(name, &server),
            Err(problem) => {
                output::progress(&format!("{}: {problem}", if entry.optional { "warning" } else { "error" }));
                !entry.optional
            }
        };
    }
    failed.into()
}

fn summary(name: &str, server: &Description) -> String {
    let Description { transport, protocol, version, tools } = server;
    let version = if version.is_empty() { "unknown".into() } else { one_line(version, 40) };
    let transport = format!("{transport:?}").to_lowercase();
    format!("{name}: {transport}, protocol {protocol}, version {version}, {}", count(tools.len(), "tool"))
}
