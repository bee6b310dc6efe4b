//! mimalloc, and a current-thread runtime for each core, which take connections in turn.

use std::{io, net::SocketAddr, thread};

use axum::{Router, serve::Listener};
use tokio::{
    net::TcpStream,
    runtime::{Builder, Handle},
    sync::mpsc,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub fn serve(
    address: &str,
    make: impl AsyncFn() -> anyhow::Result<Router> + Sync,
) -> anyhow::Result<()> {
    let listener = std::net::TcpListener::bind(address)?;
    let (address, make) = (listener.local_addr()?, &make);
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for _ in 0..thread::available_parallelism()?.get() {
            let (sender, streams) = mpsc::unbounded_channel();
            let runtime =
                Builder::new_current_thread().on_thread_park(give_way).enable_all().build()?;
            threads.push(sender);
            scope.spawn(move || {
                runtime.block_on(async {
                    let routes = make().await.expect("the peer starts").into_make_service();
                    axum::serve(Handed { streams, address }, routes).await
                })
            });
        }
        for thread in threads.iter().cycle() {
            let (stream, peer) = listener.accept()?;
            stream.set_nodelay(true)?;
            stream.set_nonblocking(true)?;
            thread.send((stream, peer))?;
        }
        Ok(())
    })
}

/// As the frontend's threads do when they are busy. Under load, each task is an open request.
fn give_way() {
    if Handle::current().metrics().num_alive_tasks() >= 16 {
        thread::yield_now();
    }
}

struct Handed {
    streams: mpsc::UnboundedReceiver<(std::net::TcpStream, SocketAddr)>,
    address: SocketAddr,
}

impl Listener for Handed {
    type Io = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        let (stream, peer) = self.streams.recv().await.expect("the listener lives");
        (TcpStream::from_std(stream).expect("the runtime takes the stream"), peer)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }
}
