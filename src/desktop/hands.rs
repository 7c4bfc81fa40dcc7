//! The moves that actions are made of: look, raise, reach, focus, point and press keys. Real input is
//! sent only once the application is seen to be the one that will get it.

use super::action::Target;
use super::backend::{Button, Fault, Input, Reach, Request};
use super::pixels;
use super::seat::Seat;
use super::tree::{self, App, Handle, Node, Point, Rect, Role};
use crate::protocol::{Scope, ToolError, lock};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tokio::time::sleep;

/// How long a window or a control has to take the focus, or a text to arrive.
pub const RESPONSE: Duration = Duration::from_secs(2);

pub type Done<T = ()> = Result<T, ToolError>;

pub fn fail<T>(why: impl Into<String>) -> Done<T> {
    Err(ToolError::Failed(why.into()))
}

/// The file that a model's path names, as rules are matched against it.
pub fn real_path(scope: &Scope, path: &Path) -> Done<PathBuf> {
    dunce::canonicalize(scope.place.cwd.join(path))
        .or_else(|error| fail(format!("{}: {error}.", path.display())))
}

/// The pauses of a wait for a condition: short at first, and over at a deadline.
pub struct Patience(Instant, Duration);

impl Patience {
    pub fn new(limit: Duration) -> Self {
        Self(Instant::now(), limit)
    }

    /// Pauses, or returns false if the time is up.
    pub async fn lasts(&self) -> bool {
        let waited = self.0.elapsed();
        if waited < self.1 {
            sleep((waited / 4).clamp(Duration::from_millis(3), Duration::from_millis(150))).await;
        }
        waited < self.1
    }
}

/// One application, for the length of a call.
pub struct Hands<'a> {
    pub seat: &'a Seat,
    pub scope: &'a Scope,
    pub app: App,
    /// The tree as it was last read. Empty once the application has closed.
    pub windows: Vec<Node>,
    /// Windows that the call is not about.
    pub aside: Vec<Handle>,
}

impl Hands<'_> {
    pub async fn read(&self, reach: &Reach) -> Done<Vec<Node>> {
        let mut windows = match self.seat.read(self.scope, &self.app, reach).await {
            Err(Fault::Gone) => Vec::new(),
            windows => windows?,
        };
        windows.retain(|window| !self.aside.contains(&window.handle));
        Ok(windows)
    }

    pub async fn look(&mut self, reach: &Reach) -> Done {
        self.windows = self.read(reach).await?;
        Ok(())
    }

    /// Brings the application's windows up to date. False if it has none left.
    pub async fn refresh(&mut self) -> Done<bool> {
        match self.seat.find_app(self.app.pid).await? {
            Some(app) => self.app = app,
            None => self.app.windows.clear(),
        }
        Ok(!self.app.windows.is_empty())
    }

    pub fn has_secret(&self, text: &str) -> bool {
        self.scope.run.secrets.mask(text) != text
    }

    pub async fn ask(&self, node: &Node, request: Request<'_>) -> Done<bool> {
        Ok(!pixels::is_seen(node) && self.seat.desktop.request(node, request).await?)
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
    pub async fn raise(&mut self, node: Option<&Node>) -> Done<(Rect, bool)> {
        let (patience, mut raised) = (Patience::new(RESPONSE), None);
        loop {
            self.refresh().await?;
            // A dialog is in the tree before it is on the screen.
            let all_there =
                self.app.windows.len() >= self.windows.iter().filter(|top| top.role.is_window()).count();
            let window = self.top(node).map_or(self.app.windows.last(), |top| self.app.window_of(top));
            let window = window.ok_or(Fault::Gone)?;
            let sure = all_there || self.top(node).is_some_and(|top| top.name == window.title);
            if window.active && sure {
                if raised.is_some() {
                    self.seat.until_drawn(window.bounds).await;
                }
                return Ok((window.bounds, true));
            }
            if sure && raised.replace(window.id) != Some(window.id) {
                self.seat.desktop.raise(window).await?;
            }
            if !patience.lasts().await {
                return Ok((window.bounds, window.active));
            }
        }
    }

    pub async fn locate(&self, node: &Node) -> Done<Option<Rect>> {
        let Some(top) = self.top(Some(node)) else { return Ok(None) };
        Ok(self.seat.locate(&self.app, top, node).await?)
    }

    /// The part of a control that is not scrolled away.
    async fn in_view(&self, node: &Node) -> Done<Option<Rect>> {
        let mut seen = self.locate(node).await?;
        let path = tree::path(&self.windows, &node.handle);
        for holder in path.iter().rev().skip(1) {
            // What these hold may lie outside the window.
            if matches!(holder.role, Role::Menubar | Role::Menu | Role::Combo | Role::Popup | Role::Item) {
                break;
            }
            if (holder.role.is_window()
                || matches!(holder.role, Role::Scroller | Role::Document | Role::Table))
                && let Some(view) = self.locate(holder).await?
            {
                seen = seen.and_then(|seen| seen.within(view));
            }
        }
        Ok(seen)
    }

    /// Scrolls a control into view, and gives a point on it.
    pub async fn reach(&self, node: &Node) -> Done<Point> {
        if !node.states.offscreen
            && let Some(seen) = self.in_view(node).await?
        {
            return Ok(seen.centre());
        }
        if !self.ask(node, Request::ScrollIntoView).await? {
            self.ask(node, Request::Focus).await?;
        }
        // Scrolling may be animated, so the place counts once it is the same twice.
        let (patience, mut earlier) = (Patience::new(RESPONSE), None);
        while patience.lasts().await {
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
    pub fn point_of(&self, target: &Target, window: Rect) -> Done<Point> {
        let Some((x, y)) = target.point() else { return fail("It needs an `id` or a `name`.") };
        if !self.scope.run.gui.pixel_fallback {
            return fail(
                "Coordinates need `gui.pixel_fallback: true` in the settings. Aim by `id` or `name`.",
            );
        }
        let frame = lock(&self.seat.memory).frame.filter(|(pid, ..)| *pid == self.app.pid);
        let (part, scale) = frame.map_or((Rect::default(), 1.0), |(_, part, scale)| (part, scale));
        let along = |start: i32, length: f64| (f64::from(start) + length * scale).round() as i32;
        let point = (along(window.x + part.x, x), along(window.y + part.y, y));
        if window.contains(point) { Ok(point) } else { fail("That point is outside the window.") }
    }

    /// Sends pointer input, unless something else lies over one of its points.
    pub async fn point(&self, points: &[Point], input: Input) -> Done {
        for point in points {
            let patience = Patience::new(RESPONSE / 2);
            while !self.seat.desktop.receives(&self.app, Some(*point)).await? {
                if !patience.lasts().await {
                    return fail("It is off the screen, or another application's window covers it.");
                }
                if let Some(window) = self.app.windows.iter().find(|window| window.active) {
                    self.seat.desktop.raise(window).await?;
                }
            }
        }
        Ok(self.seat.desktop.send(input).await?)
    }

    pub async fn click(&self, node: &Node) -> Done {
        self.click_at(self.reach(node).await?).await
    }

    pub async fn click_at(&self, at: Point) -> Done {
        self.point(&[at], Input::Click { at, button: Button::Left, times: 1 }).await
    }

    /// Does what a click does: through accessibility where the control offers that.
    pub async fn press(&self, node: &Node) -> Done {
        if node.states.offscreen {
            self.ask(node, Request::ScrollIntoView).await?;
        }
        let path = tree::path(&self.windows, &node.handle);
        // A real click would take the focus from a field, and many check or store their text only then.
        if tree::focus(&self.windows).is_some_and(|field| field.role.takes_label() && !field.states.multiline)
            && node.role == Role::Button
            && path.iter().all(|holder| holder.role != Role::Toolbar)
        {
            self.ask(node, Request::Focus).await?;
        }
        match node.role.is_pressed() && self.ask(node, Request::Press).await? {
            true => Ok(()),
            false if node.states.closed => self.click_through(&path).await,
            false => self.click(node).await,
        }
    }

    /// Opens the menus on the way to a closed item, which is the last of `path`, and clicks it.
    async fn click_through(&self, path: &[&Node]) -> Done {
        let last_shown = path.iter().rposition(|node| !node.states.closed).unwrap_or(0);
        let mut menu = path[last_shown].clone();
        self.click(&menu).await?;
        for wanted in path[last_shown + 1..].iter().filter(|node| node.role.is_pressed()) {
            let patience = Patience::new(RESPONSE);
            // By name, since some menus make their items anew as they open.
            menu = loop {
                // A menu is on the screen a moment before it is in its place.
                sleep(Duration::from_millis(120)).await;
                let now = self.read(&Reach::Showing).await?;
                let items =
                    || tree::find(&now, &menu.handle).into_iter().flat_map(|menu| menu.walk().skip(1));
                let same = items().find(|item| item.handle == wanted.handle);
                match same.or_else(|| items().find(|item| item.name == wanted.name)).cloned() {
                    Some(item) => break item,
                    None if patience.lasts().await => {}
                    None => return fail("Its menu did not open."),
                }
            };
            let Some(at) = self.locate(&menu).await?.map(Rect::centre) else {
                return fail("Its menu closed.");
            };
            self.click_at(at).await?;
        }
        Ok(())
    }

    async fn has_focus(&self, node: &Node, limit: Duration) -> Done<bool> {
        let patience = Patience::new(limit);
        loop {
            for inner in
                node.walk().take(1).chain(node.walk().skip(1).filter(|it| it.role.takes_label()).take(2))
            {
                if self.seat.desktop.probe(inner).await?.focused {
                    return Ok(true);
                }
            }
            if !patience.lasts().await {
                let now = self.read(&Reach::Showing).await?;
                return Ok(
                    tree::find(&now, &node.handle).is_some_and(|it| it.walk().any(|it| it.states.focused))
                );
            }
        }
    }

    /// Gives a control the focus, and sees that it has it. A window has it by being raised.
    pub async fn focus(&self, node: &Node) -> Done {
        if node.role.is_window() || self.seat.desktop.probe(node).await?.focused {
            return Ok(());
        }
        if self.ask(node, Request::Focus).await? && self.has_focus(node, RESPONSE / 2).await? {
            return Ok(());
        }
        // A click on anything else would do more than focus it.
        use Role::*;
        if matches!(node.role, Field | Password | Spin | Cell | Row | Option | Terminal | Canvas | Document) {
            self.click(node).await?;
            if self.has_focus(node, RESPONSE).await? {
                return Ok(());
            }
        }
        fail("It did not take the focus, so no keys were sent.")
    }

    pub async fn keys(&self, input: Input) -> Done {
        if !self.seat.desktop.receives(&self.app, None).await? {
            return fail("The window did not get the keyboard, so no keys were sent.");
        }
        let _waiting = self.scope.pulse.excuse();
        let sent = self.seat.desktop.send(input).await;
        if sent.is_err() {
            self.seat.check_presence(self.scope).await?;
        }
        Ok(sent?)
    }
}
