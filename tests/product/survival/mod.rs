//! A long run survives crashes, limits, a full window and being killed.

mod context;
mod crashes;
mod kills;
mod limits;
mod resume;
