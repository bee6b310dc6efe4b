//! Search, and programs in the sandbox.
