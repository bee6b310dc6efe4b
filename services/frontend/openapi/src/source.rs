//! Reads a document's files, from disk or from a server.

use std::{
    fs::File,
    io::Read,
    path::{Path, absolute},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, anyhow, bail, ensure};
use cloakroom_core::{digest::digest, operation::Unmetered, worker::Context};
use cloakroom_http::{Client, Request};
use cloakroom_upstream::config::{Config, DocumentLocation};
use http::{HeaderValue, Method, StatusCode, header::ACCEPT};
use serde::{Deserialize, Serialize};
use tokio::{task::spawn_blocking, time::Instant};
use url::Url;

use crate::document::{Bundle, Document};

const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// A file's text, or why it has none.
type Text = Result<Arc<str>, String>;

/// The files of one version of a document, the root first. Frontends share it as JSON.
#[derive(Default, Deserialize, Serialize)]
pub struct Files(Vec<(Url, Text)>);

impl Files {
    pub fn hash(&self) -> [u8; 32] {
        let texts = self.0.iter().map(|(_, text)| text.as_deref().unwrap_or_default().as_bytes());
        digest("openapi document", texts)
    }
}

pub struct Source {
    pub root: Url,
    /// `None` for files on disk.
    client: Option<Arc<Client>>,
    /// For all the files together.
    limit: usize,
}

impl Source {
    /// `service` has the worker's credentials, so it is used only for a document on its own origin.
    pub fn new(
        location: &DocumentLocation,
        service: Option<&Arc<Client>>,
        context: &Context,
    ) -> anyhow::Result<Self> {
        let (root, client) = match location {
            DocumentLocation::File(path) => {
                let url = Url::from_file_path(absolute(path)?);
                (url.map_err(|()| anyhow!("{} is not a path", path.display()))?, None)
            }
            DocumentLocation::Url(url) => {
                let client = match service.filter(|service| service.target(url).is_some()) {
                    Some(service) => service.clone(),
                    None => Arc::new(Client::start(url, &Config::default(), context)?),
                };
                (url.clone(), Some(client))
            }
        };
        Ok(Self { root, client, limit: context.limits.descriptor_bytes })
    }

    pub fn is_remote(&self) -> bool {
        self.client.is_some()
    }

    /// Without its query, which may hold a key.
    pub fn name(&self) -> String {
        match self.root.to_file_path() {
            Ok(path) if !self.is_remote() => path.display().to_string(),
            _ => self.root[..url::Position::AfterPath].to_owned(),
        }
    }

    /// Reads the document, or takes its files from `stored`. The outer error is a failure to get
    /// them, which may pass, and the inner one says what is wrong with them.
    pub async fn load(
        &self,
        stored: Option<&Files>,
    ) -> anyhow::Result<(Files, anyhow::Result<Document>)> {
        let (mut bundle, mut files) = (Bundle::new(self.root.clone()), Files::default());
        let mut room = self.limit;
        while let Some(url) = bundle.wanted().cloned() {
            let text = match stored.map(|stored| stored.0.get(files.0.len())) {
                Some(Some((known, text))) if *known == url => text.clone(),
                Some(_) => bail!("what is stored is another document"),
                None => self.read(&url, &mut room).await?,
            };
            files.0.push((url, text.clone()));
            let add = move || {
                bundle.add(text.as_deref().map_err(String::as_str));
                bundle
            };
            bundle = spawn_blocking(add).await?;
        }
        Ok((files, bundle.finish()))
    }

    /// This costs much less than `load`, since it parses nothing.
    pub async fn still_has(&self, files: &Files) -> anyhow::Result<bool> {
        let mut room = self.limit;
        for (url, text) in &files.0 {
            if self.read(url, &mut room).await? != *text {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn read(&self, url: &Url, room: &mut usize) -> anyhow::Result<Text> {
        let (path, most) = (url.to_file_path(), *room + 1);
        let bytes = match &self.client {
            Some(client) => fetch(client, url, most).await?,
            None => {
                let path = path.map_err(|()| anyhow!("{url} is not a path"))?;
                let root = self.root.to_file_path().unwrap_or_default();
                let read = spawn_blocking(move || read_file(&path, &root, most)).await?;
                read.map(Some).map_err(|error| error.to_string())
            }
        };
        let bytes = match bytes {
            Ok(bytes) => bytes.filter(|bytes| bytes.len() <= *room),
            Err(reason) => return Ok(Err(reason)),
        };
        let limit = self.limit;
        let bytes =
            bytes.with_context(|| format!("it is larger than limits.descriptor_bytes, {limit}"))?;
        *room -= bytes.len();
        Ok(match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(text.into()),
            _ => Err("it is not UTF-8 text".into()),
        })
    }
}

fn read_file(path: &Path, root: &Path, most: usize) -> anyhow::Result<Vec<u8>> {
    // Someone else may have written the document, and what it refers to is shown to every caller.
    let folder = root.parent().unwrap_or(root);
    ensure!(
        path == root || path.canonicalize()?.starts_with(folder.canonicalize()?),
        "it is outside the document's folder; move it there, or bundle the document into one file"
    );
    // Opening a pipe would wait for ever.
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    let mut bytes = Vec::new();
    File::open(path)?.take(most as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The inner error is the server's refusal, and `None` a file of over `most` bytes.
async fn fetch(
    client: &Client,
    url: &Url,
    most: usize,
) -> anyhow::Result<Result<Option<Vec<u8>>, String>> {
    let target = client.target(url).context("a file is on another origin")?;
    let mut request = Request::new(Method::GET, target, Instant::now() + HEAD_TIMEOUT);
    request.headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.5"));
    let mut response = client.send(request).await.map_err(|failure| anyhow!("{failure}"))?;
    let refusal = format!("the server answered {}", response.status);
    match response.status {
        status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
            bail!(refusal)
        }
        status if status.is_redirection() => return Ok(Err(refusal + ", for another origin")),
        status if !status.is_success() => return Ok(Err(refusal)),
        _ => {}
    }
    response.body.set_limit(most);
    response.body.set_deadline(Some(Instant::now() + BODY_TIMEOUT));
    match response.body.whole(&Unmetered).await {
        Ok(bytes) => Ok(Ok(Some(bytes.into()))),
        Err(failure) if matches!(failure.cause, cloakroom_http::Cause::TooLarge(_)) => Ok(Ok(None)),
        Err(failure) => bail!("{failure}"),
    }
}
