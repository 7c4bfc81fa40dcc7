//! Which calls can write in the user's tree, and the checkpoints around them.

use super::toolboxes::Toolboxes;
use crate::checkpoint::{Checkpoints, Span, Write};
use crate::protocol::{Intent, ReleaseCause, Scope, Subject};
use dashmap::DashMap;
use std::sync::Arc;

/// A checkpoint failed, so the write must not happen.
#[derive(Debug, thiserror::Error)]
#[error("No checkpoint could be taken, so nothing that writes is run. {0}")]
pub struct NoCheckpoint(#[from] crate::checkpoint::Error);

/// The checkpoints of each run that works in the user's tree, by its id. They belong to the runs and not to the
/// broker, so that no write goes unrecorded after a crash of the broker. Cheap to clone.
#[derive(Clone, Default)]
pub struct RunCheckpoints(Arc<DashMap<String, Checkpoints>>);

impl RunCheckpoints {
    /// From now on, the run's writes in the user's tree are recorded.
    pub fn start(&self, run: &str, checkpoints: Checkpoints) {
        self.0.insert(run.into(), checkpoints);
    }

    pub fn of(&self, run: &str) -> Option<Checkpoints> {
        self.0.get(run).map(|checkpoints| checkpoints.clone())
    }

    /// Does something other than a call that can write in the scope's tree.
    pub async fn writing<T>(
        &self,
        scope: &Scope,
        write: Write,
        work: impl Future<Output = T>,
    ) -> Result<T, NoCheckpoint> {
        let checkpoints = self.of(&scope.run.id).filter(|_| !scope.place.worktree);
        let Some(checkpoints) = checkpoints else { return Ok(work.await) };
        let span = checkpoints.begin(scope, write).await?;
        let result = work.await;
        span.end().await;
        Ok(result)
    }

    /// Ends the run's checkpoints, and lets other runs write in the tree.
    pub async fn leave_tree(&self, run: &str) {
        if let Some((_, checkpoints)) = self.0.remove(run) {
            checkpoints.release().await;
        }
    }

    /// Takes the checkpoint before a call, if it can write in the user's tree.
    pub(super) async fn begin_call(
        &self,
        scope: &Scope,
        intent: &Intent,
        only_reads: bool,
        toolboxes: &Toolboxes,
    ) -> Result<Option<Span>, NoCheckpoint> {
        let Some(checkpoints) = self.of(&scope.run.id) else { return Ok(None) };
        let mut write = Write::default();
        let mut lines = Vec::new();
        let mut has_path = false;
        for act in &intent.acts {
            if let Subject::Command(line) = &act.subject {
                lines.push(line.clone());
            }
            if let Subject::Path(path) = &act.subject {
                has_path = true;
                write.files.extend(path.strip_prefix(checkpoints.root()).map(Into::into));
            }
        }
        if only_reads {
            // A command that only waits may be waiting for what a background command writes.
            let may_wait = !has_path && !scope.place.worktree && toolboxes.has_running(scope);
            return Ok(if may_wait { checkpoints.begin_if_writing(scope).await } else { None });
        }
        // An outside tool may write to the user's tree, wherever its caller works.
        if scope.place.worktree && (!lines.is_empty() || has_path) && write.files.is_empty() {
            return Ok(None);
        }
        Ok(Some(checkpoints.begin_commands(scope, write, &lines).await?))
    }

    /// Takes the checkpoint after a call.
    pub(super) async fn end_call(&self, scope: &Scope, span: Option<Span>, toolboxes: &Toolboxes) {
        if let Some((span, checkpoints)) = span.zip(self.of(&scope.run.id)) {
            checkpoints.set_background(toolboxes.has_running(scope));
            span.end().await;
        }
    }

    /// Lets go of what the toolboxes held for something that has ended. Processes may write as they are ended.
    pub async fn release(&self, scope: &Scope, ended: ReleaseCause, toolboxes: &Toolboxes) {
        let ends_processes = ended != ReleaseCause::Agent && !scope.place.worktree;
        let span = match self.of(&scope.run.id).filter(|_| ends_processes) {
            Some(checkpoints) => checkpoints.begin_if_writing(scope).await,
            None => None,
        };
        toolboxes.release(scope, ended).await;
        if let Some(span) = span {
            span.end().await;
        }
    }
}
