//! The flags that several commands share.

use crate::protocol::{DesktopChoice, Effort, Mode, Overrides, Problem, RunSpec};
use crate::runtime::Flags;
use crate::sys::text::duration;
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "On any command")]
pub struct Globals {
    /// Work as if started in this folder
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub folder: Option<PathBuf>,
    /// Settings to use in place of the project's crewhand.yaml
    #[arg(long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// Trust this project's settings, servers, scripts and roles for this command
    #[arg(long, global = true)]
    pub trust: bool,
    /// An entry of `models`, or else the name of the default model
    #[arg(long, value_name = "NAME", global = true)]
    pub model: Option<String>,
    /// The endpoint of the default model
    #[arg(long, value_name = "URL", global = true)]
    pub base_url: Option<String>,
    /// How much every model reasons
    #[arg(long, value_name = "LEVEL", global = true, ignore_case = true)]
    pub effort: Option<Effort>,
    /// Never ask: refuse whatever needs an answer
    #[arg(long, global = true)]
    pub no_input: bool,
    /// What agents may do without asking [default: ask]
    #[arg(long, value_name = "MODE", global = true, ignore_case = true)]
    pub permissions: Option<Mode>,
    /// Where applications are operated [default: current if there is a display, else private]
    #[arg(long, global = true, ignore_case = true)]
    pub desktop: Option<DesktopChoice>,
    /// An application that agents may use on your desktop (repeatable)
    #[arg(long = "allow-app", value_name = "NAME", global = true)]
    pub allow_apps: Vec<String>,
    /// Log what crewhand does; twice for its libraries too. RUST_LOG overrides it
    #[arg(short, long, action = clap::ArgAction::Count, global = true)]
    pub verbose: u8,
}

impl Globals {
    /// With a `--config` path made absolute, so call it in the working folder.
    pub fn flags(&self) -> Flags {
        let overrides = Overrides {
            config: self.config.as_ref().map(|path| std::path::absolute(path).unwrap_or(path.clone())),
            model: self.model.clone(),
            base_url: self.base_url.clone(),
            effort: self.effort,
            permissions: self.permissions,
            desktop: self.desktop,
            allow_apps: self.allow_apps.clone(),
            ..Overrides::default()
        };
        Flags { overrides, trust: self.trust, no_input: self.no_input }
    }
}

// The flags of `run` and `resume`. As a doc comment, this would replace their summaries.
#[derive(clap::Args)]
pub struct RunFlags {
    /// The role that is given the task; `coder` skips the planner [default: planner]
    #[arg(long, value_name = "ROLE")]
    pub agent: Option<String>,
    /// A command that must exit 0 when the crew has finished (repeatable)
    #[arg(long = "check", value_name = "CMD", value_parser = not_blank)]
    pub checks: Vec<String>,
    /// Exit 1 if the run succeeds but is not verified
    #[arg(long)]
    pub require_verified: bool,
    /// Do not run the checks before the work
    #[arg(long)]
    pub no_baseline: bool,
    /// Fail the run if such a file changes (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = not_blank)]
    pub protect: Vec<String>,
    /// A picture that every agent is shown (repeatable)
    #[arg(long = "image", value_name = "FILE")]
    pub images: Vec<PathBuf>,
    /// Show each plan for approval before any subtask starts
    #[arg(long)]
    pub plan: bool,
    /// Print events as JSON Lines; the last is the result
    #[arg(long)]
    pub json: bool,
    /// Also write the result to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Answer with JSON that fits this JSON Schema
    #[arg(long, value_name = "FILE")]
    pub output_schema: Option<PathBuf>,
    /// Also commit a success to this new branch; HEAD and the index stay as they are
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    pub branch: Option<String>,
    /// Subtasks at once [default: 4]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Independent tries at the whole task, at once; checks sift them, and a tester picks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=i64::from(crate::protocol::ATTEMPT_LIMIT)))]
    pub attempts: Option<u8>,
    /// Model replies for each agent [default: until it has gone 100 without progress]
    #[arg(long, value_name = "N")]
    pub max_steps: Option<NonZeroU32>,
    /// Tokens in and out for the run
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<NonZeroU64>,
    /// US dollars for the run
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub max_cost: Option<f64>,
    /// Time for the run, like 30m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Wait this long for a model that is down or out of quota, like 8h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub wait_for_model: Option<Duration>,
    /// Keep the model's replies, and reuse them for identical requests
    #[arg(long)]
    pub cache: bool,
}

impl RunFlags {
    /// `earlier` with whatever was given now.
    pub fn over(&self, earlier: RunSpec) -> RunSpec {
        let wait_for_model = self.wait_for_model.or(earlier.overrides.wait_for_model);
        let cache = self.cache || earlier.overrides.cache;
        RunSpec {
            agent: self.agent.clone().unwrap_or(earlier.agent),
            approve_plans: self.plan || earlier.approve_plans,
            checks: given_or(&self.checks, earlier.checks),
            require_verified: self.require_verified || earlier.require_verified,
            no_baseline: self.no_baseline || earlier.no_baseline,
            protect: given_or(&self.protect, earlier.protect),
            branch: self.branch.clone().or(earlier.branch),
            jobs: self.jobs.map(Into::into).or(earlier.jobs),
            attempts: self.attempts.map(Into::into).or(earlier.attempts),
            max_steps: self.max_steps.map(Into::into).or(earlier.max_steps),
            max_tokens: self.max_tokens.map(Into::into).or(earlier.max_tokens),
            max_cost: self.max_cost.or(earlier.max_cost),
            timeout: self.timeout.or(earlier.timeout),
            overrides: Overrides { wait_for_model, cache, ..earlier.overrides },
            ..earlier
        }
    }
}

fn given_or(given: &[String], earlier: Vec<String>) -> Vec<String> {
    if given.is_empty() { earlier } else { given.into() }
}

/// An unset variable in a script must not turn into a check that always passes.
pub fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.into()) }
}

pub fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse().ok();
    amount
        .filter(|amount: &f64| amount.is_finite() && *amount > 0.0)
        .ok_or("give an amount above 0, like 2.50")
}

/// Makes sure that a file can be written later, when much work may hang on it.
pub fn need_writable(what: &str, path: &Path) -> Result<(), Problem> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let tried = match path.exists() {
        true => std::fs::File::options().append(true).open(path),
        false => std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)),
    };
    tried.map(drop).map_err(|error| {
        Problem::new(format!("Cannot write {what} {}: {error}.", path.display()), "Name another file.")
    })
}
