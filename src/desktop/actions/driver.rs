//! The basic operations that actions are made of: reading, raising, scrolling, focusing, clicking and pressing
//! keys. Real input is sent only once the application is seen to be the one that will get it.

use super::action::Target;
use super::entered::Entered;
use super::leftovers::Leftovers;
use crate::desktop::backend::{BackendError, Button, ControlRequest, Input, ReadDepth};
use crate::desktop::deadline::{Deadline, RESPONSE_TIMEOUT};
use crate::desktop::keys::Key;
use crate::desktop::result::{ToolResult, fail};
use crate::desktop::session::{DesktopSession, news};
use crate::desktop::tree::{self, App, Handle, Node, Point, Rect, Role};
use crate::desktop::vision;
use crate::protocol::{Scope, ToolError};
use std::time::Duration;
use tokio::time::sleep;

fn has_open_menu(windows: &[Node]) -> bool {
    tree::walk(windows).any(|it| matches!(it.role, Role::Menu | Role::Popup) && !it.children.is_empty())
}

/// Operates one application for the length of a call.
pub struct AppDriver<'a> {
    pub session: &'a mut DesktopSession,
    pub scope: &'a Scope,
    pub app: App,
    /// The tree as it was last read. Empty once the application has closed.
    pub windows: Vec<Node>,
    /// Windows that the call is not about.
    pub ignored_windows: Vec<Handle>,
    /// The values that were set since the last action that may have saved them.
    pub entered: Vec<Entered>,
    /// In a flow's row, what has been showing unchanged since before the row.
    pub leftovers: Leftovers,
}

impl AppDriver<'_> {
    pub async fn read(&mut self, depth: &ReadDepth) -> Result<Vec<Node>, BackendError> {
        let mut windows = match self.session.read(self.scope, &self.app, depth).await {
            Err(BackendError::Gone) => Vec::new(),
            windows => windows?,
        };
        windows.retain(|window| !self.ignored_windows.contains(&window.handle));
        self.leftovers.keep_unchanged(&windows);
        Ok(windows)
    }

    pub async fn reread(&mut self, depth: &ReadDepth) -> Result<(), BackendError> {
        self.windows = self.read(depth).await?;
        Ok(())
    }

    /// Brings the application's windows up to date. False if it has none left.
    pub async fn refresh(&mut self) -> ToolResult<bool> {
        match self.session.find_app(self.app.pid).await? {
            Some(app) => self.app = app,
            None => self.app.windows.clear(),
        }
        Ok(!self.app.windows.is_empty())
    }

    pub fn has_secret(&self, text: &str) -> bool {
        self.scope.run.secrets.mask(text) != text
    }

    pub async fn request(&self, node: &Node, request: ControlRequest<'_>) -> ToolResult<bool> {
        Ok(!vision::is_from_pixels(node) && self.session.backend.request(node, request).await?)
    }

    /// The window of a control. With none, or for one in a popup, the window that keys would go to.
    pub fn top(&self, node: Option<&Node>) -> Option<&Node> {
        let mut tops = self.windows.iter().filter(|top| top.role.is_window());
        let active = |top: &&Node| self.app.window_of(top).is_some_and(|window| window.active);
        (node.and_then(|node| tops.clone().find(|top| top.holds(&node.handle))))
            .or_else(|| super::target::modal(&self.windows))
            .or_else(|| tops.clone().find(active))
            .or_else(|| tops.next_back())
    }

    /// Brings a control's window forward. Returns where it is, and whether it has the keyboard.
    pub async fn raise(&mut self, node: Option<&Node>) -> ToolResult<(Rect, bool)> {
        let deadline = Deadline::new(RESPONSE_TIMEOUT);
        let mut raised = None;
        loop {
            self.refresh().await?;
            // Keys with no target go to a dialog that has no tree, and not to the window behind it.
            if node.is_none()
                && let Some(dialog) = self.app.windows.iter().find(|window| window.active)
                && news::has_no_tree(&self.app, dialog, &self.windows, self.ignored_windows.len())
            {
                return Ok((dialog.bounds, true));
            }
            // A dialog is in the tree before it is on the screen.
            let all_there =
                self.app.windows.len() >= self.windows.iter().filter(|top| top.role.is_window()).count();
            let window = self.top(node).map_or(self.app.windows.last(), |top| self.app.window_of(top));
            let window = window.ok_or(BackendError::Gone)?;
            let sure = all_there || self.top(node).is_some_and(|top| top.name == window.title);
            if window.active && sure {
                if raised.is_some() {
                    self.session.wait_until_drawn(window.bounds).await;
                }
                return Ok((window.bounds, true));
            }
            if sure && raised.replace(window.id) != Some(window.id) {
                self.session.backend.raise(window).await?;
            }
            if !deadline.keep_waiting().await {
                return Ok((window.bounds, window.active));
            }
        }
    }

    pub async fn locate(&self, node: &Node) -> ToolResult<Option<Rect>> {
        let Some(top) = self.top(Some(node)) else { return Ok(None) };
        Ok(self.session.locate(&self.app, top, node).await?)
    }

    /// The part of a control that is not scrolled away.
    pub async fn in_view(&self, node: &Node) -> ToolResult<Option<Rect>> {
        let mut seen = self.locate(node).await?;
        let path = tree::path(&self.windows, &node.handle);
        for container in path.iter().rev().skip(1) {
            // What these hold may lie outside the window.
            if matches!(container.role, Role::Menubar | Role::Menu | Role::Combo | Role::Popup | Role::Item) {
                break;
            }
            if (container.role.is_window()
                || matches!(container.role, Role::Scroller | Role::Document | Role::Table))
                && let Some(view) = self.locate(container).await?
            {
                seen = seen.and_then(|seen| seen.within(view));
            }
        }
        Ok(seen)
    }

    /// Scrolls a control into view, and gives a point on it.
    pub async fn scroll_into_view(&self, node: &Node) -> ToolResult<Point> {
        if !vision::is_from_pixels(node)
            && let Some(point) = self.session.backend.aim(node).await?
        {
            return Ok(point);
        }
        if !node.states.offscreen
            && let Some(seen) = self.in_view(node).await?
        {
            return Ok(seen.centre());
        }
        if !self.request(node, ControlRequest::ScrollIntoView).await? {
            self.request(node, ControlRequest::Focus).await?;
        }
        // Scrolling may be animated, so the place counts once it is the same twice.
        let deadline = Deadline::new(RESPONSE_TIMEOUT);
        let mut earlier = None;
        while deadline.keep_waiting().await {
            let seen = self.in_view(node).await?;
            match seen {
                Some(seen) if earlier == Some(seen) => return Ok(seen.centre()),
                _ => earlier = seen,
            }
            sleep(Duration::from_millis(40)).await;
        }
        fail("It could not be brought into view. Scroll to it first.")
    }

    /// A point of the last picture, or with none of the window, in screen pixels.
    pub fn point_of(&self, target: &Target, window: Rect) -> ToolResult<Point> {
        let Some((x, y)) = target.point() else { return fail("It needs an `id` or a `name`.") };
        if !self.session.allows_pixels(self.scope) {
            return fail(
                "Coordinates need `gui.pixel_fallback: true` in the settings. Aim by `id` or `name`.",
            );
        }
        let shown = self.session.last_screenshot.filter(|area| area.pid == self.app.pid);
        let part = shown.map_or(Rect::default(), |area| area.part);
        let scale = shown.map_or(1.0, |area| area.scale);
        let along = |start: i32, length: f64| (f64::from(start) + length * scale).round() as i32;
        let point = (along(window.x + part.x, x), along(window.y + part.y, y));
        if window.contains(point) { Ok(point) } else { fail("That point is outside the window.") }
    }

    /// Sends pointer input, unless something else lies over one of its points.
    pub async fn point(&self, points: &[Point], input: Input) -> ToolResult {
        for point in points {
            let deadline = Deadline::new(RESPONSE_TIMEOUT / 2);
            while !self.session.backend.receives(&self.app, Some(*point)).await? {
                if !deadline.keep_waiting().await {
                    return fail("It is off the screen, or another application's window covers it.");
                }
                if let Some(window) = self.app.windows.iter().find(|window| window.active) {
                    self.session.backend.raise(window).await?;
                }
            }
        }
        Ok(self.send(input).await?)
    }

    pub async fn click(&self, node: &Node) -> ToolResult {
        self.click_at(self.scroll_into_view(node).await?).await
    }

    pub async fn click_at(&self, at: Point) -> ToolResult {
        self.point(&[at], Input::Click { at, button: Button::Left, times: 1 }).await
    }

    /// Takes the focus from a field as a real click on `button` would. Many check or store their text only then.
    pub async fn leave_field_for(&self, button: &Node) -> ToolResult {
        if tree::focus(&self.windows).is_some_and(|field| field.role.takes_label() && !field.states.multiline)
            && button.role == Role::Button
            && tree::path(&self.windows, &button.handle).iter().all(|above| above.role != Role::Toolbar)
        {
            self.request(button, ControlRequest::Focus).await?;
        }
        Ok(())
    }

    /// Does what a click does: through accessibility where the control offers that.
    pub async fn press(&mut self, node: &Node) -> ToolResult {
        if node.states.offscreen {
            self.request(node, ControlRequest::ScrollIntoView).await?;
        }
        self.leave_field_for(node).await?;
        let path = tree::path(&self.windows, &node.handle);
        // Whether a closed item is really disabled shows only once its menu is open.
        let by_action = node.role.is_pressable() && !node.states.disabled;
        match by_action && self.request(node, ControlRequest::Press).await? {
            true => Ok(()),
            false if node.states.closed => {
                let path: Vec<Node> = path.into_iter().cloned().collect();
                self.click_through(&path).await
            }
            false => match self.scroll_into_view(node).await {
                Ok(at) => self.click_at(at).await,
                Err(ToolError::Failed(_))
                    if !vision::is_from_pixels(node) && self.session.backend.press_unplaced(node).await? =>
                {
                    Ok(())
                }
                Err(error) => Err(error),
            },
        }
    }

    /// Opens the menus on the way to a closed item, which is the last of `path`, and clicks it.
    async fn click_through(&mut self, path: &[Node]) -> ToolResult {
        let last_shown = path.iter().rposition(|node| !node.states.closed).unwrap_or(0);
        let mut menu = path[last_shown].clone();
        self.click(&menu).await?;
        for (open, wanted) in path[last_shown + 1..].iter().filter(|it| it.role.is_pressable()).enumerate() {
            let deadline = Deadline::new(RESPONSE_TIMEOUT);
            // By name, since some menus make their items again as they open.
            menu = loop {
                // A menu is on the screen a moment before it is in its place.
                sleep(Duration::from_millis(120)).await;
                let now = self.read(&ReadDepth::Showing).await?;
                // Swing shows an open menu's items in a popup, apart from the menu.
                let popups = || tree::walk(&now).filter(|it| it.role == Role::Popup);
                let lists = || tree::find(&now, &menu.handle).into_iter().chain(popups());
                let items = || lists().flat_map(|list| list.walk().skip(1));
                let same = items().find(|item| item.handle == wanted.handle);
                match same.or_else(|| items().find(|item| item.name == wanted.name)).cloned() {
                    Some(item) if !item.states.disabled => break item,
                    _ if deadline.keep_waiting().await => {}
                    Some(_) => {
                        self.close_menus(open + 1).await?;
                        return fail("It is disabled.");
                    }
                    None => {
                        if has_open_menu(&now) {
                            self.close_menus(open + 1).await?;
                        }
                        let item = &path[path.len() - 1];
                        let is_pressed =
                            !item.states.disabled && self.session.backend.press_unplaced(item).await?;
                        return if is_pressed { Ok(()) } else { fail("Its menu did not open.") };
                    }
                }
            };
            let Some(at) = self.locate(&menu).await?.map(Rect::centre) else {
                return fail("Its menu closed.");
            };
            self.click_at(at).await?;
        }
        Ok(())
    }

    /// One Escape closes all menus in some toolkits, and only the innermost in others.
    async fn close_menus(&mut self, most: usize) -> ToolResult {
        for _ in 0..most {
            self.keys(Input::Keys(vec![vec![Key::Escape]])).await?;
            sleep(Duration::from_millis(120)).await;
            let now = self.read(&ReadDepth::Showing).await?;
            if !has_open_menu(&now) {
                break;
            }
        }
        Ok(())
    }

    async fn has_focus(&mut self, node: &Node, limit: Duration) -> ToolResult<bool> {
        let deadline = Deadline::new(limit);
        loop {
            for inner in
                node.walk().take(1).chain(node.walk().skip(1).filter(|it| it.role.takes_label()).take(2))
            {
                if self.session.backend.is_focused(inner).await? {
                    return Ok(true);
                }
            }
            if !deadline.keep_waiting().await {
                let now = self.read(&ReadDepth::Showing).await?;
                return Ok(
                    tree::find(&now, &node.handle).is_some_and(|it| it.walk().any(|it| it.states.focused))
                );
            }
        }
    }

    /// Gives a control the focus, and sees that it has it. A window has it by being raised.
    pub async fn focus(&mut self, node: &Node) -> ToolResult {
        if node.role.is_window() || self.session.backend.is_focused(node).await? {
            return Ok(());
        }
        if self.request(node, ControlRequest::Focus).await?
            && self.has_focus(node, RESPONSE_TIMEOUT / 2).await?
        {
            return Ok(());
        }
        // A click on anything else would do more than focus it.
        use Role::*;
        if matches!(node.role, Field | Password | Spin | Cell | Row | Option | Terminal | Canvas | Document) {
            self.click(node).await?;
            if self.has_focus(node, RESPONSE_TIMEOUT).await? {
                return Ok(());
            }
        }
        fail("It did not take the focus, so no keys were sent.")
    }

    async fn send(&self, input: Input) -> Result<(), BackendError> {
        // The input is under way by the time that a test's crash comes.
        let (sent, ()) =
            futures::join!(self.session.backend.send(input), crate::sys::fault::point("desktop:input"));
        sent
    }

    pub async fn keys(&self, input: Input) -> ToolResult {
        if !self.session.backend.receives(&self.app, None).await? {
            return fail("The window did not get the keyboard, so no keys were sent.");
        }
        let _waiting = self.scope.heartbeat.waiting();
        let sent = self.send(input).await;
        if sent.is_err() {
            self.session.check_presence(self.scope).await?;
        }
        Ok(sent?)
    }
}
