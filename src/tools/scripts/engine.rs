//! Runs a script in a fresh QuickJS on a thread of its own. The engine has no files, network, clock to wait
//! on or imports: a script reaches the world only by asking the task that started it.

use crate::sys::text::{clip, one_line};
use rquickjs::{
    CatchResultExt, CaughtError, Coerced, Context, Ctx, Function, Module, Promise, Runtime, Value,
};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

const MEMORY_LIMIT: usize = 64 << 20;
const STACK_LIMIT: usize = 1 << 20;

/// The script's name in the engine, by which its lines are found in a stack trace.
const MODULE: &str = "script.js";

/// What a script wants, or how it ended.
pub enum Step {
    /// The script calls a tool, and waits for `reply`. The arguments and the reply are JSON.
    Call { tool: String, arguments: String, reply: oneshot::Sender<String> },
    /// The script called `console.log`.
    Log(String),
    /// The script ended, with its declaration or its result as JSON.
    Ended(Result<String, ScriptError>),
}

pub struct ScriptError {
    pub line: Option<u32>,
    pub cause: String,
}

/// Dropping it stops the script.
pub struct RunningScript {
    steps: mpsc::Receiver<Step>,
    limit: Duration,
    spent: Duration,
    _stop: DropGuard,
}

impl RunningScript {
    /// Calls the script's `run` with `arguments`, or without them only loads it. `limit` is for the script's own
    /// work: its clock stands still between one step and the request for the next.
    pub fn start(source: Arc<str>, arguments: Option<String>, limit: Duration) -> Self {
        let (sender, steps) = mpsc::channel(1);
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        let work = move || {
            let result = evaluate(&source, arguments, &sender, stopped);
            drop(sender.blocking_send(Step::Ended(result)));
        };
        // If no thread can be had, the channel closes, which `next` reports.
        drop(std::thread::Builder::new().name("script".into()).stack_size(4 * STACK_LIMIT).spawn(work));
        Self { steps, limit, spent: Duration::ZERO, _stop: stop.drop_guard() }
    }

    pub async fn next(&mut self) -> Step {
        let began = Instant::now();
        let step = tokio::time::timeout(self.limit.saturating_sub(self.spent), self.steps.recv()).await;
        self.spent += began.elapsed();
        let cause = match step {
            Ok(Some(step)) if self.spent < self.limit => return step,
            Ok(None) => "the engine failed".into(),
            _ => format!("stopped at its time limit of {}", humantime::format_duration(self.limit)),
        };
        Step::Ended(Err(ScriptError { line: None, cause }))
    }
}

fn evaluate(
    source: &str,
    arguments: Option<String>,
    steps: &mpsc::Sender<Step>,
    stop: CancellationToken,
) -> Result<String, ScriptError> {
    let engine_failure =
        |error: rquickjs::Error| ScriptError { line: None, cause: format!("the engine failed: {error}") };
    let runtime = Runtime::new().map_err(engine_failure)?;
    runtime.set_memory_limit(MEMORY_LIMIT);
    runtime.set_max_stack_size(STACK_LIMIT);
    runtime.set_interrupt_handler(Some(Box::new(move || stop.is_cancelled())));
    let context = Context::full(&runtime).map_err(engine_failure)?;
    context.with(|engine| run_module(&engine, source, arguments, steps).catch(&engine).map_err(script_error))
}

fn run_module<'js>(
    engine: &Ctx<'js>,
    source: &str,
    arguments: Option<String>,
    steps: &mpsc::Sender<Step>,
) -> rquickjs::Result<String> {
    let calls = steps.clone();
    let logs = steps.clone();
    let call = Function::new(engine.clone(), move |tool: String, arguments: String| {
        let (reply, answer) = oneshot::channel();
        drop(calls.blocking_send(Step::Call { tool, arguments, reply }));
        answer.blocking_recv().map_err(|_| rquickjs::Error::Unknown)
    })?;
    let log = Function::new(engine.clone(), move |text: String| drop(logs.blocking_send(Step::Log(text))))?;
    let main: Function = engine.eval::<Function, _>(include_str!("prelude.js"))?.call((call, log))?;
    let (module, loaded) = Module::declare(engine.clone(), MODULE, source)?.eval()?;
    loaded.finish::<()>()?;
    main.call::<_, Promise>((module.get::<_, Value>("default")?, arguments))?.finish()
}

fn script_error(error: CaughtError<'_>) -> ScriptError {
    let out_of_memory = || format!("it went over its memory limit of {} MB", MEMORY_LIMIT >> 20);
    let (line, cause) = match error {
        CaughtError::Exception(error) => {
            let name = error.get::<_, String>("name").ok();
            let message = error.message().unwrap_or_default();
            let cause = match name.filter(|name| name != "Error") {
                Some(_) if message == "out of memory" => out_of_memory(),
                Some(name) => format!("{}: {message}", one_line(&name, 80)),
                None => message,
            };
            (error.stack().as_deref().and_then(line_in), cause)
        }
        // What the engine throws when it has no room even for an error.
        CaughtError::Value(value) if value.is_null() => (None, out_of_memory()),
        CaughtError::Value(value) => {
            (None, value.get::<Coerced<String>>().map_or_else(|_| "it threw something".into(), |text| text.0))
        }
        CaughtError::Error(rquickjs::Error::WouldBlock) => {
            (None, "it awaits a promise that nothing will settle".into())
        }
        CaughtError::Error(error) => (None, error.to_string()),
    };
    ScriptError { line, cause: clip(&cause, 1 << 20).into() }
}

/// The script's innermost line in a stack trace.
fn line_in(stack: &str) -> Option<u32> {
    let (_, rest) = stack.split_once(&format!("{MODULE}:"))?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
