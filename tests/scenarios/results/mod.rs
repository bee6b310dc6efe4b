//! Large results, and paging through them.
