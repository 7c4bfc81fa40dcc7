//! The `edit`, `write` and `apply_patch` tools. Each works out the new bytes of its files, saves them beside the
//! journal, and only then writes them in place, so that a file keeps its identity and a torn write can be completed.

use super::change::{FileChange, Kind, Planned, read_existing};
use super::paths;
use super::text_file::TextFile;
use crate::journal::PendingWrite;
use crate::protocol::{
    Effect, Event, IntendedAction, Intent, Output, Scope, Subject, Tool, ToolError, ToolSpec,
};
use crate::sys::text::{clip, digest, hunks};
use crate::sys::{fault, lock};
use futures::future::BoxFuture;
use serde_json::Value;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

pub struct SaveTool {
    pub spec: Arc<ToolSpec>,
    pub kind: Kind,
}

impl Tool for SaveTool {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    fn intent<'a>(&'a self, value: &'a Value, scope: &'a Scope) -> BoxFuture<'a, Result<Intent, ToolError>> {
        Box::pin(async {
            let targets = self.kind.targets(scope, value)?;
            let names: Vec<String> = targets.iter().map(|path| paths::shown(scope, path)).collect();
            // Only a person needs the diff. A fault in the call comes out later, once it may touch the file.
            let planned = scope.run.person.as_ref().and_then(|_| self.kind.plan(scope, value).ok());
            let act = |path| IntendedAction { subject: Subject::Path(path), effect: Effect::Ordinary };
            Ok(Intent {
                headline: names.join(", "),
                detail: planned.map(|planned| diff(scope, &planned.changes)),
                acts: targets.into_iter().map(act).collect(),
                lease: None,
            })
        })
    }

    /// Never yields, so that an interrupt cannot tear the write.
    fn run<'a>(&'a self, value: &'a Value, scope: &'a Scope) -> BoxFuture<'a, Result<Output, ToolError>> {
        static WRITE_LOCK: Mutex<()> = Mutex::new(());
        Box::pin(async {
            let _guard = lock(&WRITE_LOCK);
            let Planned { mut changes, summary } = self.kind.plan(scope, value)?;
            // A file that is moved is deleted only once its copy is there.
            changes.sort_by_key(|change| change.new.is_none());
            for (index, change) in changes.iter().enumerate() {
                if let Err(error) = save(scope, change) {
                    changes[..=index].iter().for_each(|made| drop(put(&made.path, made.old.as_deref())));
                    return Err(paths::failed(scope, &change.path, &error));
                }
            }
            let mut seen = None;
            for FileChange { path, old, new, .. } in changes {
                // An edit shows the agent nothing of what others changed, so what was stale stays stale.
                let is_stale =
                    old.is_some_and(|old| scope.seen.get(&path).is_some_and(|it| *it != digest(old)));
                if let Some(new) = new.filter(|_| !is_stale).map(digest) {
                    scope.seen.insert(path.clone(), new.clone());
                    seen = Some((path, new));
                }
            }
            Ok(Output { seen, ..Output::text(summary) })
        })
    }
}

fn diff(scope: &Scope, changes: &[FileChange]) -> String {
    let text = |bytes: &Option<Vec<u8>>| {
        bytes.as_deref().and_then(TextFile::decode).unwrap_or_default().text().into_owned()
    };
    let mut diff = String::new();
    for FileChange { path, old, new, .. } in changes {
        diff.extend((changes.len() > 1).then(|| format!("{}\n", paths::shown(scope, path))));
        diff += &hunks(&text(old), &text(new), 3);
    }
    clip(&scope.run.secrets.mask(&diff), 20_000).into()
}

fn save(scope: &Scope, change: &FileChange) -> io::Result<()> {
    let Some(new) = &change.new else { return put(&change.path, None) };
    let saved = scope.run.dir.join(format!("writing.{}", scope.agent));
    std::fs::write(&saved, new)?;
    scope.run.recorder.record(Event::Writing {
        agent: scope.agent.clone(),
        call: scope.call.clone(),
        path: change.path.clone(),
        before: change.old.as_ref().map(digest),
        after: digest(new),
        saved: saved.clone(),
    })?;
    let written = put(&change.path, Some(new));
    drop(std::fs::remove_file(saved));
    written?;
    change
        .permissions
        .clone()
        .map_or(Ok(()), |permissions| std::fs::set_permissions(&change.path, permissions))
}

/// Gives a file these bytes, or deletes it.
fn put(path: &Path, bytes: Option<&[u8]>) -> io::Result<()> {
    let Some(bytes) = bytes else { return if path.exists() { std::fs::remove_file(path) } else { Ok(()) } };
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut file = std::fs::File::create(path)?;
    fault::pass("write");
    file.write_all(bytes)
}

/// Completes a write that a crash cut off. `None` if the file has since become something else.
pub fn complete(scope: &Scope, pending: &PendingWrite) -> Option<Output> {
    let now = read_existing(scope, &pending.path).ok()?;
    let state = now.as_ref().map(digest);
    if state.as_ref() != Some(&pending.after) {
        let new = std::fs::read(&pending.saved).ok().filter(|new| digest(new) == pending.after)?;
        let is_partly_written = now.is_some_and(|now| new.starts_with(&now));
        if state != pending.before && !is_partly_written {
            return None;
        }
        put(&pending.path, Some(&new)).ok()?;
    }
    drop(std::fs::remove_file(&pending.saved));
    scope.seen.insert(pending.path.clone(), pending.after.clone());
    let text = format!("Saved {} as you asked.", paths::shown(scope, &pending.path));
    Some(Output { seen: Some((pending.path.clone(), pending.after.clone())), ..Output::text(text) })
}
