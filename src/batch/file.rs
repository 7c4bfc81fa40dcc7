//! A batch file as it is written: YAML, or JSON Lines with a task on each line.

use crate::config::UserFile;
use crate::protocol::yaml::Node;
use crate::protocol::{DesktopChoice, Mode, Problem, refuse_newer};
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::Path;

const FILE_LIMIT: u64 = 32 << 20;

const FIX: &str = "Correct that line. docs/keys.md lists every key.";

/// A task, a template or the defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    pub id: Option<String>,
    pub task: Option<String>,
    pub file: Option<String>,
    pub folder: Option<String>,
    pub after: Option<Texts>,
    pub retries: Option<u32>,
    pub agent: Option<String>,
    pub check: Option<Texts>,
    pub protect: Option<Texts>,
    pub image: Option<Texts>,
    pub jobs: Option<NonZeroUsize>,
    #[serde(alias = "max-steps")]
    pub max_steps: Option<NonZeroU32>,
    #[serde(alias = "max-tokens")]
    pub max_tokens: Option<NonZeroU64>,
    #[serde(alias = "max-cost")]
    pub max_cost: Option<f64>,
    pub timeout: Option<String>,
    #[serde(alias = "wait-for-model")]
    pub wait_for_model: Option<String>,
    pub cache: Option<bool>,
    pub config: Option<String>,
    pub model: Option<String>,
    #[serde(alias = "base-url")]
    pub base_url: Option<String>,
    pub permissions: Option<Mode>,
    pub desktop: Option<DesktopChoice>,
    #[serde(alias = "allow-app")]
    pub allow_app: Option<Texts>,
    pub each: Option<Texts>,
    pub each_file: Option<Texts>,
    pub each_folder: Option<Texts>,
    pub per: Option<NonZeroUsize>,
}

/// One text, or a list of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Texts(pub Vec<String>);

#[derive(Debug, Default, PartialEq)]
pub struct Written {
    /// Each with its line.
    pub entries: Vec<(u64, Entry)>,
    pub defaults: Entry,
    /// For the combined tree.
    pub checks: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map with `tasks` in it")]
struct Document {
    #[serde(rename = "version")]
    _version: u32,
    defaults: Entry,
    check: Texts,
    tasks: Vec<Entry>,
}

impl Entry {
    /// This entry, with `below` for what it leaves out.
    pub fn over(self, below: &Self) -> Self {
        macro_rules! inherit {
            ($($key:ident)*) => { Self { $($key: self.$key.or_else(|| below.$key.clone()),)* ..self } };
        }
        inherit!(task file folder retries agent check protect image jobs max_steps max_tokens max_cost timeout
            wait_for_model cache config model base_url permissions desktop allow_app)
    }
}

pub fn listed(texts: &Option<Texts>) -> &[String] {
    texts.as_ref().map_or(&[], |texts| &texts.0)
}

/// Puts the place before a problem.
pub fn at(path: &Path, line: u64, problem: Problem) -> Problem {
    Problem { what: format!("{}, line {line}: {}", path.display(), problem.what), ..problem }
}

pub fn read(path: &Path) -> Result<Written, Problem> {
    let fix = "Split it, or move long tasks to files that `file` names.";
    parse(path, &UserFile::read_up_to(path, FILE_LIMIT, fix)?.text()?)
}

/// The ending of `path` tells the form.
pub fn parse(path: &Path, text: &str) -> Result<Written, Problem> {
    let ending = path.extension().unwrap_or_default();
    let is_lines = ["jsonl", "ndjson"].iter().any(|known| ending.eq_ignore_ascii_case(known));
    let written = if is_lines { lines(path, text) } else { yaml(path, text) }?;
    if written.entries.is_empty() {
        let fix = "List them under `tasks`, each with an `id` and a `task`.";
        return Err(Problem::new(format!("{} has no tasks.", path.display()), fix));
    }
    Ok(written)
}

fn yaml(path: &Path, text: &str) -> Result<Written, Problem> {
    let is_json = text.trim_start().starts_with('{');
    let fix = if is_json { "Correct that line. If it is JSON Lines, end its name in .jsonl." } else { FIX };
    let tree = Node::parse(path, text).map_err(|problem| Problem::new(problem.what, fix))?;
    refuse_newer(path, tree.version())?;
    let Document { defaults, check, tasks, .. } =
        tree.read(path).map_err(|problem| Problem::new(problem.what, fix))?;
    let line_of = |key| tree.get(key).map_or(1, |node| node.line.into());
    if Entry::default().over(&defaults) != defaults {
        let what = "`defaults` cannot give `id`, `after`, `each`, `each_file`, `each_folder` or `per`.";
        return Err(at(path, line_of("defaults"), Problem::new(what, "Move it to a task.")));
    }
    if check.0.iter().any(|line| line.trim().is_empty()) {
        return Err(at(path, line_of("check"), Problem::new("a `check` is empty.", FIX)));
    }
    let lines = tree.get("tasks").into_iter().flat_map(Node::items).map(|task| task.line.into());
    Ok(Written { entries: lines.zip(tasks).collect(), defaults, checks: check.0 })
}

fn lines(path: &Path, text: &str) -> Result<Written, Problem> {
    let entry = |(number, line): (u32, &str)| {
        let tree = Node::from_json(line, number).map_err(|error| {
            let cause = error.to_string().replace(" at line 1 column", " at column");
            at(path, number.into(), Problem::new(format!("{cause}."), FIX))
        })?;
        Ok((number.into(), tree.read(path).map_err(|problem| Problem::new(problem.what, FIX))?))
    };
    let filled = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    Ok(Written { entries: filled.map(entry).collect::<Result<_, _>>()?, ..Written::default() })
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_tuple(1, Self::default())
    }
}

impl<'de> Visitor<'de> for Texts {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a text or a list of texts")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self(vec![text.into()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(text) = items.next_element()? {
            self.0.push(text);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::seeded;
    use proptest::prelude::*;

    #[test]
    fn both_formats_say_the_same() {
        let path = Path::new("tasks");
        let one =
            yaml(path, "tasks: [{id: 7, task: Go, check: true, after: [1, b], timeout: 90, max-steps: 3}]");
        let other = r#"{"id":7,"task":"Go","check":["true"],"after":[1,"b"],"timeout":90,"max_steps":3}"#;
        assert_eq!(one.unwrap(), lines(path, other).unwrap());
    }

    #[test]
    fn a_number_where_text_is_wanted_stays_as_written() {
        let path = Path::new("tasks");
        let one = yaml(path, "tasks: [{id: 1.10, after: 1.1, each: [3.9, 3.10], each_folder: 2024.10}]");
        let other = r#"{"id":1.10,"after":1.1,"each":[3.9,3.10],"each_folder":2024.10}"#;
        for written in [one, lines(path, other)] {
            let (_, entry) = &written.unwrap().entries[0];
            assert_eq!(entry.id.as_deref(), Some("1.10"));
            let texts = [&entry.after, &entry.each, &entry.each_folder].map(listed).concat();
            assert_eq!(texts, ["1.1", "3.9", "3.10", "2024.10"]);
        }
    }

    #[test]
    fn a_wrong_value_in_a_line_has_its_place() {
        let what = lines(Path::new("t"), "\n{\"timeout\": 1e3, \"retries\": \"x\"}").unwrap_err().what;
        assert_eq!(what, "t, line 2, column 29: expected a whole number of 0 or more, not text.");
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_text_of_a_task_comes_through(task in "(?s).{0,40}", blank in 0usize..4) {
            let text = format!("{}{}\n", "\n".repeat(blank), serde_json::json!({"task": task}));
            let entries = lines(Path::new("tasks"), &text).unwrap().entries;
            prop_assert_eq!(entries, [(blank as u64 + 1, Entry { task: Some(task), ..Entry::default() })]);
        }
    }
}
