//! `crewhand doctor`: tries all that a run would use, side by side, and gives the fix for what fails.

mod finding;
mod machine;
mod services;
mod settings;
mod worktree;

use super::signals::Signals;
use super::{Exit, output};
use crate::broker::Toolboxes;
use crate::config::Origins;
use crate::journal::{Ledger, Observer};
use crate::protocol::{Entry, Event, FORMAT_VERSION, Overrides, Problem, Scope, Toolbox};
use crate::runtime::{Host, Runtime};
use crate::sys::lock;
use crate::sys::text::count;
use crate::tools::scripts::Scripts;
use finding::{Finding, Status};
use futures::{FutureExt, StreamExt, stream::FuturesOrdered};
use serde_json::json;
use std::sync::{Arc, Mutex};

#[derive(clap::Args)]
#[command(
    after_help = "Each model is sent one short request, each MCP server is started, and a worktree is made and \
given its `setup`. The exit code is 1 if something that a run needs is broken.

Examples:
  crewhand doctor
  crewhand doctor --json --config ci.yaml"
)]
pub struct Doctor {
    /// Print the findings as one JSON object
    #[arg(long)]
    json: bool,
}

/// Shows each finding as it comes, unless JSON is wanted.
struct Report<'a> {
    host: &'a Host,
    json: bool,
    findings: Vec<Finding>,
    origins: Origins,
}

/// Keeps warnings, which become findings, off the terminal.
#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Doctor {
    pub async fn run(self, host: &Host) -> Exit {
        let signals = Signals::listen();
        host.secrets.add_from(&host.env);
        let mut report = Report { host, json: self.json, findings: Vec::new(), origins: Origins::new() };
        if let Err(problem) = report.examine(&signals).await {
            report.add([Finding::failed("settings", problem), machine::git(host, None).await]);
            report.add([Finding::off("rest", "Nothing else can be checked until the settings load.")]);
        }
        Ok(if signals.interrupt.is_cancelled() { signals.code() } else { report.close() })
    }
}

impl Report<'_> {
    async fn examine(&mut self, signals: &Signals) -> Result<(), Problem> {
        let host = self.host;
        let mut loaded = host.load_quietly(&host.folder, Overrides::default()).await?;
        self.origins = settings::origins(&loaded.config, &loaded.overrides, &host.env);
        let flawed = services::take_flawed_servers(&mut loaded.config);
        let runtime = host.assemble(loaded)?;
        let toolboxes = runtime.toolboxes().await?;
        self.add(settings::findings(&runtime.services.config, &self.origins, &host.home));

        let warnings = Arc::new(Warnings::default());
        let work = async |scope: Scope| {
            let scope = Scope { cancel: signals.interrupt.clone(), ..scope };
            signals
                .interrupt
                .run_until_cancelled(self.try_out(&runtime, &toolboxes, &scope, &warnings))
                .await;
        };
        runtime.with_calls_seen_by(host, warnings.clone(), work).await?;
        self.add(flawed);
        Ok(())
    }

    async fn try_out(
        &mut self,
        runtime: &Runtime,
        toolboxes: &Toolboxes,
        scope: &Scope,
        warnings: &Warnings,
    ) {
        let host = self.host;
        let scripts = Scripts::new(&runtime.services.config.files);
        let fix = "Correct the script, or remove it.";
        let opened = [scripts.open(scope).await, crate::desktop::session::stop_key(&scope.run.gui).map(drop)];
        self.add(
            opened.into_iter().filter_map(Result::err).map(|problem| Finding::failed("settings", problem)),
        );
        let skipped = std::mem::take(&mut *lock(&warnings.0));
        self.add(skipped.into_iter().map(|what| Finding::warning("scripts", Problem::new(what, fix))));

        // What is quick comes first, so that it is on the screen while the rest is waited for.
        let mut checks = FuturesOrdered::from_iter([
            machine::git(host, Some(&runtime.workspace)).boxed_local(),
            machine::shell(host).boxed_local(),
            async { machine::sandbox() }.boxed_local(),
            machine::desktop(toolboxes, scope).boxed_local(),
            machine::browser(toolboxes, scope).boxed_local(),
            machine::ocr(host, &scope.run.gui).boxed_local(),
        ]);
        let entries = services::entries(runtime);
        checks.extend(entries.into_iter().map(|entry| services::model(runtime, entry, scope).boxed_local()));
        checks.extend(
            toolboxes
                .servers
                .entries()
                .keys()
                .map(|name| services::server(toolboxes, name, scope).boxed_local()),
        );
        checks.push_back(worktree::finding(runtime, scope).boxed_local());
        while let Some(finding) = checks.next().await {
            self.add([finding]);
        }
    }

    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            let finding = finding.masked(&self.host.secrets);
            if !self.json {
                output::styled_answer(&finding.lines());
            }
            self.findings.push(finding);
        }
    }

    /// Gives the exit code.
    fn close(self) -> u8 {
        let tally = |status| self.findings.iter().filter(|finding| finding.status == status).count();
        let failed = tally(Status::Failed);
        let warnings = count(tally(Status::Warning), "warning");
        if self.json {
            let checks = &self.findings;
            let settings = &self.origins;
            let all =
                json!({"version": FORMAT_VERSION, "ok": failed == 0, "checks": checks, "settings": settings});
            output::json(&all.to_string());
        } else if failed == 0 {
            output::answer(&format!("\nReady, with {warnings}. Try: crewhand run \"Explain this project\""));
        } else {
            output::answer(&format!("\n{} failed, with {warnings}.", count(failed, "check")));
        }
        (failed > 0).into()
    }
}

impl Observer for Warnings {
    fn event(&self, entry: &Entry, _: &str, _: &Ledger) {
        if let Event::Warning { text } = &entry.event {
            lock(&self.0).push(text.clone());
        }
    }
}
