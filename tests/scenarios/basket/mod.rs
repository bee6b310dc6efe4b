//! A basket across stateless frontends: handles, deadlines, traces, the drain.
