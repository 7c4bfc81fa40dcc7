//! The fuzz targets for the arguments of a call, and for what its hooks print.

pub use super::hooks::fuzz::hook_output;

use super::arguments::mend;
use crate::mcp::fuzz::acceptable_schema;
use crate::protocol::ToolSpec;
use serde_json::Value;

/// A tool's schema and, on the next line, a call's arguments.
pub fn arguments(bytes: &[u8]) {
    let lines = bytes.split(|byte| *byte == b'\n');
    let mut values = lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    let Some(given) = values.next() else { return };
    let acceptable = acceptable_schema(&given);
    let call = values.next().unwrap_or_default();
    for parameters in [given, acceptable] {
        let spec = ToolSpec { name: "read".into(), description: String::new(), parameters };
        drop(mend(&spec, &mut call.clone()));
    }
}
