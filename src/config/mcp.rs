//! The `mcpServers` block of the settings.
