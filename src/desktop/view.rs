//! Showing an application's tree: whole, one part of it, or what mentions a text.

use super::backend::Reach;
use super::render::{self, Limits, Named, quoted};
use super::seat::Seat;
use super::tree::{self, App, Handle, Node, Role};
use crate::protocol::{Output, Scope, ToolError, lock};
use serde_json::json;
use std::time::{Duration, Instant};

/// A window is on the screen a little before its tree is there.
const WAKING: Duration = Duration::from_secs(3);

pub fn limits(scope: &Scope) -> Limits {
    Limits { depth: scope.run.gui.max_depth.get().into(), nodes: scope.run.gui.max_nodes.get().into() }
}

/// The main windows to leave out, when `wanted` is part of the title of another.
pub fn aside(windows: &[Node], app: &App, wanted: Option<&str>) -> Vec<Handle> {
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

/// Why an application shows no controls, and what can be done about it.
pub fn no_tree(scope: &Scope, app: &App) -> String {
    let pixels = match scope.run.gui.pixel_fallback {
        true => "and click at its `x` and `y`. OCR found no words in it",
        false => {
            "and with `gui.pixel_fallback: true` in the settings, its words are read by OCR and can be clicked"
        }
    };
    scope.run.prompts.fill("gui-no-tree", &[("app", &quoted(&app.name, 80)), ("pixels", pixels)])
}

pub fn is_bare(windows: &[Node]) -> bool {
    windows.iter().all(|window| window.children.is_empty())
}

/// A browser has its window before it has its page.
pub fn is_waking(windows: &[Node]) -> bool {
    let blank = |node: &Node| node.role == Role::Document && node.name.is_empty() && node.children.is_empty();
    is_bare(windows) || tree::walk(windows).any(blank)
}

impl Seat {
    /// The tree, once there is one. `app` is brought up to date meanwhile.
    pub async fn first_look(
        &self,
        scope: &Scope,
        app: &mut App,
        reach: &Reach,
    ) -> Result<Vec<Node>, ToolError> {
        let start = Instant::now();
        loop {
            let windows = self.read(scope, app, reach).await?;
            if !is_waking(&windows) || start.elapsed() > if app.root.is_some() { WAKING } else { WAKING / 4 }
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
        &self,
        scope: &Scope,
        mut app: App,
        wanted: Option<&str>,
        expand: Option<u32>,
        find: Option<&str>,
    ) -> Result<Output, ToolError> {
        let gone = |id| {
            ToolError::Failed(format!("There is no control {id} now. Dump the tree for the present ids."))
        };
        let part =
            match expand.map(|id| lock(&self.memory).ids.get(id).ok_or_else(|| gone(id))).transpose()? {
                Some(Named::Control(handle)) => Some((handle, None)),
                Some(Named::Rest { of, from }) => Some((of, Some(from))),
                None => None,
            };
        // The menus of a window that is being paged through stay closed.
        let mut reach = match &part {
            _ if find.is_some() => Reach::All,
            Some((handle, None)) => Reach::Within(handle.clone()),
            _ => Reach::Showing,
        };
        let mut windows = self.first_look(scope, &mut app, &reach).await?;
        if let Some((of, from)) = &part {
            let whole = |windows: &[Node]| {
                tree::find(windows, of)
                    .is_some_and(|node| from.as_ref().is_none_or(|from| node.holds(from) && node.unread == 0))
            };
            if !whole(&windows) {
                reach = Reach::All;
                windows = self.read(scope, &app, &reach).await?;
            }
        }
        let aside = aside(&windows, &app, wanted);
        windows.retain(|window| !aside.contains(&window.handle));

        let ids = &mut lock(&self.memory).ids;
        let node =
            part.as_ref().map(|(of, _)| tree::find(&windows, of).ok_or_else(|| gone(expand.unwrap_or(0))));
        let node = node.transpose()?;
        let shown = node.map_or(&windows[..], std::slice::from_ref);
        let text = match (node, find) {
            _ if is_bare(&windows) => no_tree(scope, &app),
            (_, Some(text)) => render::found(shown, text, ids),
            (Some(node), None) => {
                render::expanded(node, part.as_ref().and_then(|part| part.1.as_ref()), ids, limits(scope))
            }
            (None, None) => render::tree(shown, ids, limits(scope)),
        };
        let data = scope.typed.then(|| {
            let tops: Vec<_> = shown.iter().map(|node| render::data(node, ids)).collect();
            json!({"app": app.name, "pid": app.pid, "windows": tops})
        });
        Ok(Output { data, failed: is_bare(&windows), ..Output::text(text) })
    }
}
