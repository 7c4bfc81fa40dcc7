//! The user's desktop on Windows and macOS: each call goes to the thread that may block on it, under a
//! deadline, and places are turned from the system's coordinates to ours.

pub use super::person::watch;
pub use super::private::Private;

use super::readers::Readers;
use super::rules::known;
use super::rules::screen::{self, Origin};
use super::{capture, input, person};
use crate::desktop::backend::{
    Clipboard, Desktop, Fault, Input, Presence, Probe, Reach, Reply, Request, control_gone,
};
use crate::desktop::blocking::within;
use crate::desktop::idle::Inputs;
use crate::desktop::keys::Chord;
use crate::desktop::system::{self, Reader};
use crate::desktop::tree::{App, Node, Point, Rect, Window};
use crate::protocol::{Env, lock};
use image::RgbImage;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// The longest wait for one answer of an application, which the system enforces.
pub const ANSWER: Duration = Duration::from_secs(5);
/// The longest wait for the window system, or for all that is asked of one control.
const PATIENCE: Duration = Duration::from_secs(20);
const READING: Duration = Duration::from_secs(90);

struct Native {
    readers: Readers,
    /// As it was when the windows were last listed.
    origin: Mutex<Origin>,
    inputs: Arc<Inputs>,
    stop: CancellationToken,
    _stop_key: Option<AbortOnDropHandle<()>>,
}

/// No variable tells here. Where there is none, opening it says why.
pub fn has_display(_: &Env) -> bool {
    true
}

pub async fn open(_: &Env, stop_key: Option<Chord>) -> Result<Box<dyn Desktop>, Fault> {
    let origin = blocking(|| system::prepare().map(|()| capture::origin())).await?.into();
    let stop = CancellationToken::new();
    let _stop_key = match stop_key {
        Some(chord) => Some(person::stop_at(chord, stop.clone()).await?),
        None => None,
    };
    Ok(Box::new(Native { readers: Readers::default(), origin, inputs: Arc::default(), stop, _stop_key }))
}

/// Applications offer their trees here without being told to.
pub fn accessible(env: Env) -> Env {
    env
}

pub fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Reply<'static, T> {
    within(PATIENCE, work)
}

/// The same request, with its text borrowed from elsewhere.
fn with_text<'a>(request: Request<'_>, text: &'a str) -> Request<'a> {
    match request {
        Request::SetText(_) => Request::SetText(text),
        Request::Replace(start, end, _) => Request::Replace(start, end, text),
        Request::Press => Request::Press,
        Request::Focus => Request::Focus,
        Request::SetNumber(number) => Request::SetNumber(number),
        Request::Select => Request::Select,
        Request::ScrollIntoView => Request::ScrollIntoView,
        Request::Scroll(right, down) => Request::Scroll(right, down),
    }
}

impl Native {
    fn origin(&self) -> Origin {
        *lock(&self.origin)
    }

    /// Asks the reader of a control's process.
    fn about<T: Send + 'static>(
        &self,
        node: &Node,
        work: impl FnOnce(&mut Reader, &Node) -> Result<T, Fault> + Send + 'static,
    ) -> Reply<'_, T> {
        let pid = known::owner(&node.handle);
        let node =
            Node { handle: node.handle.clone(), role: node.role, states: node.states, ..Node::default() };
        Box::pin(async move {
            self.readers.ask(pid.ok_or_else(control_gone)?, PATIENCE, move |reader| work(reader, &node)).await
        })
    }

    /// What notes that input has just been sent.
    fn sender(&self) -> impl Fn() + Send + use<> {
        let inputs = self.inputs.clone();
        move || inputs.sent()
    }
}

impl Desktop for Native {
    fn apps(&self) -> Reply<'_, Vec<App>> {
        Box::pin(async {
            let listing = blocking(|| {
                let origin = capture::origin();
                let mut apps = screen::apps(system::layers(), origin);
                apps.iter_mut().for_each(|app| system::describe(app, origin));
                Ok((apps, origin))
            });
            let (apps, origin) = listing.await?;
            *lock(&self.origin) = origin;
            self.readers.retain(|pid| apps.iter().any(|app| app.pid == pid) || system::lives(pid));
            Ok(apps)
        })
    }

    fn read<'a>(&'a self, app: &'a App, reach: &'a Reach) -> Reply<'a, Vec<Node>> {
        let (pid, reach) = (app.pid, reach.clone());
        Box::pin(async move {
            let read = self.readers.ask(pid, READING, move |reader| reader.read(&reach)).await;
            let mut windows = if system::lives(pid) { read? } else { return Err(Fault::Gone) };
            self.origin().shift(&mut windows);
            Ok(windows)
        })
    }

    fn events(&self, app: &App) -> tokio::sync::watch::Receiver<()> {
        self.readers.changes(app.pid)
    }

    fn probe<'a>(&'a self, node: &'a Node) -> Reply<'a, Probe> {
        self.about(node, |reader, node| reader.probe(node))
    }

    fn request<'a>(&'a self, node: &'a Node, request: Request<'a>) -> Reply<'a, bool> {
        let text = match request {
            Request::SetText(text) | Request::Replace(.., text) => text.to_owned(),
            _ => String::new(),
        };
        let request = with_text(request, "");
        self.about(node, move |reader, node| reader.request(node, with_text(request, &text)))
    }

    fn locate<'a>(&'a self, _: &'a App, _: &'a Node, node: &'a Node) -> Reply<'a, Option<Rect>> {
        let origin = self.origin();
        self.about(node, move |reader, node| Ok(reader.locate(node)?.map(|place| origin.ours(place))))
    }

    fn raise<'a>(&'a self, window: &'a Window) -> Reply<'a, ()> {
        let (id, sent) = (window.id, self.sender());
        blocking(move || match system::layers().into_iter().find(|it| it.window.id == id) {
            Some(layer) => system::raise(&layer, &sent),
            None => Ok(()),
        })
    }

    fn receives<'a>(&'a self, app: &'a App, point: Option<Point>) -> Reply<'a, bool> {
        let (pid, point) = (app.pid, point.map(|at| self.origin().their_point(at)));
        blocking(move || system::may_operate(pid).map(|()| system::receiver(point) == Some(pid)))
    }

    fn pointer(&self) -> Reply<'_, Point> {
        Box::pin(async { Ok(self.origin().our_point(blocking(input::pointer).await?)) })
    }

    fn send(&self, input: Input) -> Reply<'_, ()> {
        Box::pin(async {
            let (origin, stop, sent) = (self.origin(), self.stop.child_token(), self.sender());
            let _stop_if_dropped = stop.clone().drop_guard();
            let limit = PATIENCE + input::duration(&input);
            within(limit, move || system::is_locked().and_then(|_| input::send(input, origin, &stop, &sent)))
                .await
        })
    }

    fn capture<'a>(&'a self, area: Option<Rect>, only: Option<&'a App>) -> Reply<'a, RgbImage> {
        let (area, only) = (area.map(|area| self.origin().theirs(area)), only.map(|app| app.pid));
        blocking(move || capture::take(area, only))
    }

    fn clipboard(&self) -> Reply<'_, Clipboard> {
        blocking(system::clipboard::read)
    }

    fn set_clipboard(&self, content: Clipboard) -> Reply<'_, ()> {
        blocking(move || system::clipboard::write(&content))
    }

    fn presence(&self) -> Reply<'_, Presence> {
        let (inputs, stop) = (self.inputs.clone(), self.stop.clone());
        blocking(move || {
            let (locked, since_any) = (system::is_locked()?, system::idle());
            let idle = inputs.idle(since_any, Duration::from_millis(150));
            Ok(Presence { locked, stopped: stop.is_cancelled(), idle })
        })
    }

    fn run_of(&self, pid: u32) -> Option<String> {
        system::run_of(pid)
    }

    fn caveat(&self) -> Option<String> {
        system::caveat()
    }
}
