//! What a process knows before it has read any settings, and putting a [`Runtime`] together from them.

use super::Runtime;
use crate::actors::broker::Broker;
use crate::actors::gateway;
use crate::broker::{HookRunner, Hooks, RunCheckpoints, Toolboxes};
use crate::config::{Config, Home, trust::Project};
use crate::desktop::Desktops;
use crate::desktop::registry::StartActor;
use crate::journal::store;
use crate::mcp::Servers;
use crate::model::{Login, ModelSettings};
use crate::policy::PermissionChecker;
use crate::process::Spawner;
use crate::protocol::{Overrides, Person, Problem, inherit};
use crate::run::Services;
use crate::sys::{Env, Secrets};
use crate::tools::{Files, gui::GuiTools, scripts::Scripts, shell::Shell};
use crate::workspace::Workspace;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How a masked secret begins.
pub(super) const MASK_START: &str = "{{secret:";

#[derive(Clone)]
pub struct Host {
    pub flags: Flags,
    /// The whole environment, model keys included.
    pub env: Env,
    pub home: Home,
    /// The working folder.
    pub folder: PathBuf,
    pub spawner: Spawner,
    pub secrets: Secrets,
    pub terminal: Terminal,
}

/// What the user gave when they started the process.
#[derive(Clone, Default)]
pub struct Flags {
    pub overrides: Overrides,
    /// Accept the project's settings as they are now.
    pub trust: bool,
    pub no_input: bool,
}

/// How to reach whoever started the process.
#[derive(Clone, Copy)]
pub struct Terminal {
    pub show: fn(&str),
    /// `None` if nobody is there.
    pub person: fn() -> Option<Arc<dyn Person>>,
}

/// The settings for one tree. A front end may change them before the runtime is assembled.
pub struct Loaded {
    workspace: Workspace,
    pub config: Config,
    /// The flags, with what `--trust` accepted.
    pub overrides: Overrides,
}

impl Host {
    pub async fn workspace(&self, folder: &Path) -> Result<Workspace, Problem> {
        Workspace::open(&self.spawner, &self.env, folder, &self.home.data).await
    }

    /// The folder of the run with this id, or of this folder's latest.
    pub fn find_run(&self, id: Option<&str>) -> Result<PathBuf, Problem> {
        store::find(&self.home.runs(), id, &self.folder)
    }

    pub fn login(&self) -> Login {
        Login::new(&self.home.data, &self.env, &self.secrets)
    }

    pub fn is_under_a_run(&self) -> bool {
        self.env.get("CREWHAND_RUN").is_some()
    }

    /// A command that an agent ran must not widen what its run may do.
    pub fn refuse_under_a_run(&self, what: &str) -> Result<(), Problem> {
        if self.is_under_a_run() {
            let what = format!("{what} is refused inside a crewhand run.");
            return Err(Problem::new(what, "Run it yourself, in your own terminal."));
        }
        Ok(())
    }

    /// Whoever answers the questions of a command that has no display to pause.
    pub fn person(&self) -> Option<Arc<dyn Person>> {
        (self.terminal.person)().filter(|_| !self.flags.no_input && !self.is_under_a_run())
    }

    /// For the working folder.
    pub async fn runtime(&self) -> Result<Runtime, Problem> {
        self.runtime_in(&self.folder, Overrides::default()).await
    }

    /// For `folder`, with the flags laid over `earlier`.
    pub async fn runtime_in(&self, folder: &Path, earlier: Overrides) -> Result<Runtime, Problem> {
        self.assemble(self.load(folder, earlier).await?)
    }

    /// The flags laid over `earlier`, with what `--trust` accepts now.
    pub fn overrides(&self, workspace: &Workspace, earlier: Overrides) -> Result<Overrides, Problem> {
        let mut overrides = self.flags.over(earlier);
        if self.flags.trust {
            self.refuse_under_a_run("--trust")?;
            overrides.trusted = Some(Project::find(workspace.place(), &self.home).digest()?);
        }
        Ok(overrides)
    }

    /// The settings for `folder`, with the flags laid over `earlier`. Says what in them has no effect.
    pub async fn load(&self, folder: &Path, earlier: Overrides) -> Result<Loaded, Problem> {
        let loaded = self.load_quietly(folder, earlier).await?;
        loaded.config.skipped.iter().chain(&loaded.config.notes).for_each(|line| (self.terminal.show)(line));
        Ok(loaded)
    }

    pub async fn load_quietly(&self, folder: &Path, earlier: Overrides) -> Result<Loaded, Problem> {
        let workspace = self.workspace(folder).await?;
        let overrides = self.overrides(&workspace, earlier)?;
        let mut config = Config::load(&self.home, workspace.place(), &overrides, &self.env)?;
        inherit(&self.env, overrides.permissions, &mut config.settings.permissions, &mut config.settings.gui);
        Ok(Loaded { workspace, config, overrides })
    }

    /// Starts nothing and contacts nothing.
    pub fn assemble(&self, Loaded { workspace, config, overrides }: Loaded) -> Result<Runtime, Problem> {
        let config = Arc::new(config);
        overrides.base_url.iter().for_each(|url| self.mask_credentials_of(url));
        let of_roles = config.roles.iter().map(|(name, role)| (name, role.effort));
        // The summarizer is only in the settings.
        let efforts = of_roles.chain(config.settings.roles.iter().map(|(name, role)| (name, role.effort)));
        let gateway = gateway::start(ModelSettings {
            role_efforts: efforts.filter_map(|(name, effort)| Some((name.clone(), effort?))).collect(),
            login: self.login(),
            models: config.settings.models.clone(),
            overrides: overrides.clone(),
            env: self.env.clone(),
            cache_dir: self.home.cache(),
            spawner: self.spawner.clone(),
            secrets: self.secrets.clone(),
        })?;
        let make_toolboxes = {
            let host = self.clone();
            let config = config.clone();
            move |start_desktop| host.toolboxes(&config, start_desktop)
        };
        let permits = PermissionChecker::new(self.home.config.join("allowed.jsonl"))?;
        let checkpoints = RunCheckpoints::default();
        let runner = HookRunner {
            spawner: self.spawner.clone(),
            checkpoints: checkpoints.clone(),
            project: config.project_folder.clone(),
            scripts: self.home.config.join("hooks"),
        };
        let hooks = Hooks::new(config.settings.hooks.clone(), runner);
        let sign_ins = self.sign_ins(&config);
        let env = gateway.key_variables().iter().fold(self.env.clone(), Env::without);
        let services = Services {
            broker: Broker::new(make_toolboxes, permits, checkpoints.clone(), hooks.clone())?,
            hooks,
            env: sign_ins.iter().map(|(name, _)| name).fold(env, Env::without),
            sign_ins,
            spawner: self.spawner.clone(),
            secrets: self.secrets.clone(),
            dispatch: config.prompts.tool("dispatch")?,
            finish: config.prompts.tool("finish")?,
            config,
            gateway,
            checkpoints,
        };
        Ok(Runtime { workspace, services, overrides })
    }

    /// A run records `--base-url`, whose password or query may hold a key. Its path often holds an account's id, which is none.
    fn mask_credentials_of(&self, base_url: &str) {
        if let Ok(mut url) = reqwest::Url::parse(base_url)
            && !base_url.contains(MASK_START)
        {
            url.set_path("");
            self.secrets.add_from(&Env::default().with("BASE_URL", url.as_str()));
        }
    }

    /// The variables that outside agents sign in with. From now on, those that may be secrets are masked, and so are
    /// the tokens in their files.
    fn sign_ins(&self, config: &Config) -> Env {
        let agents = || config.roles.values().flat_map(|role| &role.outside);
        agents().flat_map(|agent| &agent.paths).for_each(|path| self.secrets.watch_sign_in(path));
        let names = agents().flat_map(|agent| &agent.variables);
        let mut sign_ins = Env::default();
        for (name, value) in names.filter_map(|name| Some((name, self.env.get(name)?))) {
            // Whatever its name, unless it is a switch, a folder or an address.
            let is_place =
                value.starts_with(['/', '~', '.']) || value.contains('\\') || value.contains("://");
            if value.len() >= 16 && !is_place {
                self.secrets.add(name, value);
            }
            sign_ins = sign_ins.with(name, value);
        }
        self.secrets.add_from(&sign_ins);
        sign_ins
    }

    fn toolboxes(&self, config: &Config, start_desktop: StartActor) -> Result<Toolboxes, Problem> {
        let prompts = &config.prompts;
        let data = &self.home.data;
        let entries = config.settings.mcp_servers.clone();
        let desktops = Arc::new(Desktops::new(self.spawner.clone(), data, start_desktop));
        Ok(Toolboxes {
            files: Files::new(prompts)?,
            shell: Shell::new(self.spawner.clone(), prompts)?,
            gui: GuiTools::new(desktops.clone(), prompts)?,
            desktops,
            scripts: Scripts::new(&config.files),
            servers: Servers::new(entries, self.spawner.clone(), prompts, &self.env, data)?.into(),
        })
    }
}

impl Flags {
    /// Those that were given, and otherwise the `earlier` ones.
    pub fn over(&self, earlier: Overrides) -> Overrides {
        let given = self.overrides.clone();
        Overrides {
            config: given.config.or(earlier.config),
            model: given.model.or(earlier.model),
            base_url: given.base_url.or(earlier.base_url),
            effort: given.effort.or(earlier.effort),
            permissions: given.permissions.or(earlier.permissions),
            desktop: given.desktop.or(earlier.desktop),
            allow_apps: if given.allow_apps.is_empty() { earlier.allow_apps } else { given.allow_apps },
            ..earlier
        }
    }
}
