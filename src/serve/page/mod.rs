//! The live page and its API. It follows journals on disk, so a run is live here whichever process has it.
//! Work that needs the settings is handed to the command line as a [`PageCommand`].

mod api;
mod document;
mod error;
mod event_stream;
mod interrupt;
mod listing;
pub(super) mod markdown;
mod options;
mod outputs;
mod routes;
mod session;
mod state;
mod steering;

pub use document::export;
pub use routes::serve;
pub use state::{Launch, PageCommand, Setup, TaskOptions, UndoRequest};
