//! Finds workers among a namespace's labelled Kubernetes Services.

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {}
