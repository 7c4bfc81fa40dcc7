//! What an agent has not been told yet: changes since its last look, and windows outside its application's tree.

use super::{DesktopSession, view};
use crate::desktop::backend::ReadDepth;
use crate::desktop::result::ToolResult;
use crate::desktop::tree::render::{self, quoted};
use crate::desktop::tree::{App, Handle, Node, Window};
use crate::protocol::Scope;

/// How many trees are remembered for all agents together.
const MAX_SHOWN_TREES: usize = 64;

/// What marks a line as a complaint of GLib, Qt, Chromium, Firefox or Java's launcher, or as a count of such lines.
const TOOLKIT_WARNINGS: [&str; 13] = [
    " bytes of output left out; ",
    "-WARNING **",
    "CRITICAL **",
    "Gtk-Message:",
    "GTK Accessibility Module initialized",
    "qt.qpa.",
    "qt.accessibility.",
    "QAccessible",
    "QSpiApplication",
    ":ERROR:",
    "] WARNING: ",
    "Fontconfig warning",
    "Picked up JAVA_TOOL_OPTIONS",
];

pub fn without_toolkit_warnings(printed: &str) -> String {
    let is_own =
        |line: &&str| !line.trim().is_empty() && !TOOLKIT_WARNINGS.iter().any(|it| line.contains(it));
    printed.lines().filter(is_own).collect::<Vec<_>>().join("\n")
}

/// Whether an application that has a tree leaves this window out of it. `ignored` windows were taken out of `tops`.
pub fn has_no_tree(app: &App, window: &Window, tops: &[Node], ignored: usize) -> bool {
    let tops: Vec<&Node> = tops.iter().filter(|top| top.role.is_window()).collect();
    !tops.is_empty()
        && ignored == 0
        && app.windows.len() > tops.len()
        && tops.iter().all(|top| app.window_of(top).is_none_or(|own| own.id != window.id))
}

impl DesktopSession {
    pub fn last_shown(&self, scope: &Scope, app: &App) -> Option<Vec<Node>> {
        self.shown_trees.get(&(scope.agent.clone(), app.pid)).cloned()
    }

    /// The `ignored` windows stay as they were last shown.
    pub fn note_shown(&mut self, scope: &Scope, app: &App, mut windows: Vec<Node>, ignored: &[Handle]) {
        let earlier = self.shown_trees.remove(&(scope.agent.clone(), app.pid));
        windows.extend(earlier.into_iter().flatten().filter(|window| ignored.contains(&window.handle)));
        if self.shown_trees.len() >= MAX_SHOWN_TREES {
            self.shown_trees.retain(|(agent, _), _| *agent == scope.agent);
        }
        self.shown_trees.insert((scope.agent.clone(), app.pid), windows);
    }

    /// Lines on the windows of an application's child processes, and on its own that have no tree, each told once.
    pub async fn unannounced_windows(
        &mut self,
        scope: &Scope,
        app: &App,
        tops: &[Node],
        ignored: usize,
        has_acted: bool,
    ) -> ToolResult<Vec<String>> {
        let mut lines = Vec::new();
        if scope.typed {
            return Ok(lines);
        }
        let apps = if has_acted { self.apps(scope).await? } else { self.recent_apps(scope).await? };
        for other in apps.allowed {
            let is_own = other.pid == app.pid;
            if !is_own && !self.backend.ancestors(other.pid).contains(&app.pid) {
                continue;
            }
            let key = |window: &Window| (scope.agent.clone(), window.id);
            let mut new: Vec<&Window> =
                other.windows.iter().filter(|it| !self.announced_windows.contains(&key(it))).collect();
            new.retain(|window| !is_own || has_no_tree(&other, window, tops, ignored));
            if new.is_empty() || (!is_own && self.last_shown(scope, &other).is_some()) {
                continue;
            }
            if is_own {
                // It may have opened since `tops` was read.
                let now = self.read(scope, &other, &ReadDepth::Showing).await?;
                new.retain(|window| has_no_tree(&other, window, &now, 0));
                lines.extend(new.iter().map(|window| {
                    let title = quoted(&window.title, 200);
                    format!("Opened: window {title}, which shows no controls. `key` and `input` with no target go to it.")
                }));
            } else {
                lines.push(self.child_window(scope, other.clone()).await);
            }
            self.announced_windows.extend(new.into_iter().map(key));
        }
        Ok(lines)
    }

    async fn child_window(&mut self, scope: &Scope, mut child: App) -> String {
        let windows = self.read_when_loaded(scope, &mut child, &ReadDepth::Showing).await.unwrap_or_default();
        let tree = match view::has_no_controls(&windows) {
            true => child.windows.iter().map(|it| format!("window {}", quoted(&it.title, 200))).collect(),
            false => render::tree(&windows, &mut self.ids, view::limits(scope)),
        };
        self.note_shown(scope, &child, windows, &[]);
        format!("Opened by another process. To use it, give `app` {}:\n{tree}", quoted(&child.name, 80))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_traceback_stays_and_the_toolkits_warnings_go() {
        let printed = "\n(app:7): Gtk-WARNING **: 10:44:23.150: no icon\nTraceback:\n  File \"a.py\"\nqt.qpa.xcb: bad\n";
        assert_eq!(without_toolkit_warnings(printed), "Traceback:\n  File \"a.py\"");
    }
}
