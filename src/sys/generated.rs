//! The folders that tools fill, and can fill again.

use std::path::Path;

/// A file of this name marks its folder as a cache.
pub const CACHE_TAG: &str = "CACHEDIR.TAG";

/// Merely running or checking Python code fills these.
pub const PYTHON_CACHES: [&str; 4] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

const NAMES: [&str; 7] = [".cache", ".gradle", ".next", ".tox", ".venv", "__pycache__", "node_modules"];
const SIGNS: [&str; 2] = [CACHE_TAG, "pyvenv.cfg"];

/// Whether the folder's name, or a file in it, shows that a tool made it.
pub fn is_generated(folder: &Path) -> bool {
    NAMES.iter().any(|name| folder.ends_with(name)) || SIGNS.iter().any(|sign| folder.join(sign).exists())
}
