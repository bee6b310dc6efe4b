//! One suite for every store, and Redis's own faults.
