//! The one program for all fuzz targets, so that one build serves them. `CREWHAND_FUZZ_TARGET` names the one to run.
#![cfg_attr(not(test), no_main)]

// crewhand's own tests compile this file too.
#[cfg(test)]
use super::{crewhand, libfuzzer_sys};
use crewhand::fuzz::{TARGETS, Target};
use std::sync::LazyLock;

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("CREWHAND_FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|(name, _)| *name == wanted);
    found.expect("CREWHAND_FUZZ_TARGET must name one of the TARGETS in src/fuzz.rs").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
