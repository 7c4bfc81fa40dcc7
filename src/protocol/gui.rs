//! Which desktop a run uses and what it may touch there, as the user set it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum DesktopChoice {
    /// Your own desktop; only allowed applications are read or touched
    Current,
    /// A headless desktop that crewhand starts
    Private,
    /// No GUI tools
    Off,
}

/// The `gui` block of the settings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gui {
    /// Unset means `current` where there is a display, and otherwise `private`.
    pub desktop: Option<DesktopChoice>,
    pub allow_apps: Vec<String>,
    pub pixel_fallback: bool,
}
