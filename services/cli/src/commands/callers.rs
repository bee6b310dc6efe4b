use cloakroom_core::caller::Principal;
use cloakroom_engine::operator::{Actor, OpenHandle, Operator, Taint};
use serde_json::json;

use super::operating::{Common, Printed, lines};

/// Shows why a caller is blocked, and takes away what it holds
///
/// A SUBJECT is `issuer#subject`, as in the audit log, or the subject alone for a token from
/// `cloakroom token`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Lists who has called in the last week, latest first
    List {
        /// Only those whose name contains this
        #[arg(default_value = "")]
        text: String,
    },
    /// Shows its taint, grants, newest handles and stored bytes
    Show { subject: Principal },
    /// Clears its taint
    Untaint { subject: Principal },
    /// Closes one of the handles that `show` lists
    Close { subject: Principal, handle: String },
    /// Ends its tokens issued until now, and all its handles and grants
    Revoke { subject: Principal },
}

pub async fn run(Args { common, action }: Args) -> anyhow::Result<()> {
    common.run(async |operator, actor| act(operator, actor, action).await).await
}

async fn act(operator: &Operator, actor: &Actor, action: Action) -> Printed {
    let (subject, text) = match action {
        Action::List { text } => {
            let (callers, _) = operator.callers(&text, usize::MAX).await?;
            let names = callers.iter().map(|caller| caller.principal.clone());
            return Ok((lines(names, "No recent caller matches."), json!(callers)));
        }
        Action::Show { subject } => return show(operator, actor, &subject).await,
        Action::Untaint { subject } => {
            operator.clear_taint(actor, &subject).await?;
            (subject, "Cleared the taint of")
        }
        Action::Close { subject, handle } => {
            operator.close_handle(actor, &subject, &handle).await?;
            (subject, "Closed that handle of")
        }
        Action::Revoke { subject } => {
            operator.revoke(actor, &subject).await?;
            (subject, "Revoked the tokens, handles, approvals and grants of")
        }
    };
    let name = subject.name();
    let mut text = format!("{text} {name}.");
    // A misspelt name, or one without its issuer, must not pass for success.
    let (similar, _) = operator.callers(&subject.issuer_and_subject().1, usize::MAX).await?;
    let (same, _) = operator.callers(name, usize::MAX).await?;
    let known = same.iter().any(|caller| caller.principal == name);
    if !known {
        text += " Nobody of that name has been seen to call in the last week.";
        text.extend(similar.first().map(|other| format!(" Did you mean {}?", other.principal)));
    }
    Ok((text, json!({ "principal": name, "seen_lately": known })))
}

async fn show(operator: &Operator, actor: &Actor, caller: &Principal) -> Printed {
    let holdings = operator.holdings(actor, caller).await?;
    let (taints, grants) =
        (operator.taint(actor, caller).await?, operator.grants(actor, caller).await?);
    let revoked = holdings
        .revoked
        .iter()
        .map(|order| format!("Revoked by {} at {}.\n", order.by, order.at()));
    let text = format!(
        "{}\n{}Stored: {} bytes\n\nTaint:\n{}\n\nGrants:\n{}\n\nNewest handles:\n{}",
        caller.name(),
        String::from_iter(revoked),
        holdings.stored_bytes,
        lines(taints.iter().map(taint), "none"),
        lines(grants.iter().map(super::approvals::grant), "none"),
        lines(holdings.handles.iter().map(handle), "none"),
    );
    let mut data = json!(holdings);
    data["principal"] = caller.name().into();
    (data["taints"], data["grants"]) = (json!(taints), json!(grants));
    Ok((text, data))
}

fn taint(Taint { agent, source, until, .. }: &Taint) -> String {
    let agent =
        agent.as_ref().map(|agent| format!(", for the agent {agent:?}")).unwrap_or_default();
    format!("from {} until {until}{agent}", source.as_deref().unwrap_or("an unknown source"))
}

fn handle(OpenHandle { entry, bytes, tainted, locked }: &OpenHandle) -> String {
    let marks = [(*tainted, "  tainted"), (*locked, "  locked")]
        .map(|(is, word)| if is { word } else { "" });
    format!("{}  {}  {bytes} bytes{}", entry.name(), entry.kind, marks.concat())
}
