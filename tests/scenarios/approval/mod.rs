//! Approval from any client, and the grants, rules and agents that make it rarer.

mod agents;
mod clients;
mod grants;
mod links;
mod office;
mod previews;
mod programs;
mod properties;
mod rules;
mod stores;
mod taint;
mod temporal;
mod webhook;

use std::{process::Output, sync::Arc};

use cloakroom_engine::operator::Operator;
use cloakroom_server::{
    Config,
    telemetry::{self, AuditSink, Telemetry},
};
use cloakroom_store::Store;
use serde_json::{Value, json};

use crate::harness::{Client, Deployment, Reply, cloakroom};

/// A client that can neither show a form nor open a URL, as most cannot.
fn plain(deployment: &Deployment, subject: &str) -> Client {
    deployment.client(subject).capabilities(json!({}))
}

/// The id of the approval that a call waits for.
#[track_caller]
fn pending(reply: &Reply) -> String {
    assert_eq!((reply.status, reply.outcome()), (200, "approval_required"), "{}", reply.body);
    reply.error()["approvalId"].as_str().unwrap_or_else(|| panic!("{}", reply.body)).into()
}

async fn try_approvals(deployment: &Deployment, arguments: &[&str]) -> Output {
    let mut command = cloakroom(&["approvals"]);
    command.args(arguments).arg("--config").arg(deployment.config_file()).env("USER", "olga");
    tokio::process::Command::from(command).output().await.unwrap()
}

/// What `cloakroom approvals` prints as JSON.
async fn approvals(deployment: &Deployment, arguments: &[&str]) -> Value {
    let output = try_approvals(deployment, &[arguments, &["--json"]].concat()).await;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Why `cloakroom approvals` fails.
async fn refusal(deployment: &Deployment, arguments: &[&str]) -> String {
    let output = try_approvals(deployment, arguments).await;
    assert!(!output.status.success(), "{arguments:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// The functions behind the console. Their audit lines go to `operator.log`.
async fn operator(deployment: &Deployment) -> Operator {
    let config = Config::load(Some(&deployment.config_file()), []).unwrap();
    let audit: AuditSink = serde_json::from_value(json!(deployment.path("operator.log"))).unwrap();
    let telemetry =
        Arc::new(Telemetry::new(&telemetry::Config { audit, ..Default::default() }).unwrap());
    let store = Store::open(&config.store, config.role, telemetry.clone()).await.unwrap();
    Operator::new(store, config.approval, telemetry)
}
