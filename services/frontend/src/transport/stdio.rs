//! One client on standard input and output, a message to a line.

use std::{
    collections::HashMap,
    io::{self, BufRead, Read},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncWriteExt, BufWriter},
    sync::mpsc,
    time::{Instant, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Frontend,
    auth::Caller,
    protocol::{Arrival, Dispatcher, Exchange, Fault, Message, Response, Step, legacy},
};

/// Serves one client on stdin and stdout until stdin closes or `stop`, then drains.
pub async fn serve_stdio(frontend: Arc<Frontend>, stop: CancellationToken) -> anyhow::Result<()> {
    let Ok(caller) = frontend.authenticator.authenticate(None).await else {
        anyhow::bail!("stdio carries no token, so it can serve only the local user");
    };
    let mut input = read_lines(frontend.config.limits.request_bytes);
    let (output, lines) = mpsc::channel(64);
    let writer = tokio::spawn(write_lines(lines));
    let mut client = Client {
        dispatcher: Arc::new(Dispatcher::new(frontend)),
        caller,
        session_id: None,
        output,
        exchanges: TaskTracker::new(),
        requests: Arc::default(),
    };
    loop {
        let line = tokio::select! {
            line = input.recv() => line,
            () = client.output.closed() => None,
            () = stop.cancelled() => None,
        };
        match line {
            Some(Ok(line)) => client.receive(&line),
            Some(Err(fault)) => client.carry(Response::from(fault).into(), None),
            None => break,
        }
    }
    client.dispatcher.closing.cancel();
    client.dispatcher.unanswerable.cancel();
    super::finish(&client.dispatcher, &client.exchanges).await;
    let patience = client.dispatcher.frontend.config.http.transfer_timeout;
    drop(client);
    // A client that has closed its end wants nothing more, which is no failure of ours.
    let _ = timeout(patience, writer).await;
    Ok(())
}

struct Client {
    dispatcher: Arc<Dispatcher>,
    caller: Arc<Caller>,
    /// An older client's, which over HTTP it would send in a header.
    session_id: Option<String>,
    output: mpsc::Sender<Vec<u8>>,
    exchanges: TaskTracker,
    /// What stops each open request, by its id.
    requests: Arc<Mutex<HashMap<String, CancellationToken>>>,
}

impl Client {
    fn receive(&mut self, line: &[u8]) {
        let message = match Message::parse(line) {
            Ok(message) => message,
            Err(refusal) => return self.carry(refusal.into(), None),
        };
        let id = match &message {
            Message::Request(request) => Some(request.id.get().to_owned()),
            Message::Cancellation(id) => match self.requests.lock().remove(id.get()) {
                Some(request) => return request.cancel(),
                None => None,
            },
            _ => None,
        };
        let exchange = self.dispatcher.dispatch(message, &self.arrival());
        let session_id = exchange.session_id().map(str::to_owned);
        self.carry(exchange, id);
        if session_id.is_some() {
            self.session_id = session_id;
            if let Ok(changes) = legacy::stream(&self.dispatcher, &self.arrival()) {
                self.carry(changes, None);
            }
        }
    }

    fn arrival(&self) -> Arrival<'_> {
        Arrival {
            caller: &self.caller,
            headers: None,
            session_id: self.session_id.as_deref(),
            can_stream: true,
            at: Instant::now(),
        }
    }

    /// Each exchange has its own task, so that a slow call holds up no other.
    fn carry(&self, mut exchange: Exchange, id: Option<String>) {
        let (output, requests) = (self.output.clone(), self.requests.clone());
        let cancelled = CancellationToken::new();
        requests.lock().extend(id.clone().map(|id| (id, cancelled.clone())));
        self.exchanges.spawn(async move {
            loop {
                match cancelled.run_until_cancelled(exchange.next()).await {
                    None => return exchange.cancel(),
                    Some(Step::Message(message)) => drop(output.send(message).await),
                    Some(Step::End(response)) => {
                        id.and_then(|id| requests.lock().remove(&id));
                        let _ =
                            output.send(response.map(|last| last.body).unwrap_or_default()).await;
                        return;
                    }
                }
            }
        });
    }
}

/// On a thread of its own: tokio's stdin cannot be interrupted, and would keep the process alive.
fn read_lines(limit: usize) -> mpsc::Receiver<Result<Vec<u8>, Fault>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || -> io::Result<()> {
        let mut stdin = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            if stdin.by_ref().take((limit as u64).saturating_add(1)).read_until(b'\n', &mut line)?
                == 0
            {
                return Ok(());
            }
            let line = if line.len() > limit && !line.ends_with(b"\n") {
                stdin.skip_until(b'\n')?;
                Err(Fault::too_large(limit))
            } else if line.trim_ascii().is_empty() {
                continue;
            } else {
                Ok(line)
            };
            if sender.blocking_send(line).is_err() {
                return Ok(());
            }
        }
    });
    lines
}

/// An empty message is one that HTTP would express by a status alone.
async fn write_lines(mut messages: mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    let mut stdout = BufWriter::new(tokio::io::stdout());
    while let Some(message) = messages.recv().await {
        if !message.is_empty() {
            stdout.write_all(&message).await?;
            stdout.write_all(b"\n").await?;
        }
        if messages.is_empty() {
            stdout.flush().await?;
        }
    }
    Ok(())
}
