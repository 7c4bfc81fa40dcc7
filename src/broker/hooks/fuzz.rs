//! The fuzz target for what a hook prints.

use super::response::Response;
use crate::process::Finished;
use crate::protocol::{HookDecision, HookEvent};
use crate::sys::Secrets;

/// Nothing that a hook prints can take back the objection of its exit code.
pub fn hook_output(bytes: &[u8]) {
    for event in HookEvent::ALL {
        for code in [0, 1, 2] {
            let finished = Finished { code, stdout: bytes.into(), stderr: Vec::new() };
            let mut response = Response::of(event, None, &Ok(finished));
            response.mask_and_cut(&Secrets::default());
            assert!(
                code != 2 || event == HookEvent::SessionStart || response.decision >= HookDecision::Block
            );
        }
    }
}
