//! What X11 and Wayland each supply beside the accessibility bus: windows, input and pixels.

use crate::desktop::backend::{Clipboard, Input, Reply, failed};
use crate::desktop::blocking::within;
use crate::desktop::tree::{Point, Rect, Window};
use crate::protocol::Env;
use image::RgbImage;
use std::time::Duration;

/// The longest wait for the X server or the compositor.
pub const PATIENCE: Duration = Duration::from_secs(15);

pub type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A top-level window and who owns it.
pub struct Client {
    pub window: Window,
    pub pid: u32,
    pub class: Vec<String>,
}

/// The methods mean what those of `Desktop` do, with a process in place of an application.
pub trait Display: Send + Sync {
    /// The topmost last.
    fn clients(&self) -> Reply<'_, Vec<Client>>;
    fn raise<'a>(&'a self, window: &'a Window) -> Reply<'a, ()>;
    fn receives(&self, pid: u32, point: Option<Point>) -> Reply<'_, bool>;
    fn pointer(&self) -> Reply<'_, Point>;
    fn send(&self, input: Input) -> Reply<'_, ()>;
    fn capture(&self, area: Option<Rect>, only: Option<u32>) -> Reply<'_, RgbImage>;
    fn clipboard(&self) -> Reply<'_, Clipboard>;
    fn set_clipboard(&self, content: Clipboard) -> Reply<'_, ()>;
    fn is_locked(&self) -> Reply<'_, bool>;
    fn idle(&self) -> Reply<'_, Duration>;

    fn await_input(&self) -> Reply<'_, ()> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// Tells it that a menu of this process shows here, which no list of windows says.
    fn note_menu(&self, _pid: u32, _place: Rect) {}

    fn caveat(&self) -> Option<String> {
        None
    }

    fn launch_env(&self, env: Env) -> Env {
        env
    }
}

pub fn blocking<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Reply<'static, T> {
    within(limit, || work().map_err(failed))
}

/// A picture from pixels of four bytes, whose red, green and blue are at these offsets.
pub fn picture(bytes: &[u8], size: Rect, [red, green, blue]: [usize; 3]) -> Outcome<RgbImage> {
    let mut pixels = vec![0; bytes.len() / 4 * 3];
    for (to, from) in pixels.as_chunks_mut::<3>().0.iter_mut().zip(bytes.as_chunks::<4>().0) {
        *to = [from[red], from[green], from[blue]];
    }
    Ok(RgbImage::from_raw(size.width as u32, size.height as u32, pixels).ok_or("the picture is cut short")?)
}
