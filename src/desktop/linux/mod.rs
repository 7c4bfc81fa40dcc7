//! The Linux back end: trees through AT-SPI; windows, input and pixels through X11.

mod bus;
mod clipboard;
mod connect;
mod control;
mod keyboard;
mod private;
mod record;
mod roles;
mod screen;
mod stop_key;
mod table;
mod walk;

pub use private::{Private, accessible};
pub use record::watch;

use super::backend::{Clipboard, Desktop, Fault, Input, Presence, Probe, Reach, Reply, Request};
use super::keys::{Chord, Key};
use super::tree::{App, Node, Point, Rect, Window};
use crate::protocol::Env;
use bus::{Bus, Peer, Toolkit, at};
use image::RgbImage;
use screen::{Outcome, Screen};
use std::sync::Arc;
use std::time::Duration;
use stop_key::StopKey;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use x11rb::protocol::xproto::ConnectionExt as _;

/// The longest wait for the X server.
const PATIENCE: Duration = Duration::from_secs(15);
/// A frozen application must not hold up the list of all. It then goes by its window's class.
const NAMING: Duration = Duration::from_millis(700);

/// The screen lockers that say on the session bus whether they are active.
const LOCKERS: [&str; 5] = ["freedesktop", "gnome", "cinnamon", "mate", "xfce"];

struct Linux {
    env: Env,
    screen: Arc<Screen>,
    bus: Bus,
    stop: CancellationToken,
    _stop_key: Option<StopKey>,
}

/// Whether an environment has a desktop of the user's.
pub fn has_display(env: &Env) -> bool {
    env.get("DISPLAY").is_some()
}

/// Opens the desktop that `env` names.
pub async fn open(env: &Env, stop_key: Option<Chord>) -> Result<Box<dyn Desktop>, Fault> {
    let (stop, copy) = (CancellationToken::new(), env.clone());
    let stopper = stop.clone();
    let (screen, advertised, stop_key) = blocking(PATIENCE, move || {
        let screen = Screen::open(&copy)?;
        let advertised = screen.string(screen.root, screen.atoms.AT_SPI_BUS);
        Ok((screen, advertised, stop_key.map(|chord| StopKey::watch(&copy, &chord, stopper)).transpose()?))
    })
    .await?;
    let bus = async { Bus::open(env, advertised).await?.listen().await }.await.map_err(|error| {
        Fault::Other(format!("The desktop has no accessibility bus ({error}). It comes with at-spi2-core."))
    })?;
    Ok(Box::new(Linux { env: env.clone(), screen: Arc::new(screen), bus, stop, _stop_key: stop_key }))
}

/// Work on a thread of its own runs to its end even if the caller is dropped, so no key stays down.
async fn blocking<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Result<T, Fault> {
    match tokio::time::timeout(limit, tokio::task::spawn_blocking(work)).await {
        Ok(Ok(outcome)) => outcome.map_err(|error| Fault::Other(format!("The desktop failed: {error}."))),
        _ => Err(Fault::Other("The X server does not answer.".into())),
    }
}

fn owner(handle: &str) -> &str {
    handle.split(' ').next().unwrap_or_default()
}

impl Linux {
    fn on_screen<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Screen) -> Outcome<T> + Send + 'static,
    ) -> Reply<'_, T> {
        let screen = self.screen.clone();
        Box::pin(blocking(PATIENCE, move || work(&screen)))
    }

    async fn control(&self, node: &Node) -> Result<(Arc<Peer>, bus::Object), Fault> {
        let peer = self.bus.peer(owner(&node.handle)).await?;
        let object = peer.object(node).await?;
        Ok((peer, object))
    }

    /// `steady` is for text, which must not go on into another window.
    async fn press(&self, chords: Vec<Chord>, delay: Duration, steady: bool) -> Result<(), Fault> {
        let (screen, stop) = (self.screen.clone(), self.stop.child_token());
        let _stop_if_dropped = stop.clone().drop_guard();
        let limit = PATIENCE + (delay + Duration::from_millis(50)) * chords.len() as u32;
        blocking(limit, move || {
            let focus = || -> Outcome<u32> { Ok(screen.x.get_input_focus()?.reply()?.focus) };
            let first = focus()?;
            screen.press(&chords, delay, || match () {
                () if stop.is_cancelled() => Err("typing was stopped".into()),
                () if steady && focus()? != first => Err("the keyboard went to another window midway".into()),
                () => Ok(()),
            })
        })
        .await
    }

    async fn is_locked(&self) -> Result<bool, Fault> {
        let ask = |locker| async move {
            let (name, path) = (format!("org.{locker}.ScreenSaver"), format!("/org/{locker}/ScreenSaver"));
            let proxy = zbus::Proxy::new(self.bus.session.as_ref()?, name.clone(), path, name).await.ok()?;
            proxy
                .call_with_flags("GetActive", zbus::proxy::MethodFlags::NoAutoStart.into(), &())
                .await
                .ok()?
        };
        let answers = tokio::time::timeout(NAMING, futures::future::join_all(LOCKERS.map(ask))).await;
        Ok(answers.unwrap_or_default().contains(&Some(true)) || self.on_screen(Screen::is_covered).await?)
    }
}

impl Desktop for Linux {
    fn apps(&self) -> Reply<'_, Vec<App>> {
        Box::pin(async {
            let (clients, roots) = tokio::try_join!(self.on_screen(Screen::clients), self.bus.roots())?;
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
                let peer = tokio::time::timeout(NAMING, self.bus.peer(owner(app.root.as_ref()?)))
                    .await
                    .ok()?
                    .ok()?;
                (!peer.name.is_empty()).then(|| app.name.clone_from(&peer.name))
            });
            futures::future::join_all(naming).await;
            Ok(apps)
        })
    }

    fn read<'a>(&'a self, app: &'a App, reach: &'a Reach) -> Reply<'a, Vec<Node>> {
        Box::pin(async move {
            let Some(root) = &app.root else { return Ok(Vec::new()) };
            walk::Walk::windows(&*self.bus.peer(owner(root)).await?, reach).await
        })
    }

    fn events(&self, app: &App) -> watch::Receiver<()> {
        self.bus.events(owner(app.root.as_deref().unwrap_or_default()))
    }

    fn probe<'a>(&'a self, node: &'a Node) -> Reply<'a, Probe> {
        Box::pin(async move {
            let (peer, object) = self.control(node).await?;
            peer.probe(at(&object), node.role).await
        })
    }

    fn request<'a>(&'a self, node: &'a Node, request: Request<'a>) -> Reply<'a, bool> {
        Box::pin(async move {
            let (peer, object) = self.control(node).await?;
            peer.request(at(&object), request).await
        })
    }

    fn locate<'a>(&'a self, app: &'a App, top: &'a Node, node: &'a Node) -> Reply<'a, Option<Rect>> {
        Box::pin(async move {
            let (peer, object) = self.control(node).await?;
            let (Some(own), Some(frame), Some(window)) =
                (peer.extents(at(&object)).await?, top.bounds, app.window_of(top))
            else {
                return Ok(None);
            };
            Ok(Some(on_screen(own, frame, window.bounds, peer.toolkit)))
        })
    }

    fn raise<'a>(&'a self, window: &'a Window) -> Reply<'a, ()> {
        let id = window.id as u32;
        self.on_screen(move |screen| screen.raise(id))
    }

    fn receives<'a>(&'a self, app: &'a App, point: Option<Point>) -> Reply<'a, bool> {
        let pid = app.pid;
        self.on_screen(move |screen| screen.receives(pid, point))
    }

    fn pointer(&self) -> Reply<'_, Point> {
        self.on_screen(|screen| {
            let pointer = screen.x.query_pointer(screen.root)?.reply()?;
            Ok((pointer.root_x.into(), pointer.root_y.into()))
        })
    }

    fn send(&self, input: Input) -> Reply<'_, ()> {
        match input {
            Input::Click { at, button, times } => {
                self.on_screen(move |screen| screen.click(at, button, times))
            }
            Input::Drag { from, to } => self.on_screen(move |screen| screen.drag(from, to)),
            Input::Wheel { at, by } => self.on_screen(move |screen| screen.wheel(at, by)),
            Input::Keys(chords) => Box::pin(self.press(chords, Duration::from_millis(10), false)),
            Input::Text { text, delay } => Box::pin(self.press(
                text.chars().map(|letter| vec![Key::Char(letter)]).collect(),
                delay,
                true,
            )),
        }
    }

    fn capture<'a>(&'a self, area: Option<Rect>, only: Option<&'a App>) -> Reply<'a, RgbImage> {
        let pid = only.map(|app| app.pid);
        self.on_screen(move |screen| screen.capture(area, pid))
    }

    fn clipboard(&self) -> Reply<'_, Clipboard> {
        let env = self.env.clone();
        Box::pin(blocking(PATIENCE, move || clipboard::read(&env)))
    }

    fn set_clipboard(&self, content: Clipboard) -> Reply<'_, ()> {
        let env = self.env.clone();
        Box::pin(blocking(PATIENCE, move || clipboard::write(&env, content)))
    }

    fn presence(&self) -> Reply<'_, Presence> {
        Box::pin(async {
            let (locked, idle) = tokio::try_join!(self.is_locked(), self.on_screen(Screen::idle))?;
            Ok(Presence { locked, stopped: self.stop.is_cancelled(), idle })
        })
    }

    fn lineage(&self, pid: u32) -> Vec<u32> {
        std::iter::successors(Some(pid), |pid| crate::process::parent_of(*pid)).take(64).collect()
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
        Toolkit::Gtk4 | Toolkit::Other => ratio.round(),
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
