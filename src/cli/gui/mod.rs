//! `crewhand gui`: the GUI tools, called by hand or from a script.

mod flow;

use super::signals::Signals;
use super::{Exit, output};
use crate::desktop::picture::codec;
use crate::desktop::session::page::NOTICES_HEADING;
use crate::desktop::{self, PrivateDesktop};
use crate::process::Command;
use crate::protocol::{DesktopChoice, Output, Problem};
use crate::runtime::{Host, Runtime};
use serde_json::{Value, json};
use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use tokio::io::{AsyncRead, AsyncWrite};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand gui click Save --app mousepad")]
pub struct Gui {
    #[command(subcommand)]
    command: Verb,
    /// The application's name, or part of a window's title [default: the active one]
    #[arg(long, value_name = "NAME", global = true)]
    app: Option<String>,
    /// The application's process
    #[arg(long, global = true)]
    pid: Option<u32>,
    /// Open this web page in a headless browser, which lasts for this one command
    #[arg(long, value_name = "URL", global = true, conflicts_with_all = ["app", "pid"])]
    url: Option<String>,
    /// The size of that page's window [default: 1280x800]
    #[arg(long, value_name = "WIDTHxHEIGHT", global = true, requires = "url")]
    size: Option<String>,
    /// The control's role, such as button or field
    #[arg(long, global = true)]
    role: Option<String>,
    /// Which of several such controls, from 1
    #[arg(long, value_name = "N", global = true)]
    nth: Option<NonZeroUsize>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List the open windows
    #[command(after_help = "Example:\n  crewhand gui windows --json")]
    Windows,
    /// Print an application's controls
    #[command(after_help = "Example:\n  crewhand gui dump --app mousepad --find save")]
    Dump {
        /// Only those that mention this, closed menus and far rows included
        #[arg(long, value_name = "TEXT")]
        find: Option<String>,
    },
    /// Click a control
    #[command(after_help = "Example:\n  crewhand gui click Save --role button")]
    Click {
        name: String,
    },
    /// Replace a field's text
    #[command(after_help = "Example:\n  crewhand gui type Ada --target Name")]
    Type {
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The field's name or label [default: the one with the focus]
        #[arg(long, value_name = "NAME")]
        target: Option<String>,
    },
    /// Press keys, such as ctrl+s or "Down Down Enter"
    #[command(after_help = "Example:\n  crewhand gui key ctrl+s --app mousepad")]
    Key {
        keys: String,
        /// The control to give the focus first
        #[arg(long, value_name = "NAME")]
        target: Option<String>,
    },
    /// Save a picture of a window or, with no application given, of the screen
    #[command(after_help = "Example:\n  crewhand gui screenshot --app mousepad --output window.jpg")]
    Screenshot {
        /// A JPEG, unless its name ends in .png
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// Only this part
        #[arg(long, value_name = "X,Y,WIDTH,HEIGHT")]
        region: Option<String>,
    },
    Record(flow::Record),
    Replay(flow::Replay),
    /// Run a command with a private, headless desktop as its current one
    #[command(after_help = "Example:\n  crewhand gui desktop -- ./gui-tests.sh")]
    Desktop {
        #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
}

impl Gui {
    pub async fn run(self, host: &Host) -> Exit {
        let act = |action: &str, name: Option<&String>, text: Option<&String>| {
            let action =
                json!({"action": action, "name": name, "role": self.role, "nth": self.nth, "text": text});
            ("gui_act", json!({"actions": [given(action)]}))
        };
        let wanted = self.pid.map(|pid| format!("pid:{pid}")).or(self.app.clone());
        let (tool, mut arguments) = match &self.command {
            Verb::Desktop { .. } | Verb::Record(_) | Verb::Replay(_) if self.url.is_some() => {
                let fix = "To use a page in a flow, give it the step {action: launch, url: URL}.";
                return Err(Problem::new("This command takes no --url.", fix));
            }
            Verb::Desktop { command } => return on_private_desktop(host, command).await,
            Verb::Record(record) => return record.run(host, wanted, self.json).await,
            Verb::Replay(replay) => return replay.run(host, wanted, self.json).await,
            Verb::Windows => ("gui_list_windows", json!({})),
            Verb::Dump { find } => ("gui_dump_tree", json!({"find": find.as_ref().or(self.role.as_ref())})),
            Verb::Click { name } => act("click", Some(name), None),
            Verb::Type { text, target } => act("input", target.as_ref(), Some(text)),
            Verb::Key { keys, target } => act("key", target.as_ref(), Some(keys)),
            Verb::Screenshot { region, .. } => ("gui_screenshot", json!({"region": region})),
        };
        arguments["app"] = json!(wanted);
        self.call(host, tool, given(arguments)).await
    }

    async fn call(&self, host: &Host, tool: &str, arguments: Value) -> Exit {
        let runtime = host.runtime().await?;
        let signals = Signals::listen();
        if unless_off(&runtime)?.is_none() && self.url.is_none() && !desktop::has_display(&host.env) {
            return Err(no_desktop());
        }
        let calling = runtime.with_typed_calls(host, async |scope| {
            let call = async {
                if let Some(url) = &self.url {
                    let page = given(json!({"url": url, "size": self.size}));
                    let opened = scope.run.broker.call(&scope, "gui_launch", page).await?;
                    // What the page reported as it loaded is told only once.
                    if let Some(start) = opened.text.find(&format!("\n{NOTICES_HEADING}")) {
                        output::progress(opened.text[start..].trim_start());
                    }
                }
                scope.run.broker.call(&scope, tool, arguments).await
            };
            let result = signals.interrupt.run_until_cancelled(call).await?;
            let result = result.unwrap_or_else(|error| Output::failure(error.to_string()));
            Some(match (&self.command, result.images.first()) {
                (Verb::Screenshot { output, .. }, Some(image)) => match save(&image.path, output) {
                    Ok(()) => result,
                    Err(error) => Output::failure(format!("Cannot write {}: {error}.", output.display())),
                },
                _ => result,
            })
        });
        let Some(result) = calling.await? else { return Ok(signals.code()) };
        match &result.data {
            Some(data) if self.json && !result.failed => output::json(&data.to_string()),
            _ => print_outcome(!result.failed, &result.text, self.json),
        }
        Ok(result.failed.into())
    }
}

/// The desktop that the user chose, if any.
fn unless_off(runtime: &Runtime) -> Result<Option<DesktopChoice>, Problem> {
    match runtime.services.config.settings.gui.desktop {
        Some(DesktopChoice::Off) => Err(Problem::new("The desktop is `off`.", "Give `--desktop current`.")),
        choice => Ok(choice),
    }
}

fn no_desktop() -> Problem {
    let fix = "Set DISPLAY, or run your script on a headless one: crewhand gui desktop -- CMD";
    Problem::new("There is no desktop here with applications on it.", fix)
}

fn print_outcome(ok: bool, text: &str, as_json: bool) {
    match (as_json, ok) {
        (true, _) => output::json(&json!({"ok": ok, "text": text}).to_string()),
        (false, true) => output::answer(text),
        (false, false) => output::progress(text),
    }
}

/// An object without the keys that were not given.
fn given(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn save(jpeg: &Path, to: &Path) -> io::Result<()> {
    let mut bytes = std::fs::read(jpeg)?;
    if to.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
        bytes = codec::png(&codec::decode(&bytes, codec::SCREEN).map_err(io::Error::other)?)?;
    }
    std::fs::write(to, bytes)
}

async fn on_private_desktop(host: &Host, words: &[OsString]) -> Exit {
    let signals = Signals::listen();
    let started = PrivateDesktop::start(&host.spawner, &host.env).await;
    let desktop = started.map_err(|why| Problem::new(why.to_string(), "The command was not run."))?;
    let command = Command::new(&words[0], &host.folder, &desktop.env(host.env.clone())).args(&words[1..]);
    let code = match host.spawner.spawn(Command { stdin: true, ..command }).await {
        Ok(mut child) => {
            tokio::spawn(pass(Some(tokio::io::stdin()), child.stdin.take()));
            let out = child.stdout.take();
            let errors = child.stderr.take();
            let interrupt = signals.interrupt.clone();
            let waiting = async move {
                let code = signals.interrupt.run_until_cancelled(child.wait()).await;
                child.end().await;
                code.map_or(signals.code(), |code| code as u8)
            };
            let passing = async {
                let both = async {
                    tokio::join!(
                        pass(out, Some(tokio::io::stdout())),
                        pass(errors, Some(tokio::io::stderr()))
                    )
                };
                let patience = async {
                    interrupt.cancelled().await;
                    tokio::time::sleep(output::PATIENCE_AFTER_A_SIGNAL).await;
                };
                tokio::select! {
                    (passed, _) = both => passed,
                    () = patience => Ok(()),
                }
            };
            let (code, passed) = tokio::join!(waiting, passing);
            output::wrote(passed);
            code
        }
        // The codes that a shell gives.
        Err(error) => {
            output::progress(&format!("error: cannot run {}: {error}.", words[0].display()));
            if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
        }
    };
    desktop.end().await;
    Ok(code)
}

async fn pass(from: Option<impl AsyncRead + Unpin>, to: Option<impl AsyncWrite + Unpin>) -> io::Result<()> {
    let Some((mut from, mut to)) = from.zip(to) else { return Ok(()) };
    tokio::io::copy(&mut from, &mut to).await.map(drop)
}
