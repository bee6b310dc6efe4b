//! Starts real servers on free loopback ports, and stops them when dropped.

pub mod process;
pub mod redis;
