//! The texts under `agents/` and `prompts/`: embedded at build time, and overridable by file.

use std::collections::BTreeMap;
use std::sync::Arc;

/// Each embedded file's path and text. Its YAML has been turned into JSON.
pub const EMBEDDED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// Holds the user's own texts by their path under `prompts/`. Cheap to clone.
#[derive(Clone, Default)]
pub struct Prompts(pub Arc<BTreeMap<String, String>>);

impl Prompts {
    pub fn embedded(file: &str) -> Option<&'static str> {
        EMBEDDED.iter().find(|(path, _)| path.strip_prefix("prompts/") == Some(file)).map(|(_, text)| *text)
    }

    /// The user's text for this path under `prompts/`, or else the built-in one.
    pub fn text(&self, file: &str) -> &str {
        let text = self.0.get(file).map(String::as_str).or_else(|| Self::embedded(file));
        text.unwrap_or_else(|| panic!("prompts/{file} is not embedded"))
    }

    /// `prompts/<name>.md` with each `{{key}}` replaced. Values are not searched for further keys.
    pub fn fill(&self, name: &str, values: &[(&str, &str)]) -> String {
        let mut pieces = self.text(&format!("{name}.md")).trim_end().split("{{");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let known = piece
                .split_once("}}")
                .and_then(|(key, rest)| Some([values.iter().find(|(name, _)| *name == key)?.1, rest]));
            filled.extend(known.unwrap_or(["{{", piece]));
        }
        filled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filling_leaves_values_and_unknown_keys_alone() {
        let prompts = Prompts(Arc::new([("t.md".into(), "{{a}} {{b}} {{secret:X}} {{\n".into())].into()));
        assert_eq!(prompts.fill("t", &[("a", "{{b}}"), ("b", "2")]), "{{b}} 2 {{secret:X}} {{");
    }
}
