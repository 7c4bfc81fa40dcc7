//! The top-level windows: which are drawn, which is in front, and bringing one there.

use super::window::{Pane, rect};
use crate::desktop::backend::Fault;
use crate::desktop::native::rules::screen::Layer;
use crate::desktop::native::rules::win32;
use crate::desktop::tree::{Point, Window};
use windows::Win32::Foundation::{HWND, LPARAM, POINT, RECT};
use windows::Win32::Graphics::Dwm::*;
use windows::Win32::UI::Input::KeyboardAndMouse::{INPUT, INPUT_MOUSE, SendInput};
use windows::Win32::UI::WindowsAndMessaging::*;
use windows::core::BOOL;

pub fn foreground() -> Pane {
    Pane(unsafe { GetForegroundWindow() })
}

/// # Safety
/// `T` must be the attribute's type.
unsafe fn composited<T: Default>(pane: Pane, attribute: DWMWINDOWATTRIBUTE) -> Option<T> {
    let mut value = T::default();
    let read =
        unsafe { DwmGetWindowAttribute(pane.0, attribute, (&raw mut value).cast(), size_of::<T>() as u32) };
    read.ok().map(|()| value)
}

/// The topmost last.
pub fn layers() -> Vec<Layer> {
    unsafe extern "system" fn add(window: HWND, list: LPARAM) -> BOOL {
        // SAFETY: it is `all`, which nothing else touches during the enumeration.
        unsafe { &mut *(list.0 as *mut Vec<Pane>) }.push(Pane(window));
        true.into()
    }
    let (mut all, front) = (Vec::<Pane>::new(), foreground());
    drop(unsafe { EnumWindows(Some(add), LPARAM(&raw mut all as isize)) });
    let layer = |pane: Pane| {
        let (class, title, styles, active) = (pane.class(), pane.title(), pane.styles(), pane == front);
        // A window on another virtual desktop, or of a suspended Store application, is cloaked.
        let cloaked = unsafe { composited::<u32>(pane, DWMWA_CLOAKED) }.is_some_and(|cloak| cloak != 0);
        // Less the clear border by which it is resized.
        let frame = unsafe { composited::<RECT>(pane, DWMWA_EXTENDED_FRAME_BOUNDS) }.map(rect);
        let bounds =
            frame.or_else(|| pane.place()).filter(|it| !cloaked && win32::is_drawn(&class, styles, *it))?;
        let listed = win32::is_listed(&class, &title, styles, active);
        Some(Layer { window: Window { id: pane.id(), title, bounds, active }, pid: pane.maker().1, listed })
    };
    all.into_iter().rev().filter(|pane| pane.is_visible()).filter_map(layer).collect()
}

/// The process that would get a click at this point or, with none, the keys.
pub fn receiver(point: Option<Point>) -> Option<u32> {
    let under = |(x, y)| Pane(unsafe { GetAncestor(WindowFromPoint(POINT { x, y }), GA_ROOT) });
    Some(point.map_or_else(foreground, under).maker().1).filter(|pid| *pid != 0)
}

/// Calls `sent` if it had to send input. The caller sees in the next listing whether the window came.
pub fn raise(layer: &Layer, sent: &dyn Fn()) -> Result<(), Fault> {
    super::may_operate(layer.pid)?;
    let own = Pane::from_id(layer.window.id);
    let window = if own.is_enabled() { own.0 } else { unsafe { GetLastActivePopup(own.0) } };
    unsafe {
        if IsIconic(own.0).as_bool() {
            let _ = ShowWindowAsync(own.0, SW_RESTORE);
        }
        if !SetForegroundWindow(window).as_bool() {
            // Windows lets the process that made the last input choose, and an empty one counts.
            SendInput(&[INPUT { r#type: INPUT_MOUSE, ..INPUT::default() }], size_of::<INPUT>() as i32);
            sent();
            let _ = SetForegroundWindow(window);
        }
        // A window can have the keyboard and still lie under another.
        drop(SetWindowPos(window, Some(HWND_TOP), 0, 0, 0, 0, SWP_NOMOVE | SWP_NOSIZE | SWP_ASYNCWINDOWPOS));
    }
    Ok(())
}
