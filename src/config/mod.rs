//! Settings in their layers, and the roles, prompts, scripts and skills that users add by file.

mod files;
pub mod mcp;
pub mod models;
mod origins;
mod roles;
mod settings;
pub mod trust;

pub use files::{FILE_LIMIT, Home, UserFile, front_matter, read_text, stage};
pub use origins::Origins;
pub use settings::{BODY, Settings};

use crate::protocol::text::nearest;
use crate::protocol::{EMBEDDED, Overrides, Place, Problem, Prompts, Role};
use std::collections::BTreeMap;
use std::sync::Arc;
use trust::Project;

/// All that the user has set, read once.
pub struct Config {
    pub settings: Settings,
    /// The user's settings file, the project's `.mcp.json`, and its own settings or `--config`.
    layers: [Option<UserFile>; 3],
    pub roles: BTreeMap<String, Arc<Role>>,
    pub prompts: Prompts,
    /// The files under the user's settings folder and the project's `.crewhand/`, by their path there.
    pub files: BTreeMap<String, UserFile>,
    /// The one line to show if the project has files that are not trusted.
    pub skipped: Option<String>,
    /// Lines to show about names in the user's files that mean nothing, and so have no effect.
    pub slips: Vec<String>,
}

impl Config {
    pub fn load(home: &Home, place: &Place, overrides: &Overrides) -> Result<Self, Problem> {
        let project = Project::find(place, home);
        let trusted = project.trusted(home, overrides.trusted.as_deref());
        let skipped = trusted.is_none().then(|| project.skipped(overrides.config.is_some())).flatten();
        let mut of_project = trusted.unwrap_or_default();

        let own = match &overrides.config {
            Some(path) => Some(UserFile::read(path)?),
            None => of_project.remove(trust::SETTINGS),
        };
        let user = UserFile::read_if_there(&home.settings_file())?;
        let layers = [user, of_project.remove(trust::MCP), own];
        let [user, mcp, own] = layers.clone();
        let mut settings = Settings::merge(user, mcp, own)?;
        settings.apply(overrides);
        settings.permissions.own =
            [&home.config, &home.data].into_iter().chain(&overrides.config).cloned().collect();
        settings.permissions.validate()?;

        let mut files = BTreeMap::new();
        for folder in ["agents", "prompts", "skills", "tools"] {
            files::read_folder(&home.config, folder, &mut files)?;
        }
        let in_folder =
            |(name, file): (String, UserFile)| Some((name.strip_prefix(".crewhand/")?.into(), file));
        files.extend(of_project.into_iter().filter_map(in_folder));
        let roles = roles::load(&files, &settings)?;
        Ok(Self {
            slips: roles.values().flat_map(|role| roles::slips(role)).chain(stray_prompts(&files)).collect(),
            roles,
            prompts: prompts(&files)?,
            settings,
            layers,
            files,
            skipped,
        })
    }

    /// For a message to someone who named another.
    pub fn role_names(&self) -> String {
        self.roles.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
    }
}

fn stray_prompts(files: &BTreeMap<String, UserFile>) -> impl Iterator<Item = String> {
    let built_in = || EMBEDDED.iter().filter_map(|(path, _)| path.strip_prefix("prompts/"));
    files.iter().filter_map(move |(name, file)| {
        let name = name.strip_prefix("prompts/").filter(|name| Prompts::embedded(name).is_none())?;
        let is_aside = name.starts_with('.') || name.eq_ignore_ascii_case("readme.md");
        let hint = nearest(name, built_in()).map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        (!is_aside)
            .then(|| format!("Skipped {}: no built-in prompt has that name.{hint}", file.path.display()))
    })
}

fn prompts(files: &BTreeMap<String, UserFile>) -> Result<Prompts, Problem> {
    let mut texts = BTreeMap::new();
    for (name, file) in files {
        if let Some(name) = name.strip_prefix("prompts/").filter(|name| Prompts::embedded(name).is_some()) {
            texts.insert(name.into(), file.text()?);
        }
    }
    Ok(Prompts(Arc::new(texts)))
}
