//! An X server as a display.

use super::display::{Client, Display, DisplayResult, TIMEOUT, blocking};
use super::keyboard::Typing;
use super::screen::Screen;
use super::stop_key::StopKey;
use super::{clipboard, mouse};
use crate::desktop::backend::{BackendError, BackendFuture, Clipboard, Input};
use crate::desktop::keys::Chord;
use crate::desktop::tree::{Point, Rect, Window};
use crate::sys::Env;
use image::RgbImage;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;
use x11rb::protocol::xproto::ConnectionExt as _;

const INPUT_HELD_BACK: &str = "Pointer input is held back and may yet arrive: the window manager is not responding, or a \
                    mouse button is down. Look at the desktop, then go on.";

pub struct X11 {
    env: Env,
    screen: Arc<Screen>,
    stop: CancellationToken,
    _stop_key: Option<StopKey>,
}

impl X11 {
    /// `stop_key` cancels `stop`, which ends typing.
    pub async fn open(
        env: &Env,
        stop_key: Option<Chord>,
        stop: &CancellationToken,
    ) -> Result<Self, BackendError> {
        let env = env.clone();
        let stop = stop.clone();
        blocking(TIMEOUT, move || {
            let screen = Arc::new(Screen::open(&env)?);
            let _stop_key = stop_key.map(|chord| StopKey::watch(&env, &chord, stop.clone())).transpose()?;
            Ok(Self { env, screen, stop, _stop_key })
        })
        .await
    }

    pub fn on_screen<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Screen) -> DisplayResult<T> + Send + 'static,
    ) -> BackendFuture<'_, T> {
        let screen = self.screen.clone();
        blocking(TIMEOUT, move || work(&screen))
    }

    async fn point(&self, input: Input) -> Result<(), BackendError> {
        self.on_screen(move |screen| mouse::perform(screen, &input).map(drop)).await?;
        self.await_input().await
    }

    async fn press(&self, Typing { chords, delay, same_window_only }: Typing) -> Result<(), BackendError> {
        let screen = self.screen.clone();
        let stop = self.stop.child_token();
        let _stop_if_dropped = stop.clone().drop_guard();
        let limit = 2 * TIMEOUT + (delay + Duration::from_millis(50)) * chords.len() as u32;
        blocking(limit, move || {
            let focus = || -> DisplayResult<u32> { Ok(screen.x.get_input_focus()?.reply()?.focus) };
            let first = focus()?;
            screen.press(&chords, delay, || Typing::may_go_on(&stop, !same_window_only || focus()? == first))
        })
        .await
    }
}

impl Display for X11 {
    fn clients(&self) -> BackendFuture<'_, Vec<Client>> {
        self.on_screen(Screen::clients)
    }

    fn raise<'a>(&'a self, window: &'a Window) -> BackendFuture<'a, ()> {
        let id = window.id as u32;
        self.on_screen(move |screen| screen.raise(id))
    }

    fn ask_to_close<'a>(&'a self, window: &'a Window) -> BackendFuture<'a, bool> {
        let id = window.id as u32;
        self.on_screen(move |screen| screen.ask_to_close(id))
    }

    fn receives(&self, pid: u32, point: Option<Point>) -> BackendFuture<'_, bool> {
        self.on_screen(move |screen| screen.receives(pid, point))
    }

    fn pointer(&self) -> BackendFuture<'_, Point> {
        self.on_screen(Screen::pointer)
    }

    fn send(&self, input: Input) -> BackendFuture<'_, ()> {
        match Typing::of(&input) {
            Some(typing) => Box::pin(self.press(typing)),
            None => Box::pin(self.point(input)),
        }
    }

    fn await_input(&self) -> BackendFuture<'_, ()> {
        let arriving = self.on_screen(Screen::await_release);
        Box::pin(async {
            arriving.await?.then_some(()).ok_or_else(|| BackendError::Blocked(INPUT_HELD_BACK.into()))
        })
    }

    fn capture(&self, area: Option<Rect>, only: Option<u32>) -> BackendFuture<'_, RgbImage> {
        self.on_screen(move |screen| screen.capture(area, only))
    }

    fn clipboard(&self) -> BackendFuture<'_, Clipboard> {
        let env = self.env.clone();
        blocking(TIMEOUT, move || clipboard::read(&env))
    }

    fn set_clipboard(&self, content: Clipboard) -> BackendFuture<'_, ()> {
        let env = self.env.clone();
        blocking(TIMEOUT, move || clipboard::write(&env, content))
    }

    fn is_locked(&self) -> BackendFuture<'_, bool> {
        self.on_screen(Screen::is_covered)
    }

    fn idle(&self) -> BackendFuture<'_, Duration> {
        self.on_screen(Screen::idle)
    }
}
