//! The store on Redis or Valkey: alone, under Sentinel, or as a cluster.
//!
//! A `Request` asks the `Topology` for a key's `Node`, and is sent on one of its `Connection`s.
//! The node's `Barrier` then waits for a replica.

mod backend;
mod barrier;
mod check;
mod client;
mod config;
mod connection;
mod connector;
mod error;
mod health;
mod layout;
mod login;
mod node;
mod pace;
mod replicas;
mod request;
mod resubscribe;
mod script;
mod seeds;
mod server;
mod subscriber;
mod topology;

pub use self::{backend::Redis, check::Report, config::Config, node::Receipt};
