//! The X server's windows, pointer and pixels. Every call here blocks.

use super::display::{Client, DisplayResult, picture};
use super::mouse::Mouse;
use crate::desktop::backend::Button;
use crate::desktop::backend::idle::InputTracker;
use crate::desktop::picture::hide_others;
use crate::desktop::tree::{Point, Rect, Window};
use crate::sys::Env;
use image::{RgbImage, imageops};
use std::thread::sleep;
use std::time::{Duration, Instant};
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::screensaver::ConnectionExt as _;
use x11rb::protocol::xproto::{self, AtomEnum, ConnectionExt as _, KeyButMask, MapState, WindowClass};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::rust_connection::RustConnection;
use x11rb::wrapper::ConnectionExt as _;
use x11rb::{CURRENT_TIME, NONE};

x11rb::atom_manager! {
    pub Atoms: AtomsCookie {
        _NET_CLIENT_LIST_STACKING, _NET_ACTIVE_WINDOW, _NET_WM_NAME, _NET_WM_PID, _GTK_FRAME_EXTENTS,
        _NET_SUPPORTED, _NET_REQUEST_FRAME_EXTENTS, _NET_FRAME_EXTENTS, WM_PROTOCOLS, _NET_WM_PING,
        WM_DELETE_WINDOW, _NET_WM_WINDOW_TYPE, _NET_WM_WINDOW_TYPE_SPLASH,
        AT_SPI_BUS, UTF8_STRING, CLIPBOARD, TARGETS, INCR, CREWHAND_TRANSFER,
    }
}

/// The longest wait for the window manager.
const WINDOW_MANAGER_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Screen {
    pub x: RustConnection,
    pub root: u32,
    pub atoms: Atoms,
    inputs: InputTracker,
}

impl Screen {
    pub fn open(env: &Env) -> DisplayResult<Self> {
        let (x, root) = super::connect::connect(env)?;
        let atoms = Atoms::new(&x)?.reply()?;
        Ok(Self { x, root, atoms, inputs: InputTracker::default() })
    }

    fn property(&self, window: u32, name: impl Into<u32>) -> DisplayResult<xproto::GetPropertyReply> {
        Ok(self.x.get_property(false, window, name.into(), AtomEnum::ANY, 0, 1 << 14)?.reply()?)
    }

    pub fn numbers(&self, window: u32, name: u32) -> DisplayResult<Option<Vec<u32>>> {
        Ok(self.property(window, name)?.value32().map(Iterator::collect))
    }

    pub fn string(&self, window: u32, name: impl Into<u32>) -> Option<String> {
        let value = self.property(window, name).ok()?.value;
        (!value.is_empty()).then(|| String::from_utf8_lossy(&value).into())
    }

    /// The server's word counts before the window's own, which is wrong inside a sandbox.
    fn pid(&self, window: u32) -> Option<u32> {
        let spec = ClientIdSpec { client: window, mask: ClientIdMask::LOCAL_CLIENT_PID };
        let known = self.x.res_query_client_ids(&[spec]).ok().and_then(|cookie| cookie.reply().ok());
        let known = known.and_then(|reply| reply.ids.first()?.value.first().copied());
        known.or_else(|| self.numbers(window, self.atoms._NET_WM_PID).ok()??.first().copied())
    }

    pub fn bounds(&self, window: u32) -> DisplayResult<Rect> {
        let size = self.x.get_geometry(window)?;
        let place = self.x.translate_coordinates(window, self.root, 0, 0)?;
        let size = size.reply()?;
        let place = place.reply()?;
        Ok(Rect {
            x: place.dst_x.into(),
            y: place.dst_y.into(),
            width: size.width.into(),
            height: size.height.into(),
        })
    }

    /// The root's children that are drawn, the topmost last, and whether each bypasses the window manager.
    fn layers(&self) -> DisplayResult<Vec<(u32, bool)>> {
        let children = self.x.query_tree(self.root)?.reply()?.children;
        let asked: Vec<_> =
            children.iter().map(|child| self.x.get_window_attributes(*child)).collect::<Result<_, _>>()?;
        let drawn = children.into_iter().zip(asked).filter_map(|(child, cookie)| {
            let it = cookie.reply().ok()?;
            (it.map_state == MapState::VIEWABLE && it.class == WindowClass::INPUT_OUTPUT)
                .then_some((child, it.override_redirect))
        });
        Ok(drawn.collect())
    }

    /// The topmost last.
    pub fn clients(&self) -> DisplayResult<Vec<Client>> {
        let ids = match self.numbers(self.root, self.atoms._NET_CLIENT_LIST_STACKING)? {
            Some(ids) => ids,
            None => self.layers()?.into_iter().filter(|(_, floats)| !floats).map(|(id, _)| id).collect(),
        };
        let focus = self.ancestry(self.x.get_input_focus()?.reply()?.focus);
        // A window may close at any moment, and is then simply not listed.
        let client = |id: u32| {
            let kinds = self.numbers(id, self.atoms._NET_WM_WINDOW_TYPE).ok()?.unwrap_or_default();
            if kinds.contains(&self.atoms._NET_WM_WINDOW_TYPE_SPLASH) {
                return None;
            }
            let mut bounds = self.bounds(id).ok()?;
            if let Some(&[left, right, top, bottom]) =
                self.numbers(id, self.atoms._GTK_FRAME_EXTENTS).ok()?.as_deref()
            {
                let [left, right, top, bottom] =
                    [left, right, top, bottom].map(|shadow| shadow.min(1000) as i32);
                let width = bounds.width - left - right;
                let height = bounds.height - top - bottom;
                bounds = Rect { x: bounds.x + left, y: bounds.y + top, width, height };
            }
            let title =
                self.string(id, self.atoms._NET_WM_NAME).or_else(|| self.string(id, AtomEnum::WM_NAME));
            let window = Window {
                id: id.into(),
                title: title.unwrap_or_default(),
                bounds,
                active: focus.contains(&id),
            };
            let class = self.string(id, AtomEnum::WM_CLASS).unwrap_or_default();
            Some(Client {
                window,
                pid: self.pid(id)?,
                class: class.split_terminator('\0').map(String::from).collect(),
            })
        };
        Ok(ids.into_iter().filter_map(client).collect())
    }

    pub fn ancestry(&self, window: u32) -> Vec<u32> {
        let parent = |window: &u32| Some(self.x.query_tree(*window).ok()?.reply().ok()?.parent);
        std::iter::successors(Some(window), parent).take_while(|id| *id > 1 && *id != self.root).collect()
    }

    pub fn raise(&self, window: u32) -> DisplayResult<()> {
        if self.numbers(self.root, self.atoms._NET_CLIENT_LIST_STACKING)?.is_some() {
            // Source 2 is a pager, whose requests a window manager does not take for focus stealing.
            let message =
                xproto::ClientMessageEvent::new(32, window, self.atoms._NET_ACTIVE_WINDOW, [2, 0, 0, 0, 0]);
            let mask = xproto::EventMask::SUBSTRUCTURE_REDIRECT | xproto::EventMask::SUBSTRUCTURE_NOTIFY;
            self.x.send_event(false, self.root, mask, message)?.ignore_error();
        } else {
            let above = xproto::ConfigureWindowAux::new().stack_mode(xproto::StackMode::ABOVE);
            self.x.configure_window(window, &above)?.ignore_error();
            self.x.set_input_focus(xproto::InputFocus::PARENT, window, CURRENT_TIME)?.ignore_error();
        }
        Ok(self.x.sync()?)
    }

    /// False if the window does not take such requests.
    pub fn ask_to_close(&self, window: u32) -> DisplayResult<bool> {
        let request = self.atoms.WM_DELETE_WINDOW;
        if !self.numbers(window, self.atoms.WM_PROTOCOLS)?.is_some_and(|taken| taken.contains(&request)) {
            return Ok(false);
        }
        let data = [request, CURRENT_TIME, 0, 0, 0];
        let message = xproto::ClientMessageEvent::new(32, window, self.atoms.WM_PROTOCOLS, data);
        Ok(self.x.send_event(false, window, xproto::EventMask::NO_EVENT, message)?.check().is_ok())
    }

    /// Waits until the window manager has dealt with all that it was sent, by asking it something harmless.
    pub fn await_manager(&self) -> DisplayResult<()> {
        let question = self.atoms._NET_REQUEST_FRAME_EXTENTS;
        if !self.numbers(self.root, self.atoms._NET_SUPPORTED)?.is_some_and(|known| known.contains(&question))
        {
            return Ok(());
        }
        let window = x11rb::connection::Connection::generate_id(&self.x)?;
        let plain = xproto::CreateWindowAux::new();
        self.x.create_window(0, window, self.root, 0, 0, 1, 1, 0, WindowClass::INPUT_OUTPUT, 0, &plain)?;
        let mask = xproto::EventMask::SUBSTRUCTURE_REDIRECT | xproto::EventMask::SUBSTRUCTURE_NOTIFY;
        self.x.send_event(
            false,
            self.root,
            mask,
            xproto::ClientMessageEvent::new(32, window, question, [0u32; 5]),
        )?;
        let deadline = Instant::now() + WINDOW_MANAGER_TIMEOUT;
        while self.numbers(window, self.atoms._NET_FRAME_EXTENTS)?.is_none() && Instant::now() < deadline {
            sleep(Duration::from_millis(10));
        }
        Ok(self.x.destroy_window(window)?.check()?)
    }

    /// Waits until the last click has gone to its window. False if it is still held back: many window managers
    /// freeze the pointer at each press until they have seen it, and the button counts as down meanwhile.
    pub fn await_release(&self) -> DisplayResult<bool> {
        let deadline = Instant::now() + WINDOW_MANAGER_TIMEOUT;
        let buttons = KeyButMask::BUTTON1 | KeyButMask::BUTTON3;
        while self.x.query_pointer(self.root)?.reply()?.mask.intersects(buttons) {
            if Instant::now() > deadline {
                return Ok(false);
            }
            sleep(Duration::from_millis(2));
        }
        Ok(true)
    }

    /// Whether a window of this process would get a click at the point or, with none, the keys.
    pub fn receives(&self, pid: u32, point: Option<Point>) -> DisplayResult<bool> {
        let windows = match point {
            None => self.ancestry(self.x.get_input_focus()?.reply()?.focus),
            Some(point) if !self.bounds(self.root)?.contains(point) => Vec::new(),
            Some((x, y)) => {
                let under = |window: &u32| {
                    let found = self.x.translate_coordinates(self.root, *window, x as i16, y as i16).ok()?;
                    Some(found.reply().ok()?.child).filter(|child| *child != NONE)
                };
                std::iter::successors(Some(self.root), under).skip(1).collect()
            }
        };
        Ok(windows.into_iter().any(|window| self.pid(window) == Some(pid)))
    }

    pub fn pointer(&self) -> DisplayResult<Point> {
        let pointer = self.x.query_pointer(self.root)?.reply()?;
        Ok((pointer.root_x.into(), pointer.root_y.into()))
    }

    pub fn fake(&self, kind: u8, detail: u8, (x, y): Point) -> DisplayResult<()> {
        self.x.xtest_fake_input(kind, detail, CURRENT_TIME, self.root, x as i16, y as i16, 0)?.check()?;
        self.inputs.sent();
        Ok(())
    }

    fn set_button(&self, button: u8, down: bool) -> DisplayResult<()> {
        let kind = if down { xproto::BUTTON_PRESS_EVENT } else { xproto::BUTTON_RELEASE_EVENT };
        self.fake(kind, button, (0, 0))
    }

    /// The time since input that was not ours. The server counts both kinds as one.
    pub fn idle(&self) -> DisplayResult<Duration> {
        let since = self.x.screensaver_query_info(self.root)?.reply()?.ms_since_user_input;
        Ok(self.inputs.idle(Duration::from_millis(since.into()), Duration::from_millis(100)))
    }

    /// A locker covers the whole screen with a window of its own, and holds the keyboard.
    pub fn is_covered(&self) -> DisplayResult<bool> {
        let screen = self.bounds(self.root)?;
        let covers = |id| self.bounds(id).is_ok_and(|bounds| bounds.within(screen) == Some(screen));
        if !self.layers()?.into_iter().any(|(id, floats)| floats && covers(id)) {
            return Ok(false);
        }
        let free = xproto::GrabMode::ASYNC;
        let status = self.x.grab_keyboard(false, self.root, CURRENT_TIME, free, free)?.reply()?.status;
        self.x.ungrab_keyboard(CURRENT_TIME)?.check()?;
        Ok(status == xproto::GrabStatus::ALREADY_GRABBED)
    }

    fn clip(&self, area: Option<Rect>) -> DisplayResult<Rect> {
        let screen = self.bounds(self.root)?;
        Ok(area.unwrap_or(screen).within(screen).ok_or("that area is off the screen")?)
    }

    /// `area` is counted from the window's corner.
    fn pixels(&self, window: u32, area: Rect) -> DisplayResult<RgbImage> {
        let width = area.width as u16;
        let height = area.height as u16;
        let format = xproto::ImageFormat::Z_PIXMAP;
        let shot =
            self.x.get_image(format, window, area.x as i16, area.y as i16, width, height, !0)?.reply()?;
        if !matches!(shot.depth, 24 | 32) || shot.data.len() != usize::from(width) * usize::from(height) * 4 {
            return Err(
                format!("only a screen of 24 bits can be captured, and this has {}", shot.depth).into()
            );
        }
        picture(&shot.data, area, [2, 1, 0])
    }

    /// What is drawn, the topmost last: each window, where it is, and whether this process shows in it.
    fn owned_layers(&self, pid: Option<u32>) -> DisplayResult<Vec<(u32, Rect, bool)>> {
        let own = self.clients()?.into_iter().filter(|client| Some(client.pid) == pid);
        let frames: Vec<u32> =
            own.filter_map(|client| self.ancestry(client.window.id as u32).pop()).collect();
        let layers = self.layers()?.into_iter().filter_map(|(id, _)| {
            Some((id, self.bounds(id).ok()?, pid.is_none() || frames.contains(&id) || self.pid(id) == pid))
        });
        Ok(layers.collect())
    }

    pub fn capture(&self, area: Option<Rect>, only: Option<u32>) -> DisplayResult<RgbImage> {
        let area = self.clip(area)?;
        let mut picture = self.pixels(self.root, area)?;
        if only.is_some() {
            let layers = self.owned_layers(only)?.into_iter().rev();
            hide_others(&mut picture, area, layers.map(|(_, bounds, own)| (bounds, own)).collect());
        }
        Ok(picture)
    }

    /// A picture put together from the windows' own, since Xwayland draws no screen.
    pub fn compose(&self, area: Option<Rect>, only: Option<u32>) -> DisplayResult<RgbImage> {
        let area = self.clip(area)?;
        let mut picture = RgbImage::new(area.width as u32, area.height as u32);
        for (id, bounds, _) in self.owned_layers(only)?.into_iter().filter(|(.., own)| *own) {
            // A window may close at any moment.
            if let Some(part) = bounds.within(area)
                && let Ok(pixels) =
                    self.pixels(id, Rect { x: part.x - bounds.x, y: part.y - bounds.y, ..part })
            {
                imageops::replace(&mut picture, &pixels, (part.x - area.x).into(), (part.y - area.y).into());
            }
        }
        Ok(picture)
    }
}

impl Mouse for Screen {
    fn move_to(&self, at: Point) -> DisplayResult<()> {
        self.fake(xproto::MOTION_NOTIFY_EVENT, 0, at)
    }

    fn is_at(&self, at: Point) -> DisplayResult<bool> {
        Ok(self.pointer()? == at)
    }

    fn button(&self, button: Button, down: bool) -> DisplayResult<()> {
        self.set_button(if button == Button::Left { 1 } else { 3 }, down)
    }

    fn notch(&self, vertical: bool, by: i32) -> DisplayResult<()> {
        let button = if vertical { 4 } else { 6 } + u8::from(by > 0);
        self.set_button(button, true).and(self.set_button(button, false))
    }
}
