//! Which application a call means, and whether the caller may use it.

use super::DesktopSession;
use crate::desktop::deadline::Deadline;
use crate::desktop::tree::App;
use crate::desktop::tree::render::quoted;
use crate::protocol::{Effect, Intent, Output, Scope, Subject, ToolError};
use crate::sys::lock;
use crate::sys::text::{count, wildcard};
use serde_json::json;
use std::time::{Duration, Instant};

/// About one frame of a screen.
const RECENT: Duration = Duration::from_millis(20);

/// The applications of a desktop, split by whether the caller may use them unasked.
pub struct Apps {
    pub allowed: Vec<App>,
    pub others: Vec<App>,
}

pub struct FoundApp {
    pub app: App,
    /// It is the one that the broker was told of when it judged the call.
    pub as_announced: bool,
}

impl DesktopSession {
    pub async fn apps(&self, scope: &Scope) -> Result<Apps, ToolError> {
        let apps = self.backend.apps().await?;
        *lock(&self.last_listing) = Some((Instant::now(), apps.clone()));
        Ok(self.split(scope, apps))
    }

    /// As [`Self::apps`], but a listing of a moment ago serves. Only for a call that has not acted since.
    pub async fn recent_apps(&self, scope: &Scope) -> Result<Apps, ToolError> {
        let recent = lock(&self.last_listing).take().filter(|(at, _)| at.elapsed() < RECENT);
        match recent {
            Some((_, apps)) => Ok(self.split(scope, apps)),
            None => self.apps(scope).await,
        }
    }

    fn split(&self, scope: &Scope, apps: Vec<App>) -> Apps {
        let (allowed, others) = apps.into_iter().partition(|app| self.allows(scope, app));
        Apps { allowed, others }
    }

    /// A title never counts: any web page can choose its browser's.
    fn allows(&self, scope: &Scope, app: &App) -> bool {
        let listed =
            |glob: &String| app.names().any(|name| wildcard(&glob.to_lowercase(), &name.to_lowercase()));
        if scope.typed || self.is_private() || scope.run.gui.allow_apps.iter().any(listed) {
            return true;
        }
        let ancestors = self.backend.ancestors(app.pid);
        self.granted.contains(&app.pid)
            || self.launched.iter().any(|launched| launched.started(app.pid))
            || ancestors.iter().any(|pid| self.backend.run_of(*pid).as_ref() == Some(&scope.run.id))
    }

    /// The application that `wanted` names, or else the one last used.
    pub async fn pick(&self, scope: &Scope, wanted: Option<&str>) -> Result<App, ToolError> {
        let apps = self.apps(scope).await?;
        let last = self.last_app.clone();
        let found = apps.matching(wanted, last.as_ref());
        let why = match (&found[..], wanted, &last) {
            ([app], ..) => return Ok((*app).clone()),
            ([], Some(wanted), _) => format!("No application or window is called {}.", quoted(wanted, 80)),
            ([], None, Some(last)) => format!("{} has closed.", quoted(&last.name, 80)),
            ([], None, None) => return Err(ToolError::Failed(apps.list(scope))),
            _ => {
                let pids = found.iter().map(|app| format!("pid:{} {}", app.pid, describe(app)));
                let listed = pids.collect::<Vec<_>>().join("\n");
                return Err(ToolError::Failed(format!(
                    "Several applications match. Give a title or a pid:\n{listed}"
                )));
            }
        };
        Err(ToolError::Failed(format!("{why}\n{}", apps.list(scope))))
    }

    /// Whether [`Self::pick`] has any application to choose from.
    pub async fn is_open(&self, scope: &Scope, wanted: Option<&str>) -> Result<bool, ToolError> {
        let last = self.last_app.clone();
        Ok(!self.apps(scope).await?.matching(wanted, last.as_ref()).is_empty())
    }

    /// As [`Self::pick`], for an application that may still be coming.
    pub async fn await_app(
        &self,
        scope: &Scope,
        wanted: Option<&str>,
        limit: Duration,
    ) -> Result<App, ToolError> {
        let deadline = Deadline::new(limit);
        loop {
            match self.pick(scope, wanted).await {
                Err(_) if deadline.keep_waiting().await => {}
                picked => return picked,
            }
        }
    }

    /// The name of the application that a call would be about. It is remembered for [`Self::find_for_call`].
    pub async fn announce_app(&mut self, scope: &Scope, wanted: Option<&str>) -> Result<String, ToolError> {
        let name = self.pick(scope, wanted).await?.name;
        self.announced_apps.insert(scope.agent.clone(), name.clone());
        Ok(name)
    }

    /// The application that a call is about, which may take `limit` to come.
    pub async fn find_for_call(
        &mut self,
        scope: &Scope,
        wanted: Option<&str>,
        limit: Duration,
    ) -> Result<FoundApp, ToolError> {
        let _waiting = scope.heartbeat.waiting();
        let app = self.await_app(scope, wanted, limit).await?;
        let as_announced = self.announced_apps.remove(&scope.agent).as_ref() == Some(&app.name);
        Ok(FoundApp { app, as_announced })
    }

    pub async fn list_windows(&self, scope: &Scope, wanted: Option<&str>) -> Result<Output, ToolError> {
        let mut apps = self.apps(scope).await?;
        if wanted.is_some() {
            apps.allowed = candidates(&apps.allowed, wanted, None).into_iter().cloned().collect();
        }
        let windows = apps.allowed.iter().flat_map(|app| {
            app.windows.iter().map(|it| {
                json!({"app": app.name, "pid": app.pid, "title": it.title, "active": it.active, "bounds": it.bounds})
            })
        });
        Ok(Output { data: Some(windows.collect()), ..Output::text(apps.list(scope)) })
    }

    /// Asks the user about an application that is not allowed, and makes it the one last used.
    pub async fn authorize_app(&mut self, scope: &Scope, tool: &str, app: &App) -> Result<(), ToolError> {
        if !self.allows(scope, app) {
            let why = format!("{} is not among the allowed applications", app.name);
            let effect = Effect::Consent { why, flag: format!("--allow-app {}", app.name) };
            let intent = Intent::new(format!("use {}", app.name), Subject::App(app.name.clone()), effect);
            scope.run.broker.permit(scope, tool, intent).await?;
            self.granted.insert(app.pid);
        }
        self.last_app = Some(app.clone());
        Ok(())
    }
}

/// Whether `wanted` names one of these applications.
pub fn any_called(apps: &[App], wanted: &str) -> bool {
    !candidates(apps, Some(wanted), None).is_empty()
}

/// Those that match best: by name, then by whole title, then by part of either.
fn candidates<'a>(apps: &'a [App], wanted: Option<&str>, last: Option<&App>) -> Vec<&'a App> {
    let Some(wanted) = wanted.or(last.map(|app| app.name.as_str())).map(|name| name.trim().to_lowercase())
    else {
        let active = apps.iter().find(|app| app.windows.iter().any(|window| window.active));
        return active.or(apps.last()).into_iter().collect();
    };
    let rank = |app: &App| {
        let names = || app.names().map(str::to_lowercase);
        let titles = || app.windows.iter().map(|window| window.title.to_lowercase());
        let ways = [
            wanted.strip_prefix("pid:") == Some(&app.pid.to_string()) || app.name.to_lowercase() == wanted,
            names().any(|name| name == wanted),
            titles().any(|title| title == wanted),
            titles().any(|title| title.contains(&wanted)),
            names().any(|name| name.contains(&wanted)),
        ];
        Some((ways.iter().position(|matches| *matches)?, last.is_none_or(|last| last.pid != app.pid)))
    };
    let best = apps.iter().filter_map(rank).min();
    apps.iter().filter(|app| best.is_some() && rank(app) == best).collect()
}

fn describe(app: &App) -> String {
    let titles: Vec<String> = app.windows.iter().map(|window| quoted(&window.title, 200)).collect();
    format!("{}: {}", quoted(&app.name, 80).trim_matches('"'), titles.join(", "))
}

impl Apps {
    /// One that is not allowed counts only if it is named, and no allowed one fits.
    fn matching(&self, wanted: Option<&str>, last: Option<&App>) -> Vec<&App> {
        let mut found = candidates(&self.allowed, wanted, last);
        if found.is_empty() && wanted.is_some() {
            found.extend(candidates(&self.others, wanted, last).pop());
        }
        found
    }

    pub fn list(&self, scope: &Scope) -> String {
        let line = |app: &App| {
            let pid = if scope.typed { format!(" (pid {})", app.pid) } else { String::new() };
            let active = if app.windows.iter().any(|window| window.active) { " active" } else { "" };
            format!("{}{pid}{active}", describe(app))
        };
        let mut lines: Vec<String> = self.allowed.iter().map(line).collect();
        if lines.is_empty() {
            let hint = if scope.typed { "" } else { " Start an application with gui_launch." };
            lines.push(format!("No windows.{hint}"));
        }
        if !self.others.is_empty() {
            let others = count(self.others.len(), "other application");
            lines.push(format!("Not listed: {others} of the user's. Naming one as `app` asks the user."));
        }
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::tree::Window;

    #[test]
    fn a_name_beats_a_title_and_the_one_last_used_breaks_a_tie() {
        let app = |pid, name: &str, title: &str| {
            let windows = vec![Window { title: title.into(), ..Window::default() }];
            App { pid, name: name.into(), windows, ..App::default() }
        };
        let apps = [app(1, "editor", "calc.txt"), app(2, "calc", "Sums"), app(3, "editor", "notes.txt")];
        let pids =
            |wanted, last| candidates(&apps, wanted, last).iter().map(|app| app.pid).collect::<Vec<_>>();
        assert_eq!(pids(Some("Calc"), None), [2]);
        assert_eq!(pids(Some("NOTES"), None), [3]);
        assert_eq!(pids(Some("editor"), None), [1, 3]);
        assert_eq!(pids(Some("pid:1"), None), [1]);
        assert_eq!(pids(None, Some(&apps[0])), [1]);
        assert!(pids(None, Some(&app(9, "closed", ""))).is_empty());
    }
}
