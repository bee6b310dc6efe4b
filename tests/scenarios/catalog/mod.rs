//! Any gRPC service as tools: descriptors, balancing, rollouts, init and check.
