//! What X11 and Wayland each supply beside the accessibility bus: windows, input and pixels.

use crate::desktop::backend::{Clipboard, Fault, Input, Reply};
use crate::desktop::tree::{Point, Rect, Window};
use crate::protocol::{Env, lock};
use image::{Rgb, RgbImage};
use std::sync::Mutex;
use std::time::{Duration, Instant};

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

    /// Tells it that a menu of this process shows here, which no list of windows says.
    fn note_menu(&self, _pid: u32, _place: Rect) {}

    fn caveat(&self) -> Option<String> {
        None
    }

    fn launch_env(&self, env: Env) -> Env {
        env
    }
}

/// Work on a thread of its own runs to its end even if the caller is dropped, so no key stays down.
pub async fn blocking<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Result<T, Fault> {
    match tokio::time::timeout(limit, tokio::task::spawn_blocking(work)).await {
        Ok(Ok(outcome)) => outcome.map_err(failed),
        _ => Err(Fault::Other("The display server does not answer.".into())),
    }
}

pub fn failed(error: impl std::fmt::Display) -> Fault {
    Fault::Other(format!("The desktop failed: {error}."))
}

/// When crewhand last sent input, and when somebody else was last seen to.
#[derive(Default)]
pub struct Inputs(Mutex<(Option<Instant>, Option<Instant>)>);

impl Inputs {
    pub fn sent(&self) {
        lock(&self.0).0 = Some(Instant::now());
    }

    /// The time since input that was not ours, given that since any, which may be short by `error`.
    pub fn idle(&self, since: Duration, error: Duration) -> Duration {
        let mut inputs = lock(&self.0);
        if inputs.0.is_none_or(|ours| ours.elapsed() > since + error) {
            inputs.1 = Instant::now().checked_sub(since);
        }
        inputs.1.map_or(Duration::MAX, |theirs| theirs.elapsed())
    }
}

/// Blacks out what is not the application's own in a picture of `area`. `layers` has the topmost first.
pub fn hide_others(picture: &mut RgbImage, area: Rect, layers: impl Iterator<Item = (Rect, bool)>) {
    let layers: Vec<(Rect, bool)> =
        layers.filter_map(|(bounds, own)| Some((bounds.within(area)?, own))).collect();
    if layers.first() == Some(&(area, true)) {
        return;
    }
    for (x, y, pixel) in picture.enumerate_pixels_mut() {
        let top = layers.iter().find(|(bounds, _)| bounds.contains((area.x + x as i32, area.y + y as i32)));
        if !top.is_some_and(|(_, own)| *own) {
            *pixel = Rgb([0; 3]);
        }
    }
}

/// A picture from pixels of four bytes, whose red, green and blue are at these offsets.
pub fn picture(bytes: &[u8], size: Rect, [red, green, blue]: [usize; 3]) -> Outcome<RgbImage> {
    let mut pixels = vec![0; bytes.len() / 4 * 3];
    for (to, from) in pixels.as_chunks_mut::<3>().0.iter_mut().zip(bytes.as_chunks::<4>().0) {
        *to = [from[red], from[green], from[blue]];
    }
    Ok(RgbImage::from_raw(size.width as u32, size.height as u32, pixels).ok_or("the picture is cut short")?)
}
