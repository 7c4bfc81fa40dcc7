//! Tools that users write in JavaScript: `tools/*.js` in their own folder and in a trusted project's.

mod declaration;
mod engine;

use crate::config::UserFile;
use crate::protocol::{
    Effect, Intent, LiveUpdate, Output, Problem, Scope, Tool, ToolError, ToolSpec, Toolbox,
};
use crate::sys::text::one_line;
use engine::{RunningScript, ScriptError, Step};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OnceCell;

/// The time limit of a file's top level, which runs when the tools are first needed.
const LOADING_LIMIT: Duration = Duration::from_secs(3);

/// The most tool calls in one run of a script. Their time is not the script's, so this ends a loop of them.
const CALL_LIMIT: usize = 1_000;

pub struct Scripts {
    files: Vec<UserFile>,
    loaded: OnceCell<Loaded>,
}

#[derive(Default)]
struct Loaded {
    tools: Vec<Arc<Script>>,
    skipped: Vec<String>,
}

struct Script {
    spec: Arc<ToolSpec>,
    path: PathBuf,
    source: Arc<str>,
    limit: Duration,
}

/// A result on its way into or out of the engine.
#[derive(Serialize, Deserialize)]
struct EngineResult {
    output: Output,
    data: Option<Value>,
}

impl Scripts {
    /// Runs nothing. `files` are by their path in the settings folder.
    pub fn new(files: &BTreeMap<String, UserFile>) -> Self {
        let is_script = |name: &str| {
            let name = name.strip_prefix("tools/").unwrap_or_default().to_lowercase();
            (name.ends_with(".js") || name.ends_with(".mjs")) && !name.contains('/') && !name.starts_with('.')
        };
        let files = files.iter().filter(|(name, _)| is_script(name)).map(|(_, file)| file.clone()).collect();
        Self { files, loaded: OnceCell::new() }
    }

    async fn loaded(&self) -> &Loaded {
        let load = async || {
            let mut loaded = Loaded::default();
            for file in &self.files {
                match Script::load(file, &loaded.tools).await {
                    Ok(script) => loaded.tools.push(Arc::new(script)),
                    Err(error) => {
                        loaded.skipped.push(format!("Skipped the script {}", describe(&file.path, &error)))
                    }
                }
            }
            loaded
        };
        self.loaded.get_or_init(load).await
    }
}

impl Toolbox for Scripts {
    fn open<'a>(&'a self, scope: &'a Scope) -> BoxFuture<'a, Result<(), Problem>> {
        Box::pin(async {
            self.loaded().await.skipped.iter().for_each(|line| scope.warn(one_line(line, 1_000)));
            Ok(())
        })
    }

    fn tools<'a>(&'a self, scope: &'a Scope) -> BoxFuture<'a, Vec<Arc<dyn Tool>>> {
        Box::pin(async {
            let offered =
                self.loaded().await.tools.iter().filter(|tool| scope.role.has_outside(&tool.spec.name));
            offered.map(|tool| tool.clone() as Arc<dyn Tool>).collect()
        })
    }
}

fn describe(path: &Path, error: &ScriptError) -> String {
    format!(
        "{}{}: {}",
        path.display(),
        error.line.map(|line| format!(", line {line}")).unwrap_or_default(),
        error.cause
    )
}

impl Script {
    async fn load(file: &UserFile, others: &[Arc<Self>]) -> Result<Self, ScriptError> {
        let error = |cause: String| ScriptError { line: None, cause };
        let source: Arc<str> = file.text().map_err(|_| error("it is not UTF-8 text".into()))?.into();
        let mut running = RunningScript::start(source.clone(), None, LOADING_LIMIT);
        let exported = loop {
            match running.next().await {
                Step::Ended(result) => break result?,
                Step::Log(_) => {}
                Step::Call { .. } => return Err(error("it uses `call` outside of `run`".into())),
            }
        };
        let stem = file.path.file_stem().unwrap_or_default().to_string_lossy();
        let (spec, limit) =
            declaration::parse(&stem, &exported).map_err(|invalid| error(invalid.to_string()))?;
        match others.iter().find(|other| other.spec.name == spec.name) {
            Some(other) => Err(error(format!("{} has the name `{}` too", other.path.display(), spec.name))),
            None => Ok(Self { spec: Arc::new(spec), path: file.path.clone(), source, limit }),
        }
    }

    async fn execute(&self, arguments: &Value, scope: &Scope) -> Result<Output, ToolError> {
        let file = Path::new(self.path.file_name().unwrap_or_default());
        let failure = |cause: String| Ok(Output::failure(describe(file, &ScriptError { line: None, cause })));
        let mut running = RunningScript::start(self.source.clone(), Some(arguments.to_string()), self.limit);
        let mut calls = 0;
        loop {
            let step = {
                let _waiting = scope.heartbeat.waiting();
                running.next().await
            };
            match step {
                Step::Log(text) => scope.live(LiveUpdate::Progress(&scope.run.secrets.mask(&text))),
                Step::Call { .. } if calls == CALL_LIMIT => {
                    return failure(format!("stopped at its limit of {CALL_LIMIT} calls"));
                }
                Step::Call { tool, arguments, reply } => {
                    calls += 1;
                    let mut output = call_tool(scope, &tool, &arguments).await?;
                    let result = EngineResult { data: output.data.take(), output };
                    drop(reply.send(serde_json::to_string(&result).unwrap_or_default()));
                }
                Step::Ended(Err(error)) => return Ok(Output::failure(describe(file, &error))),
                Step::Ended(Ok(result)) => {
                    return match serde_json::from_str(&result) {
                        Ok(EngineResult { output, data }) => Ok(Output { data, ..output }),
                        Err(error) => failure(format!("its result cannot be used: {error}")),
                    };
                }
            }
        }
    }
}

/// The script can catch a failure or a refusal. An error that needs the user or the supervisor ends it.
async fn call_tool(scope: &Scope, tool: &str, arguments: &str) -> Result<Output, ToolError> {
    let Ok(arguments @ Value::Object(_)) = serde_json::from_str(arguments) else {
        return Ok(Output::failure("The arguments must be an object, nested at most 127 deep."));
    };
    match scope.run.broker.call(scope, tool, arguments).await {
        Err(ToolError::Failed(text) | ToolError::Refused(text)) => Ok(Output::failure(text)),
        result => result,
    }
}

impl Tool for Script {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    fn intent<'a>(&'a self, arguments: &'a Value, _: &'a Scope) -> BoxFuture<'a, Result<Intent, ToolError>> {
        Box::pin(async { Ok(Intent::of_arguments(arguments, Effect::Ordinary)) })
    }

    fn run<'a>(&'a self, arguments: &'a Value, scope: &'a Scope) -> BoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(self.execute(arguments, scope))
    }
}
