//! Sending keys and clicks by whichever means the compositor has.

use super::compositor::{InputSender, Wayland};
use super::connection::WaylandConnection;
use super::devices::Devices;
use super::portal::RemoteControl;
use crate::desktop::backend::linux::display::{Display, NATIVE, TIMEOUT, blocking};
use crate::desktop::backend::linux::keyboard::{Layout, Typing, keysym};
use crate::desktop::backend::linux::x11::X11;
use crate::desktop::backend::{BackendError, Input, failed};
use crate::desktop::deadline::{Deadline, RESPONSE_TIMEOUT};
use crate::desktop::keys::{Chord, Key};
use crate::desktop::tree::{Point, Rect, Window};
use crate::sys::lock;
use std::sync::Arc;

impl Wayland {
    /// The user is asked at most once.
    pub(super) async fn sender(&self) -> Result<Arc<InputSender>, BackendError> {
        let open = || async {
            Ok(Arc::new(match self.compositor.has_devices {
                true => InputSender::Devices(self.with_env(Devices::plug_in).await?.into()),
                false => InputSender::Portal(RemoteControl::ask_for(self.bus.session.as_ref()).await?.into()),
            }))
        };
        self.check_remote_control()?;
        self.sender.get_or_init(open).await.clone()
    }

    pub(super) fn check_remote_control(&self) -> Result<(), BackendError> {
        match self.sender.get().and_then(|sender| sender.as_deref().ok()) {
            Some(InputSender::Portal(remote)) if remote.has_ended() => {
                Err(BackendError::Blocked("The user stopped GUI work by ending remote control.".into()))
            }
            _ => Ok(()),
        }
    }

    async fn has_keyboard(&self, window: &Window) -> Result<bool, BackendError> {
        if self.compositor.sway.is_none() && window.id & NATIVE != 0 {
            return self.unplaced.is_active(window.id).await;
        }
        Ok(self.active().await?.is_some_and(|client| client.window.id == window.id))
    }

    /// Gives a window a moment to get the keyboard back.
    pub(super) async fn await_keyboard(&self, window: &Window) -> Result<(), BackendError> {
        let deadline = Deadline::new(RESPONSE_TIMEOUT);
        while !self.has_keyboard(window).await? && deadline.keep_waiting().await {}
        Ok(())
    }

    pub(super) async fn deliver(&self, input: Input) -> Result<(), BackendError> {
        let Some(typing) = Typing::of(&input) else { return self.point(input).await };
        match self.active().await? {
            None => Err(failed("no window has the keyboard")),
            Some(it) if it.window.id & NATIVE != 0 => self.press(typing, &it.window).await,
            // An X11 application may read a layout late, which only the X server's own typing allows for.
            Some(_) => self.needs_xwayland("type into an X11 window").await?.send(input).await,
        }
    }

    async fn point(&self, input: Input) -> Result<(), BackendError> {
        let seen = match *self.sender().await? {
            InputSender::Devices(_) => Default::default(),
            InputSender::Portal(_) => {
                let x = self.needs_xwayland("point").await?;
                let seen = x.on_screen(|it| it.bounds(it.root)).await?;
                if let Input::Click { at, .. } | Input::Wheel { at, .. } | Input::Drag { from: at, .. } =
                    input
                {
                    self.enter_window(x, at, seen).await?;
                }
                seen
            }
        };
        self.send_to_pointer(input, seen).await
    }

    /// Moves the pointer around a point until Xwayland hears of it. X lists a new window before the compositor
    /// shows it, and the compositor drops what it is sent for that place meanwhile.
    async fn enter_window(&self, x: &X11, at: Point, seen: Rect) -> Result<(), BackendError> {
        let before = x.pointer().await?;
        let deadline = Deadline::new(2 * RESPONSE_TIMEOUT);
        loop {
            // The pointer may be at the point already, and must move to be heard.
            let to = if before.0 < at.0 { (at.0 + 1, at.1) } else { ((at.0 - 2).abs(), at.1) };
            self.send_to_pointer(Input::Move { to }, seen).await?;
            if x.pointer().await? != before {
                return Ok(());
            }
            if !deadline.keep_waiting().await {
                return Err(failed(
                    "the pointer does not reach the window, so a Wayland window may cover it",
                ));
            }
        }
    }

    /// `seen` is the screen as X measures it, which only the portal needs.
    async fn send_to_pointer(&self, input: Input, seen: Rect) -> Result<(), BackendError> {
        let sender = self.sender().await?;
        let pointing = self.with_env(move |env| match &*sender {
            InputSender::Devices(devices) => devices.point(env, &input),
            InputSender::Portal(remote) => {
                remote.point(&input, WaylandConnection::open(env)?.monitors()?.1, seen)
            }
        });
        let left_at = pointing.await?;
        *lock(&self.pointer) = left_at;
        Ok(())
    }

    async fn press(
        &self,
        Typing { chords, delay, same_window_only }: Typing,
        window: &Window,
    ) -> Result<(), BackendError> {
        let sender = self.sender().await?;
        if matches!(*sender, InputSender::Portal(_)) {
            self.check_layout(&chords).await?;
        }
        let chords: Arc<[Chord]> = chords.into();
        for at in 0..chords.len() {
            self.check_remote_control()?;
            Typing::may_go_on(&self.stop, !same_window_only || self.has_keyboard(window).await?)
                .map_err(failed)?;
            let sender = sender.clone();
            let chords = chords.clone();
            let pressing = blocking(TIMEOUT, move || match &*sender {
                InputSender::Devices(devices) => devices.press(&chords[at..]),
                InputSender::Portal(remote) => remote.press(&chords[at]),
            });
            pressing.await?;
            tokio::time::sleep(delay).await;
        }
        Ok(())
    }

    /// The portal drops, without a word, a character that the user's layout lacks.
    async fn check_layout(&self, chords: &[Chord]) -> Result<(), BackendError> {
        let layout = match self.xwayland().await {
            Some(x) => Some(x.on_screen(|screen| Layout::read(&screen.x)).await?),
            None => None,
        };
        let lacks = |key: &Key| {
            matches!(key, Key::Char(letter) if !letter.is_ascii())
                && !layout.as_ref().is_some_and(|layout| layout.keys.contains_key(&keysym(*key)))
        };
        // The character is not named, since the text may be a secret.
        match chords.iter().flatten().any(lacks) {
            true => Err(BackendError::Other(
                "This compositor types only what the keyboard's layout has, so nothing was typed. Use `paste`."
                    .into(),
            )),
            false => Ok(()),
        }
    }
}
