//! A flow's file: reading it strictly, and writing it one step to a line.

use super::placeholders;
use crate::config::read_text;
use crate::config::yaml::Node;
use crate::desktop::actions::action::{Action, InvalidAction, Target, Verb};
use crate::desktop::backend::browser::address::Size;
use crate::protocol::Problem;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;

const VERSION: &str = "1";
const TARGET_KEYS: [&str; 7] = ["id", "name", "role", "nth", "image", "x", "y"];
const HELP: &str = "Correct the flow. A step looks like {action: input, name: Item, text: \"{{item}}\"}, \
                    with placeholders in quotes.";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "crewhand flow", extend("required" = ["steps"]))]
pub struct Flow {
    /// The format's version.
    #[schemars(extend("const" = 1))]
    pub version: Option<String>,
    /// What an operator is told of this flow.
    pub description: Option<String>,
    /// An application's name, or part of a window's title. `--app` and `--pid` replace it. By default the one
    /// last used.
    pub app: Option<String>,
    /// Steps that run once per replay, such as launching and logging in. They take no placeholders.
    pub setup: Vec<Step>,
    /// Steps that run once per row.
    #[schemars(length(min = 1))]
    pub steps: Vec<Step>,
    /// Steps that run after a bad row under `--keep-going`, such as closing the error dialog.
    pub recover: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Setup,
    Steps,
    Recover,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Written", into = "Value")]
#[schemars(inline)]
pub enum Step {
    /// A shell line that starts an application.
    Launch(String),
    /// A web page to open in a browser.
    Open { url: String, size: Option<String> },
    Act {
        app: Option<String>,
        action: Box<Action>,
        /// It is passed over if its control is not there.
        optional: bool,
    },
}

/// A step as people write it. Texts are read as texts, so that an unquoted 007 or 1.50 stays as it is.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "step", title = "A step", description = "", extend("required" = ["action"]))]
struct Written {
    /// An action of `gui_act`, or `launch`.
    #[schemars(schema_with = "actions")]
    action: String,
    /// Another application, for this step alone.
    app: Option<String>,
    /// The shell line of a launch.
    command: Option<String>,
    /// In place of `command`, a web page to open in a headless browser: an address, or the path of a file.
    url: Option<String>,
    /// The size of that page's window, such as 390x844.
    size: Option<String>,
    /// Refused: an id lasts only as long as its window.
    #[schemars(extend("not" = {}))]
    id: Option<Value>,
    /// The control's name or label.
    #[schemars(extend("type" = ["string", "boolean"]))]
    name: Option<String>,
    /// Such as button or field.
    role: Option<String>,
    /// Which of several such controls.
    #[schemars(range(min = 1))]
    nth: Option<usize>,
    /// A picture of the control, from the flow's folder.
    image: Option<String>,
    /// Across the last screenshot, with `gui.pixel_fallback`.
    x: Option<f64>,
    /// Down the last screenshot, with `gui.pixel_fallback`.
    y: Option<f64>,
    /// What to enter, the keys, the option, the direction, or the text to wait for. It may hold `{{column}}`.
    #[schemars(extend("type" = ["string", "boolean"]))]
    text: Option<String>,
    /// Where a drag ends: a name, or a target.
    #[schemars(with = "Option<Target>", extend("type" = ["string", "object"]))]
    to: Option<Value>,
    /// The points that a drag passes on its way, each as `[x, y]`.
    via: Vec<[f64; 2]>,
    /// Wait for the last number that the control shows to be above this.
    above: Option<f64>,
    /// Wait for that number to be below this.
    below: Option<f64>,
    /// The seconds to wait for its application, and for its control to be there, enabled and behind no modal
    /// dialog.
    #[schemars(range(min = 0, max = 600), extend("default" = 10))]
    timeout: Option<f64>,
    /// Wait for the control to go.
    gone: bool,
    /// Wait for the control to change.
    changed: bool,
    /// Pass over the step if its control is not there. It waits 1 s unless `timeout` says otherwise.
    optional: bool,
}

/// The schema of a step's `action`: the verbs of `gui_act`, and `launch`.
fn actions(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = Verb::json_schema(generator);
    if let Some(Value::Array(verbs)) = schema.get_mut("enum") {
        verbs.push("launch".into());
    }
    schema
}

impl TryFrom<Written> for Step {
    type Error = String;

    fn try_from(mut written: Written) -> Result<Self, String> {
        written.action = written.action.trim().to_lowercase();
        if written.url.is_some() || written.size.is_some() {
            return page_step(written);
        }
        match (written.action.as_str(), written.command.take()) {
            ("", _) => return Err("a step needs an `action`".into()),
            ("launch", Some(line)) if line.contains("{{") => {
                return Err("a `command` takes no placeholders; give a secret as \"$NAME\"".into());
            }
            ("launch", Some(line)) if !line.trim().is_empty() => return Ok(Self::Launch(line)),
            ("launch", _) => return Err("`launch` needs a `command` or a `url`".into()),
            (_, Some(_)) => return Err("only `launch` takes a `command`".into()),
            _ => {}
        }
        let mut keys_of_to = written.to.iter().filter_map(Value::as_object).flat_map(|to| to.keys());
        if let Some(key) = keys_of_to.find(|key| !TARGET_KEYS.contains(&key.as_str())) {
            return Err(format!(
                "`to` has no key `{key}`; it takes `name`, `role`, `nth`, `image`, `x` and `y`"
            ));
        }
        let action: Action = serde_json::from_value(json!(written)).map_err(|error| error.to_string())?;
        if targets(&action).any(|target| target.id.is_some()) {
            return Err(
                "an `id` lasts only as long as its window, so a flow aims by `name` and `role`".into()
            );
        }
        // Keys and directions that come from a row can be checked only with that row.
        if !matches!(action.action, Verb::Key | Verb::Scroll)
            || placeholders::columns(action.text()).count() == 0
        {
            action.check().map_err(|error| format!("{}: {}", action.action, in_a_flow(&error)))?;
        }
        if written.optional && !action.target.is_control() {
            return Err("an `optional` step needs the `name` of the control that may be missing".into());
        }
        Ok(Self::Act { app: written.app, action: action.into(), optional: written.optional })
    }
}

fn page_step(written: Written) -> Result<Step, String> {
    let Written { action, command, url, size, .. } = written;
    size.as_deref().map(Size::parse).transpose().map_err(|error| error.to_string().replace('.', ""))?;
    match url.filter(|url| !url.trim().is_empty()) {
        Some(url) if url.contains("{{") => Err("a `url` takes no placeholders".into()),
        Some(url) if action == "launch" && command.is_none() => Ok(Step::Open { url, size }),
        _ => Err("only a `launch` with no `command` takes a `url`, and with that a `size`".into()),
    }
}

/// What is wrong with a step, in words that do not mention ids, which a flow cannot use.
fn in_a_flow(error: &InvalidAction) -> String {
    match error {
        InvalidAction::NoTarget => "It needs a `name`".into(),
        InvalidAction::NoDragTargets => "It needs a `name`, and `to` with the same".into(),
        InvalidAction::NoCondition => "It needs a `name`, `text` or `changed`".into(),
        other => other.to_string().trim_end_matches('.').into(),
    }
}

impl From<Step> for Value {
    fn from(step: Step) -> Self {
        match step {
            Step::Launch(command) => json!({"action": "launch", "command": command}),
            Step::Open { url, size: None } => json!({"action": "launch", "url": url}),
            Step::Open { url, size } => json!({"action": "launch", "url": url, "size": size}),
            Step::Act { app, action, optional } => {
                let mut fields = json!(action);
                if let Some(app) = app {
                    fields["app"] = app.into();
                }
                if optional {
                    fields["optional"] = true.into();
                }
                fields
            }
        }
    }
}

pub fn targets(action: &Action) -> impl Iterator<Item = &Target> {
    std::iter::once(&action.target).chain(&action.to)
}

impl Step {
    pub fn new(app: Option<&str>, verb: Verb, target: Target, text: Option<String>) -> Self {
        let action = Action::new(verb, target, text);
        Self::Act { app: app.map(String::from), action: action.into(), optional: false }
    }

    pub fn action(&self) -> Option<&Action> {
        if let Self::Act { action, .. } = self { Some(action) } else { None }
    }

    pub fn uses_a_cell(&self) -> bool {
        self.texts().flat_map(placeholders::columns).next().is_some()
    }

    /// Whether it presses something, which an application may take as Save whatever the control is.
    pub fn presses(&self) -> bool {
        self.action()
            .is_some_and(|it| matches!(it.action, Verb::Click | Verb::DoubleClick | Verb::Drag | Verb::Key))
    }

    /// Those that may hold placeholders.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.action()
            .into_iter()
            .flat_map(|it| targets(it).filter_map(Target::name).chain(it.text.as_deref()))
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&yaml(&self.clone().into()))
    }
}

/// A value on one line.
fn yaml(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let fields: Vec<String> = fields.iter().map(|(key, it)| format!("{key}: {}", yaml(it))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::String(text) if is_word(text) => text.clone(),
        // JSON is YAML, but for a few characters that YAML wants escaped.
        other => {
            let odd = |c: char| {
                c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
            };
            let spelt = |c: char| if odd(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
            other.to_string().chars().map(spelt).collect()
        }
    }
}

fn is_word(text: &str) -> bool {
    let reserved = ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf"];
    text.starts_with(char::is_alphabetic)
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || " _+".contains(c))
        && !reserved.contains(&text.to_lowercase().as_str())
}

impl Flow {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        if path.exists() && !path.is_file() {
            return Err(Problem::new(format!("{} is not a file.", path.display()), "Name a flow's file."));
        }
        Self::parse(path, &read_text(path)?)
    }

    pub(super) fn parse(path: &Path, text: &str) -> Result<Self, Problem> {
        let wrong = |why: &str, fix: &str| Err(Problem::new(format!("{} {why}.", path.display()), fix));
        let helped = |problem: Problem| Problem::new(problem.what, HELP);
        let tree = Node::parse(path, text).map_err(helped)?;
        if let Some(other) = tree.get("version").and_then(Node::text).filter(|other| *other != VERSION) {
            return wrong(
                &format!("is a flow of version {other}"),
                "This crewhand reads version 1. Upgrade it.",
            );
        }
        let flow: Self = tree.read(path).map_err(helped)?;
        if flow.steps.is_empty() {
            return wrong("has no `steps`", HELP);
        }
        if let Some(name) = flow.setup.iter().flat_map(Step::texts).flat_map(placeholders::columns).next() {
            let why = format!("has {{{{{name}}}}} in `setup`, which runs before any row");
            return wrong(&why, "Move that step to `steps`, or write {{secret:NAME}} to use a variable.");
        }
        if flow.opens_pages() && flow.all_steps().any(|step| matches!(step, Step::Launch(_))) {
            return wrong(
                "launches both a `url` and a `command`",
                "Make one flow for the page, and one for the rest.",
            );
        }
        Ok(flow)
    }

    /// Whether it runs in a browser, and not on a desktop.
    pub fn opens_pages(&self) -> bool {
        self.all_steps().any(|step| matches!(step, Step::Open { .. }))
    }

    /// A flow of steps that each name their application. The first one's becomes the flow's own.
    pub fn of(mut steps: Vec<Step>) -> Self {
        let launches = steps.iter().take_while(|step| step.action().is_none()).count();
        let setup = steps.drain(..launches).collect();
        let mut own = None;
        for step in &mut steps {
            if let Step::Act { app, .. } = step {
                own = own.or(app.clone());
                app.take_if(|app| Some(&*app) == own.as_ref());
            }
        }
        Self { app: own, setup, steps, ..Self::default() }
    }

    pub fn part(&mut self, part: Part) -> &mut Vec<Step> {
        match part {
            Part::Setup => &mut self.setup,
            Part::Steps => &mut self.steps,
            Part::Recover => &mut self.recover,
        }
    }

    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.setup.iter().chain(&self.steps).chain(&self.recover)
    }

    /// The columns that its placeholders name, each once.
    pub fn columns(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let names = self.all_steps().flat_map(Step::texts).flat_map(placeholders::columns);
        names.filter(|name| seen.insert(placeholders::normalize_name(name))).map(String::from).collect()
    }
}

impl Part {
    /// How a message names one of its steps.
    pub fn step(self, index: usize) -> String {
        let part = match self {
            Self::Setup => "setup ",
            Self::Steps => "",
            Self::Recover => "recover ",
        };
        format!("{part}step {}", index + 1)
    }
}

impl std::fmt::Display for Flow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "version: {VERSION}")?;
        if let Some(app) = &self.app {
            writeln!(f, "app: {}", yaml(&app.as_str().into()))?;
        }
        for (key, steps) in [("setup", &self.setup), ("steps", &self.steps), ("recover", &self.recover)] {
            if !steps.is_empty() {
                writeln!(f, "{key}:")?;
            }
            steps.iter().try_for_each(|step| writeln!(f, "  - {step}"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    fn parse(text: &str) -> Result<Flow, Problem> {
        Flow::parse(Path::new("f.yaml"), text)
    }

    #[test]
    fn the_schema_is_current() {
        crate::config::schemas::assert_current::<Flow>("flow");
    }

    #[test]
    fn an_unquoted_text_stays_as_it_was_written() {
        for text in ["007", "1.50", "no", "1e3", "0x1F", "2024-01-02"] {
            let flow = parse(&format!("steps: [{{action: Input, name: {text}, text: {text}}}]")).unwrap();
            assert_eq!(flow.steps[0].texts().collect::<Vec<_>>(), [text, text]);
        }
    }

    #[test]
    fn a_bad_flow_is_refused_with_the_cause() {
        for (text, expected) in [
            ("", "no `steps`"),
            ("version: 2\nloops: []", "version 2"),
            ("steps: [{action: click, id: 3}]", "aims by `name`"),
            ("steps: [{action: drag, name: a, to: 3}]", "aims by `name`"),
            ("steps: [{action: click, nmae: a}]", "nmae"),
            ("steps: [{action: drag, name: a, to: {name: b, nht: 2}}]", "nht"),
            ("steps: [{action: clik, name: a}]", "double_click"),
            ("steps: [{action: click}]", "needs a `name`"),
            ("steps: [{action: key, text: ctrl+nope}]", "nope"),
            ("steps:\n- action: input\n  text: {{item}}", "in quotes"),
            ("steps: [{action: launch, command: 'open {{file}}'}]", "no placeholders"),
            ("setup: [{action: input, text: '{{a}}'}]\nsteps: [{action: copy}]", "before any row"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn what_is_written_reads_back_the_same(text in "[^\\x00]{0,12}|[a-zN _+]{1,4}|[\\n\\r\\x7f\\x85\u{2028}#:]{1,4}") {
            let step = Step::new(Some("a: b"), Verb::Input, Target::named(&text), Some(text.clone()));
            let flow = Flow::of(vec![Step::Launch("app --x='1'".into()), step]);
            prop_assert_eq!(parse(&flow.to_string()).unwrap(), Flow { version: Some("1".into()), ..flow });
        }
    }
}
