//! Services that are not written in Rust, or not by us.

mod etcd;
mod python;
