//! Real Redis servers, in each topology that we support.
