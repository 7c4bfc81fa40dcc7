//! Reaching what has no tree. A window's or a canvas's pixels are read into nodes, and from there on they
//! are controls like any other.

mod boxes;
mod marks;
mod nodes;
mod ocr;
mod template;
mod touch;

pub use marks::mark;
pub use template::{is_blank, load_template};

use super::backend::Fault;
use super::seat::Seat;
use super::tree::{self, App, Handle, Node, Rect, Role, Window};
use crate::process::Keeper;
use crate::protocol::{Scope, lock};
use image::RgbImage;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long an application has to come up with a tree: one that offers none, and one whose tree is empty.
const GRACE: [Duration; 2] = [Duration::from_millis(400), Duration::from_millis(2500)];
const MOST_REMEMBERED: usize = 16;
const PREFIX: &str = "pixels ";

/// What is remembered of a desktop's pixels.
pub struct Eyes {
    keeper: Keeper,
    /// By the handle of a window or a canvas.
    readings: Mutex<HashMap<Handle, Arc<Reading>>>,
    /// Since when each process has shown no controls.
    bare: Mutex<HashMap<u32, Instant>>,
    /// Fields that hold a secret. Misread by one letter, it would pass the mask.
    secret: Mutex<HashSet<Handle>>,
}

struct Reading {
    picture: RgbImage,
    boxes: Vec<boxes::Frame>,
    words: Vec<ocr::Word>,
}

/// Whether a node was read from pixels. Its role is then a guess, and no back end knows it.
pub fn is_seen(node: &Node) -> bool {
    node.handle.starts_with(PREFIX)
}

/// A control is known by its place in its window, so it keeps its id when the window moves.
fn handle(window: &Window, place: Rect) -> Handle {
    let (x, y) = (place.x - window.bounds.x, place.y - window.bounds.y);
    format!("{PREFIX}{} {x} {y} {} {}", window.id, place.width, place.height).into()
}

/// Where a seen node is now, in screen pixels.
pub fn place(app: &App, node: &Node) -> Option<Rect> {
    let mut parts = node.handle.strip_prefix(PREFIX)?.split(' ');
    let id: u64 = parts.next()?.parse().ok()?;
    let window = app.windows.iter().find(|window| window.id == id)?.bounds;
    match parts.filter_map(|number| number.parse().ok()).collect::<Vec<i32>>()[..] {
        [x, y, width, height] => Some(Rect { x: window.x + x, y: window.y + y, width, height }),
        _ => Some(window),
    }
}

fn is_canvas(node: &Node) -> bool {
    node.role == Role::Canvas && node.children.is_empty() && !node.states.offscreen
}

fn fill(nodes: &mut [Node], found: &mut HashMap<Handle, Vec<Node>>) {
    for node in nodes {
        match found.remove(&node.handle) {
            Some(children) => node.children = children,
            None => fill(&mut node.children, found),
        }
    }
}

impl Eyes {
    pub fn new(keeper: &Keeper) -> Self {
        let (readings, bare, secret) = Default::default();
        Self { keeper: keeper.clone(), readings, bare, secret }
    }

    /// Only the lines of pixels that have changed since the last time go to OCR.
    async fn read(&self, scope: &Scope, of: &Handle, picture: RgbImage) -> Result<Arc<Reading>, Fault> {
        let earlier = lock(&self.readings).get(of).cloned();
        let earlier = earlier.filter(|earlier| earlier.picture.dimensions() == picture.dimensions());
        let (mut words, mut band) = (Vec::new(), 0..picture.height() as i32);
        if let Some(earlier) = &earlier {
            let Some(changed) = changed(&earlier.picture, &picture) else { return Ok(earlier.clone()) };
            let things = earlier.words.iter().map(|word| word.place);
            band = ocr::band(changed, things, picture.height() as i32);
            words = earlier.words.iter().filter(|it| !band.contains(&it.place.centre().1)).cloned().collect();
        }
        let (boxes, page) = tokio::task::block_in_place(|| {
            let mut boxes = boxes::find(&picture);
            boxes::steady(&mut boxes, earlier.as_ref().map_or(&[], |earlier| &earlier.boxes));
            let page = ocr::page(&picture, &boxes, band.clone());
            (boxes, page)
        });
        if let Some(page) = page {
            words.extend(ocr::words(&self.keeper, scope, &page, band.start).await.map_err(Fault::Other)?);
        }
        let (reading, mut readings) = (Arc::new(Reading { picture, boxes, words }), lock(&self.readings));
        if readings.len() >= MOST_REMEMBERED {
            readings.clear();
        }
        readings.insert(of.clone(), reading.clone());
        Ok(reading)
    }
}

/// The part in which two pictures of one size differ, unless that is only a blinking caret.
fn changed(before: &RgbImage, after: &RgbImage) -> Option<Rect> {
    let stride = before.width() as usize * 3;
    let rows = before.chunks(stride).zip(after.chunks(stride)).zip(0..).filter(|((a, b), _)| a != b);
    let spans = rows.filter_map(|((a, b), y)| {
        let (left, right) =
            ((0..stride).find(|at| a[*at] != b[*at])?, (0..stride).rfind(|at| a[*at] != b[*at])?);
        Some(Rect { x: left as i32 / 3, y, width: (right / 3 - left / 3) as i32 + 1, height: 1 })
    });
    spans
        .reduce(Rect::around)
        .filter(|part| part.height < 10 || part.width * 5 > part.height || part.width > 4)
}

impl Seat {
    /// Adds to a tree what pixels show where it has nothing. Elsewhere the tree rules.
    pub async fn see(&self, scope: &Scope, app: &App, windows: &mut Vec<Node>) -> Result<(), Fault> {
        if !scope.run.gui.pixel_fallback {
            return Ok(());
        }
        let mut inner = windows.iter().flat_map(|top| top.walk().skip(1));
        let bare = inner.all(|node| node.role == Role::Group && node.name.is_empty());
        drop(inner);
        let due = if bare {
            let since = *lock(&self.eyes.bare).entry(app.pid).or_insert_with(Instant::now);
            since.elapsed() >= GRACE[usize::from(app.root.is_some())]
        } else {
            lock(&self.eyes.bare).remove(&app.pid);
            tree::walk(windows).any(is_canvas)
        };
        if !due {
            return Ok(());
        }
        let app = &self.find_app(app.pid).await?.ok_or(Fault::Gone)?;
        if bare {
            windows.clear();
            let first = app.windows.iter().map(|window| window.id).min();
            for window in &app.windows {
                let handle: Handle = format!("{PREFIX}{}", window.id).into();
                let children = self.seen_in(scope, app, window, &handle, window.bounds).await?;
                let role = if Some(window.id) == first { Role::Window } else { Role::Dialog };
                let (name, bounds) = (window.title.clone(), Some(window.bounds));
                windows.push(Node { handle, role, name, bounds, children, ..Node::default() });
            }
            return Ok(());
        }
        let mut found = HashMap::new();
        for top in windows.iter() {
            for canvas in top.walk().filter(|node| is_canvas(node)).collect::<Vec<_>>() {
                if let Some((place, window)) =
                    self.desktop.locate(app, top, canvas).await?.zip(app.window_of(top))
                    && let Some(area) = place.within(window.bounds)
                    // Not in a window that is off the screen, or whose place is unknown.
                    && area.right() > 0
                {
                    found.insert(
                        canvas.handle.clone(),
                        self.seen_in(scope, app, window, &canvas.handle, area).await?,
                    );
                }
            }
        }
        fill(windows, &mut found);
        Ok(())
    }

    async fn seen_in(
        &self,
        scope: &Scope,
        app: &App,
        window: &Window,
        of: &Handle,
        area: Rect,
    ) -> Result<Vec<Node>, Fault> {
        let reading = self.eyes.read(scope, of, self.uncovered(scope, app, area).await?).await?;
        // What lies under the application's own dialogs, and their title bars, is theirs.
        let above = app.windows.iter().skip_while(|it| it.id != window.id).skip(1);
        let above: Vec<Rect> = above
            .map(|it| Rect { y: it.bounds.y - 30, height: it.bounds.height + 30, ..it.bounds })
            .collect();
        let secret = lock(&self.eyes.secret);
        let placed = nodes::of(&reading.boxes, &reading.words).into_iter().filter_map(|(mut node, place)| {
            let on_screen = |it: Rect| Rect { x: it.x + area.x.max(0), y: it.y + area.y.max(0), ..it };
            (node.handle, node.bounds) = (handle(window, on_screen(place)), node.bounds.map(on_screen));
            if secret.contains(&node.handle) {
                node.role = Role::Password;
            }
            above.iter().all(|cover| !cover.contains(on_screen(place).centre())).then_some(node)
        });
        Ok(placed.collect())
    }

    /// A picture of part of an application, which is brought forward if another lies over that part.
    async fn uncovered(&self, scope: &Scope, app: &App, area: Rect) -> Result<RgbImage, Fault> {
        let picture = self.desktop.capture(Some(area), Some(app)).await?;
        let behind = app.windows.last().filter(|_| app.windows.iter().all(|window| !window.active));
        let Some(window) = behind else { return Ok(picture) };
        let in_use = !scope.typed && self.check_presence(scope).await.is_ok_and(|idle| idle < GRACE[1]);
        if in_use || picture == self.desktop.capture(Some(area), None).await? {
            return Ok(picture);
        }
        self.desktop.raise(window).await?;
        self.until_drawn(area).await;
        self.desktop.capture(Some(area), Some(app)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use image::Rgb;

    #[test]
    fn a_caret_is_no_change_and_one_digit_is() {
        let inked = |width: u32| {
            RgbImage::from_fn(50, 50, |x, y| Rgb([u8::from((5..5 + width).contains(&x) && y < 15); 3]))
        };
        assert_eq!(changed(&inked(0), &inked(0)), None);
        assert_eq!(changed(&inked(0), &inked(2)), None);
        assert_eq!(changed(&inked(0), &inked(6)), Some(Rect { x: 5, y: 0, width: 6, height: 15 }));
    }
}
