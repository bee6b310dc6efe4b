//! Closing a socket that has unread bytes resets the connection, and a client that is still sending
//! would miss the error response. So the rest of a refused body is read and dropped, for a while.

use std::{
    io::{self, ErrorKind, IoSlice},
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use axum::{body::Body, response::Response};
use http::{HeaderValue, Version, header};
use http_body::Body as _;
use http_body_util::BodyExt;
use socket2::SockRef;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::oneshot,
    time::timeout,
};

use super::{body::LONG_BODY_BYTES, turns::Line};

const LINGER: Duration = Duration::from_secs(5);
/// The kernel would grow the buffer of a socket that is being read to many megabytes. That memory
/// counts against the container, and when TCP runs short of it every connection loses packets.
const RECEIVE_BUFFER_BYTES: usize = 64 * 1024;

/// Marks a response after which [`on_socket`] must follow.
#[derive(Clone)]
pub struct OnSocket;

/// Sees to what is left of `body`, whose request `response` refuses.
pub fn after(response: &mut Response, body: Body, version: Version) {
    if body.is_end_stream() {
        return;
    }
    let is_short = body.size_hint().upper().is_some_and(|rest| rest < LONG_BODY_BYTES as u64);
    if is_short || version == Version::HTTP_2 {
        tokio::spawn(on_body(body, version));
    } else {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        response.extensions_mut().insert(OnSocket);
    }
}

/// Leaves the connection open for other requests.
async fn on_body(mut body: Body, version: Version) {
    let line = if version == Version::HTTP_2 { Line::WasteInTheWay } else { Line::Waste };
    let rest = async {
        while let Some(Ok(_)) = body.frame().await
            && !body.is_end_stream()
        {
            line.turn().await;
        }
    };
    let _ = timeout(LINGER, rest).await;
}

/// Needs none of the buffers of HTTP, which thousands of refused uploads would keep full.
pub async fn on_socket(stream: TcpStream) {
    let _ = SockRef::from(&stream).set_recv_buffer_size(RECEIVE_BUFFER_BYTES);
    let rest = async {
        while stream.readable().await.is_ok() {
            Line::Waste.turn().await;
            match stream.try_read(&mut [0; 128 * 1024]) {
                Ok(1..) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => break,
            }
        }
    };
    let _ = timeout(LINGER, rest).await;
}

/// A socket that goes back to its owner when hyper drops it.
pub struct Lent(Option<(TcpStream, oneshot::Sender<TcpStream>)>);

impl Lent {
    pub fn new(stream: TcpStream) -> (Self, oneshot::Receiver<TcpStream>) {
        let (owner, returned) = oneshot::channel();
        (Self(Some((stream, owner))), returned)
    }

    fn stream(&mut self) -> Pin<&mut TcpStream> {
        Pin::new(&mut self.0.as_mut().expect("only `drop` takes it").0)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if let Some((stream, owner)) = self.0.take() {
            let _ = owner.send(stream);
        }
    }
}

impl AsyncRead for Lent {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream().poll_read(context, buffer)
    }
}

impl AsyncWrite for Lent {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::{convert::Infallible, pin::pin};

    use axum::body::Body;
    use futures_util::{FutureExt, stream};
    use http::Version;

    use socket2::SockRef;
    use tokio::{
        io::AsyncWriteExt,
        net::{TcpListener, TcpStream},
    };

    use super::{Line, RECEIVE_BUFFER_BYTES, on_body, on_socket};

    #[tokio::test]
    async fn a_refused_upload_does_not_grow_its_sockets_buffer() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (stream, _) = listener.accept().await.unwrap();
        let same = SockRef::from(&stream).try_clone().unwrap();
        let upload = async move { client.write_all(&vec![0; 4 << 20]).await };
        _ = tokio::join!(on_socket(stream), upload);
        // Linux doubles what it is asked for.
        assert!(same.recv_buffer_size().unwrap() <= 2 * RECEIVE_BUFFER_BYTES);
    }

    #[tokio::test]
    async fn a_refused_body_on_http2_does_not_wait_behind_other_connections_waste() {
        let mut flood = Vec::from_iter((0..20).map(|_| Box::pin(Line::Waste.turn())));
        assert!(flood.iter_mut().all(|turn| turn.now_or_never().is_none()));
        let frames = stream::iter([Ok::<_, Infallible>("x"); 10]);
        let mut dropped = pin!(on_body(Body::from_stream(frames), Version::HTTP_2));
        assert!((0..50).any(|_| dropped.as_mut().now_or_never().is_some()));
    }
}
