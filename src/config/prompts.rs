//! Loads the prompts that a user has reworded, and reads the descriptions of the built-in tools.

use super::files::UserFile;
use super::yaml::parse_yaml;
use crate::protocol::{EMBEDDED, Problem, Prompts, ToolSpec};
use crate::sys::text::nearest;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub fn load(files: &BTreeMap<String, UserFile>) -> Result<Prompts, Problem> {
    let mut texts = BTreeMap::new();
    for (path, file) in files {
        if let Some(name) = path.strip_prefix("prompts/").filter(|name| Prompts::embedded(name).is_some()) {
            texts.insert(name.into(), file.text()?);
        }
    }
    Ok(Prompts(Arc::new(texts)))
}

/// Gives a warning for each file under `prompts/` that replaces no built-in prompt.
pub fn unknown(files: &BTreeMap<String, UserFile>) -> impl Iterator<Item = String> {
    files.iter().filter_map(|(path, file)| {
        let name = path.strip_prefix("prompts/").filter(|name| Prompts::embedded(name).is_none())?;
        if name.starts_with('.') || name.eq_ignore_ascii_case("readme.md") {
            return None;
        }
        let built_in = EMBEDDED.iter().filter_map(|(path, _)| path.strip_prefix("prompts/"));
        let hint = nearest(name, built_in).map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        Some(format!("Skipped {}: no built-in prompt has that name.{hint}", file.path.display()))
    })
}

impl Prompts {
    /// The description and parameters in `prompts/tools/<name>.yaml`.
    pub fn tool(&self, name: &str) -> Result<Arc<ToolSpec>, Problem> {
        let file = format!("tools/{name}.yaml");
        let spec = match self.0.get(&file) {
            Some(text) => parse_tool(&file, text)?,
            None => serde_json::from_str(self.text(&file)).expect("build.rs has made it JSON"),
        };
        Ok(Arc::new(ToolSpec { name: name.into(), ..spec }))
    }
}

fn parse_tool(file: &str, text: &str) -> Result<ToolSpec, Problem> {
    let spec = parse_yaml::<Option<ToolSpec>>(Path::new(&format!("prompts/{file}")), text);
    let fix = "Correct the file, or delete it to use the built-in one.";
    let spec = spec.map_err(|problem| Problem::new(problem.what, fix))?;
    spec.ok_or_else(|| Problem::new(format!("prompts/{file} is empty."), fix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_copy_of_a_tools_description_means_what_the_built_in_one_does() {
        let files = EMBEDDED.iter().filter_map(|(path, _)| Some((path, path.strip_prefix("prompts/")?)));
        let tools: Vec<_> = files.filter(|(_, file)| file.ends_with(".yaml")).collect();
        assert!(tools.len() > 10);
        for (path, file) in tools {
            let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
            let copied = Prompts(Arc::new([(file.into(), text)].into()));
            let name = file.trim_start_matches("tools/").trim_end_matches(".yaml");
            assert_eq!(copied.tool(name).unwrap(), Prompts::default().tool(name).unwrap());
        }
    }
}
