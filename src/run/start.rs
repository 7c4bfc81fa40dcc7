//! Starting a run or resuming one: all that can refuse it is checked before anything is recorded.

use super::{Crew, Halt, RunOptions, Services, baseline, branch, outcome, refuse_budget};
use crate::journal::Journal;
use crate::protocol::{
    ATTEMPT_LIMIT, Event, FORMAT_VERSION, Image, Person, Problem, ReleaseCause, Role, Run, RunResult,
    RunSpec, Scope,
};
use crate::workspace::{Workspace, protected};
use futures::future::try_join_all;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

pub struct Start {
    pub workspace: Workspace,
    /// If it holds a run already, that run is resumed.
    pub journal: Arc<Journal>,
    pub run_spec: RunSpec,
    /// Files to add to the order's pictures.
    pub pictures: Vec<PathBuf>,
    /// A further message, for a resumed run.
    pub message: Option<String>,
    pub person: Option<Arc<dyn Person>>,
    pub run_options: RunOptions,
}

impl Services {
    /// The scope of a run's top agent, or of a front end that calls tools itself.
    pub fn scope(
        &self,
        workspace: &Workspace,
        journal: &Arc<Journal>,
        role: Arc<Role>,
        person: Option<Arc<dyn Person>>,
    ) -> Scope {
        let run = Run {
            id: journal.id.clone(),
            dir: journal.dir.clone(),
            place: workspace.users_place().clone(),
            permissions: self.config.settings.permissions.clone(),
            gui: self.config.settings.gui.clone(),
            prompts: self.config.prompts.clone(),
            secrets: self.secrets.clone(),
            recorder: journal.clone(),
            person,
            broker: Arc::new(self.broker.clone()),
        };
        let top = Scope::top(Arc::new(run), role, self.env.clone(), CancellationToken::new());
        let top = Scope { place: Arc::new(workspace.place().clone()), ..top };
        match workspace.worktree().and_then(|worktree| worktree.known_view()) {
            Some(view) => view.apply(top),
            None => top,
        }
    }
}

impl Start {
    /// Records that the run starts or is resumed. An error means that nothing was recorded.
    pub async fn begin(
        self,
        services: &Services,
        interrupt: &CancellationToken,
    ) -> Result<Arc<Crew>, Problem> {
        let Self { workspace, journal, mut run_spec, pictures, message, person, run_options } = self;
        let role = services.config.roles.get(&run_spec.agent).ok_or_else(|| {
            let known = services.config.role_names();
            Problem::new(
                format!("--agent: there is no role `{}`.", run_spec.agent),
                format!("Use one of {known}."),
            )
        })?;
        refuse_masked_checks(&run_spec, &journal)?;
        check_attempts(&run_spec, &workspace)?;
        let branch = branch::plan(&workspace, run_spec.branch.as_deref(), &journal.id).await?;
        let top = services.scope(&workspace, &journal, role.clone(), person);
        [&top.place.cwd, &journal.dir].into_iter().try_for_each(|folder| check_name(folder))?;
        for path in &pictures {
            run_spec.images.push(keep_picture(&top, path)?);
        }
        let crew = Arc::new(Crew {
            services: services.clone(),
            workspace,
            journal,
            run_spec,
            run_options,
            top,
            branch,
            ready: Default::default(),
            tree: Default::default(),
            uninterruptible: Default::default(),
            worktrees: Default::default(),
            merge_queue: Default::default(),
            baseline_checks: Default::default(),
        });
        let prepared = async {
            tokio::try_join!(check_models(&crew), note_protected(&crew), services.broker.open(&crew.top))
        };
        let begun = match interrupt.run_until_cancelled(prepared).await {
            Some(Err(problem)) => Err(problem),
            _ => record_start(&crew, message),
        };
        if let Err(problem) = begun {
            services.broker.release(&crew.top, ReleaseCause::Run).await;
            return Err(problem);
        }
        Ok(crew)
    }
}

impl Crew {
    /// Lets the agents work under `supervision`, which returns why they stopped early, and concludes the run.
    pub async fn carry_out(self: &Arc<Self>, supervision: impl Future<Output = Option<Halt>>) -> RunResult {
        let crew_works = async {
            let halt = supervision.await;
            self.baseline_checks.stop();
            halt
        };
        let (halt, ()) = tokio::join!(crew_works, Box::pin(baseline::run(self)));
        let result = Box::pin(outcome::conclude(self, halt)).await;
        self.close_worktrees().await;
        result
    }
}

fn record_start(crew: &Crew, message: Option<String>) -> Result<(), Problem> {
    let run_spec = Box::new(crew.run_spec.clone());
    let run = crew.journal.id.clone();
    let first = match crew.journal.ledger(|ledger| ledger.clock) {
        0 => Event::RunStarted { version: FORMAT_VERSION, run, folder: crew.top.place.cwd.clone(), run_spec },
        _ => Event::Resumed { run_spec, message },
    };
    crew.journal
        .begin(Some(first))
        .map_err(|error| Problem::new(error.to_string(), "Free some space, or set CREWHAND_HOME."))
}

/// The journal holds a check with its secrets masked, and that text is another command.
fn refuse_masked_checks(run_spec: &RunSpec, journal: &Journal) -> Result<(), Problem> {
    let recorded = journal.ledger(|ledger| ledger.run_spec.checks.clone());
    let masked = run_spec.checks.iter().find(|check| check.contains("{{secret:") && recorded.contains(check));
    masked.map_or(Ok(()), |check| {
        Err(Problem::new(
            format!("The check `{check}` held a secret, which was not saved with the run."),
            "Give every --check again: `crewhand resume --check CMD`.",
        ))
    })
}

fn check_attempts(run_spec: &RunSpec, workspace: &Workspace) -> Result<(), Problem> {
    match run_spec.attempts.unwrap_or(1) {
        attempts if attempts > ATTEMPT_LIMIT.into() => Err(Problem::new(
            format!("{attempts} attempts are too many."),
            format!("Give up to {ATTEMPT_LIMIT}."),
        )),
        2.. if !workspace.has_git() => Err(Problem::new(
            "--attempts needs a worktree for each attempt, and this folder is in no git repository.",
            "Run `git init`, or drop --attempts.",
        )),
        _ => Ok(()),
    }
}

/// A journal is JSON, which holds only text.
fn check_name(folder: &Path) -> Result<(), Problem> {
    let Some(culprit) = folder.ancestors().take_while(|path| path.to_str().is_none()).last() else {
        return Ok(());
    };
    let what = format!("The name of {} is not UTF-8, so a run cannot be recorded.", culprit.display());
    Err(Problem::new(what, "Rename that folder."))
}

fn keep_picture(scope: &Scope, path: &Path) -> Result<Image, Problem> {
    crate::tools::picture(scope, path).map_err(|error| {
        Problem::new(format!("--image {}: {error}.", path.display()), "Give a PNG, JPEG, GIF or WebP file.")
    })
}

/// Every model that the run may need must exist, and be able to do what the order asks of it.
async fn check_models(crew: &Crew) -> Result<(), Problem> {
    let workers = crew.workers().filter(|_| crew.top.role.has("dispatch"));
    let roles: Vec<&Arc<Role>> =
        workers.chain([&crew.top.role]).filter(|role| role.outside.is_none()).collect();
    refuse_budget(&crew.top.role, crew.has_budget())?;
    for role in crew.services.config.roles.values().filter(|_| crew.top.role.has("dispatch")) {
        if let Err(problem) = refuse_budget(role, crew.has_budget()) {
            crew.top.note(format!("{} So it is given no subtask.", problem.what));
        }
    }
    let settings = &crew.services.config.settings;
    let mut entries: BTreeSet<&str> =
        roles.iter().flat_map(|role| [&role.model, settings.summarizer(role)]).collect();
    entries.extend(
        settings.attempt_models.iter().filter(|_| crew.run_spec.attempts > Some(1)).map(String::as_str),
    );
    let roles = &roles;
    let check = |entry| async move {
        let facts = crew.services.gateway.describe(entry, &crew.top).await?;
        let sees_task = roles.iter().any(|role| role.model == entry);
        if sees_task && !crew.run_spec.images.is_empty() && facts.vision == Some(false) {
            let what = format!("--image was given, but the model {} has no vision.", facts.label);
            return Err(Problem::new(
                what,
                "Pick a model that takes pictures with --model, or drop --image.",
            ));
        }
        if crew.run_spec.max_cost.is_some() && !facts.priced {
            let what =
                format!("--max-cost cannot be kept, as the cost of the model {} is not known.", facts.label);
            return Err(Problem::new(what, "Give the model a `price` in the settings, or use --max-tokens."));
        }
        Ok(())
    };
    try_join_all(entries.into_iter().map(check)).await.map(drop)
}

async fn note_protected(crew: &Crew) -> Result<(), Problem> {
    for glob in &crew.run_spec.protect {
        if !crew.journal.ledger(|ledger| ledger.protected.contains_key(glob)) {
            let files = tokio::task::block_in_place(|| protected(&crew.top.place, glob))?;
            if files.is_empty() {
                crew.top.note(format!("--protect {glob} covers no file yet."));
            }
            crew.top.log(Event::Protected { glob: glob.clone(), files });
        }
    }
    Ok(())
}
