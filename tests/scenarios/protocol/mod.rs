//! MCP in every revision, on every transport.
