//! Sending keys and clicks by whichever means the compositor has.

use super::super::display::{Display, PATIENCE, blocking};
use super::super::keyboard::{Layout, Typing, keysym};
use super::devices::Devices;
use super::link::Link;
use super::portal::Remote;
use super::{NATIVE, Wayland};
use crate::desktop::backend::{Fault, Input, failed};
use crate::desktop::hands::{Patience, RESPONSE};
use crate::desktop::keys::{Chord, Key};
use crate::desktop::tree::Window;
use crate::protocol::lock;
use std::sync::Arc;

pub enum Sender {
    Devices(Box<Devices>),
    Portal(Box<Remote>),
}

impl Wayland {
    /// The user is asked at most once.
    pub(super) async fn sender(&self) -> Result<Arc<Sender>, Fault> {
        let open = || async {
            Ok(Arc::new(match self.compositor.has_devices {
                true => Sender::Devices(self.with_env(Devices::plug_in).await?.into()),
                false => Sender::Portal(Remote::ask_for(self.bus.session.as_ref()).await?.into()),
            }))
        };
        self.check_leave()?;
        self.sender.get_or_init(open).await.clone()
    }

    pub(super) fn check_leave(&self) -> Result<(), Fault> {
        match self.sender.get().and_then(|sender| sender.as_deref().ok()) {
            Some(Sender::Portal(remote)) if remote.has_ended() => {
                Err(Fault::Blocked("The user stopped GUI work by ending remote control.".into()))
            }
            _ => Ok(()),
        }
    }

    async fn has_keyboard(&self, window: &Window) -> Result<bool, Fault> {
        if self.compositor.sway.is_none() && window.id & NATIVE != 0 {
            return self.unplaced.is_active(window.id).await;
        }
        Ok(self.active().await?.is_some_and(|client| client.window.id == window.id))
    }

    /// Gives a window a moment to get the keyboard back.
    pub(super) async fn regain(&self, window: &Window) -> Result<(), Fault> {
        let patience = Patience::new(RESPONSE);
        while !self.has_keyboard(window).await? && patience.lasts().await {}
        Ok(())
    }

    pub(super) async fn deliver(&self, input: Input) -> Result<(), Fault> {
        let Some(typing) = Typing::of(&input) else { return self.point(input).await };
        match self.active().await? {
            None => Err(failed("no window has the keyboard")),
            Some(it) if it.window.id & NATIVE != 0 => self.press(typing, &it.window).await,
            // An X11 application may read a layout late, which only the X server's own typing allows for.
            Some(_) => self.needs_xwayland("type into an X11 window").await?.send(input).await,
        }
    }

    async fn point(&self, input: Input) -> Result<(), Fault> {
        let sender = self.sender().await?;
        let seen = match *sender {
            Sender::Devices(_) => Default::default(),
            Sender::Portal(_) => {
                self.needs_xwayland("point").await?.on_screen(|it| it.bounds(it.root)).await?
            }
        };
        let pointing = self.with_env(move |env| match &*sender {
            Sender::Devices(devices) => devices.point(env, &input),
            Sender::Portal(remote) => remote.point(&input, Link::open(env)?.monitors()?.1, seen),
        });
        let left_at = pointing.await?;
        *lock(&self.pointer) = left_at;
        Ok(())
    }

    async fn press(&self, Typing { chords, delay, steady }: Typing, window: &Window) -> Result<(), Fault> {
        let sender = self.sender().await?;
        if matches!(*sender, Sender::Portal(_)) {
            self.check_layout(&chords).await?;
        }
        let chords: Arc<[Chord]> = chords.into();
        for at in 0..chords.len() {
            self.check_leave()?;
            Typing::may_go_on(&self.stop, !steady || self.has_keyboard(window).await?).map_err(failed)?;
            let (sender, chords) = (sender.clone(), chords.clone());
            let pressing = blocking(PATIENCE, move || match &*sender {
                Sender::Devices(devices) => devices.press(&chords[at..]),
                Sender::Portal(remote) => remote.press(&chords[at]),
            });
            pressing.await?;
            tokio::time::sleep(delay).await;
        }
        Ok(())
    }

    /// The portal drops, without a word, a character that the user's layout lacks.
    async fn check_layout(&self, chords: &[Chord]) -> Result<(), Fault> {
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
            true => Err(Fault::Other(
                "This compositor types only what the keyboard's layout has, so nothing was typed. Use `paste`."
                    .into(),
            )),
            false => Ok(()),
        }
    }
}
