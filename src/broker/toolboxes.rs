//! All the sources of tools, which also own what their tools leave running: commands, desktops and MCP connections.

use crate::desktop::Desktops;
use crate::mcp::Servers;
use crate::protocol::{Problem, ReleaseCause, Scope, Tool, Toolbox};
use crate::tools::{Files, gui::GuiTools, scripts::Scripts, shell::Shell};
use futures::future::{join_all, try_join_all};
use std::sync::Arc;

/// The tools of one agent.
pub type Tools = Arc<[Arc<dyn Tool>]>;

/// Dropping them ends all that they own.
pub struct Toolboxes {
    pub files: Files,
    pub shell: Shell,
    pub gui: GuiTools,
    /// Those that the GUI tools work on.
    pub desktops: Arc<Desktops>,
    pub scripts: Scripts,
    pub servers: Arc<Servers>,
}

impl Toolboxes {
    /// In the order in which their tools are offered.
    fn all(&self) -> [&dyn Toolbox; 5] {
        [&self.files, &self.shell, &self.gui, &self.scripts, &*self.servers]
    }

    /// Gets each ready for a run.
    pub async fn open(&self, scope: &Scope) -> Result<(), Problem> {
        try_join_all(self.all().map(|toolbox| toolbox.open(scope))).await.map(drop)
    }

    /// Those of the scope's role, by priority and then in the order of their toolboxes.
    pub async fn tools(&self, scope: &Scope) -> Tools {
        let mut tools = Vec::new();
        for toolbox in self.all() {
            tools.extend(toolbox.tools(scope).await);
        }
        tools.sort_by_key(|tool| std::cmp::Reverse(tool.priority()));
        tools.into()
    }

    /// Whether a command of the scope's run is still running in the user's tree.
    pub fn has_running(&self, scope: &Scope) -> bool {
        self.all().iter().any(|toolbox| toolbox.has_running(scope))
    }

    pub async fn release(&self, scope: &Scope, ended: ReleaseCause) {
        join_all(self.all().map(|toolbox| toolbox.release(scope, ended))).await;
    }

    pub async fn close(&self) {
        join_all(self.all().map(|toolbox| toolbox.close())).await;
    }
}
