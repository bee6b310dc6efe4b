//! Any gRPC service as tools: descriptors, balancing, rollouts, init and check.

mod balancing;
mod commands;
mod credentials;
mod descriptors;
mod exposure;
mod failures;
mod fixture;
mod lists;
mod names;
mod rollout;
mod wire;
