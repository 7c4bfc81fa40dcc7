//! Showing an application's tree: whole, one part of it, or what mentions a text.

use super::DesktopSession;
use crate::desktop::backend::ReadDepth;
use crate::desktop::tree::diff::{diff, since_last_look};
use crate::desktop::tree::ids::IdTarget;
use crate::desktop::tree::render::{self, Limits, quoted};
use crate::desktop::tree::{self, App, Handle, Node, Role};
use crate::protocol::{Output, Scope, ToolError};
use serde_json::json;
use std::time::{Duration, Instant};

/// A window is on the screen a little before its tree is there.
const LOAD_TIMEOUT: Duration = Duration::from_secs(3);

pub fn limits(scope: &Scope) -> Limits {
    Limits { depth: scope.run.gui.max_depth.get().into(), nodes: scope.run.gui.max_nodes.get().into() }
}

/// The main windows to leave out, when `wanted` is part of the title of another.
pub fn windows_to_ignore(windows: &[Node], app: &App, wanted: Option<&str>) -> Vec<Handle> {
    let wanted =
        wanted.map(str::to_lowercase).filter(|wanted| app.names().all(|name| name.to_lowercase() != *wanted));
    let meant =
        |window: &&Node| wanted.as_ref().is_some_and(|wanted| window.name.to_lowercase().contains(wanted));
    let others =
        windows.iter().filter(|window| window.role == Role::Window && !window.states.modal && !meant(window));
    if windows.iter().any(|window| meant(&window)) {
        others.map(|window| window.handle.clone()).collect()
    } else {
        Vec::new()
    }
}

pub fn has_no_controls(windows: &[Node]) -> bool {
    windows.iter().all(|window| window.children.is_empty())
}

/// A browser has its window before it has its page.
pub fn is_loading(windows: &[Node]) -> bool {
    let blank = |node: &Node| node.role == Role::Document && node.name.is_empty() && node.children.is_empty();
    has_no_controls(windows) || tree::walk(windows).any(blank)
}

impl DesktopSession {
    /// Why an application shows no controls, and what can be done about it.
    pub fn no_tree(&self, scope: &Scope, app: &App) -> String {
        let pixels = if !self.allows_pixels(scope) {
            "and with `gui.pixel_fallback: true` in the settings, its words are read by OCR and can be clicked"
        } else if scope.env.which("tesseract").is_none() {
            "and click at its `x` and `y`. With tesseract installed, its words would be read by OCR"
        } else {
            "and click at its `x` and `y`. OCR found no words in it"
        };
        scope.run.prompts.fill("gui-no-tree", &[("app", &quoted(&app.name, 80)), ("pixels", pixels)])
    }

    /// The tree, once there is one. `app` is brought up to date meanwhile.
    pub async fn read_when_loaded(
        &mut self,
        scope: &Scope,
        app: &mut App,
        depth: &ReadDepth,
    ) -> Result<Vec<Node>, ToolError> {
        let start = Instant::now();
        loop {
            let windows = self.read(scope, app, depth).await?;
            if !is_loading(&windows)
                || start.elapsed() > if app.root.is_some() { LOAD_TIMEOUT } else { LOAD_TIMEOUT / 4 }
            {
                return Ok(windows);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
            if let Some(now) = self.find_app(app.pid).await? {
                *app = now;
            }
        }
    }

    pub async fn dump(
        &mut self,
        scope: &Scope,
        mut app: App,
        wanted: Option<&str>,
        expand: Option<u32>,
        find: Option<&str>,
    ) -> Result<Output, ToolError> {
        let gone = |id| {
            ToolError::Failed(format!("There is no control {id} now. Dump the tree for the present ids."))
        };
        let part = match expand.map(|id| self.ids.get(id).ok_or_else(|| gone(id))).transpose()? {
            Some(IdTarget::Control(handle)) => Some((handle, None)),
            Some(IdTarget::Rest { of, from }) => Some((of, Some(from))),
            None => None,
        };
        // The menus of a window that is being paged through stay closed.
        let mut depth = match &part {
            _ if find.is_some() => ReadDepth::All,
            Some((handle, None)) => ReadDepth::Within(handle.clone()),
            _ => ReadDepth::Showing,
        };
        let mut windows = self.read_when_loaded(scope, &mut app, &depth).await?;
        if let Some((of, from)) = &part {
            let whole = |windows: &[Node]| {
                tree::find(windows, of)
                    .is_some_and(|node| from.as_ref().is_none_or(|from| node.holds(from) && node.unread == 0))
            };
            if !whole(&windows) {
                depth = ReadDepth::All;
                windows = self.read(scope, &app, &depth).await?;
            }
        }
        let ignored = windows_to_ignore(&windows, &app, wanted);
        windows.retain(|window| !ignored.contains(&window.handle));

        let no_tree = has_no_controls(&windows).then(|| self.no_tree(scope, &app));
        let mut news = Vec::new();
        if part.is_none() && find.is_none() {
            self.note_shown(scope, &app, windows.clone(), &ignored);
        } else if let Some(mut shown) = self.last_shown(scope, &app) {
            let mut now = self.read(scope, &app, &ReadDepth::Showing).await?;
            now.retain(|window| !ignored.contains(&window.handle));
            shown.retain(|window| !ignored.contains(&window.handle));
            news = since_last_look(diff(&shown, &now).lines(&mut self.ids, limits(scope)));
            self.note_shown(scope, &app, now, &ignored);
        }
        news.extend(self.unannounced_windows(scope, &app, &windows, ignored.len(), false).await?);

        let ids = &mut self.ids;
        let node =
            part.as_ref().map(|(of, _)| tree::find(&windows, of).ok_or_else(|| gone(expand.unwrap_or(0))));
        let node = node.transpose()?;
        let shown = node.map_or(&windows[..], std::slice::from_ref);
        let text = match (node, find) {
            _ if no_tree.is_some() => no_tree.unwrap_or_default(),
            (_, Some(text)) => render::found(shown, text, ids),
            (Some(node), None) => {
                render::expanded(node, part.as_ref().and_then(|part| part.1.as_ref()), ids, limits(scope))
            }
            (None, None) => render::tree(shown, ids, limits(scope)),
        };
        let text = [text].into_iter().chain(news).collect::<Vec<_>>().join("\n");
        let data = scope.typed.then(|| {
            let tops: Vec<_> = shown.iter().map(|node| render::data(node, ids)).collect();
            json!({"app": app.name, "pid": app.pid, "windows": tops})
        });
        Ok(Output { data, failed: has_no_controls(&windows), ..Output::text(text) })
    }
}
