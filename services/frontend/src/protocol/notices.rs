//! Progress and log lines, for clients that asked for them.

use std::pin::pin;

use cloakroom_proto::v1::{Level, Log, Progress};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::{Dispatcher, exchange::Outbox, json::Json};
use crate::{
    error::CallError,
    json::from_value,
    pipeline::{Call, Reply},
    render::Notice,
};

/// How many notices a worker may be ahead of its client before some are dropped.
const BACKLOG: usize = 256;

/// Sessions store the numbers, so they never change.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, prost::Enumeration,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Debug = 0,
    Info = 1,
    Notice = 2,
    Warning = 3,
    Error = 4,
    Critical = 5,
    Alert = 6,
    Emergency = 7,
}

/// Which of a call's notices its client wants.
#[derive(Default)]
pub struct Wanted {
    /// As the client wrote it.
    pub progress_token: Option<Box<str>>,
    pub log_level: Option<Severity>,
    /// Progress must grow, even when a worker is run again and starts over.
    pub reached: Option<f64>,
}

impl Wanted {
    pub fn is_nothing(&self) -> bool {
        self.progress_token.is_none() && self.log_level.is_none()
    }

    /// Runs one round of `call`, passing on the wanted notices ahead of its reply.
    pub async fn relay(
        &mut self,
        dispatcher: &Dispatcher,
        mut call: Call,
        outbox: &Outbox,
    ) -> Result<Reply, CallError> {
        if self.is_nothing() {
            return dispatcher.run(&call).await;
        }
        let (sender, mut notices) = mpsc::channel(BACKLOG);
        call.notices = Some(sender);
        let mut round = pin!(dispatcher.run(&call));
        let reply = loop {
            tokio::select! {
                reply = &mut round => break reply,
                // Waiting for room first lets the call go on while its client is slow.
                Some((room, notice)) = async {
                    Some((outbox.reserve().await.ok()?, notices.recv().await?))
                } => {
                    if let Some(message) = self.word(&notice) {
                        room.send(message);
                    }
                }
            }
        };
        while let Ok(notice) = notices.try_recv() {
            if let Some(message) = self.word(&notice) {
                let _ = outbox.send(message).await;
            }
        }
        reply
    }

    fn word(&mut self, notice: &Notice) -> Option<Vec<u8>> {
        match notice {
            Notice::Progress(progress) => self.progress(progress),
            Notice::Log(log) => self.log(log),
        }
    }

    fn progress(&mut self, progress: &Progress) -> Option<Vec<u8>> {
        let token = self.progress_token.as_deref()?;
        if !progress.progress.is_finite() || Some(progress.progress) <= self.reached {
            return None;
        }
        self.reached = Some(progress.progress);
        Some(Json::notification("notifications/progress", |json| {
            json.key("progressToken").raw(token);
            json.put("progress", &progress.progress);
            if let Some(total) = progress.total.filter(|total| total.is_finite()) {
                json.put("total", &total);
            }
            json.put_unless_empty("message", &progress.message);
        }))
    }

    fn log(&self, log: &Log) -> Option<Vec<u8>> {
        let severity = match log.level() {
            Level::Debug => Severity::Debug,
            Level::Unspecified | Level::Info => Severity::Info,
            Level::Notice => Severity::Notice,
            Level::Warning => Severity::Warning,
            Level::Error => Severity::Error,
            Level::Critical => Severity::Critical,
            Level::Alert => Severity::Alert,
            Level::Emergency => Severity::Emergency,
        };
        (severity >= self.log_level?).then(|| {
            Json::notification("notifications/message", |json| {
                json.put("level", &severity);
                json.put_unless_empty("logger", &log.logger);
                json.put("data", &log.data.as_ref().map(from_value));
            })
        })
    }
}
