//! One intent, one effect, however it is retried.
