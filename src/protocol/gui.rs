//! Which desktop a run uses and what it may touch there, as the user set it.

use serde::{Deserialize, Serialize};
use std::num::NonZeroU16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case", try_from = "String")]
pub enum DesktopChoice {
    /// Your own desktop; only allowed applications are read or touched
    Current,
    /// A headless desktop that crewhand starts
    Private,
    /// No GUI tools
    Off,
}

impl TryFrom<String> for DesktopChoice {
    type Error = String;

    /// In any letter case, as the flag takes it.
    fn try_from(word: String) -> Result<Self, String> {
        clap::ValueEnum::from_str(&word, true)
            .map_err(|_| format!("unknown desktop `{word}`, expected one of `current`, `private`, `off`"))
    }
}

/// The `gui` block of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gui {
    /// Unset means `current` where there is a display, and otherwise `private`.
    pub desktop: Option<DesktopChoice>,
    pub allow_apps: Vec<String>,
    pub pixel_fallback: bool,
    /// As tesseract names it: `deu`, or `eng+fra` for several.
    pub ocr_language: String,
    /// The most `gui_act` calls of one subtask.
    pub action_limit: u32,
    /// The pause after each key. With one, text is always typed, and never set at a stroke.
    pub typing_delay_ms: u16,
    /// Stops all GUI work on the user's desktop.
    pub stop_key: String,
    /// How much of a tree is shown at once.
    pub max_depth: NonZeroU16,
    pub max_nodes: NonZeroU16,
}

impl Default for Gui {
    fn default() -> Self {
        Self {
            desktop: None,
            allow_apps: Vec::new(),
            pixel_fallback: false,
            ocr_language: "eng".into(),
            action_limit: 30,
            typing_delay_ms: 0,
            stop_key: "ctrl+alt+shift+escape".into(),
            max_depth: const { NonZeroU16::new(8).expect("not zero") },
            max_nodes: const { NonZeroU16::new(500).expect("not zero") },
        }
    }
}
