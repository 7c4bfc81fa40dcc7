//! The roles of a run: the embedded ones, those that users override or add, and the settings on top.

use super::{Settings, UserFile, front_matter};
use crate::protocol::{EMBEDDED, Problem, Role};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// It has no file and takes no steps, but `roles` may give it a model.
const SUMMARIZER: &str = "summarizer";

pub fn load(
    files: &BTreeMap<String, UserFile>,
    settings: &Settings,
) -> Result<BTreeMap<String, Arc<Role>>, Problem> {
    let mut roles = BTreeMap::new();
    for (path, text) in EMBEDDED {
        if let Some(name) = name_of(path) {
            roles.insert(name.to_owned(), parse(name, Path::new(path), text, None)?);
        }
    }
    for (path, file) in files {
        if let Some(name) = name_of(path).filter(|name| !name.eq_ignore_ascii_case("readme")) {
            let role = parse(name, &file.path, &file.text()?, roles.get(name))?;
            roles.insert(name.into(), role);
        }
    }
    for (name, changes) in settings.roles.iter().filter(|(name, _)| *name != SUMMARIZER) {
        let known = roles.keys().map(String::as_str).chain([SUMMARIZER]).collect::<Vec<_>>().join(", ");
        let role = roles.get_mut(name).ok_or_else(|| {
            let fix = format!("Use one of {known}, or add .crewhand/agents/{name}.md.");
            Problem::new(format!("The settings have `roles.{name}`, but there is no such role."), fix)
        })?;
        role.model = changes.model.clone().unwrap_or(role.model.clone());
        role.max_steps = changes.max_steps.map_or(role.max_steps, Into::into);
        role.tools = changes.tools.clone().unwrap_or(role.tools.clone());
        role.outside_tools = changes.outside_tools.clone().unwrap_or(role.outside_tools.clone());
    }
    Ok(roles.into_iter().map(|(name, role)| (name, Arc::new(role))).collect())
}

fn name_of(path: &str) -> Option<&str> {
    path.strip_prefix("agents/")?
        .strip_suffix(".md")
        .filter(|name| !name.contains('/') && !name.starts_with('.'))
}

/// A file that overrides a role keeps whatever of it that it does not mention.
fn parse(name: &str, path: &Path, text: &str, before: Option<&Role>) -> Result<Role, Problem> {
    if !crate::protocol::is_id(name) {
        let what = format!("{}: a role's name is 1 to 64 letters, digits, `_` and `-`.", path.display());
        return Err(Problem::new(what, "Rename the file."));
    }
    let (front, body): (FrontMatter, &str) = front_matter(path, text)?;
    let before = before.cloned().unwrap_or_default();
    Ok(Role {
        name: name.into(),
        instructions: if body.is_empty() { before.instructions } else { body.into() },
        description: front.description.unwrap_or(before.description),
        tools: front.tools.unwrap_or(before.tools),
        outside_tools: front.outside_tools.unwrap_or(before.outside_tools),
        model: front.model.unwrap_or(before.model),
        max_steps: front.max_steps.map_or(before.max_steps, Into::into),
        verdict: front.verdict.unwrap_or(before.verdict),
    })
}

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FrontMatter {
    description: Option<String>,
    tools: Option<Vec<String>>,
    outside_tools: Option<Vec<String>>,
    model: Option<String>,
    max_steps: Option<std::num::NonZeroU32>,
    verdict: Option<bool>,
}

impl Settings {
    /// The entry of `models` that summarizes for `role`.
    pub fn summarizer<'a>(&'a self, role: &'a Role) -> &'a str {
        self.roles.get(SUMMARIZER).and_then(|summarizer| summarizer.model.as_deref()).unwrap_or(&role.model)
    }
}
