//! Pictures for people: of a window just before an action, and of a private desktop as it is now. They pass
//! through files beside the journal, so that another process can show them. No model is sent one.

use super::codec::jpeg;
use super::hands::{Done, Hands};
use super::perform::Aimed;
use super::seat::Seat;
use super::tree::Rect;
use crate::protocol::{Event, lock};
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::time::{Duration, Instant};

const WISH: &str = "watched";
/// How long one call of [`watch`] holds.
const WISH_LASTS: Duration = Duration::from_secs(10);
/// The least time between two pictures of actions that nobody watches.
const UNWATCHED: Duration = Duration::from_secs(3);
const LIVE: Duration = Duration::from_millis(300);

/// Tells the run in this folder that somebody is looking. To be repeated every few seconds.
pub fn watch(run: &Path) {
    drop(std::fs::write(run.join(WISH), "\n"));
}

fn is_watched(run: &Path) -> bool {
    let wished = run.join(WISH).metadata().and_then(|file| file.modified());
    wished.is_ok_and(|time| time.elapsed().unwrap_or_default() < WISH_LASTS)
}

/// Holds `NAME.jpeg` for each private desktop of a run that is watched.
pub fn live_folder(run: &Path) -> PathBuf {
    run.join("desktops")
}

/// Keeps the live picture of a private desktop fresh while it is watched, until the desktop is gone.
pub(super) async fn broadcast(seat: Weak<Seat>, run: PathBuf, name: String) {
    let file = live_folder(&run).join(format!("{name}.jpeg"));
    let mut shown = None;
    loop {
        tokio::time::sleep(LIVE).await;
        if seat.strong_count() > 0 && !is_watched(&run) {
            continue;
        }
        let Some(seat) = seat.upgrade() else { break };
        let picture = seat.desktop.capture(None, None).await;
        // Between actions, nothing says where on the screen a secret stands.
        if !lock(&seat.memory).secrets.is_empty() {
            break;
        }
        drop(seat);
        let Some(picture) = picture.ok().filter(|picture| shown.as_ref() != Some(picture)) else { continue };
        shown = Some(picture.clone());
        let (Ok(bytes), draft) = (jpeg(picture).await, file.with_extension("new")) else { continue };
        // Not `create_dir_all`, which would bring back the folder of a run that was deleted.
        drop(std::fs::create_dir(live_folder(&run)));
        drop(std::fs::write(&draft, bytes).and_then(|()| std::fs::rename(&draft, &file)));
    }
    drop(std::fs::remove_file(file));
}

impl Hands<'_> {
    /// Records the window and the control that is about to be used. On the user's desktop, only if watched.
    pub async fn film(&self, aimed: &Aimed<'_>, window: Rect) {
        let due = lock(&self.seat.memory).filmed.is_none_or(|last| last.elapsed() > UNWATCHED);
        if !self.scope.typed && ((due && self.seat.is_private()) || is_watched(&self.scope.run.dir)) {
            if let Ok(Some(event)) = self.frame(aimed, window).await {
                self.scope.log(event);
            }
            lock(&self.seat.memory).filmed = Some(Instant::now());
        }
    }

    async fn frame(&self, aimed: &Aimed<'_>, window: Rect) -> Done<Option<Event>> {
        let (picture, taken) = self.seat.capture_masked(self.scope, Some(&self.app), Some(window)).await?;
        let place = match &aimed.node {
            Some(node) => self.locate(node).await?,
            None => (self.point_of(&aimed.action.target, window).ok())
                .map(|(x, y)| Rect { x, y, width: 1, height: 1 }.grown(8)),
        };
        let share = |length: i32, whole: i32| length as f32 / whole as f32;
        let mark = place.and_then(|place| place.within(taken)).map(|place| {
            [
                share(place.x - taken.x, taken.width),
                share(place.y - taken.y, taken.height),
                share(place.width, taken.width),
                share(place.height, taken.height),
            ]
        });
        let image = self.scope.save_image(&jpeg(picture).await?);
        let action = self.scope.run.secrets.mask(&aimed.action.to_string()).into_owned();
        Ok(image.ok().map(|image| Event::Aimed { agent: self.scope.agent.to_string(), action, image, mark }))
    }
}
