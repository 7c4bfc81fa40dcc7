//! Flows: actions kept in a file and repeated with no model, once or for each row of a table.

mod data;
mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod heal;
mod hidden_rows;
mod placeholders;
mod plan;
mod player;
mod record;
mod recorded_steps;
mod rejected;
mod replay;
mod report;
mod results;
pub mod run_steps;
mod suspect;
mod table;
mod tool;
mod workbook;

pub use plan::{Options, ReplayPlan};
pub use record::record;
pub use replay::{ReplayObserver, replay};
pub use report::{Case, Report};
pub use tool::{ReplayTool, listing};
