//! There is no private desktop on Windows or macOS. Asking for one is an error: it never falls back to
//! the user's own.

use crate::process::Keeper;
use crate::protocol::Env;
use std::path::Path;

pub enum Private {}

impl Private {
    pub async fn start(_: &Keeper, _: &Env) -> Result<Self, String> {
        Err("A private desktop exists only on Linux. Use `--desktop current` to work on your own, or run \
             crewhand in a virtual machine."
            .into())
    }

    pub fn env(&self, _: Env) -> Env {
        match *self {}
    }

    pub fn folder(&self) -> &Path {
        match *self {}
    }

    pub async fn end(self) {
        match self {}
    }
}
