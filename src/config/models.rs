//! The `models` block of the settings.
