//! Pixels: pictures for a model, and telling whether a window looks different.

use super::backend::Reach;
use super::hands::Hands;
use super::pixels;
use super::render::quoted;
use super::seat::Seat;
use super::tree::{App, Node, Rect, Window};
use crate::protocol::{Output, Scope, ToolError, lock};
use image::{Rgb, RgbImage, codecs::jpeg::JpegEncoder, imageops};
use serde_json::{Value, json};

const WIDEST: u32 = 1280;
const QUALITY: u8 = 80;
/// Fewer changed pixels than this are a caret, or noise.
const NOTICEABLE: usize = 120;

/// `{x, y, width, height}`, or those four as a list or in a string.
pub fn region(value: &Value) -> Result<Rect, ToolError> {
    let numbers: Option<Vec<f64>> = match value {
        Value::Array(items) => items.iter().map(Value::as_f64).collect(),
        Value::String(text) => {
            text.trim_matches(['[', ']']).split(',').map(|n| n.trim().parse().ok()).collect()
        }
        object => ["x", "y", "width", "height"]
            .iter()
            .map(|key| object.get(key).or(object.get(&key[..1]))?.as_f64())
            .collect(),
    };
    match numbers.unwrap_or_default().iter().map(|n| n.clamp(-1e6, 1e6) as i32).collect::<Vec<_>>()[..] {
        [x, y, width, height] if width > 0 && height > 0 => Ok(Rect { x, y, width, height }),
        _ => Err(ToolError::Failed(
            "`region` is x, y, width and height, in pixels from the window's corner.".into(),
        )),
    }
}

/// Whether two pictures of `area` differ noticeably outside the `ignored` parts.
pub fn differs(before: &RgbImage, after: &RgbImage, area: Rect, ignored: &[Rect]) -> bool {
    let stride = before.width() as usize * 3;
    let rows =
        before.chunks(stride).zip(after.chunks(stride)).zip(area.y.max(0)..).filter(|((a, b), _)| a != b);
    let mut changed = rows.flat_map(|((a, b), y)| {
        let pixels = a.chunks(3).zip(b.chunks(3)).zip(area.x.max(0)..);
        pixels.filter(move |((a, b), x)| {
            a.iter().zip(*b).any(|(a, b)| a.abs_diff(*b) > 8)
                && !ignored.iter().any(|part| part.contains((*x, y)))
        })
    });
    before.dimensions() != after.dimensions() || changed.nth(NOTICEABLE).is_some()
}

/// Screen pixels per pixel, and the width and height, of a picture as it is saved.
fn fit(picture: &RgbImage) -> (f64, u32, u32) {
    let scale = f64::from(picture.width().max(WIDEST)) / f64::from(WIDEST);
    (scale, picture.width().min(WIDEST), (f64::from(picture.height()) / scale).round().max(1.0) as u32)
}

pub async fn jpeg(picture: RgbImage) -> std::io::Result<Vec<u8>> {
    let encoding = tokio::task::spawn_blocking(move || {
        let (scale, width, height) = fit(&picture);
        let picture =
            if scale > 1.0 { imageops::resize(&picture, width, height, imageops::Triangle) } else { picture };
        let mut bytes = Vec::new();
        JpegEncoder::new_with_quality(&mut bytes, QUALITY).encode_image(&picture).map(|()| bytes)
    });
    encoding.await?.map_err(std::io::Error::other)
}

impl Seat {
    /// A part of the screen and its place. Secrets are black, as are other applications on the user's desktop.
    pub async fn capture_masked(
        &self,
        scope: &Scope,
        app: Option<&App>,
        area: Option<Rect>,
    ) -> Result<(RgbImage, Rect), ToolError> {
        let mut picture = self.desktop.capture(area, app.filter(|_| !self.is_private())).await?;
        let (x, y) = area.map_or((0, 0), |area| (area.x.max(0), area.y.max(0)));
        let taken = Rect { x, y, width: picture.width() as i32, height: picture.height() as i32 };
        for secret in self.secrets_on_screen(scope).await?.iter().filter_map(|part| part.within(taken)) {
            let black = RgbImage::from_pixel(secret.width as u32, secret.height as u32, Rgb([0; 3]));
            imageops::replace(&mut picture, &black, (secret.x - x).into(), (secret.y - y).into());
        }
        Ok((picture, taken))
    }

    /// A picture of an application's window or, with no application, of the screen.
    pub async fn screenshot(
        &self,
        scope: &Scope,
        app: Option<App>,
        wanted: Option<&str>,
        region: Option<Rect>,
    ) -> Result<Output, ToolError> {
        let window = match &app {
            Some(app) => Some(self.bring_forward(scope, app, wanted).await?),
            None => None,
        };
        let area = match (&window, region) {
            (Some(Window { bounds, .. }), Some(part)) => {
                let outside = format!(
                    "The region lies outside the window, which is {}x{}.",
                    bounds.width, bounds.height
                );
                let part = Rect { x: bounds.x + part.x, y: bounds.y + part.y, ..part };
                Some(part.within(*bounds).ok_or(ToolError::Failed(outside))?)
            }
            (window, region) => window.as_ref().map(|window| window.bounds).or(region),
        };
        let (mut picture, taken) = self.capture_masked(scope, app.as_ref(), area).await?;
        let (Rect { x, y, .. }, (scale, width, height)) = (taken, fit(&picture));
        let marked = match app
            .as_ref()
            .zip(window.as_ref())
            .filter(|_| scope.run.gui.pixel_fallback && !scope.typed)
        {
            Some((app, window)) => self.mark(scope, app, window, &mut picture, taken, scale).await?,
            None => String::new(),
        };
        let image = jpeg(picture).await.and_then(|bytes| scope.save_image(&bytes));
        let image =
            image.map_err(|error| ToolError::Failed(format!("The picture could not be saved: {error}.")))?;

        lock(&self.memory).frame = app.zip(window.as_ref()).map(|(app, window)| {
            (app.pid, Rect { x: x - window.bounds.x, y: y - window.bounds.y, ..taken }, scale)
        });
        let of = window.map_or("the screen".into(), |window| quoted(&window.title, 200));
        let scaled = if scale > 1.0 {
            format!(", scaled from {}x{}", taken.width, taken.height)
        } else {
            String::new()
        };
        Ok(Output {
            images: vec![image],
            data: Some(json!({"width": width, "height": height})),
            ..Output::text(format!("Picture of {of}, {width}x{height}{scaled}.{marked}"))
        })
    }

    /// Draws the id of each control that was read from pixels, and lists those controls.
    async fn mark(
        &self,
        scope: &Scope,
        app: &App,
        window: &Window,
        picture: &mut RgbImage,
        taken: Rect,
        scale: f64,
    ) -> Result<String, ToolError> {
        let windows = self.first_look(scope, &mut app.clone(), &Reach::Showing).await?;
        let own = windows.iter().filter(|top| app.window_of(top).is_some_and(|it| it.id == window.id));
        let seen = own.flat_map(Node::walk).filter(|node| pixels::is_seen(node) && !node.role.is_window());
        let placed = seen.filter_map(|node| Some((node, pixels::place(app, node)?.within(taken)?)));
        let (ids, mut lines) = (&mut lock(&self.memory).ids, String::new());
        for (node, place) in placed.take(scope.run.gui.max_nodes.get().into()) {
            let place = Rect { x: place.x - taken.x, y: place.y - taken.y, ..place };
            pixels::mark(picture, place, ids.of(node), scale.ceil() as i32);
            lines += &format!("\n{}", super::render::line(node, ids));
        }
        Ok(if lines.is_empty() {
            lines
        } else {
            format!(" Marked in it, each id to the right of its control:{lines}")
        })
    }

    async fn bring_forward(
        &self,
        scope: &Scope,
        app: &App,
        wanted: Option<&str>,
    ) -> Result<Window, ToolError> {
        let wanted = wanted.map(str::to_lowercase).filter(|wanted| *wanted != app.name.to_lowercase());
        let titled =
            |window: &&Window| wanted.as_ref().is_some_and(|it| window.title.to_lowercase().contains(it));
        let window =
            app.windows.iter().rfind(titled).or(app.windows.last()).ok_or(super::backend::Fault::Gone)?;
        if !window.active {
            self.give_way(scope).await?;
            let _turn = self.take_turn(scope).await?;
            self.desktop.raise(window).await?;
        }
        Hands::until_drawn(self, window.bounds).await?;
        Ok(window.clone())
    }

    /// Where controls show a secret that was typed here.
    async fn secrets_on_screen(&self, scope: &Scope) -> Result<Vec<Rect>, ToolError> {
        let mut places = Vec::new();
        if lock(&self.memory).secrets.is_empty() {
            return Ok(places);
        }
        for app in self.apps(scope).await?.allowed {
            for top in self.read(scope, &app, &Reach::Showing).await? {
                let masked = |text: &str| text.contains("{{secret:");
                for node in
                    top.walk().filter(|node| masked(&node.name) || masked(node.text())).collect::<Vec<_>>()
                {
                    places.extend(self.locate(&app, &top, node).await?);
                }
            }
        }
        Ok(places)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caret_or_an_ignored_part_is_no_difference() {
        let area = Rect { x: 10, y: 10, width: 100, height: 100 };
        let painted =
            |width| RgbImage::from_fn(100, 100, |x, y| Rgb([if x < width && y < 20 { 255 } else { 0 }; 3]));
        assert!(!differs(&painted(0), &painted(2), area, &[]));
        assert!(differs(&painted(0), &painted(30), area, &[]));
        assert!(!differs(&painted(0), &painted(30), area, &[Rect { width: 30, height: 20, ..area }]));
    }

    #[test]
    fn a_region_is_taken_in_each_usual_form() {
        for form in [json!([1, 2, 3, 4]), json!("1, 2,3,4"), json!({"x": 1, "y": 2, "w": 3, "height": 4})] {
            assert_eq!(region(&form).unwrap(), Rect { x: 1, y: 2, width: 3, height: 4 });
        }
        assert!(region(&json!([1, 2, 0, 4])).is_err());
    }
}
