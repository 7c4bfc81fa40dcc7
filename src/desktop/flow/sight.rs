//! An application as it was at one moment, with the place of each control: a click is named from the sight
//! before it, since the click may well remove what it hit.

use crate::desktop::backend::{Fault, Reach};
use crate::desktop::seat::Seat;
use crate::desktop::tree::{self, App, Handle, Node, Point, Rect, Role, Window};
use crate::desktop::{picture, pixels};
use crate::protocol::Scope;
use futures::future::join_all;
use image::RgbImage;
use std::collections::HashMap;
use std::time::Instant;

/// The side of a template that is taken around a click, where there is no small control to go by.
const AROUND: i32 = 48;

pub struct Sight {
    pub from: Instant,
    pub until: Instant,
    pub app: App,
    pub windows: Vec<Node>,
    places: HashMap<Handle, Rect>,
    /// Of the topmost window, and only with the pixel fallback on.
    picture: Option<RgbImage>,
}

/// A click on it means nothing.
fn is_backdrop(node: &Node) -> bool {
    let passive = node.role.is_passive() && !matches!(node.role, Role::Image | Role::Label);
    passive
        || matches!(node.role, Role::Tabs | Role::List | Role::Table)
        || node.states.offscreen
        || node.states.closed
}

impl Sight {
    pub async fn take(seat: &Seat, scope: &Scope, app: App) -> Result<Self, Fault> {
        let from = Instant::now();
        let picture = match app.windows.last().filter(|_| scope.run.gui.pixel_fallback) {
            Some(window) => seat.desktop.capture(Some(window.bounds), Some(&app)).await.ok(),
            None => None,
        };
        let windows = seat.read(scope, &app, &Reach::Showing).await?;
        let nodes = windows.iter().flat_map(|top| top.walk().map(move |node| (top, node)));
        let locating = nodes.filter(|(_, node)| !is_backdrop(node)).map(|(top, node)| async {
            Some((node.handle.clone(), seat.locate(&app, top, node).await.ok()??))
        });
        let places = join_all(locating.collect::<Vec<_>>()).await.into_iter().flatten().collect();
        Ok(Self { from, until: Instant::now(), app, windows, places, picture })
    }

    /// Whether the window at a point, among those that there are now, was just there in this sight.
    pub fn knows(&self, windows: &[Window], at: Point) -> bool {
        let under = windows.iter().rfind(|window| window.bounds.contains(at));
        under.is_none_or(|now| {
            self.app.windows.iter().any(|then| (then.id, then.bounds) == (now.id, now.bounds))
        })
    }

    /// The control that a click at this point goes to.
    pub fn hit(&self, at: Point) -> Option<&Node> {
        let under =
            self.app.windows.iter().rfind(|window| window.bounds.contains(at)).map(|window| window.id);
        let nodes = self.windows.iter().flat_map(|top| top.walk().map(move |node| (top, node)));
        let ranked = nodes.filter_map(|(top, node)| {
            let place = self.places.get(&node.handle).filter(|place| place.contains(at))?;
            let floats = top.role == Role::Popup
                || node.role == Role::Item
                || (node.role == Role::Option && tree::combo_of(&self.windows, node).is_some());
            let active = pixels::is_seen(node) || (!node.role.is_passive() && node.role != Role::Canvas);
            let reached = floats || self.app.window_of(top).map(|window| window.id) == under;
            reached.then_some(((floats, active, -i64::from(place.width) * i64::from(place.height)), node))
        });
        ranked.max_by_key(|(rank, _)| *rank).map(|(_, node)| node)
    }

    /// A picture by which what was clicked can be found again.
    pub fn template(&self, node: Option<&Node>, (x, y): Point) -> Option<RgbImage> {
        let (picture, window) = (self.picture.as_ref()?, self.app.windows.last()?.bounds);
        let own = node.and_then(|node| self.places.get(&node.handle)).filter(|it| it.height <= 2 * AROUND);
        // Less its border, and no wider than its icon, so that it fits a button that has been stretched.
        let own = own.map(|it| {
            let width = it.width.min(it.height * 3 / 2);
            Rect { x: it.centre().0 - width / 2, width, ..*it }.grown(-it.height / 10)
        });
        let part = own.unwrap_or(Rect { x, y, width: 0, height: 0 }.grown(AROUND / 2)).within(window)?;
        let (left, top) = ((part.x - window.x.max(0)).max(0), (part.y - window.y.max(0)).max(0));
        picture::crop(picture, Rect { x: left, y: top, ..part })
            .filter(|template| !pixels::is_blank(template))
    }
}
