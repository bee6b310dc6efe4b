//! Tokens, issuers, scopes, configuration and the commands.
