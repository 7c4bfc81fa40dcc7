//! Playing the steps of a flow: filling in a row's cells, and sending each step to the desktop.

use super::format::{self, Step};
use super::placeholders::{self, Piece};
use super::plan::Cells;
use crate::desktop::actions::action::{Action, Target, Verb};
use crate::desktop::actions::replay::{ReplayStep, StepDone, StepError, WindowFilter};
use crate::desktop::handle::DesktopHandle;
use crate::desktop::messages::{DesktopRequest, ReplyTo};
use crate::desktop::result::{ToolResult, fail};
use crate::protocol::{Image, Scope, ToolError};
use serde_json::json;
use std::fs::File;
use std::path::Path;

pub struct Player<'a> {
    desktop: DesktopHandle,
    scope: &'a Scope,
    /// The flow's file, which templates are found from.
    path: &'a Path,
    /// The application of the steps that name none.
    app: Option<String>,
}

impl<'a> Player<'a> {
    pub async fn start(
        desktop: DesktopHandle,
        scope: &'a Scope,
        path: &'a Path,
        app: Option<String>,
    ) -> ToolResult<Self> {
        let player = Self { desktop, scope, path, app };
        player.call(|reply| DesktopRequest::CheckPresence { reply }).await?;
        player.call(|reply| DesktopRequest::StartReplay { flow: path.into(), reply }).await?;
        Ok(player)
    }

    async fn call<T>(&self, request: impl FnOnce(ReplyTo<T>) -> DesktopRequest) -> ToolResult<T> {
        self.desktop.call(self.scope, request).await
    }

    /// Locks the user's desktop against other crewhand processes, until the file is dropped.
    pub async fn lock_desktop(&self) -> ToolResult<Option<File>> {
        self.call(|reply| DesktopRequest::Lock { reply }).await
    }

    /// Waits until neither the user nor another process is using the desktop.
    pub async fn wait_for_user(&self) -> ToolResult {
        let _lock = self.lock_desktop().await?;
        if self.call(|reply| DesktopRequest::WaitForUser { reply }).await? {
            self.call(|reply| DesktopRequest::ForgetReplayApp { reply }).await?;
        }
        Ok(())
    }

    pub async fn start_part(&self, is_row: bool) -> ToolResult {
        self.call(|reply| DesktopRequest::StartReplayPart { is_row, reply }).await
    }

    pub async fn play(
        &self,
        step: &Step,
        next: Option<&Step>,
        cells: Cells<'_>,
    ) -> Result<StepDone, StepError> {
        let scope = self.scope;
        scope.heartbeat.beat();
        let (app, written, optional) = match step {
            Step::Act { app, action, optional } => (app.clone().or(self.app.clone()), action, *optional),
            Step::Launch(command) => return Ok(self.launch(json!({"command": command})).await?),
            Step::Open { url, size } => return Ok(self.launch(json!({"url": url, "size": size})).await?),
        };
        let action = self.filled(written, cells);
        let in_row = |error| StepError { error, untouched: false, reachable: true };
        if format::targets(written)
            .zip(format::targets(&action))
            .any(|(a, b)| a.name().is_some() && b.name().is_none())
        {
            return Err(in_row(ToolError::Failed("The cell that names its control is empty.".into())));
        }
        action.check().or_else(fail).map_err(in_row)?;
        let text = match &written.text {
            Some(text) if action.action != Verb::Key => Some(self.revealed(text, cells).await?),
            _ => action.text.clone(),
        };
        let is_checked_next = next.and_then(Step::action).is_some_and(|it| it.action == Verb::WaitUntil);
        let step = ReplayStep { app, action, text, optional, is_checked_next };
        self.call(|reply| DesktopRequest::RunReplayStep { step: step.into(), reply }).await?
    }

    async fn launch(&self, arguments: serde_json::Value) -> ToolResult<StepDone> {
        self.call(|reply| DesktopRequest::ForgetReplayApp { reply }).await?;
        let started = self.scope.run.broker.call(self.scope, "gui_launch", arguments).await?;
        if started.failed { fail(started.text) } else { Ok(StepDone::default()) }
    }

    /// What a browser has reported since it was last asked, to follow a message.
    pub async fn notices(&self) -> String {
        let notices = self.call(|reply| DesktopRequest::TakeNotices { reply }).await.unwrap_or_default();
        notices.map(|notices| format!("\n{notices}")).unwrap_or_default()
    }

    fn filled(&self, written: &Action, cells: Cells<'_>) -> Action {
        let target = |target: &Target| Target {
            name: target.name.as_deref().map(|name| cells.fill(name)),
            image: target.image.as_ref().map(|image| self.path.with_file_name(image)),
            ..target.clone()
        };
        let text = written.text.as_deref().map(|text| cells.fill(text));
        Action {
            target: target(&written.target),
            to: written.to.as_ref().map(target),
            text,
            ..written.clone()
        }
    }

    pub async fn revealed(&self, text: &str, cells: Cells<'_>) -> ToolResult<String> {
        let mut filled = String::new();
        for piece in placeholders::pieces(text) {
            match piece {
                Piece::Secret(secret) => {
                    filled += &self
                        .call(|reply| DesktopRequest::RevealSecrets { text: secret.into(), reply })
                        .await?
                }
                piece => filled += cells.text(&piece),
            }
        }
        Ok(filled)
    }

    /// The controls of the last step's application.
    pub async fn tree(&self) -> String {
        self.render(WindowFilter::All).await
    }

    /// Its open dialogs, which often say what went wrong.
    pub async fn dialogs(&self) -> String {
        self.render(WindowFilter::Dialogs).await
    }

    async fn render(&self, filter: WindowFilter) -> String {
        self.call(|reply| DesktopRequest::ReplayTree { filter, reply }).await.unwrap_or_default()
    }

    pub async fn screenshot(&self) -> Option<Image> {
        let pid = self.call(|reply| DesktopRequest::ReplayPid { reply }).await.ok()??;
        let taken = self
            .scope
            .run
            .broker
            .call(self.scope, "gui_screenshot", json!({"app": format!("pid:{pid}")}))
            .await;
        taken.ok()?.images.pop()
    }
}
