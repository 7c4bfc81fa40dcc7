//! Loads the roles. Users' files override or add to the built-in ones, Claude Code's subagents add to those,
//! and the settings apply last.

use super::files::{UserFile, read_folder};
use super::front_matter::{built_in_front_matter, front_matter};
use super::output_schema;
use super::outside_role::{self, Folders, SignIn};
use super::role_tools::{self, Grant, ToolNames};
use super::settings::{SUMMARIZER, Settings};
use super::yaml::UnknownKey;
use crate::protocol::{EMBEDDED, Effort, Place, Problem, Role, is_id};
use crate::sys::text::{names, nearest, one_line, wildcard};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

/// Where Claude Code keeps subagents, in a project and in the home folder.
const SHARED_FOLDER: &str = ".claude/agents";

/// Keys of other agents that look like slips for ours.
const NOT_SLIPS: [&str; 3] = ["mode", "hooks", "commands"];

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    #[serde(alias = "allowed-tools", alias = "allowedTools")]
    tools: Option<ToolNames>,
    outside_tools: Option<ToolNames>,
    model: Option<String>,
    effort: Option<Effort>,
    #[serde(alias = "maxTurns", alias = "max_turns", alias = "maxSteps", alias = "steps")]
    max_steps: Option<std::num::NonZeroU32>,
    verdict: Option<bool>,
    read_only_shell: Option<bool>,
    output_schema: Option<Value>,
    command: Option<String>,
    sign_in: Option<SignIn>,

    // The ways in which other agents take tools away. None of them can grant anything here.
    #[serde(alias = "disallowedTools", alias = "disallowed-tools")]
    disallowed_tools: Option<ToolNames>,
    readonly: bool,
    #[serde(rename = "permissionMode")]
    permission_mode: Option<String>,
    permission: BTreeMap<String, Value>,
}

impl FrontMatter {
    fn denied_tools(&self) -> Vec<String> {
        let mut denied: Vec<String> = self.disallowed_tools.iter().flat_map(ToolNames::names).collect();
        denied.extend(self.tools.iter().flat_map(|tools| tools.switched(false)));
        let rules = self.permission.iter().filter(|(_, rule)| rule.to_string().contains("\"deny\""));
        denied.extend(rules.map(|(tool, _)| tool.clone()));
        if self.permission.contains_key("edit") && denied.iter().any(|tool| tool == "edit") {
            denied.push("write".into());
        }
        if self.readonly || self.permission_mode.as_deref() == Some("plan") {
            denied.extend(["edit", "write", "bash", "gui_*"].map(String::from));
        }
        denied
    }
}

/// Whose folder a role's file is in.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    BuiltIn,
    Own,
    /// Another agent's, which needs no trust. So its roles replace none, and give no verdicts.
    Shared,
}

struct Loader<'a> {
    settings: &'a Settings,
    folders: Folders<'a>,
    roles: BTreeMap<String, Role>,
    notes: Vec<String>,
    /// What has no effect in crewhand, and the roles that have it.
    ignored: BTreeSet<String>,
    ignored_in: BTreeSet<String>,
}

/// `files` are by their path in the settings folder. Lines to show are added to `notes`.
pub fn load(
    files: &BTreeMap<String, UserFile>,
    place: &Place,
    users_home: Option<&Path>,
    settings: &Settings,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<String, Arc<Role>>, Problem> {
    let mut loader = Loader {
        settings,
        folders: Folders { home: users_home, tree: &place.root, own: &settings.permissions.own },
        roles: BTreeMap::new(),
        notes: Vec::new(),
        ignored: BTreeSet::new(),
        ignored_in: BTreeSet::new(),
    };
    for (path, text) in EMBEDDED {
        if path.starts_with("agents/") {
            loader.add(Path::new(path), text, Source::BuiltIn)?;
        }
    }
    for (path, file) in files {
        if Path::new(path).parent() == Some(Path::new("agents")) && is_role_file(&file.path) {
            loader.add(&file.path, &file.text()?, Source::Own)?;
        }
    }
    for folder in place.cwd.ancestors().take_while(|folder| folder.starts_with(&place.root)) {
        loader.add_shared(folder, Some(&place.root));
    }
    if let Some(home) = users_home.filter(|home| !home.starts_with(&place.root)) {
        loader.add_shared(home, None);
    }
    loader.apply_settings()?;
    loader.roles.values().try_for_each(outside_role::check)?;

    notes.append(&mut loader.notes);
    notes.extend(loader.roles.values().flat_map(unknown_tools));
    if !loader.ignored.is_empty() {
        let ignored = one_line(&Vec::from_iter(loader.ignored).join(", "), 400);
        notes.push(format!(
            "In the files of the roles {}, these have no effect: {ignored}.",
            names(loader.ignored_in)
        ));
    }
    Ok(loader.roles.into_iter().map(|(name, role)| (name, Arc::new(role))).collect())
}

fn is_role_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.ends_with(".md") && !name.starts_with('.') && name != "readme.md"
}

impl Loader<'_> {
    /// A file that cannot be used is skipped, since it was not written for crewhand. So is a link out of `within`.
    fn add_shared(&mut self, base: &Path, within: Option<&Path>) {
        let is_within = |path: &Path| {
            dunce::canonicalize(path).is_ok_and(|real| within.is_none_or(|root| real.starts_with(root)))
        };
        let mut files = BTreeMap::new();
        if is_within(&base.join(SHARED_FOLDER))
            && let Err(problem) = read_folder(base, SHARED_FOLDER, &mut files)
        {
            self.notes.push(format!("Skipped some roles: {}", problem.what));
        }
        for file in files.values().filter(|file| is_role_file(&file.path) && is_within(&file.path)) {
            if let Err(problem) = file.text().and_then(|text| self.add(&file.path, &text, Source::Shared)) {
                self.notes.push(format!("Skipped a role: {} {}", problem.what, problem.fix));
            }
        }
    }

    /// A file that overrides a role keeps whatever it does not mention.
    fn add(&mut self, path: &Path, text: &str, source: Source) -> Result<(), Problem> {
        let split = if source == Source::BuiltIn { built_in_front_matter } else { front_matter };
        let (mut tree, body) = split(path, text)?;
        if source == Source::Shared && tree.entries().is_empty() {
            return Ok(());
        }
        let (mut front, unknown): (FrontMatter, _) = tree.read_known(path)?;
        let mut ignored = refuse_slips(path, unknown)?;
        let name = self.name_of(path, front.name.as_deref(), source)?;
        let denied = front.denied_tools();
        let is_switches = matches!(front.tools, Some(ToolNames::Switches(_)));

        let mut role = self.roles.get(&name).cloned().unwrap_or_else(|| {
            // Other agents start from all tools, and the planner picks a role by its description.
            let start = self
                .roles
                .get("coder")
                .filter(|_| source == Source::Shared || is_switches || !denied.is_empty());
            let tools = start.map_or(Role::default().tools, |coder| coder.tools.clone());
            Role { name: name.clone(), description: one_line(body, 200), tools, ..Role::default() }
        });
        match (front.command.take(), front.sign_in.take()) {
            (None, None) => {}
            // Nobody has trusted that folder to start a program.
            _ if source == Source::Shared => ignored.push("`command`".into()),
            (Some(command), sign_in) => self.make_outside(&mut role, path, &command, sign_in)?,
            (None, Some(_)) => {
                let what = format!("{}: `sign_in` is for a role with a `command`.", path.display());
                return Err(Problem::new(what, "Add the line that starts the agent, or drop `sign_in`."));
            }
        }
        if !body.is_empty() {
            role.instructions = body.into();
        }
        if let Some(tools) = &front.tools {
            let mut grant = Grant::of(tools.names());
            if source == Source::Shared || !grant.outside.is_empty() {
                role.outside_tools = grant.outside;
            }
            match source {
                Source::BuiltIn | Source::Own => {
                    grant.built_in.extend(grant.unknown.iter().map(|name| name.to_lowercase()))
                }
                Source::Shared => {
                    ignored.extend(grant.unknown.iter().map(|name| format!("the tool `{name}`")))
                }
            }
            if is_switches { role.tools.extend(grant.built_in) } else { role.tools = grant.built_in }
        }
        role.outside_tools = front.outside_tools.map_or(role.outside_tools, |tools| tools.names());
        denied.iter().for_each(|tool| role_tools::deny(&mut role, tool));
        match front.model {
            Some(model) if model == "default" || self.settings.models.contains_key(&model) => {
                role.model = model
            }
            Some(model)
                if source == Source::Shared || (is_other_agents_model(&model) && role.outside.is_none()) =>
            {
                ignored.extend((model != "inherit").then(|| format!("`model: {model}`")));
            }
            model => role.model = model.unwrap_or(role.model),
        }
        role.description = front.description.unwrap_or(role.description);
        // A file that lists its own tools means them in full.
        role.read_only_shell =
            front.read_only_shell.unwrap_or(role.read_only_shell && (front.tools.is_none() || is_switches));
        if let Some(schema) = front.output_schema {
            // Checking the built-in ones would slow every start.
            if source != Source::BuiltIn {
                output_schema::check(path, &schema)?;
            }
            role.output_schema = Some(schema);
        }
        role.effort = front.effort.or(role.effort);
        role.max_steps = front.max_steps.map(Into::into).or(role.max_steps);
        match source {
            Source::BuiltIn | Source::Own => role.verdict = front.verdict.unwrap_or(role.verdict),
            // Some run to pages of examples, and the planner is sent them all.
            Source::Shared => role.description = one_line(&role.description, 400),
        }

        self.ignored_in.extend((!ignored.is_empty()).then(|| name.clone()));
        self.ignored.extend(ignored);
        self.roles.insert(name, role);
        Ok(())
    }

    fn make_outside(
        &self,
        role: &mut Role,
        path: &Path,
        command: &str,
        sign_in: Option<SignIn>,
    ) -> Result<(), Problem> {
        role.outside = Some(outside_role::read(path, command, sign_in.unwrap_or_default(), &self.folders)?);
        // The built-in instructions are about crewhand's tools.
        role.instructions.clear();
        role.outside_tools.clear();
        // What a planner or a reviewer has stays, and is refused.
        if !role.has("dispatch") && !role.read_only_shell {
            role.tools = outside_role::TOOLS.map(String::from).into();
        }
        if role.description.is_empty() {
            role.description = "A coding agent of another maker. It changes files and runs commands.".into();
        }
        Ok(())
    }

    fn name_of(&self, path: &Path, given: Option<&str>, source: Source) -> Result<String, Problem> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let name = given.filter(|given| source == Source::Shared && is_id(given)).unwrap_or(&stem);
        let (what, fix) = match source {
            _ if !is_id(name) => {
                ("a role's name is 1 to 64 letters, digits, `_` and `-`", "Rename the file.")
            }
            Source::Own if given.is_some_and(|given| !given.eq_ignore_ascii_case(name)) => (
                "`name` differs from the file's name, which is the role's",
                "Drop that line, or rename the file.",
            ),
            Source::Shared if name == SUMMARIZER || self.roles.contains_key(name) => {
                ("there is a role of that name already", "To use it too, give it another `name`.")
            }
            _ => return Ok(name.into()),
        };
        Err(Problem::new(format!("{}: {what}.", path.display()), fix))
    }

    fn apply_settings(&mut self) -> Result<(), Problem> {
        for (name, changes) in self.settings.roles.iter().filter(|(name, _)| *name != SUMMARIZER) {
            let known =
                self.roles.keys().map(String::as_str).chain([SUMMARIZER]).collect::<Vec<_>>().join(", ");
            let role = self.roles.get_mut(name).ok_or_else(|| {
                let fix = format!("Use one of {known}, or add .crewhand/agents/{name}.md.");
                Problem::new(format!("The settings have `roles.{name}`, but there is no such role."), fix)
            })?;
            role.model = changes.model.clone().unwrap_or(role.model.clone());
            role.effort = changes.effort.or(role.effort);
            role.max_steps = changes.max_steps.map(Into::into).or(role.max_steps);
            role.tools = changes.tools.clone().unwrap_or(role.tools.clone());
            role.outside_tools = changes.outside_tools.clone().unwrap_or(role.outside_tools.clone());
        }
        Ok(())
    }
}

/// A misspelt key is an error, since it may be a limit. Returns the other keys, which are some other agent's.
fn refuse_slips(path: &Path, unknown: Vec<UnknownKey>) -> Result<Vec<String>, Problem> {
    let check = |key: UnknownKey| match key.nearest.filter(|_| !NOT_SLIPS.contains(&&*key.name)) {
        Some(near) => Err(Problem::new(
            format!("{}, line {}: unknown key `{}`.", path.display(), key.line, key.name),
            format!("Did you mean `{near}`?"),
        )),
        None => Ok(format!("`{}`", key.name)),
    };
    unknown.into_iter().map(check).collect()
}

/// Claude Code's aliases, and the `provider/model` of others.
fn is_other_agents_model(model: &str) -> bool {
    ["inherit", "haiku", "sonnet", "opus"].contains(&model) || model.contains('/')
}

/// Gives a warning for each of a role's `tools` that names no built-in tool.
fn unknown_tools(role: &Role) -> impl Iterator<Item = String> {
    let is_unknown = |glob: &&String| !role_tools::built_in().any(|tool| wildcard(glob, tool));
    role.tools.iter().filter(is_unknown).map(move |glob| {
        let fix = match nearest(glob, role_tools::built_in()) {
            Some(near) => format!("Did you mean `{near}`?"),
            None => "Commands are run by `shell`; scripts and MCP tools go under `outside_tools`.".into(),
        };
        format!("The role {} lists `{glob}`, which is no built-in tool. {fix}", role.name)
    })
}
