//! Pictures of a window or of the screen for a model, with what it must not see blacked out.

use super::{DesktopSession, ScreenshotArea};
use crate::desktop::backend::{BackendError, ReadDepth};
use crate::desktop::picture::codec::fit;
use crate::desktop::picture::{area_of, paint};
use crate::desktop::preview::jpeg;
use crate::desktop::tree::render::{self, quoted};
use crate::desktop::tree::{App, Node, Rect, Window};
use crate::desktop::vision;
use crate::protocol::{Output, Scope, ToolError};
use image::{Rgb, RgbImage};
use serde_json::{Value, json};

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

impl DesktopSession {
    /// A part of the screen and its place. Secrets are black, as are other applications on the user's desktop.
    pub async fn capture_masked(
        &mut self,
        scope: &Scope,
        app: Option<&App>,
        area: Option<Rect>,
    ) -> Result<(RgbImage, Rect), ToolError> {
        let mut picture = self.backend.capture(area, app.filter(|_| !self.is_private())).await?;
        let (x, y) = area.map_or((0, 0), |area| (area.x.max(0), area.y.max(0)));
        let taken = Rect { x, y, ..area_of(&picture) };
        for secret in self.secrets_on_screen(scope).await? {
            paint(&mut picture, Rect { x: secret.x - x, y: secret.y - y, ..secret }, Rgb([0; 3]));
        }
        Ok((picture, taken))
    }

    /// A picture of an application's window or, with no application, of the screen.
    pub async fn screenshot(
        &mut self,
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
        let Rect { x, y, .. } = taken;
        let (scale, width, height) = fit(&picture);
        let marked = match app
            .as_ref()
            .zip(window.as_ref())
            .filter(|_| scope.run.gui.pixel_fallback == Some(true) && !scope.typed)
        {
            Some((app, window)) => self.mark(scope, app, window, &mut picture, taken, scale).await?,
            None => String::new(),
        };
        let image = scope.save_image(&jpeg(picture).await?);
        let image =
            image.map_err(|error| ToolError::Failed(format!("The picture could not be saved: {error}.")))?;

        self.last_screenshot = app.zip(window.as_ref()).map(|(app, window)| {
            let part = Rect { x: x - window.bounds.x, y: y - window.bounds.y, ..taken };
            ScreenshotArea { pid: app.pid, part, scale }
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
        &mut self,
        scope: &Scope,
        app: &App,
        window: &Window,
        picture: &mut RgbImage,
        taken: Rect,
        scale: f64,
    ) -> Result<String, ToolError> {
        let windows = self.read_when_loaded(scope, &mut app.clone(), &ReadDepth::Showing).await?;
        let own = windows.iter().filter(|top| app.window_of(top).is_some_and(|it| it.id == window.id));
        let seen =
            own.flat_map(Node::walk).filter(|node| vision::is_from_pixels(node) && !node.role.is_window());
        let placed = seen.filter_map(|node| Some((node, vision::place(app, node)?.within(taken)?)));
        let ids = &mut self.ids;
        let mut lines = String::new();
        for (node, place) in placed.take(scope.run.gui.max_nodes.get().into()) {
            let place = Rect { x: place.x - taken.x, y: place.y - taken.y, ..place };
            vision::mark(picture, place, ids.of(node), scale.ceil() as i32);
            lines += &format!("\n{}", render::line(node, ids));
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
        let window = app.windows.iter().rfind(titled).or(app.windows.last()).ok_or(BackendError::Gone)?;
        if !window.active {
            self.wait_for_user(scope).await?;
            let _lock = self.lock_desktop(scope).await?;
            self.backend.raise(window).await?;
        }
        self.wait_until_drawn(window.bounds).await;
        Ok(window.clone())
    }

    /// Where controls show a secret that was typed here.
    async fn secrets_on_screen(&mut self, scope: &Scope) -> Result<Vec<Rect>, ToolError> {
        let mut places = Vec::new();
        if !self.may_show_secrets {
            return Ok(places);
        }
        for app in self.apps(scope).await?.allowed {
            for top in self.read(scope, &app, &ReadDepth::Showing).await? {
                let masked = |text: &str| text.contains("{{secret:");
                let shows_secret = |node: &&Node| {
                    masked(&node.name) || masked(node.text()) || self.secret_fields.contains(&node.handle)
                };
                for node in top.walk().filter(shows_secret).collect::<Vec<_>>() {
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
    fn a_region_is_taken_in_each_usual_form() {
        for form in [json!([1, 2, 3, 4]), json!("1, 2,3,4"), json!({"x": 1, "y": 2, "w": 3, "height": 4})] {
            assert_eq!(region(&form).unwrap(), Rect { x: 1, y: 2, width: 3, height: 4 });
        }
        assert!(region(&json!([1, 2, 0, 4])).is_err());
    }
}
