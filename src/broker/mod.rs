//! The broker.

pub mod permit;
