//! Clicks, drags and turns of the wheel, paced as toolkits need them. Every call here blocks.

use super::display::DisplayResult;
use crate::desktop::backend::{Button, Input, drag_moves};
use crate::desktop::tree::Point;
use std::thread::sleep;
use std::time::Duration;

pub trait Mouse {
    fn move_to(&self, at: Point) -> DisplayResult<()>;
    /// False where that cannot be told.
    fn is_at(&self, _at: Point) -> DisplayResult<bool> {
        Ok(false)
    }
    fn button(&self, button: Button, down: bool) -> DisplayResult<()>;
    /// One notch of a wheel. `by` is 1 for right or down, else -1.
    fn notch(&self, vertical: bool, by: i32) -> DisplayResult<()>;
}

/// The kernel's number for a button, which Wayland and the portals use.
pub fn code(button: Button) -> u16 {
    if button == Button::Left { 0x110 } else { 0x111 }
}

/// Does pointer input, and returns where that leaves the pointer.
pub fn perform(mouse: &dyn Mouse, input: &Input) -> DisplayResult<Point> {
    let point_at = |at| -> DisplayResult<()> {
        mouse.move_to(at)?;
        // Toolkits ignore a press that comes with the pointer's arrival, before they have seen it hover.
        sleep(Duration::from_millis(15));
        Ok(())
    };
    // On Wayland the first move only enters a window, and a GTK menu ignores a click with no move before it.
    let arrive = |(x, y): Point| {
        let is_hovering = mouse.is_at((x, y))?;
        mouse.move_to((x, y - y.signum()))?;
        if is_hovering { mouse.move_to((x, y)) } else { point_at((x, y)) }
    };
    match *input {
        Input::Move { to } => arrive(to).map(|()| to),
        Input::Click { at, button, times } => {
            arrive(at)?;
            for time in 0..times {
                // A window manager holds the pointer for a moment at each press.
                sleep(Duration::from_millis(if time == 0 { 0 } else { 60 }));
                mouse.button(button, true).and(mouse.button(button, false))?;
            }
            Ok(at)
        }
        Input::Wheel { at, by: (right, down) } => {
            arrive(at)?;
            for (vertical, by) in [(true, down), (false, right)] {
                (0..by.unsigned_abs()).try_for_each(|_| mouse.notch(vertical, by.signum()))?;
            }
            Ok(at)
        }
        Input::Drag { from, ref via, to } => {
            arrive(from)?;
            mouse.button(Button::Left, true)?;
            let moved = drag_moves(from, via, to).into_iter().try_for_each(point_at);
            // Source and target must agree on the drop before the button comes up.
            for at in [(to.0 + 1, to.1), to] {
                sleep(Duration::from_millis(100));
                drop(point_at(at));
            }
            moved.and(mouse.button(Button::Left, false)).map(|()| to)
        }
        Input::Keys(_) | Input::Text { .. } => Err("a mouse has no keys".into()),
    }
}
