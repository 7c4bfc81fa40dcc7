//! The Linux back end: trees through AT-SPI; windows, input and pixels through X11 or Wayland.

mod bus;
mod cache;
mod clipboard;
mod connect;
mod control;
mod display;
mod events;
mod keyboard;
mod mouse;
mod presses;
mod private;
mod properties;
mod record;
mod roles;
mod screen;
mod stop_key;
mod table;
mod walk;
mod wayland;
mod web;
mod x11;

pub use private::{PrivateDesktop, accessible};
pub use record::{InputWatch, watch};

use super::{
    Backend, BackendError, BackendFuture, Change, Clipboard, ControlContent, ControlRequest, Input,
    ReadDepth, UserPresence,
};
use crate::desktop::keys::Chord;
use crate::desktop::tree::{self, App, Node, Point, Rect, Role, Window};
use crate::sys::{Env, lock};
use atspi::State;
use atspi::proxy::accessible::AccessibleProxy;
use bus::{AppConnection, Bus, NAME_TIMEOUT, Pointing, Toolkit, at, call};
use display::{Display, NATIVE};
use futures::stream::{FuturesUnordered, StreamExt};
use image::RgbImage;
use std::future::ready;
use std::sync::Arc;
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;
use wayland::{Compositor, Wayland};
use x11::X11;
use zbus::fdo::DBusProxy;

/// The screen lockers that say on the session bus whether they are active.
const LOCKERS: [&str; 5] = ["freedesktop", "gnome", "cinnamon", "mate", "xfce"];

struct Linux {
    display: Box<dyn Display>,
    bus: Arc<Bus>,
    stop: CancellationToken,
}

/// Whether an environment has a desktop of the user's.
pub fn has_display(env: &Env) -> bool {
    env.get("DISPLAY").or(env.get("WAYLAND_DISPLAY")).is_some()
}

/// Opens the desktop that `env` names.
pub async fn open(env: &Env, stop_key: Option<Chord>) -> Result<Box<dyn Backend>, BackendError> {
    let stop = CancellationToken::new();
    if env.get("WAYLAND_DISPLAY").is_some() {
        match Compositor::open(env).await {
            Ok(compositor) => {
                let bus = listen(env, None).await?;
                let display = Box::new(Wayland::open(env, compositor, bus.clone(), stop_key, &stop).await?);
                return Ok(Box::new(Linux { display, bus, stop }));
            }
            // The variable may be left over from an earlier login.
            Err(_) if env.get("DISPLAY").is_some() => {}
            Err(error) => return Err(error),
        }
    }
    let display = Box::new(X11::open(env, stop_key, &stop).await?);
    let advertised =
        display.on_screen(|screen| Ok(screen.string(screen.root, screen.atoms.AT_SPI_BUS))).await?;
    Ok(Box::new(Linux { display, bus: listen(env, advertised).await?, stop }))
}

async fn listen(env: &Env, advertised: Option<String>) -> Result<Arc<Bus>, BackendError> {
    async { Bus::open(env, advertised).await?.listen().await }.await.map(Arc::new).map_err(|error| {
        BackendError::Other(format!(
            "The desktop has no accessibility bus ({error}). It comes with at-spi2-core."
        ))
    })
}

fn owner(handle: &str) -> &str {
    handle.split(' ').next().unwrap_or_default()
}

impl Linux {
    async fn control(&self, node: &Node) -> Result<(Arc<AppConnection>, bus::Object), BackendError> {
        let peer = self.bus.peer(owner(&node.handle)).await?;
        let object = peer.object(node).await?;
        Ok((peer, object))
    }

    /// A control's extents in screen pixels, in a Wayland window. The toolkit measures `own` and `frame` from
    /// the corner of the window's shadow, and the compositor leaves the shadow out of `window`.
    async fn in_window(
        &self,
        peer: &AppConnection,
        top: &Node,
        own: Rect,
        frame: Rect,
        window: Rect,
    ) -> Result<Rect, BackendError> {
        // Chromium alone counts the monitor's own pixels.
        let quarters =
            if peer.toolkit == Toolkit::Chromium { 4 * frame.width / window.width.max(1) } else { 4 };
        let scaled = |length: i32| length * 4 / quarters.max(4);
        let side = (scaled(frame.width) - window.width).max(0) / 2;
        let mut above = (scaled(frame.height) - window.height).max(0) / 2;
        // A shadow is longer below. The title bar starts where it ends.
        if above > 0 {
            for part in peer.children(at(&peer.object(top).await?)).await?.iter().take(4) {
                let part = peer.extents(at(part)).await?.filter(|part| scaled(part.width) == window.width);
                above = part.map_or(above, |part| above.min(scaled(part.y - frame.y)));
            }
        }
        let x = window.x - side + scaled(own.x - frame.x);
        let y = window.y - above + scaled(own.y - frame.y);
        Ok(Rect { x, y, width: scaled(own.width), height: scaled(own.height) })
    }

    async fn is_locked(&self) -> Result<bool, BackendError> {
        let told = tokio::time::timeout(NAME_TIMEOUT, self.a_locker_is_active()).await;
        Ok(told == Ok(Some(true)) || self.display.is_locked().await?)
    }

    /// Only those that are running are asked, since a call would start one.
    async fn a_locker_is_active(&self) -> Option<bool> {
        let session = self.bus.session.as_ref()?;
        let running = DBusProxy::new(session).await.ok()?.list_names().await.ok()?;
        let is_active = async |locker| {
            let name = format!("org.{locker}.ScreenSaver");
            let path = format!("/org/{locker}/ScreenSaver");
            running.iter().any(|running| running.as_str() == name)
                && matches!(bus::ask(session, (&name, &path), &name, "GetActive").await, Ok(true))
        };
        // All at once, so that one that hangs hides no other's lock.
        Some(LOCKERS.map(is_active).into_iter().collect::<FuturesUnordered<_>>().any(ready).await)
    }
}

impl Backend for Linux {
    fn apps(&self) -> BackendFuture<'_, Vec<App>> {
        Box::pin(async {
            let (clients, roots) = tokio::try_join!(self.display.clients(), self.bus.roots())?;
            let mut apps: Vec<App> = Vec::new();
            for client in clients {
                let known = apps.iter().position(|app| app.pid == client.pid).map(|at| apps.remove(at));
                let mut app = known.unwrap_or_else(|| {
                    let program = std::fs::read_to_string(format!("/proc/{}/comm", client.pid));
                    let aliases: Vec<String> =
                        client.class.into_iter().chain(program.map(|name| name.trim().into())).collect();
                    let root =
                        roots.iter().rfind(|(_, pid)| *pid == client.pid).map(|(root, _)| bus::handle(root));
                    let name = aliases.first().cloned().unwrap_or_default();
                    App { name, aliases, pid: client.pid, root, windows: Vec::new() }
                });
                app.windows.push(client.window);
                apps.push(app);
            }
            let naming = apps.iter_mut().map(|app| async {
                let peer = tokio::time::timeout(NAME_TIMEOUT, self.bus.peer(owner(app.root.as_ref()?)))
                    .await
                    .ok()?
                    .ok()?;
                *lock(&peer.pointing) = match app.windows.last()? {
                    window if wayland::is_nowhere(window.bounds.x) => Pointing::Nowhere,
                    window if window.id & NATIVE != 0 => Pointing::OutsideMenus,
                    _ => Pointing::Anywhere,
                };
                (!peer.name.is_empty()).then(|| app.name.clone_from(&peer.name))
            });
            futures::future::join_all(naming).await;
            Ok(apps)
        })
    }

    fn read<'a>(&'a self, app: &'a App, read_depth: &'a ReadDepth) -> BackendFuture<'a, Vec<Node>> {
        Box::pin(async move {
            let Some(root) = &app.root else { return Ok(Vec::new()) };
            walk::Walk::windows(&*self.bus.peer(owner(root)).await?, read_depth).await
        })
    }

    fn events(&self, app: &App) -> watch::Receiver<()> {
        self.bus.events.any(owner(app.root.as_deref().unwrap_or_default()))
    }

    fn changes(&self, app: &App) -> Option<broadcast::Receiver<Change>> {
        Some(self.bus.events.each(owner(app.root.as_deref()?)))
    }

    fn flush_events<'a>(&'a self, windows: &'a [Node]) -> BackendFuture<'a, bool> {
        Box::pin(async move {
            let Some(first) = windows.first().map(|top| owner(&top.handle)) else { return Ok(false) };
            // An embedded page is another process's, with events of its own.
            if tree::walk(windows).any(|node| owner(&node.handle) != first) {
                return Ok(false);
            }
            // GTK 3 reports a change as it makes it. Browsers and Java report later, and others leave some out.
            let peer = self.bus.peer(first).await?;
            Ok(peer.is_gtk3 && !peer.is_libreoffice() && self.bus.flush_events(&peer).await?)
        })
    }

    fn probe<'a>(&'a self, node: &'a Node) -> BackendFuture<'a, ControlContent> {
        Box::pin(async move {
            let (peer, object) = self.control(node).await?;
            peer.probe(at(&object), node.role).await
        })
    }

    fn is_focused<'a>(&'a self, node: &'a Node) -> BackendFuture<'a, bool> {
        Box::pin(async move {
            let (peer, object) = self.control(node).await?;
            Ok(peer.states(at(&object)).await?.contains(State::Focused))
        })
    }

    fn text<'a>(&'a self, node: &'a Node) -> BackendFuture<'a, Option<String>> {
        Box::pin(async move {
            let (peer, object) = self.control(node).await?;
            peer.content(at(&object), node.role).await
        })
    }

    fn placeholder<'a>(&'a self, field: &'a Node) -> BackendFuture<'a, Option<String>> {
        Box::pin(async move {
            let (peer, object) = self.control(field).await?;
            let attributes = call!(peer, at(&object), AccessibleProxy.get_attributes()).await?;
            Ok(attributes.and_then(|mut all| all.remove("placeholder-text")))
        })
    }

    fn request<'a>(&'a self, node: &'a Node, request: ControlRequest<'a>) -> BackendFuture<'a, bool> {
        Box::pin(async move {
            let (peer, object) = self.control(node).await?;
            peer.request(at(&object), node.role, request).await
        })
    }

    fn press_unplaced<'a>(&'a self, node: &'a Node) -> BackendFuture<'a, bool> {
        Box::pin(async move {
            let (peer, object) = self.control(node).await?;
            peer.press_if_offered(at(&object)).await
        })
    }

    fn select_text<'a>(&'a self, node: &'a Node, range: std::ops::Range<usize>) -> BackendFuture<'a, bool> {
        Box::pin(async move {
            let (peer, object) = self.control(node).await?;
            peer.select_text(at(&object), range.start as i32, range.end as i32).await
        })
    }

    fn ask_to_close<'a>(&'a self, window: &'a Window) -> BackendFuture<'a, bool> {
        self.display.ask_to_close(window)
    }

    fn locate<'a>(&'a self, app: &'a App, top: &'a Node, node: &'a Node) -> BackendFuture<'a, Option<Rect>> {
        Box::pin(async move {
            let (peer, object) = self.control(node).await?;
            let Some(window) = app.window_of(top) else { return Ok(None) };
            // Java often does not say where a window is, though it does for the controls in it.
            let frame = top.bounds.or((peer.toolkit == Toolkit::Java).then_some(window.bounds));
            let own = if node.handle == top.handle { frame } else { peer.extents(at(&object)).await? };
            let (Some(own), Some(frame)) = (own, frame) else { return Ok(None) };
            let is_x11 = window.id & NATIVE == 0;
            let lower = if is_x11 { peer.misplacement(at(&object), window.bounds).await? } else { 0 };
            let own = Rect { y: own.y + lower, ..own };
            let in_bar = |bar: &Node| {
                bar.role == Role::Menubar && bar.children.iter().any(|it| it.handle == node.handle)
            };
            let in_menu =
                matches!(node.role, Role::Item | Role::Menu | Role::Option) && !top.walk().any(in_bar);
            let place = match window.id & NATIVE {
                0 => on_screen(own, frame, window.bounds, peer.toolkit),
                // See `Pointing`. Its options are in lists, not in menus.
                NATIVE if in_menu && peer.toolkit == Toolkit::Other && node.role != Role::Option => {
                    return Ok(None);
                }
                _ => self.in_window(&peer, top, own, frame, window.bounds).await?,
            };
            if in_menu {
                self.display.note_menu(app.pid, place);
            }
            Ok(Some(place))
        })
    }

    fn raise<'a>(&'a self, window: &'a Window) -> BackendFuture<'a, ()> {
        self.display.raise(window)
    }

    fn receives<'a>(&'a self, app: &'a App, point: Option<Point>) -> BackendFuture<'a, bool> {
        self.display.receives(app.pid, point)
    }

    fn pointer(&self) -> BackendFuture<'_, Point> {
        self.display.pointer()
    }

    fn send(&self, input: Input) -> BackendFuture<'_, ()> {
        self.display.send(input)
    }

    fn await_input(&self) -> BackendFuture<'_, ()> {
        self.display.await_input()
    }

    fn capture<'a>(&'a self, area: Option<Rect>, only: Option<&'a App>) -> BackendFuture<'a, RgbImage> {
        self.display.capture(area, only.map(|app| app.pid))
    }

    fn clipboard(&self) -> BackendFuture<'_, Clipboard> {
        self.display.clipboard()
    }

    fn set_clipboard(&self, content: Clipboard) -> BackendFuture<'_, ()> {
        self.display.set_clipboard(content)
    }

    fn caveat(&self) -> Option<String> {
        self.display.caveat()
    }

    fn launch_env(&self, env: Env) -> Env {
        self.display.launch_env(env)
    }

    fn presence(&self) -> BackendFuture<'_, UserPresence> {
        Box::pin(async {
            let (locked, idle) = tokio::try_join!(self.is_locked(), self.display.idle())?;
            Ok(UserPresence { locked, stopped: self.stop.is_cancelled(), idle })
        })
    }

    fn run_of(&self, pid: u32) -> Option<String> {
        let variables = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
        let run = variables.split(|byte| *byte == 0).find_map(|pair| pair.strip_prefix(b"CREWHAND_RUN="))?;
        Some(String::from_utf8_lossy(run).into())
    }
}

/// A control's extents in screen pixels. `frame` is its window as the toolkit measures it, and `window`
/// as X does. GTK counts in scaled units, and GTK 4 from the window's corner.
fn on_screen(own: Rect, frame: Rect, window: Rect, toolkit: Toolkit) -> Rect {
    let ratio = f64::from(window.width) / f64::from(frame.width);
    let scale = match toolkit {
        Toolkit::Qt | Toolkit::Chromium => (ratio * 4.0).round() / 4.0,
        Toolkit::Gtk4 | Toolkit::Firefox | Toolkit::Java | Toolkit::Other => ratio.round(),
    };
    let scaled = |length: i32| (f64::from(length) * scale.max(1.0)).round() as i32;
    let (x, y) = match toolkit {
        Toolkit::Gtk4 => {
            let border = (window.width - scaled(frame.width)).max(0) / 2;
            (window.x + border, window.bottom() - border - scaled(frame.height))
        }
        _ => (0, 0),
    };
    Rect { x: x + scaled(own.x), y: y + scaled(own.y), width: scaled(own.width), height: scaled(own.height) }
}
