//! Filling in a tree from pixels, where an application reports no controls.

use super::DesktopSession;
use crate::desktop::backend::BackendError;
use crate::desktop::tree::{self, App, Handle, Node, Rect, Role, States, Window, identity};
use crate::desktop::vision;
use crate::protocol::Scope;
use image::RgbImage;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// How long an application that offers no tree is given to come up with one.
const NO_TREE_GRACE: Duration = Duration::from_millis(400);
/// How long an application whose tree is empty is given to fill it.
const EMPTY_TREE_GRACE: Duration = Duration::from_millis(2500);
/// Where the user has not asked for OCR, both last this many times as long, so that an application which is
/// slow to start is read through its tree.
const UNASKED_GRACE_FACTOR: u32 = 3;
/// Nor is a canvas read then if a side of it is shorter than this. Such ones are rulers, swatches and icons.
const MIN_UNASKED_CANVAS: i32 = 100;
/// No window is raised unless the user has been idle for this long.
const IDLE_BEFORE_RAISING: Duration = Duration::from_millis(2500);

fn is_canvas(node: &Node) -> bool {
    node.role == Role::Canvas && node.children.is_empty() && !node.states.offscreen
}

fn fill(nodes: &mut [Node], found: &mut HashMap<Handle, Vec<Node>>) {
    for node in nodes {
        match found.remove(&node.handle) {
            Some(children) => {
                node.children = children;
                node.states.ocr = true;
            }
            None => fill(&mut node.children, found),
        }
    }
}

impl DesktopSession {
    /// Whether OCR, templates and coordinates may be used.
    pub fn allows_pixels(&self, scope: &Scope) -> bool {
        scope.run.gui.pixel_fallback.unwrap_or(self.is_private())
    }

    /// Adds to a tree what pixels show where it has nothing.
    pub async fn add_pixel_controls(
        &mut self,
        scope: &Scope,
        app: &App,
        windows: &mut Vec<Node>,
    ) -> Result<(), BackendError> {
        let asked = scope.run.gui.pixel_fallback == Some(true);
        if !self.allows_pixels(scope) {
            return Ok(());
        }
        let is_bare = |node: &Node| node.role == Role::Group && node.name.is_empty();
        let empty = windows.iter().all(|top| top.walk().skip(1).all(is_bare));
        let due = if empty {
            let since = *self.empty_since.entry(app.pid).or_insert_with(Instant::now);
            let grace = if app.root.is_some() { EMPTY_TREE_GRACE } else { NO_TREE_GRACE };
            since.elapsed() >= if asked { grace } else { grace * UNASKED_GRACE_FACTOR }
        } else {
            self.empty_since.remove(&app.pid);
            tree::walk(windows).any(is_canvas)
        };
        if !due || (!asked && scope.env.which("tesseract").is_none()) {
            return Ok(());
        }
        let app = &self.find_app(app.pid).await?.ok_or(BackendError::Gone)?;
        if empty {
            windows.clear();
            let first = app.windows.iter().map(|window| window.id).min();
            for window in &app.windows {
                let handle = vision::window_handle(window);
                let children = self.pixel_controls_in(scope, app, window, &handle, window.bounds).await?;
                let role = if Some(window.id) == first { Role::Window } else { Role::Dialog };
                let name = window.title.clone();
                let bounds = Some(window.bounds);
                let states = States { ocr: true, ..States::default() };
                windows.push(Node { handle, role, name, states, bounds, children, ..Node::default() });
            }
            return Ok(());
        }
        let mut found = HashMap::new();
        for top in windows.iter() {
            for canvas in top.walk().filter(|node| is_canvas(node)).collect::<Vec<_>>() {
                if let Some((place, window)) =
                    self.backend.locate(app, top, canvas).await?.zip(app.window_of(top))
                    && let Some(area) = place.within(window.bounds)
                    // Not in a window that is off the screen, or whose place is unknown.
                    && area.right() > 0
                    && (asked || area.width.min(area.height) >= MIN_UNASKED_CANVAS)
                {
                    found.insert(
                        canvas.handle.clone(),
                        self.pixel_controls_in(scope, app, window, &canvas.handle, area).await?,
                    );
                }
            }
        }
        fill(windows, &mut found);
        Ok(())
    }

    async fn pixel_controls_in(
        &mut self,
        scope: &Scope,
        app: &App,
        window: &Window,
        of: &Handle,
        area: Rect,
    ) -> Result<Vec<Node>, BackendError> {
        let picture = self.capture_in_front(scope, app, area).await?;
        let controls = self.pixel_reader.read(scope, of, picture).await?;
        // What lies under the application's own dialogs, and their title bars, is theirs.
        let above = app.windows.iter().skip_while(|it| it.id != window.id).skip(1);
        let above: Vec<Rect> = above
            .map(|it| Rect { y: it.bounds.y - 30, height: it.bounds.height + 30, ..it.bounds })
            .collect();
        let placed = controls.into_iter().filter_map(|(mut node, place)| {
            let on_screen = |it: Rect| Rect { x: it.x + area.x.max(0), y: it.y + area.y.max(0), ..it };
            node.handle = vision::handle(window, on_screen(place));
            node.bounds = node.bounds.map(on_screen);
            if node.role == Role::Label {
                identity::by_first_words(&mut node);
            }
            if self.secret_fields.contains(&node.handle) {
                node.role = Role::Password;
            }
            above.iter().all(|cover| !cover.contains(on_screen(place).centre())).then_some(node)
        });
        Ok(placed.collect())
    }

    /// A picture of part of an application, which is brought forward if another lies over that part.
    pub async fn capture_in_front(
        &self,
        scope: &Scope,
        app: &App,
        area: Rect,
    ) -> Result<RgbImage, BackendError> {
        let picture = self.backend.capture(Some(area), Some(app)).await?;
        let behind = app.windows.last().filter(|_| app.windows.iter().all(|window| !window.active));
        let Some(window) = behind else { return Ok(picture) };
        let in_use =
            !scope.typed && self.check_presence(scope).await.is_ok_and(|idle| idle < IDLE_BEFORE_RAISING);
        if in_use || picture == self.backend.capture(Some(area), None).await? {
            return Ok(picture);
        }
        self.backend.raise(window).await?;
        self.wait_until_drawn(area).await;
        self.backend.capture(Some(area), Some(app)).await
    }
}
