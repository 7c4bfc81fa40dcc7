//! What a run may do, as the user set it. The broker judges each call by this.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Refuse everything but reading
    ReadOnly,
    /// Ask before every action
    #[default]
    Ask,
    /// Ask only before risky actions
    Auto,
    /// Never ask
    Full,
}

/// The `permissions` block of the settings. A rule is `tool` or `tool(glob)`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub mode: Mode,
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
}
