//! MCP, in each revision that we speak. Revisions end here: the pipeline knows none of them.
