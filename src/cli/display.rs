//! A run on standard error: its totals and a live line for each agent on a terminal, plain lines in a log, and a
//! short report at the end.

use super::output;
use super::overview::{Overview, State as SubtaskState, fitted};
use crate::journal::{Ledger, Observer};
use crate::protocol::{Dispatch, Entry, Event, HookDecision, LiveUpdate, RunResult, Status, TOP, Usage};
use crate::sys::lock;
use crate::sys::text::{count, inert, one_line, tail};
use console::{Style, style};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const FILES_SHOWN: usize = 20;

/// The most agents that have a live line. The totals count the rest.
const AGENTS_SHOWN: usize = 12;

/// With more subtasks than this, a log gets the totals as each ends, and the report only counts those that succeeded.
const FEW_SUBTASKS: usize = 8;

pub struct Display {
    json: bool,
    started: Instant,
    /// `None` in a log.
    live: Option<MultiProgress>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each working agent's line, and the end of the text that it is streaming.
    lines: HashMap<String, (ProgressBar, String)>,
    /// The lines below those.
    overview: Option<ProgressBar>,
    /// What waits while a question is on the screen.
    held: Option<Vec<String>>,
}

impl Display {
    pub fn new(json: bool) -> Arc<Self> {
        // JSON on the same terminal would tear the live lines.
        let live = Some(MultiProgress::with_draw_target(output::bars()))
            .filter(|live| !(live.is_hidden() || json && std::io::stdout().is_terminal()));
        Arc::new(Self { json, started: Instant::now(), live, state: Mutex::default() })
    }

    /// Stands back while a question is asked.
    pub fn pause(&self, paused: bool) {
        let mut state = lock(&self.state);
        if let Some(live) = &self.live {
            drop(live.clear());
            live.set_draw_target(if paused { ProgressDrawTarget::hidden() } else { output::bars() });
        }
        for line in std::mem::replace(&mut state.held, paused.then(Vec::new)).unwrap_or_default() {
            self.print(&mut state, line);
        }
    }

    fn print(&self, state: &mut State, line: String) {
        match (&mut state.held, &self.live) {
            (Some(held), _) => held.push(line),
            (None, Some(live)) => live.suspend(|| output::styled(&line)),
            (None, None) => output::styled(&line),
        }
    }

    fn set_doing(&self, state: &mut State, agent: &str, ledger: &Ledger, doing: &str) {
        let Some(live) = &self.live else { return };
        if state.lines.len() >= AGENTS_SHOWN && agent != TOP && !state.lines.contains_key(agent) {
            return;
        }
        let place = state.lines.len();
        let (line, streamed) = state.lines.entry(agent.into()).or_insert_with(|| {
            let look = ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold} {wide_msg:.dim}");
            let line = live.insert(
                place,
                ProgressBar::new_spinner().with_style(look.unwrap_or(ProgressStyle::default_spinner())),
            );
            line.enable_steady_tick(Duration::from_millis(100));
            (line, String::new())
        });
        streamed.clear();
        line.set_prefix(format!(
            "{} · step {}",
            ledger.name(agent),
            ledger.agents.get(agent).map_or(0, |agent| agent.steps)
        ));
        line.set_message(short(doing, 300));
    }

    fn update_overview(&self, state: &mut State, event: &Event, ledger: &Ledger) {
        if ledger.result.is_some() || !Overview::is_changed_by(event) {
            return;
        }
        let Some(live) = &self.live else {
            if matches!(event, Event::AgentEnded { agent, .. } if agent != TOP)
                && ledger.subtasks().count() > FEW_SUBTASKS
            {
                let name = style(format!("[{}]", ledger.name(TOP))).for_stderr().bold();
                self.print(state, format!("{name} {}", Overview::of(ledger, 0).totals()));
            }
            return;
        };
        let lines =
            Overview::of(ledger, 0).lines(&[SubtaskState::Failed, SubtaskState::Blocked], output::width());
        let bar = state.overview.get_or_insert_with(|| {
            let look = ProgressStyle::with_template("{msg}").unwrap_or(ProgressStyle::default_spinner());
            live.add(ProgressBar::new_spinner().with_style(look))
        });
        bar.set_message(lines.join("\n"));
    }
}

impl Observer for Display {
    fn event(&self, entry: &Entry, line: &str, ledger: &Ledger) {
        if self.json {
            output::json(line);
        }
        let state = &mut *lock(&self.state);
        match &entry.event {
            Event::AgentStarted { agent, .. } | Event::CallEnded { agent, .. } => {
                self.set_doing(state, agent, ledger, "thinking")
            }
            Event::CallStarted { agent, tool, headline, .. } => {
                self.set_doing(state, agent, ledger, &format!("{tool} {headline}"))
            }
            Event::Dispatched { .. } => self.set_doing(state, TOP, ledger, "waiting for the crew"),
            Event::AgentEnded { agent, .. } => {
                state.lines.remove(agent.as_str()).into_iter().for_each(|(line, _)| line.finish_and_clear())
            }
            Event::Result(result) => {
                state.lines.drain().for_each(|(_, (line, _))| line.finish_and_clear());
                state.overview.take().iter().for_each(ProgressBar::finish_and_clear);
                for line in state.held.take().unwrap_or_default() {
                    self.print(state, line);
                }
                // Standard output carries the summary too, but in a log it may go elsewhere.
                let why = result.status != Status::Success && (self.json || !std::io::stdout().is_terminal());
                self.print(state, format!("\n{}", report(result, ledger, self.started.elapsed(), why)));
            }
            _ => {}
        }
        if let Some((agent, text, look)) = describe(&entry.event, ledger) {
            let name = style(format!("[{}]", ledger.name(agent))).for_stderr().bold();
            self.print(state, format!("{name} {}", look.for_stderr().apply_to(inert(&text))));
        }
        self.update_overview(state, &entry.event, ledger);
    }

    fn live(&self, agent: &str, live: LiveUpdate<'_>) {
        let mut state = lock(&self.state);
        let Some((line, streamed)) = state.lines.get_mut(agent) else { return };
        *streamed = live.after(streamed, 400);
        let last = streamed.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        line.set_message(short(&tail(&console::strip_ansi_codes(last), 120), 300));
    }
}

fn short(text: &str, bytes: usize) -> String {
    inert(&one_line(text, bytes)).into()
}

/// The line that an event gets, with its agent's name and no colour.
pub fn plain_line(event: &Event, ledger: &Ledger) -> Option<String> {
    describe(event, ledger).map(|(agent, text, _)| format!("[{}] {text}", ledger.name(agent)))
}

/// The line that an event gets, if any: whose it is, what it says and how it looks.
pub fn describe<'a>(event: &'a Event, ledger: &Ledger) -> Option<(&'a str, String, Style)> {
    let plain = Style::new();
    let bad = Style::new().yellow();
    Some(match event {
        Event::Resumed { .. } => (TOP, "resumed".into(), plain),
        Event::Dispatched { plan: Dispatch { subtasks, .. }, .. } if !subtasks.is_empty() => {
            let ids: Vec<String> =
                subtasks.iter().map(|subtask| format!("{} ({})", subtask.id, subtask.role)).collect();
            (TOP, format!("dispatch {}", fitted(&ids, 400)), plain.cyan())
        }
        Event::AgentStarted { agent, .. } => {
            (agent, format!("starts: {}", one_line(&ledger.subtask(agent)?.brief, 120)), plain.cyan())
        }
        Event::CallStarted { agent, tool, headline, .. } => {
            (agent, format!("{tool} {}", one_line(headline, 160)), plain)
        }
        // What stood in the way of a finish has a line of its own.
        Event::CallEnded { agent, tool, output, .. } if output.failed && tool != "finish" => {
            (agent, format!("{} failed: {}", one_line(tool, 64), one_line(&output.text, 240)), bad)
        }
        Event::Checked { agent, check } => {
            let look = if check.exit_code == 0 { plain.green() } else { plain.red() };
            (agent, format!("check `{}` exited {}", one_line(&check.command, 160), check.exit_code), look)
        }
        Event::CheckedBefore { check } => {
            let command = one_line(&check.command, 160);
            (TOP, format!("before the work, check `{command}` exited {}", check.exit_code), plain.dim())
        }
        Event::TestsCompared { dispute: Some(dispute), .. } => (TOP, one_line(&dispute.why, 600), bad),
        Event::Merged { agent, tests: Some(tests), .. } => {
            (agent, format!("merged; {} passed and {} failed", tests.passed, tests.failed), plain)
        }
        Event::Merged { agent, conflicts, .. } if conflicts.is_empty() => (agent, "merged".into(), plain),
        Event::Merged { agent, conflicts, .. } => {
            (agent, format!("conflict in {}", one_line(&conflicts.join(", "), 200)), bad)
        }
        Event::HookRan { agent, hook } if hook.decision >= HookDecision::Block => {
            (agent, one_line(&hook.describe().replacen('\n', ": ", 1), 400), bad)
        }
        Event::OutputRejected { agent, why } => (agent, one_line(why, 400), bad),
        Event::Compacted { agent, .. } => (agent, "compacted its history".into(), plain.dim()),
        Event::AgentCrashed { agent, cause } => {
            (agent, format!("crashed: {}", one_line(cause, 300)), plain.red())
        }
        Event::SaidTo { agent, .. } => (agent, "gets your message at its next step".into(), plain.dim()),
        Event::StopAsked { agent } => (agent, "is being stopped by the user".into(), plain.dim()),
        Event::AgentEnded { agent, ending } if agent != TOP => {
            let is_unread = ledger.agents.get(agent).is_some_and(|it| it.missed_a_message());
            let unread = if is_unread { " (it never read its last message)" } else { "" };
            (
                agent,
                format!("{}{unread}: {}", ending.status, one_line(&ending.summary, 160)),
                look_of(ending.status),
            )
        }
        Event::Warning { text } => (TOP, format!("warning: {}", one_line(text, 2_000)), bad),
        Event::Note { agent, text } => (agent, one_line(text, 2_000), plain.dim()),
        _ => return None,
    })
}

fn look_of(status: Status) -> Style {
    match status {
        Status::Success => Style::new().green(),
        Status::Cancelled | Status::Skipped => Style::new().yellow(),
        _ => Style::new().red(),
    }
}

/// What was done, files changed, checks, tokens and time. `why` adds the summary.
pub fn report(result: &RunResult, ledger: &Ledger, time: Duration, why: bool) -> String {
    let verdict = match (result.status, result.verified) {
        (Status::Success, true) if result.checks.is_empty() => "success, verified by a tester".into(),
        (Status::Success, true) => "success, verified".into(),
        (Status::Success, false) if ledger.acted => "success, but not verified".into(),
        (Status::Success, false) => "success, not verified".into(),
        (status, _) => status.to_string(),
    };
    let mut rows = Vec::from_iter(why.then(|| ("why", one_line(&result.summary, 1_000))));
    // The summary of a run that did not succeed says why already.
    if result.status == Status::Success {
        rows.extend(result.unverified.iter().map(|reason| ("why not", reason.clone())));
    }
    let overview = Overview::of(ledger, 0);
    let are_many = result.subtasks.len() > FEW_SUBTASKS;
    let counts = overview.counts().into_iter().map(|(_, count)| count).chain(overview.tests());
    rows.extend(are_many.then(|| ("subtasks", counts.collect::<Vec<_>>().join(" · "))));
    let is_counted =
        |status| are_many && matches!(status, Status::Success | Status::Pending | Status::Skipped);
    for subtask in result.subtasks.iter().filter(|subtask| !is_counted(subtask.status)) {
        rows.push(("subtask", format!("{} ({}): {}", subtask.id, subtask.role, subtask.status)));
    }
    let changed = match &result.changed_files[..] {
        [] => "no files".into(),
        files if files.len() <= FILES_SHOWN => files.join(", "),
        files => format!("{}, and {} more", files[..FILES_SHOWN].join(", "), files.len() - FILES_SHOWN),
    };
    rows.push(("changed", changed));
    rows.extend(result.branch.iter().map(|branch| ("branch", branch.name.clone())));
    for check in &result.checks {
        rows.push(("check", check.describe()));
    }
    rows.extend(result.warnings.iter().map(|warning| ("warning", warning.clone())));
    rows.push(("used", format!("{}, {:.1} s", usage(&result.usage), time.as_secs_f64())));
    let next = if result.status == Status::Success { "show" } else { "resume" };
    rows.push(("next", format!("crewhand {next} {}", result.run)));
    let row = |(name, text): &(&str, String)| {
        format!("\n  {} {}", style(format!("{name:8}")).for_stderr().dim(), short(text, 2_000))
    };
    let failed = overview.ids(&[SubtaskState::Failed, SubtaskState::Blocked]);
    let failed = (!failed.is_empty()).then(|| format!(" · did not succeed: {}", fitted(&failed, 120)));
    format!(
        "{}{}{}",
        look_of(result.status).bold().for_stderr().apply_to(verdict),
        failed.map(|failed| style(failed).for_stderr().red().to_string()).unwrap_or_default(),
        rows.iter().map(row).collect::<String>()
    )
}

pub fn usage(usage: &Usage) -> String {
    let share = usage.cached_tokens.saturating_mul(100) / usage.input_tokens.max(1);
    let cached = if usage.cached_tokens > 0 { format!(" ({share}% cached)") } else { String::new() };
    let cost = usage.cost.map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
    let calls = count(usage.model_calls, "model call");
    format!("{calls}, {} tokens in{cached}, {} out{cost}", usage.input_tokens, usage.output_tokens)
}
