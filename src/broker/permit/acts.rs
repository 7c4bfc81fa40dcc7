//! The deeds of a call, from the acts that its tool says it would do.

use super::deed::{Access, Deed, Kind};
use super::ground::Ground;
use super::{command, foreign};
use crate::process::Dialect;
use crate::protocol::{Act, Effect, Subject};
use std::path::Path;

/// It blocks: judging a deletion walks the files that it would delete.
pub fn deeds(ground: &Ground, tool: &str, acts: &[Act]) -> Vec<Deed> {
    let mut deeds = Vec::new();
    for Act { subject, effect } in acts {
        let kind = match effect.clone() {
            Effect::Read => Kind::Read,
            Effect::Ordinary => Kind::Ordinary,
            Effect::Risky(why) => Kind::Risky(why),
            Effect::Consent { why, flag } => Kind::Consent { why, flag },
        };
        match subject {
            Subject::None => deeds.push(Deed::new(kind)),
            Subject::App(app) => deeds.push(Deed { app: Some(app.clone()), ..Deed::new(kind) }),
            Subject::Path(path) => deeds.extend(of_path(ground, tool, path, kind)),
            Subject::Command(line) => deeds.extend(of_line(ground, tool, line, kind)),
        }
    }
    if deeds.is_empty() {
        deeds.push(Deed::new(Kind::Ordinary));
    }
    deeds
}

fn of_path(ground: &Ground, tool: &str, path: &Path, kind: Kind) -> Vec<Deed> {
    let deed = |access, kind| Deed { path: Some((access, path.into())), ..Deed::new(kind) };
    let mut deeds = vec![match kind {
        Kind::Read => deed(Access::Read, ground.reading(path)),
        Kind::Ordinary => deed(Access::Write, ground.writing(path, false)),
        kind => deed(Access::Write, kind),
    }];
    // An edit that misses shows the nearest lines, so rules on reading hold for it too.
    if tool == "edit" {
        deeds.push(deed(Access::Read, Kind::Read));
    }
    deeds
}

fn of_line(ground: &Ground, tool: &str, line: &str, kind: Kind) -> Vec<Deed> {
    let parts = match Dialect::of(&ground.scope.env) {
        Dialect::Bash => command::deeds(line, ground),
        Dialect::PowerShell | Dialect::Other => foreign::deeds(line, ground),
    };
    let whole =
        |kind| Deed { command: parts.first().and_then(|deed| deed.command.clone()), ..Deed::new(kind) };
    let mut deeds = Vec::new();
    // Only for `shell` does the line say all that the call does.
    if tool != "shell" || kind != Kind::Ordinary {
        deeds.push(whole(kind));
    }
    if !ground.scope.run.permissions.shell {
        deeds.push(whole(match tool {
            "shell" => Kind::Forbidden("the shell is turned off".into()),
            _ => Kind::Risky("it runs a command line, and the shell is turned off".into()),
        }));
    }
    deeds.extend(parts);
    deeds
}
