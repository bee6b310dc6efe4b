//! Bearer tokens and signed handles. Each signature is checked once, and then found in a cache.

use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use axum::{
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header::AUTHORIZATION},
    middleware::Next,
    response::Response,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use ed25519_dalek::{Signature, Signer, SigningKey, pkcs8::DecodePrivateKey};
use quick_cache::sync::Cache;
use serde::Deserialize;
use tonic::metadata::AsciiMetadataValue;

const CACHED: usize = 10_000;
const HANDLE_PREFIX: &str = "basket_";

pub struct Identity {
    key: SigningKey,
    audience: String,
    callers: Cache<HeaderValue, Arc<Caller>>,
    /// By a hash of the principal and the handle.
    handles: Cache<[u8; 32], Handle>,
}

pub struct Caller {
    pub principal: AsciiMetadataValue,
    /// Stands for the principal in Redis keys.
    pub tag: String,
    pub may_write: bool,
    expires_ms: u64,
}

#[derive(Clone, Copy)]
pub struct Handle {
    pub id: [u8; 8],
    pub expires_ms: u64,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    aud: String,
    sub: String,
    scope: String,
    exp: u64,
}

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

pub async fn authenticate(
    State(identity): State<Arc<Identity>>,
    mut request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    let header = request.headers().get(AUTHORIZATION).ok_or(StatusCode::UNAUTHORIZED)?;
    let verify = || identity.verify_token(header).ok_or(StatusCode::UNAUTHORIZED);
    let caller = identity.callers.get_or_insert_with(header, verify)?;
    if caller.expires_ms <= now_ms() {
        return Err(StatusCode::UNAUTHORIZED);
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

impl Identity {
    pub fn new(pem: &str, audience: &str) -> anyhow::Result<Self> {
        let key = SigningKey::from_pkcs8_pem(pem).map_err(anyhow::Error::msg)?;
        let (callers, handles) = (Cache::new(CACHED), Cache::new(CACHED));
        Ok(Self { key, audience: audience.into(), callers, handles })
    }

    fn verify_token(&self, header: &HeaderValue) -> Option<Arc<Caller>> {
        let (signed, signature) =
            header.to_str().ok()?.strip_prefix("Bearer ")?.rsplit_once('.')?;
        self.verify(signed.as_bytes(), &BASE64.decode(signature).ok()?)?;
        let claims = BASE64.decode(signed.split_once('.')?.1).ok()?;
        let claims = serde_json::from_slice::<Claims>(&claims).ok()?;
        let principal = format!("{}#{}", claims.iss, claims.sub);
        let caller = Caller {
            tag: BASE64.encode(&blake3::hash(principal.as_bytes()).as_bytes()[..12]),
            principal: principal.parse().ok()?,
            may_write: claims.scope.split(' ').any(|scope| scope == "write"),
            expires_ms: claims.exp * 1000,
        };
        (claims.aud == self.audience).then(|| Arc::new(caller))
    }

    pub fn seal(&self, caller: &Caller, handle: Handle) -> String {
        let payload = [handle.id, handle.expires_ms.to_be_bytes()].concat();
        let signature = self.key.sign(&[&payload, caller.principal.as_bytes()].concat());
        format!("{HANDLE_PREFIX}{}", BASE64.encode([payload, signature.to_vec()].concat()))
    }

    pub fn open(&self, caller: &Caller, sealed: &str) -> Result<Handle, &'static str> {
        let mut hasher = blake3::Hasher::new();
        let cached = hasher.update(caller.tag.as_bytes()).update(sealed.as_bytes()).finalize();
        let verify = || self.verify_handle(caller, sealed).ok_or("handle_invalid");
        let handle = self.handles.get_or_insert_with(cached.as_bytes(), verify)?;
        if handle.expires_ms > now_ms() { Ok(handle) } else { Err("handle_expired") }
    }

    fn verify_handle(&self, caller: &Caller, sealed: &str) -> Option<Handle> {
        let bytes = BASE64.decode(sealed.strip_prefix(HANDLE_PREFIX)?).ok()?;
        let (payload, signature) = bytes.split_at_checked(16)?;
        self.verify(&[payload, caller.principal.as_bytes()].concat(), signature)?;
        let expires_ms = u64::from_be_bytes(*payload.last_chunk()?);
        Some(Handle { id: *payload.first_chunk()?, expires_ms })
    }

    fn verify(&self, message: &[u8], signature: &[u8]) -> Option<()> {
        self.key.verify_strict(message, &Signature::from_slice(signature).ok()?).ok()
    }
}
