//! What a poisoned context can and cannot do.
