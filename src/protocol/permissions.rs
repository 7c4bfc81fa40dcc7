//! What a run may do, as the user set it. The broker judges each call by this.

use super::{DesktopChoice, Gui, Problem};
use crate::sys::Env;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// What in a project says what crewhand starts and allows.
pub const PROJECT_SETTINGS: [&str; 3] = ["crewhand.yaml", ".mcp.json", ".crewhand"];
/// The part of those that does neither.
pub const PROJECT_FLOWS: &str = ".crewhand/flows";

/// Tells a crewhand that a run's command starts what that run may do.
pub const PERMISSIONS_VARIABLE: &str = "CREWHAND_PERMISSIONS";

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    JsonSchema,
)]
#[serde(rename_all = "kebab-case", try_from = "String")]
#[schemars(inline, !try_from)]
pub enum Mode {
    /// Refuse everything but reading
    ReadOnly,
    /// Ask before every action
    #[default]
    Ask,
    /// Ask only before risky actions
    Auto,
    /// Never ask
    Full,
}

impl TryFrom<String> for Mode {
    type Error = String;

    /// In any letter case, as the flag takes it.
    fn try_from(word: String) -> Result<Self, String> {
        clap::ValueEnum::from_str(&word, true)
            .map_err(|_| format!("unknown mode `{word}`, expected one of `read-only`, `ask`, `auto`, `full`"))
    }
}

/// How far a permitted call may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessLevel {
    /// It was permitted because it only reads, so its commands are held to that.
    Reading,
    Usual,
    /// It was permitted a git command that writes to the folder which all worktrees share.
    Git,
    /// It was also permitted to change git's hooks or config, or crewhand's settings.
    Guarded,
}

/// The `permissions` block of the settings.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(inline)]
pub struct Permissions {
    /// What agents may do without asking.
    pub mode: Mode,
    /// Rules, as `tool` or `tool(glob)`, for what needs no question.
    pub allow: Vec<String>,
    /// Rules for what is asked about.
    pub ask: Vec<String>,
    /// Rules for what is refused in every mode.
    pub deny: Vec<String>,
    /// If false, no agent is offered `shell`, a subtask's check is refused, and `gui_launch` is risky.
    pub shell: bool,
    /// If false, sandboxed commands get no network, loopback included.
    pub network: bool,
    /// Further folders that sandboxed commands may write to, and sockets that they may use.
    pub writable: Vec<PathBuf>,
    /// Variables that agents' sandboxed commands get although they look like secrets. `*` stands for any
    /// text.
    pub pass_env: Vec<String>,
    /// A question that waits this long, such as `10m`, is a refusal. Unset, it waits for ever.
    pub ask_timeout: Option<String>,
    /// crewhand's own folders and settings files, absolute. They may hold keys, and they say what is allowed.
    #[serde(skip)]
    pub own: Vec<PathBuf>,
    /// The files that the user's hooks start, from the top of the tree.
    #[serde(skip)]
    pub hook_scripts: Vec<PathBuf>,
    /// The paths of every outside agent's sign-in. Each is open only to that agent's own process.
    #[serde(skip)]
    pub sign_ins: Vec<PathBuf>,
}

impl Default for Permissions {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            allow: Vec::new(),
            ask: Vec::new(),
            deny: Vec::new(),
            shell: true,
            network: true,
            writable: Vec::new(),
            pass_env: Vec::new(),
            ask_timeout: None,
            own: Vec::new(),
            hook_scripts: Vec::new(),
            sign_ins: Vec::new(),
        }
    }
}

impl Permissions {
    pub fn validate(&self) -> Result<(), Problem> {
        for (list, rules) in [("allow", &self.allow), ("ask", &self.ask), ("deny", &self.deny)] {
            for rule in rules {
                let parsed =
                    Rule::parse(rule).and_then(|rule| match list != "allow" && rule.matches_nothing() {
                        true => Err(
                            "would match nothing: only `shell`, the file and GUI tools and `app` take a glob",
                        ),
                        false => Ok(()),
                    });
                parsed.map_err(|cause| {
                    Problem::new(
                        format!("permissions.{list}: the rule {rule:?} {cause}."),
                        "Write it as `tool` or `tool(glob)`, such as `shell(cargo *)` or `edit(src/*)`.",
                    )
                })?;
            }
        }
        if let Some(entry) =
            self.pass_env.iter().find(|name| name.is_empty() || name.contains(['=', '$', ' ', ',']))
        {
            // What follows `=` may be the secret itself.
            let name = entry.split('=').next().unwrap_or_default();
            let what =
                format!("permissions.pass_env: the entry that begins {name:?} is not a variable's name.");
            return Err(Problem::new(what, "List the names alone, such as `[DATABASE_URL, AWS_*]`."));
        }
        if let Some(text) = self.ask_timeout.as_ref().filter(|_| self.patience().is_none()) {
            let what = format!("permissions.ask_timeout: {text:?} is not a length of time.");
            return Err(Problem::new(what, "Give it a unit, such as `90s` or `10m`."));
        }
        Ok(())
    }

    /// Whether `pass_env` names this variable.
    pub fn passes(&self, variable: &str) -> bool {
        self.pass_env.iter().any(|pattern| crate::sys::text::wildcard(pattern, variable))
    }

    /// How long a question waits, if not for ever.
    pub fn patience(&self) -> Option<Duration> {
        humantime::parse_duration(self.ask_timeout.as_ref()?).ok()
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct InheritedPermissions {
    version: u32,
    mode: Mode,
    allow: Vec<String>,
    ask: Vec<String>,
    deny: Vec<String>,
    desktop: Option<DesktopChoice>,
    allow_apps: Vec<String>,
}

/// The value of [`PERMISSIONS_VARIABLE`] for a run's commands.
pub fn permissions_for_children(permissions: &Permissions, gui: &Gui) -> String {
    let Permissions { mode, allow, ask, deny, .. } = permissions.clone();
    let Gui { desktop, allow_apps, .. } = gui.clone();
    serde_json::to_string(&InheritedPermissions { version: 1, mode, allow, ask, deny, desktop, allow_apps })
        .unwrap_or_default()
}

/// Under a run, puts that run's permissions in place of this command's own. `flag` can choose a stricter mode.
/// Without [`PERMISSIONS_VARIABLE`], the mode is `ask`.
pub fn inherit(env: &Env, flag: Option<Mode>, permissions: &mut Permissions, gui: &mut Gui) {
    if env.get("CREWHAND_RUN").is_none() {
        return;
    }
    let given = env
        .get(PERMISSIONS_VARIABLE)
        .and_then(|text| serde_json::from_str::<InheritedPermissions>(text).ok());
    let run = given.filter(|run| run.version <= 1).unwrap_or_default();
    let mode = flag.map_or(run.mode, |flag| flag.min(run.mode));
    permissions.mode = mode;
    permissions.allow = run.allow;
    gui.allow_apps = run.allow_apps;
    permissions.ask.extend(run.ask);
    permissions.deny.extend(run.deny);
    if run.desktop == Some(DesktopChoice::Off) {
        gui.desktop = run.desktop;
    }
}

/// `tool` or `tool(glob)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule<'a> {
    pub tool: &'a str,
    pub glob: Option<&'a str>,
}

impl<'a> Rule<'a> {
    /// An error is what is wrong with it, as a clause.
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        let (tool, glob) = match text.trim().split_once('(') {
            Some((tool, rest)) => {
                (tool.trim(), Some(rest.strip_suffix(')').ok_or("lacks its closing bracket")?.trim()))
            }
            None => (text.trim(), None),
        };
        if tool.is_empty() || !tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*".contains(c)) {
            return Err("does not start with a tool's name");
        }
        // Other agents' name for it. A deny rule that matched nothing would be worse than an error.
        if tool.eq_ignore_ascii_case("bash") {
            return Err("names `bash`, and the tool is called `shell`");
        }
        if glob == Some("") {
            return Err("has nothing in its brackets");
        }
        Ok(Self { tool, glob })
    }

    /// It has a glob, and no tool of its name has a command, path or application to hold against that.
    fn matches_nothing(&self) -> bool {
        let tool = self.tool.to_lowercase();
        let takes_glob = ["shell", "read", "search", "edit", "write", "app", "repo_exec_cmd"]
            .contains(&&*tool)
            || tool.starts_with("gui_")
            || (tool.contains('*') && !tool.contains("__"));
        !takes_glob && self.glob.is_some_and(|glob| glob != "*")
    }
}
