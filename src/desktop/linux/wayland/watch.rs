//! What a compositor tells unasked: when input stops and starts, and which windows there are.

use super::super::display::Outcome;
use super::link::{Heard, Link, hear};
use crate::protocol::lock;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use wayland_client::protocol::wl_callback::WlCallback;
use wayland_client::protocol::wl_seat::WlSeat;
use wayland_client::{Connection, Proxy, QueueHandle, delegate_noop};
use wayland_protocols::ext::idle_notify::v1::client::ext_idle_notification_v1::{
    self, ExtIdleNotificationV1,
};
use wayland_protocols::ext::idle_notify::v1::client::ext_idle_notifier_v1::ExtIdleNotifierV1;
use wayland_protocols_plasma::idle::client::org_kde_kwin_idle::OrgKdeKwinIdle;
use wayland_protocols_plasma::idle::client::org_kde_kwin_idle_timeout::{self, OrgKdeKwinIdleTimeout};
use wayland_protocols_wlr::foreign_toplevel::v1::client::zwlr_foreign_toplevel_handle_v1::{
    self as toplevel, ZwlrForeignToplevelHandleV1 as Toplevel,
};
use wayland_protocols_wlr::foreign_toplevel::v1::client::zwlr_foreign_toplevel_manager_v1::{
    EVT_TOPLEVEL_OPCODE, ZwlrForeignToplevelManagerV1 as Toplevels,
};

/// After so many milliseconds with no input, the compositor says so.
const PAUSE: u32 = 50;
/// It never says so while a film plays, so input counts as going on for no longer than this.
const LONGEST_INPUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Watched {
    /// When input ended or, if that is in the future, when it will be taken to have.
    input_ends: Option<Instant>,
    titles: Vec<(Toplevel, String)>,
    active: Option<Toplevel>,
    over: bool,
}

/// Dropping it ends the watch.
pub struct Watch {
    pub hears_input: bool,
    watched: Arc<Mutex<Watched>>,
    seat: WlSeat,
    connection: Connection,
    handle: QueueHandle<Heard>,
}

impl Watch {
    pub fn start(mut link: Link) -> Outcome<Self> {
        let seat: WlSeat = link.bind(1)?;
        let mut hears_input = true;
        match (link.bind::<ExtIdleNotifierV1>(2), link.bind::<OrgKdeKwinIdle>(1)) {
            (Ok(idle), _) if idle.version() > 1 => {
                idle.get_input_idle_notification(PAUSE, &seat, &link.handle, ());
            }
            (Ok(idle), _) => drop(idle.get_idle_notification(PAUSE, &seat, &link.handle, ())),
            (_, Ok(idle)) => drop(idle.get_idle_timeout(&seat, PAUSE, &link.handle, ())),
            _ => hears_input = false,
        }
        drop(link.bind::<Toplevels>(1));
        link.sync()?;
        let (watched, connection) = (link.heard.watched.clone(), link.connection.clone());
        let watch = Self { hears_input, watched, seat, connection, handle: link.handle.clone() };
        std::thread::Builder::new()
            .name("compositor".into())
            .spawn(move || link.until(|heard| lock(&heard.watched).over))?;
        Ok(watch)
    }

    /// The time since any input, if there has been some.
    pub fn since_input(&self) -> Option<Duration> {
        lock(&self.watched).input_ends.map(|end| end.elapsed())
    }

    /// Asks for the inactive window of this title to come forward. False if there is not exactly one.
    pub fn activate(&self, title: &str) -> bool {
        let watched = lock(&self.watched);
        let titled: Vec<_> = watched
            .titles
            .iter()
            .filter(|(it, its)| its == title && watched.active.as_ref() != Some(it))
            .collect();
        let [(window, _)] = titled[..] else { return false };
        window.activate(&self.seat);
        self.connection.flush().is_ok()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&self.watched).over = true;
        // The answer wakes the thread.
        self.connection.display().sync(&self.handle, ());
        drop(self.connection.flush());
    }
}

impl Heard {
    fn input(&self, resumed: bool) {
        let (mut watched, now) = (lock(&self.watched), Instant::now());
        watched.input_ends = match resumed {
            true => Some(now + LONGEST_INPUT),
            // The first pause is counted from the start of the watch, and tells of no input.
            false => watched.input_ends.and(now.checked_sub(Duration::from_millis(PAUSE.into()))),
        };
    }
}

delegate_noop!(Heard: ignore WlCallback);
delegate_noop!(Heard: ExtIdleNotifierV1);
delegate_noop!(Heard: OrgKdeKwinIdle);

hear!(ExtIdleNotificationV1, (), |heard, _, event, _| {
    heard.input(matches!(event, ext_idle_notification_v1::Event::Resumed));
});

hear!(OrgKdeKwinIdleTimeout, (), |heard, _, event, _| {
    heard.input(matches!(event, org_kde_kwin_idle_timeout::Event::Resumed));
});

hear!(Toplevels, (), |_, _, _, _| {}, EVT_TOPLEVEL_OPCODE => Toplevel);

hear!(Toplevel, (), |heard, window, event, _| {
    if let toplevel::Event::State { state } = &event {
        let active = &mut lock(&heard.watched).active;
        if state.as_chunks().0.contains(&u32::from(toplevel::State::Activated).to_ne_bytes()) {
            *active = Some(window.clone());
        } else if active.as_ref() == Some(window) {
            *active = None;
        }
    } else if matches!(event, toplevel::Event::Title { .. } | toplevel::Event::Closed) {
        let titles = &mut lock(&heard.watched).titles;
        titles.retain(|(known, _)| known != window);
        match event {
            toplevel::Event::Title { title } => titles.push((window.clone(), title)),
            _ => window.destroy(),
        }
    }
});
