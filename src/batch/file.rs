//! A batch file as it is written: YAML, or JSON Lines with a task on each line.

use crate::config::UserFile;
use crate::config::yaml::{Node, is_false_space};
use crate::protocol::{DesktopChoice, Effort, Mode, Problem, refuse_newer};
use schemars::JsonSchema;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::Path;

const FILE_LIMIT: u64 = 32 << 20;

const FIX: &str = "Correct that line. docs/keys.md lists every key.";

/// A task, a template or the defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "task", title = "A task")]
pub struct Entry {
    /// Names its patch. Up to 128 letters, digits, `_`, `-` and `.`; unique, ignoring case.
    pub id: Option<String>,
    /// What to do, in plain words.
    pub task: Option<String>,
    /// A file that holds the task, or the rest of it.
    pub file: Option<String>,
    /// Where it works, as with `-C`. It may be in another repository. Its other paths count from here.
    pub folder: Option<String>,
    /// Tasks that must succeed first. It starts from their changes, and its patch applies after theirs.
    pub after: Option<Texts>,
    /// Fresh starts if it fails, in place of `--retries`.
    pub retries: Option<u32>,
    /// The role that is given the task.
    #[schemars(extend("default" = crate::protocol::PLANNER))]
    pub agent: Option<String>,
    /// Commands that must exit 0.
    pub check: Option<Texts>,
    /// Globs of files that must not change.
    pub protect: Option<Texts>,
    /// Pictures that every agent is shown.
    pub image: Option<Texts>,
    /// How many subtasks run at once.
    pub jobs: Option<NonZeroUsize>,
    /// Independent attempts at once, as with `--attempts`.
    pub attempts: Option<NonZeroUsize>,
    /// Model replies for each agent, in each try.
    #[serde(alias = "max-steps")]
    #[schemars(extend("aliases" = ["max-steps"]))]
    pub max_steps: Option<NonZeroU32>,
    /// Tokens in and out, for each try.
    #[serde(alias = "max-tokens")]
    #[schemars(extend("aliases" = ["max-tokens"]))]
    pub max_tokens: Option<NonZeroU64>,
    /// US dollars, for each try.
    #[serde(alias = "max-cost")]
    #[schemars(extend("exclusiveMinimum" = 0), extend("aliases" = ["max-cost"]))]
    pub max_cost: Option<f64>,
    /// Time for each try, such as `30m`.
    pub timeout: Option<String>,
    /// How long to wait for a model that is down.
    #[serde(alias = "wait-for-model")]
    #[schemars(extend("aliases" = ["wait-for-model"]))]
    pub wait_for_model: Option<String>,
    /// Reuse the replies to identical requests.
    pub cache: Option<bool>,
    /// Settings to use in place of the project's `crewhand.yaml`.
    pub config: Option<String>,
    /// An entry of `models`, or else the default model's name.
    pub model: Option<String>,
    /// The default model's endpoint.
    #[serde(alias = "base-url")]
    #[schemars(extend("aliases" = ["base-url"]))]
    pub base_url: Option<String>,
    /// How much every model reasons.
    pub effort: Option<Effort>,
    /// Where `--permissions` gives a mode too, the stricter holds.
    pub permissions: Option<Mode>,
    /// Where applications are operated.
    pub desktop: Option<DesktopChoice>,
    /// What agents may use on your desktop.
    #[serde(alias = "allow-app")]
    #[schemars(extend("aliases" = ["allow-app"]))]
    pub allow_app: Option<Texts>,
    /// Makes a task for each item of a list.
    pub each: Option<Texts>,
    /// Makes a task for each file that a glob matches, from the working folder. Ignored files do not count,
    /// and no match is an error.
    pub each_file: Option<Texts>,
    /// The same for folders.
    pub each_folder: Option<Texts>,
    /// Makes a task for each group of so many items. The ids are numbered: `types-1`, `types-2`.
    pub per: Option<NonZeroUsize>,
}

/// One text, or a list of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "texts", extend("type" = ["string", "boolean", "array"]))]
pub struct Texts(pub Vec<String>);

/// What a batch file of either format says, before its templates are expanded.
#[derive(Debug, Default, PartialEq)]
pub struct BatchFile {
    /// Each task or template, with its line.
    pub entries: Vec<(u64, Entry)>,
    pub defaults: Entry,
    /// The checks of the combined tree.
    pub checks: Vec<String>,
}

/// A batch file in YAML.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map with `tasks` in it")]
#[schemars(title = "crewhand batch", extend("required" = ["tasks"]))]
struct Document {
    /// The format's version.
    #[serde(rename = "version")]
    #[schemars(extend("const" = 1))]
    _version: u32,
    /// Values for the keys that a task leaves out.
    defaults: Entry,
    /// Commands that must exit 0 on the combined tree, after `--apply`.
    check: Texts,
    /// The tasks and templates.
    #[schemars(length(min = 1), extend("items" = {"$ref": "#/$defs/task", "required": ["id"]}))]
    tasks: Vec<Entry>,
}

impl Entry {
    /// Fills in the keys that this entry leaves out. Those that identify a task or make a template are not inherited.
    pub fn with_defaults(self, defaults: &Self) -> Self {
        macro_rules! inherit {
            ($($key:ident)*) => { Self { $($key: self.$key.or_else(|| defaults.$key.clone()),)* ..self } };
        }
        inherit!(task file folder retries agent check protect image jobs attempts max_steps max_tokens max_cost
            timeout wait_for_model cache config model base_url effort permissions desktop allow_app)
    }
}

/// The texts of a key that may be left out.
pub fn listed(texts: &Option<Texts>) -> &[String] {
    texts.as_ref().map_or(&[], |texts| &texts.0)
}

/// Puts the file and the line in front of a problem.
pub fn at(path: &Path, line: u64, problem: Problem) -> Problem {
    Problem { what: format!("{}, line {line}: {}", path.display(), problem.what), ..problem }
}

pub fn read(path: &Path) -> Result<BatchFile, Problem> {
    let fix = "Split it, or move long tasks to files that `file` names.";
    parse(path, &UserFile::read_up_to(path, FILE_LIMIT, fix)?.text()?)
}

/// The extension of `path` decides between YAML and JSON Lines.
pub fn parse(path: &Path, text: &str) -> Result<BatchFile, Problem> {
    let extension = path.extension().unwrap_or_default();
    let is_lines = ["jsonl", "ndjson"].iter().any(|known| extension.eq_ignore_ascii_case(known));
    let file = if is_lines { parse_json_lines(path, text) } else { parse_yaml(path, text) }?;
    if file.entries.is_empty() {
        let fix = "List them under `tasks`, each with an `id` and a `task`.";
        return Err(Problem::new(format!("{} has no tasks.", path.display()), fix));
    }
    Ok(file)
}

fn parse_yaml(path: &Path, text: &str) -> Result<BatchFile, Problem> {
    let is_json = text.trim_start().starts_with('{');
    let fix = if is_json { "Correct that line. If it is JSON Lines, end its name in .jsonl." } else { FIX };
    let tree = Node::parse(path, text).map_err(|problem| Problem::new(problem.what, fix))?;
    refuse_newer(path, tree.version())?;
    let Document { defaults, check, tasks, .. } =
        tree.read(path).map_err(|problem| Problem::new(problem.what, fix))?;
    let line_of = |key| tree.get(key).map_or(1, |node| node.line.into());
    if Entry::default().with_defaults(&defaults) != defaults {
        let what = "`defaults` cannot give `id`, `after`, `each`, `each_file`, `each_folder` or `per`.";
        return Err(at(path, line_of("defaults"), Problem::new(what, "Move it to a task.")));
    }
    if check.0.iter().any(|line| line.trim().is_empty()) {
        return Err(at(path, line_of("check"), Problem::new("a `check` is empty.", FIX)));
    }
    for entry in tree.get("tasks").into_iter().flat_map(Node::items).chain(tree.get("defaults")) {
        refuse_booleans(path, entry, |key| key == "task")?;
        refuse_joined_words(path, entry)?;
    }
    refuse_joined_words(path, &tree)?;
    let lines = tree.get("tasks").into_iter().flat_map(Node::items).map(|task| task.line.into());
    Ok(BatchFile { entries: lines.zip(tasks).collect(), defaults, checks: check.0 })
}

fn parse_json_lines(path: &Path, text: &str) -> Result<BatchFile, Problem> {
    let mut file = BatchFile::default();
    for (number, line) in (1..).zip(text.lines()) {
        let fix = "Write each task as one JSON object, on a line of its own.";
        let tree = Node::from_json(path, line, number).map_err(|problem| Problem::new(problem.what, fix))?;
        let Some(tree) = tree else { continue };
        file.entries
            .push((number.into(), tree.read(path).map_err(|problem| Problem::new(problem.what, FIX))?));
        refuse_joined_words(path, &tree)?;
        // JSON tells `true` from `"true"`, so it is no command, model or file here.
        refuse_booleans(path, &tree, |key| key != "cache")?;
    }
    Ok(file)
}

/// A shell takes a no-break space for a letter, so a check that was pasted with one runs something else.
fn refuse_joined_words(path: &Path, entry: &Node) -> Result<(), Problem> {
    let words = |line: &str| shlex::split(line).map(|words| words.len());
    for check in entry.get("check").into_iter().flat_map(|check| check.items().iter().chain([check])) {
        let line = check.text().unwrap_or_default();
        if line.contains(is_false_space) && words(line) != words(&line.replace(is_false_space, " ")) {
            let what = "a `check` has a no-break space or an invisible character between two words.";
            return Err(at(path, check.line.into(), Problem::new(what, "Type an ordinary space there.")));
        }
    }
    Ok(())
}

/// An export writes `false` for a missing value, which must not become the text "false".
fn refuse_booleans(path: &Path, entry: &Node, wants_text: fn(&str) -> bool) -> Result<(), Problem> {
    for (key, value) in entry.entries() {
        let key = key.text().unwrap_or_default();
        if wants_text(key) && value.items().iter().chain([value]).any(Node::is_boolean) {
            let problem = Problem::new(
                format!("`{key}` takes text, not true or false."),
                "Give it text, or leave it out.",
            );
            return Err(at(path, value.line.into(), problem));
        }
    }
    Ok(())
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
    use crate::sys::seeded;
    use proptest::prelude::*;

    #[test]
    fn the_schema_is_current() {
        crate::config::schemas::assert_current::<Document>("batch");
    }

    #[test]
    fn both_formats_say_the_same() {
        let path = Path::new("tasks");
        let one = parse_yaml(
            path,
            "tasks: [{id: 7, task: Go, check: true, after: [1, b], timeout: 90, max-steps: 3}]",
        );
        let other = r#"{"id":7,"task":"Go","check":["true"],"after":[1,"b"],"timeout":90,"max_steps":3}"#;
        assert_eq!(one.unwrap(), parse_json_lines(path, other).unwrap());
    }

    #[test]
    fn a_number_where_text_is_wanted_stays_as_written() {
        let path = Path::new("tasks");
        let one =
            parse_yaml(path, "tasks: [{id: 1.10, after: 1.1, each: [3.9, 3.10], each_folder: 2024.10}]");
        let other = r#"{"id":1.10,"after":1.1,"each":[3.9,3.10],"each_folder":2024.10}"#;
        for written in [one, parse_json_lines(path, other)] {
            let (_, entry) = &written.unwrap().entries[0];
            assert_eq!(entry.id.as_deref(), Some("1.10"));
            let texts = [&entry.after, &entry.each, &entry.each_folder].map(listed).concat();
            assert_eq!(texts, ["1.1", "3.9", "3.10", "2024.10"]);
        }
    }

    #[test]
    fn defaults_can_give_attempts() {
        let file = parse_yaml(Path::new("t"), "{defaults: {attempts: 2}, tasks: [{id: a}]}").unwrap();
        assert_eq!(Entry::default().with_defaults(&file.defaults).attempts, NonZeroUsize::new(2));
    }

    #[test]
    fn a_boolean_is_no_text() {
        let path = Path::new("t");
        for line in [r#"{"task": false}"#, r#"{"check": true}"#, r#"{"after": [false]}"#] {
            assert!(parse_json_lines(path, line).unwrap_err().what.contains("not true or false"), "{line}");
        }
        assert!(parse_yaml(path, "tasks: [{task: false}]").is_err());
        assert!(parse_json_lines(path, r#"{"task": "false", "cache": false}"#).is_ok());
    }

    #[test]
    fn a_wrong_value_in_a_line_has_its_place() {
        let what =
            parse_json_lines(Path::new("t"), "\n{\"timeout\": 1e3, \"retries\": \"x\"}").unwrap_err().what;
        assert_eq!(what, "t, line 2, column 29: expected a whole number of 0 or more, not text.");
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_text_of_a_task_comes_through(task in "(?s).{0,40}", blank in 0usize..4) {
            let text = format!("{}{}\n", "\n".repeat(blank), serde_json::json!({"task": task}));
            let entries = parse_json_lines(Path::new("tasks"), &text).unwrap().entries;
            prop_assert_eq!(entries, [(blank as u64 + 1, Entry { task: Some(task), ..Entry::default() })]);
        }
    }
}
