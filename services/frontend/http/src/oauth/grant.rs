//! One request for a token, by the client credentials grant of RFC 6749.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, bail};
use base64::{Engine, engine::general_purpose::STANDARD};
use cloakroom_core::{
    clean::{clean, tidy},
    json::parse_tree,
    operation::Unmetered,
};
use cloakroom_upstream::config::{AuthMethod, Config, OAuth};
use http::{
    HeaderValue, Method,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use tokio::time::Instant;
use url::{Position, Url, form_urlencoded};

use crate::{origin::Origin, request::Request};

const FETCH_TIMEOUT: Duration = Duration::from_secs(20);
const REPLY_BYTES: usize = 64 * 1024;
/// In seconds. It is also the life of a token that comes with none.
const LONGEST_LIFE: u64 = 24 * 3600;

pub struct Grant {
    settings: OAuth,
    origin: Origin,
}

pub struct Token {
    pub header: HeaderValue,
    pub issued: Instant,
    pub life: Duration,
    /// It was fetched because of a 401, and no request has succeeded with it.
    pub unproven: AtomicBool,
}

impl Token {
    pub fn note_accepted(&self) {
        self.unproven.store(false, Relaxed);
    }
}

impl Grant {
    pub fn new(settings: &OAuth, worker_url: &Url, worker: &Config) -> anyhow::Result<Self> {
        settings.client_secret.text().context("client_secret")?;
        let url: Url = settings.token_url.parse().context("token_url")?;
        let inherited = worker.tls.clone().filter(|_| url.origin() == worker_url.origin());
        let origin = Origin::start(&url, settings.tls.clone().or(inherited), &[], REPLY_BYTES)?;
        Ok(Self { settings: settings.clone(), origin })
    }

    pub async fn fetch(&self, after_refusal: bool) -> anyhow::Result<Token> {
        let issued = Instant::now();
        let response = self.origin.send(&self.request(issued + FETCH_TIMEOUT)?).await?;
        let (status, body) = (response.status, response.body.whole(&Unmetered).await?);
        let reply = parse_tree(&body).unwrap_or_default();
        let Some(token) = reply["access_token"].as_str().filter(|_| status.is_success()) else {
            // `error_description` is left out, since it may quote the request.
            let code = reply["error"].as_str().unwrap_or("no access_token");
            let code: String = tidy(&clean(code)).chars().take(64).collect();
            bail!("`token_url` answered HTTP {} with {code}", status.as_u16());
        };
        let life = &reply["expires_in"];
        let life = life.as_f64().map(|life| life as u64).or_else(|| life.as_str()?.parse().ok());
        let life = life.filter(|life| *life > 0).unwrap_or(LONGEST_LIFE).min(LONGEST_LIFE);
        Ok(Token {
            header: secret_header(format!("Bearer {token}"))?,
            issued,
            life: Duration::from_secs(life),
            unproven: AtomicBool::new(after_refusal),
        })
    }

    fn request(&self, deadline: Instant) -> anyhow::Result<Request> {
        let OAuth { client_id, scopes, audience, resource, auth_method, .. } = &self.settings;
        let secret = self.settings.client_secret.text().context("client_secret")?;
        let target = self.origin.url[Position::BeforePath..Position::AfterQuery].parse()?;
        let mut request = Request::new(Method::POST, target, deadline);
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        let scope = Some(scopes.join(" ")).filter(|scope| !scope.is_empty());
        for (name, value) in [("scope", &scope), ("audience", audience), ("resource", resource)] {
            form.extend_pairs(value.as_ref().map(|value| (name, value)));
        }
        match auth_method {
            AuthMethod::ClientSecretPost => {
                form.extend_pairs([("client_id", client_id), ("client_secret", &secret)]);
            }
            AuthMethod::ClientSecretBasic => {
                // RFC 6749, section 2.3.1: each part is form-encoded first.
                let parts = [client_id, &secret].map(|part| {
                    form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>()
                });
                let basic = format!("Basic {}", STANDARD.encode(parts.join(":")));
                request.headers.insert(AUTHORIZATION, secret_header(basic)?);
            }
        }
        let form_type = HeaderValue::from_static("application/x-www-form-urlencoded");
        let json = HeaderValue::from_static("application/json");
        request.headers.extend([(CONTENT_TYPE, form_type), (ACCEPT, json)]);
        request.body = form.finish().into();
        Ok(request)
    }
}

fn secret_header(text: String) -> anyhow::Result<HeaderValue> {
    let mut value = HeaderValue::try_from(text).context("the token is not one line of text")?;
    value.set_sensitive(true);
    Ok(value)
}
