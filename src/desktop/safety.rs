//! What keeps GUI work in bounds: the user's say on their own desktop, limits on a runaway, and secrets.

use super::action::{Action, Verb};
use super::keys::{self, Chord, Key};
use super::seat::{Seat, or_private};
use super::tree::{App, Node, Role};
use crate::protocol::{Answer, Gui, Live, Problem, Question, Scope, ToolError, lock};
use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

/// How long the user's hands must have been still, and how long that or another process is waited for.
const STILL: Duration = Duration::from_millis(1500);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const MOST_WITHOUT_EFFECT: u32 = 3;

const GRAVE: [&str; 17] = [
    "delete",
    "remove",
    "erase",
    "wipe",
    "trash",
    "discard",
    "pay",
    "buy",
    "purchase",
    "order",
    "checkout",
    "transfer",
    "send",
    "publish",
    "install",
    "uninstall",
    "shutdown",
];
/// Parts of the names of terminals. On Windows a console goes by the shell that runs in it.
const TERMINALS: [&str; 15] = [
    "term",
    "konsole",
    "kitty",
    "alacritty",
    "rxvt",
    "tilix",
    "ghostty",
    "ptyxis",
    "kgx",
    "warp",
    "cmd.exe",
    "powershell",
    "pwsh",
    "conhost",
    "mintty",
];

/// One agent's use of a desktop.
#[derive(Default)]
pub struct Tally {
    calls: u32,
    without_effect: u32,
}

pub fn stop_key(gui: &Gui) -> Result<Chord, Problem> {
    match keys::parse(&gui.stop_key).as_deref() {
        Ok([chord]) => Ok(chord.clone()),
        _ => Err(Problem::new(
            format!("gui.stop_key: {:?} is not one combination of keys.", gui.stop_key),
            "Write it like `ctrl+alt+shift+escape`.",
        )),
    }
}

/// Why an action would be risky on the user's desktop, as a clause. `node` is its control, or the focus.
pub fn risk(action: &Action, app: &App, node: Option<&Node>) -> Option<String> {
    let types = matches!(action.action, Verb::Input | Verb::Key | Verb::Paste);
    let is_terminal = |name: &str| TERMINALS.iter().any(|part| name.to_lowercase().contains(part));
    if types && (node.is_some_and(|node| node.role == Role::Terminal) || app.names().any(is_terminal)) {
        return Some("it types into a terminal".into());
    }
    let activates = |chord: &Chord| matches!(chord.last(), Some(Key::Enter | Key::Char(' ')));
    let node = node?;
    let pressed = match action.action {
        Verb::Click | Verb::DoubleClick => !node.role.takes_label(),
        Verb::Select | Verb::Input => node.role.is_pressed(),
        Verb::Key => {
            node.role.is_pressed() && keys::parse(action.text()).is_ok_and(|keys| keys.iter().any(activates))
        }
        _ => false,
    };
    let name = node.name.to_lowercase();
    let grave = name.split(|c: char| !c.is_alphanumeric()).any(|word| GRAVE.contains(&word));
    (pressed && grave)
        .then(|| format!("it presses a control named {}", super::render::quoted(&node.name, 80)))
}

impl Seat {
    /// Ends the agent if the user has stopped GUI work or locked the screen. Otherwise says how long
    /// their hands have been still.
    pub async fn check_presence(&self, scope: &Scope) -> Result<Duration, ToolError> {
        if self.is_private() {
            return Ok(Duration::MAX);
        }
        match self.desktop.presence().await? {
            now if now.stopped => {
                Err(ToolError::Alarm(format!("The user stopped GUI work with {}.", scope.run.gui.stop_key)))
            }
            now if now.locked => {
                Err(ToolError::Blocked("The screen is locked. Unlock it, then go on.".into()))
            }
            now => Ok(now.idle),
        }
    }

    /// Waits while the user is at the mouse or keyboard, and for a click that an earlier command gave up on.
    /// Returns whether the user was waited for.
    pub async fn give_way(&self, scope: &Scope) -> Result<bool, ToolError> {
        let (_waiting, start, mut paused) = (scope.pulse.excuse(), Instant::now(), false);
        loop {
            // A button that is down while the pointer moves is the user's, and no fault.
            let arrived = self.desktop.await_input().await;
            if self.check_presence(scope).await? >= STILL || scope.typed {
                return Ok(arrived.map(|()| paused)?);
            }
            if start.elapsed() > LONGEST_PAUSE {
                let why = or_private("The user has been using the desktop for five minutes.");
                return Err(ToolError::Blocked(why));
            }
            if !std::mem::replace(&mut paused, true) {
                scope.live(Live::Progress("paused while you use the mouse or keyboard"));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Holds the user's desktop against other crewhand processes, until the file is dropped. The
    /// broker's lease does the same within this one.
    pub async fn take_turn(&self, scope: &Scope) -> Result<Option<File>, ToolError> {
        let Some(path) = &self.turn else { return Ok(None) };
        let failed = |error| ToolError::Failed(format!("{} cannot be locked: {error}.", path.display()));
        let file = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| File::create(path));
        let (file, _waiting, start) = (file.map_err(failed)?, scope.pulse.excuse(), Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::Error(error)) => return Err(failed(error)),
                Err(_) if start.elapsed() > LONGEST_PAUSE => {
                    return Err(ToolError::Failed(
                        "The desktop is busy: another crewhand is using it.".into(),
                    ));
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    fn tally<T>(&self, scope: &Scope, with: impl FnOnce(&mut Tally) -> T) -> T {
        with(lock(&self.memory).tallies.entry(scope.agent.clone()).or_default())
    }

    pub fn count_call(&self, scope: &Scope) -> Result<(), ToolError> {
        let limit = scope.run.gui.action_limit;
        let calls = self.tally(scope, |tally| {
            tally.calls += 1;
            tally.calls
        });
        if calls > limit && !scope.typed {
            let why = format!(
                "Stopped after {limit} calls of gui_act. If the task needs more, raise gui.action_limit."
            );
            return Err(ToolError::Blocked(why));
        }
        Ok(())
    }

    /// After too many actions with no effect the user is asked. Returns what they advised.
    pub async fn count_effect(&self, scope: &Scope, had_one: bool) -> Result<Option<String>, ToolError> {
        let in_a_row = self.tally(scope, |tally| {
            tally.without_effect = if had_one { 0 } else { tally.without_effect % MOST_WITHOUT_EFFECT + 1 };
            tally.without_effect
        });
        if in_a_row < MOST_WITHOUT_EFFECT || scope.typed {
            return Ok(None);
        }
        let stuck = "Three actions in a row had no effect.";
        match scope
            .ask(Question::Text { prompt: format!("{stuck} What should be tried? (Nothing stops.)") })
            .await
        {
            Some(Answer::Text(advice)) if !advice.trim().is_empty() => {
                Ok(Some(format!("{stuck} The user says: {advice}")))
            }
            _ => Err(ToolError::Blocked(format!("{stuck} A person needs to look at the application."))),
        }
    }

    /// `text` with each `{{secret:NAME}}` filled in. From then on the value is masked everywhere.
    pub async fn reveal(&self, scope: &Scope, text: &str) -> Result<String, ToolError> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((start, after)) = rest.split_once("{{secret:")
            && let Some((name, end)) = after.split_once("}}")
        {
            let name = name.trim();
            let known = scope
                .env
                .get(name)
                .map(String::from)
                .or_else(|| lock(&self.memory).secrets.get(name).cloned());
            let value = match known {
                Some(value) => value,
                None => match scope
                    .ask(Question::Secret { prompt: format!("Value of the secret {name}") })
                    .await
                {
                    Some(Answer::Text(value)) if !value.is_empty() => value,
                    _ => {
                        let why =
                            format!("The secret {name} is not known. Set the environment variable {name}.");
                        return Err(ToolError::Blocked(why));
                    }
                },
            };
            scope.run.secrets.add(name, &value);
            filled.extend([start, &value]);
            lock(&self.memory).secrets.insert(name.into(), value);
            rest = end;
        }
        Ok(filled + rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::tree::build::leaf;
    use serde_json::json;

    #[test]
    fn grave_presses_and_typing_into_a_terminal_are_risky() {
        let check = |verb: &str, text: &str, app: &str, role, name: &str, expected: bool| {
            let action = serde_json::from_value(json!({"action": verb, "text": text})).unwrap();
            let app = App { name: app.into(), ..App::default() };
            assert_eq!(risk(&action, &app, Some(&leaf(role, name))).is_some(), expected, "{verb} {name}");
        };
        check("click", "", "mail", Role::Button, "Send now", true);
        check("click", "", "mail", Role::Button, "Sender", false);
        check("click", "", "mail", Role::Field, "Send to", false);
        check("select", "", "mail", Role::Item, "DELETE…", true);
        check("key", "Enter", "shop", Role::Button, "Pay", true);
        check("key", "Tab", "shop", Role::Button, "Pay", false);
        check("input", "ls", "editor", Role::Terminal, "", true);
        check("key", "a", "XTerm", Role::Group, "", true);
    }
}
