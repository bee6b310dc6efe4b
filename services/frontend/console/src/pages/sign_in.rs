//! Signing in, by a link or through the provider, and out again.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use cloakroom_core::{caller::Principal, time::Timestamp};
use http::{HeaderMap, StatusCode, Uri, header::SET_COOKIE};
use serde_json::json;

use crate::{
    console::Console,
    page::{Page, Result, see},
    sign_in::{
        link::Link,
        oidc::{Attempt, Provider},
        session::Session,
    },
    visitor::{Fields, Visitor},
};

const LOGIN_TTL: Duration = Duration::from_mins(10);
const LARGEST_LINK_FORM: usize = 16 * 1024;

pub async fn show() -> Page {
    Page::new("sign_in.html", json!({}))
}

pub async fn with_link(State(console): State<Arc<Console>>, request: Request) -> Result<Response> {
    let fields = Fields::of_form(&console, request, LARGEST_LINK_FORM).await?;
    let next = own_page(fields.get("next"));
    let refuse = |why| refusal(next, why);
    let sealed = fields.get("link").rsplit('#').next().unwrap_or_default().trim();
    let invalid = || refuse("That link has expired, or is not for this server.");
    let (link, expires) = console.seals.open::<Link>(sealed).ok_or_else(invalid)?;
    let principal: Principal = link.principal.parse().map_err(|_| invalid())?;
    if console.pipeline.controls().revokes(&principal, Timestamp(link.made)) {
        return Err(refuse("That link has been revoked."));
    }
    if !console.operator.spend(&link.id, expires).await? {
        return Err(refuse("That link has been used already."));
    }
    Ok(enter(
        &console,
        &Session::begin(&principal, &principal.issuer_and_subject().1, link.admin),
        next,
    ))
}

pub async fn to_provider(State(console): State<Arc<Console>>, uri: Uri) -> Result<Response> {
    let query = Fields::of_query(&uri);
    let begun = provider(&console)?.begin(own_page(query.get("next"))).await;
    let (url, attempt) = begun.map_err(provider_failure)?;
    let cookie = console.seals.set_cookie(&attempt, LOGIN_TTL);
    Ok(([(SET_COOKIE, cookie)], Redirect::to(url.as_str())).into_response())
}

pub async fn from_provider(
    State(console): State<Arc<Console>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response> {
    let query = Fields::of_query(&uri);
    let attempt = console.seals.cookie::<Attempt>(&headers);
    let Some((attempt, _)) = attempt.filter(|(attempt, _)| attempt.state == query.get("state"))
    else {
        return Err(refusal(
            "/console",
            "That sign-in took too long, or began in another browser.",
        ));
    };
    if query.get("code").is_empty() {
        let why = format!("The provider did not sign you in ({}).", query.get("error"));
        return Err(refusal(&attempt.next, &why));
    }
    let session = provider(&console)?.finish(&attempt, query.get("code")).await;
    Ok(enter(&console, &session.map_err(provider_failure)?, &attempt.next))
}

pub async fn sign_out(Visitor { console, me, .. }: Visitor) -> Result<Response> {
    console.operator.spend(&me.session.id, me.expires).await?;
    console.operator.signed_out(&me.session.principal);
    let cookie = console.seals.clear_cookie::<Session>();
    Ok(([(SET_COOKIE, cookie)], see("/console/sign-in", &[("done", "signed-out")])).into_response())
}

fn enter(console: &Console, session: &Session, next: &str) -> Response {
    console.operator.signed_in(&session.principal, session.admin);
    let cookies = [
        (SET_COOKIE, console.seals.set_cookie(session, console.config.session_ttl)),
        (SET_COOKIE, console.seals.clear_cookie::<Attempt>()),
    ];
    (AppendHeaders(cookies), Redirect::to(next)).into_response()
}

/// `next` if it is one of the console's pages, so that a sign-in leads to no other site.
fn own_page(next: &str) -> &str {
    let plain = next.len() <= 1024 && next.bytes().all(|b| b.is_ascii_graphic() && b != b'\\');
    if plain && next.starts_with("/console/") { next } else { "/console" }
}

fn refusal(next: &str, why: &str) -> Page {
    let page = Page::new("sign_in.html", json!({ "next": next, "refusal": why }));
    Page { status: StatusCode::UNAUTHORIZED, ..page }
}

fn provider(console: &Console) -> Result<&Provider> {
    let missing = || Page::failure(StatusCode::NOT_FOUND, "`console.login` is not set.");
    console.provider.as_ref().ok_or_else(missing)
}

fn provider_failure(error: anyhow::Error) -> Page {
    tracing::warn!(error = format!("{error:#}"), "a sign-in through `console.login` failed");
    let why = "The identity provider could not sign you in. The server's log says why.";
    Page::failure(StatusCode::BAD_GATEWAY, why)
}
