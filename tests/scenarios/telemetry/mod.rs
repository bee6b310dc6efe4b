//! Audit lines, metrics, traces and discovery.
