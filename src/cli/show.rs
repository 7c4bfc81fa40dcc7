//! `crewhand show`: a run's audit log, its events or its patch.

use super::log_filter::LogFilter;
use super::{Exit, display, output};
use crate::export::atif;
use crate::journal::{Ledger, store};
use crate::protocol::{AgentId, CallId, Entry, Event, Problem, TOP};
use crate::runtime::Host;
use crate::serve::page;
use crate::sys::recall_from_fingerprints;
use crate::sys::text::{clip, one_line, tail};
use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand show --diff > change.patch")]
pub struct Show {
    /// The run's id, or a part of it [default: this folder's latest]
    run: Option<String>,
    /// Print the run's changes as a patch
    #[arg(long, conflicts_with = "json")]
    diff: bool,
    /// Print the run's events as JSON Lines
    #[arg(long)]
    json: bool,
    /// Print what the run did in applications, as a flow for `gui replay`
    #[arg(long, conflicts_with_all = ["diff", "json"])]
    flow: bool,
    /// Print the run as one web page that needs no server
    #[arg(long, conflicts_with_all = ["diff", "json", "flow"])]
    html: bool,
    /// Print the run as a trajectory in ATIF, the format that benchmarks take
    #[arg(long, conflicts_with_all = ["diff", "json", "flow", "html"])]
    atif: bool,
    #[command(flatten)]
    filter: LogFilter,
}

impl Show {
    pub async fn run(self, host: &Host) -> Exit {
        let dir = host.find_run(self.run.as_deref())?;
        if self.diff {
            diff(host, &dir).await?;
        } else if self.flow {
            output::answer(crate::flows::run_steps::of_run(&dir)?.trim_end());
        } else if self.html {
            let patch = learn_secrets(host, &dir).await;
            output::bytes(page::export(&dir, patch, &host.secrets)?.as_bytes());
        } else if self.atif {
            drop(learn_secrets(host, &dir).await);
            output::json(&atif::trajectory(&dir, &host.secrets)?.to_string());
        } else if self.json {
            store::read(&dir, |entry| output::json(&serde_json::to_string(entry).unwrap_or_default()))?;
        } else if self.filter.is_set() {
            picked_entries(&dir, &self.filter)?;
        } else {
            audit(&dir)?;
        }
        Ok(0)
    }
}

/// The patch of the run in `dir`, with its secrets masked.
pub async fn patch(host: &Host, dir: &Path) -> Result<Vec<u8>, Problem> {
    let mut patch = learn_patch(host, dir).await?;
    Ok(host.secrets.mask_stream(&mut patch, true))
}

/// For an export: learns the secrets in the run's patch and in the environment, and gives the patch masked.
async fn learn_secrets(host: &Host, dir: &Path) -> Result<Vec<u8>, Problem> {
    host.secrets.add_from(&host.env);
    patch(host, dir).await
}

/// The patch as it is. The host then knows the secrets in it.
async fn learn_patch(host: &Host, dir: &Path) -> Result<Vec<u8>, Problem> {
    let ledger = store::ledger(dir)?;
    let patch = make_patch(host, &store::id_of(dir), &ledger).await?;
    let is_recalled = recall_from_fingerprints(&host.secrets, &patch, dir) && ledger.result.is_some();
    if !is_recalled && !patch.is_empty() {
        host.secrets.discover(&host.env, &host.workspace(&ledger.folder).await?.place().root);
    }
    Ok(patch)
}

async fn make_patch(host: &Host, run: &str, ledger: &Ledger) -> Result<Vec<u8>, Problem> {
    let Some(baseline) = &ledger.baseline else { return Ok(Vec::new()) };
    let workspace = host.workspace(&ledger.folder).await?;
    let patch = async {
        match &ledger.outcome {
            Some(outcome) => workspace.patch(baseline, outcome).await,
            None if ledger.tree.is_some() => {
                let measure = workspace.measure(run, baseline).await?;
                workspace.patch(&measure.baseline, &measure.outcome).await
            }
            None => workspace.patch(baseline, &workspace.snapshot(workspace.place()).await?).await,
        }
    };
    patch.await.map_err(|error| {
        Problem::new(format!("No patch can be made. {error}"), "`crewhand show` lists the run's calls.")
    })
}

async fn diff(host: &Host, dir: &Path) -> Result<(), Problem> {
    let mut patch = learn_patch(host, dir).await?;
    let names = host.secrets.names_in(&patch);
    if !names.is_empty() {
        output::progress(&format!(
            "warning: The patch holds a secret: {}. It is masked here, so this copy does not give the same files.",
            names.join(", ")
        ));
    }
    let patch = host.secrets.mask_stream(&mut patch, true);
    if std::io::stdout().is_terminal() {
        output::answer(String::from_utf8_lossy(&patch).trim_end())
    } else {
        output::bytes(&patch)
    }
    Ok(())
}

fn audit(dir: &Path) -> Result<(), Problem> {
    let mut ledger = Ledger::default();
    store::read(dir, |entry| {
        ledger.apply(entry);
        let time = Duration::from_millis(entry.at.saturating_sub(ledger.started_at));
        // An MCP server's log has no task, and no list of what its clients changed.
        if let Event::Result(result) = &entry.event
            && !ledger.run_spec.task.is_empty()
        {
            let report = display::report(result, &ledger, time, false);
            output::answer(&format!("\n{}\n\n{}\n", console::strip_ansi_codes(&report), result.summary));
        } else if let Some((agent, text)) = line(entry, &ledger) {
            output::answer(&stamped(entry, &ledger, agent, &text));
        }
    })?;
    if ledger.result.is_none() {
        output::answer(if store::is_running(dir) {
            "\nStill running."
        } else {
            "\nCut off before its end. `crewhand resume` goes on with it."
        });
    }
    Ok(())
}

/// A call's result comes with the line of its start, which has its number.
fn picked_entries(dir: &Path, filter: &LogFilter) -> Result<(), Problem> {
    let mut ledger = Ledger::default();
    let mut starts: HashMap<(AgentId, CallId), String> = HashMap::new();
    let mut has_match = false;
    store::read(dir, |entry| {
        ledger.apply(entry);
        let Some((agent, text)) = line(entry, &ledger) else { return };
        let picked = filter.select(&entry.event, agent, text.clone());
        let start = match &entry.event {
            Event::CallStarted { call, .. } if picked.is_none() => {
                starts.insert((agent.into(), call.clone()), stamped(entry, &ledger, agent, &text))
            }
            Event::CallEnded { call, .. } => starts.remove(&(agent.into(), call.clone())),
            _ => None,
        };
        if let Some(text) = picked {
            has_match = true;
            start.iter().for_each(|start| output::answer(start));
            output::answer(&stamped(entry, &ledger, agent, &text));
        }
    })?;
    filter.require_subtask(&ledger)?;
    if !has_match {
        output::progress("No entry matches.");
    }
    Ok(())
}

fn stamped(entry: &Entry, ledger: &Ledger, agent: &str, text: &str) -> String {
    let time = Duration::from_millis(entry.at.saturating_sub(ledger.started_at));
    // Indented, so that no text of a model or a tool can pass for a line of the log.
    let text = text.trim_end().replace('\n', "\n            | ");
    format!("{:>7.1} s [{}] {text}", time.as_secs_f64(), ledger.name(agent))
}

fn line<'a>(entry: &'a Entry, ledger: &Ledger) -> Option<(&'a str, String)> {
    let excerpt = |text: &str| {
        if text.len() > 600 { format!("{}\n{}", clip(text, 300), tail(text, 300)) } else { text.into() }
    };
    Some(match &entry.event {
        Event::RunStarted { run, folder, run_spec, .. } => {
            (TOP, format!("run {run} in {}\n{}", folder.display(), run_spec.task))
        }
        Event::Resumed { message, .. } => {
            (TOP, format!("resumed\n{}", message.as_deref().unwrap_or_default()))
        }
        Event::AgentStarted { agent, role, .. } => {
            (agent, format!("starts as {role}\n{}", ledger.subtask(agent)?.brief))
        }
        Event::Replied { agent, reply } if !reply.text.trim().is_empty() => {
            (agent, format!("says\n{}", excerpt(reply.text.trim())))
        }
        Event::CallStarted { agent, tool, headline, allowed_by, .. } => {
            (agent, format!("#{} {tool} {headline}\nallowed by {allowed_by}", ledger.calls))
        }
        Event::CallRefused { agent, tool, headline, why, .. } => {
            (agent, format!("refused: {tool} {headline}\n{why}"))
        }
        Event::CallEnded { agent, tool, output, .. } => {
            let how = if output.failed { "failed" } else { "gave" };
            (agent, format!("{} {how}\n{}", one_line(tool, 64), excerpt(&output.text)))
        }
        Event::Checked { agent, check } => (
            agent,
            format!("check `{}` exited {}\n{}", check.command, check.exit_code, excerpt(&check.output)),
        ),
        Event::HookRan { agent, hook } => (agent, excerpt(&hook.describe())),
        Event::AgentEnded { agent, ending } if agent != TOP => {
            (agent, format!("{}\n{}", ending.status, ending.summary))
        }
        Event::Said { text } => (TOP, format!("is told by the user\n{text}")),
        Event::SaidTo { agent, text } => (agent, format!("is told by the user\n{text}")),
        Event::Rewound { call, .. } => (TOP, format!("undone back to before #{call}")),
        Event::Redone => (TOP, "the last undo was taken back".into()),
        Event::Undone => (TOP, "undone".into()),
        event => display::describe(event, ledger).map(|(agent, text, _)| (agent, text))?,
    })
}
