//! Workers that owe nothing to our Rust code: the Python example, and etcd as it is shipped.

mod etcd;
mod python;
