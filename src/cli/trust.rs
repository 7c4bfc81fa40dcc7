//! `crewhand trust`.

use super::{Exit, output};
use crate::config::trust::Project;
use crate::runtime::Host;

#[derive(clap::Args)]
#[command(after_help = "They can start programs, loosen permissions and name endpoints, so read them first.

Example:
  cat crewhand.yaml && crewhand trust")]
pub struct Trust {}

impl Trust {
    pub async fn run(self, host: &Host) -> Exit {
        host.refuse_under_a_run("`crewhand trust`")?;
        let project = Project::find(host.workspace(&host.folder).await?.place(), &host.home);
        let names: Vec<&str> =
            project.files.as_ref().map_err(Clone::clone)?.keys().map(String::as_str).collect();
        if names.is_empty() {
            output::answer(&format!(
                "{} has no crewhand.yaml, .mcp.json or .crewhand/ to trust.",
                project.folder.display()
            ));
        } else {
            project.trust(&host.home)?;
            output::answer(&format!(
                "Trusted in {}, until they change: {}.",
                project.folder.display(),
                names.join(", ")
            ));
        }
        Ok(0)
    }
}
