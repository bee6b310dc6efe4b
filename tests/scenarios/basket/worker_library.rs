//! What the worker library does by itself, seen by a plain gRPC client.

use std::{net::SocketAddr, time::Duration};

use cloakroom_proto::{
    shop_v1::{GetProductRequest, catalog_client::CatalogClient},
    v1::{
        self, Announcement, WatchRequest,
        announcer_client::AnnouncerClient,
        announcer_server::{Announcer, AnnouncerServer},
    },
};
use futures_util::stream::{self, BoxStream, StreamExt};
use prost_reflect::DescriptorPool;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Request, Response, Status};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::grpc::channel;
use crate::harness::*;

/// Ways for a call never to finish.
enum Endless {
    Handler,
    Silence,
    Flood,
}

#[tonic::async_trait]
impl Announcer for Endless {
    type WatchStream = BoxStream<'static, Result<Announcement, Status>>;

    async fn watch(&self, _: Request<WatchRequest>) -> Result<Response<Self::WatchStream>, Status> {
        Ok(Response::new(match self {
            Self::Handler => std::future::pending().await,
            Self::Silence => stream::pending().boxed(),
            Self::Flood => {
                let change = Some(v1::announcement::Change::Resource("x".repeat(4096)));
                stream::repeat(Ok(Announcement { change })).boxed()
            }
        }))
    }
}

type Serving = JoinHandle<Result<(), cloakroom_worker::Error>>;

async fn serve(service: Endless, stop: CancellationToken) -> (SocketAddr, Serving) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let worker = cloakroom_worker::Worker::new(Default::default());
    let worker = worker.service(AnnouncerServer::new(service), v1::DESCRIPTORS);
    (listener.local_addr().unwrap(), tokio::spawn(worker.serve(listener, stop)))
}

#[tokio::test]
async fn a_handler_stops_at_its_deadline() {
    let (address, _serving) = serve(Endless::Handler, CancellationToken::new()).await;
    // Not tonic, whose client would give up by itself.
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).http2_prior_knowledge();
    let url = format!("http://{address}/cloakroom.v1.Announcer/Watch");
    let request = client.build().unwrap().post(url).header("content-type", "application/grpc");
    let response = request.header("grpc-timeout", "50m").body(vec![0; 5]).send().await.unwrap();
    assert_eq!(
        Code::from_bytes(response.headers()["grpc-status"].as_ref()),
        Code::DeadlineExceeded
    );
}

#[tokio::test]
async fn a_stream_stops_at_its_deadline() {
    for endless in [Endless::Silence, Endless::Flood] {
        let (address, _serving) = serve(endless, CancellationToken::new()).await;
        let mut client = AnnouncerClient::new(channel(address));
        let stream = eventually("a stream starts in time", async || {
            let mut request = Request::new(WatchRequest {});
            request.set_timeout(Duration::from_millis(200));
            client.watch(request).await.ok()
        });
        let mut errors =
            stream.await.into_inner().filter_map(|item| std::future::ready(item.err()));
        let end = tokio::time::timeout(PATIENCE, errors.next()).await.unwrap();
        assert_eq!(end.unwrap().code(), Code::DeadlineExceeded);
    }
}

#[tokio::test]
async fn a_subscription_does_not_hold_up_the_drain() {
    let stop = CancellationToken::new();
    let (address, serving) = serve(Endless::Silence, stop.clone()).await;
    let mut stream = AnnouncerClient::new(channel(address)).watch(WatchRequest {}).await.unwrap();
    stop.cancel();
    serving.await.unwrap().unwrap();
    assert_eq!(stream.get_mut().message().await.unwrap_err().code(), Code::Unavailable);
}

#[tokio::test]
async fn during_the_drain_delay_a_worker_is_unhealthy_and_still_answers() {
    let mut shop = Shop::start(&["--drain-delay", "5m"]).await;
    let health =
        HealthClient::new(channel(shop.address())).watch(HealthCheckRequest::default()).await;
    let mut health = health.unwrap().into_inner().map(|answer| answer.unwrap().status());
    assert_eq!(health.next().await, Some(ServingStatus::Serving));

    shop.process.signal(Signal::TERM);
    assert_eq!(health.next().await, Some(ServingStatus::NotServing));
    let mut catalog = CatalogClient::new(channel(shop.address()));
    let product = catalog.get_product(GetProductRequest { sku: "ABC".into() }).await;
    assert_eq!(product.unwrap().get_ref().price_cents, 250);
}

#[tokio::test]
async fn both_versions_of_reflection_keep_the_options() {
    let shop = Shop::start(&["--only", "catalog"]).await;

    // The two versions have the same messages under different names.
    macro_rules! reflected_file {
        ($version:ident) => {{
            use tonic_reflection::pb::$version::{
                server_reflection_client::*, server_reflection_request::*,
                server_reflection_response::*, *,
            };
            let question = MessageRequest::FileContainingSymbol("shop.v1.Catalog".into());
            let question =
                ServerReflectionRequest { host: "".into(), message_request: Some(question) };
            let mut client = ServerReflectionClient::new(channel(shop.address()));
            let mut answers =
                client.server_reflection_info(stream::iter([question])).await.unwrap();
            match answers.get_mut().message().await.unwrap().unwrap().message_response {
                Some(MessageResponse::FileDescriptorResponse(mut files)) => {
                    files.file_descriptor_proto.remove(0)
                }
                other => panic!("{other:?}"),
            }
        }};
    }
    for file in [reflected_file!(v1), reflected_file!(v1alpha)] {
        let mut pool = DescriptorPool::decode(v1::DESCRIPTORS).unwrap();
        pool.decode_file_descriptor_proto(&file[..]).unwrap();
        let tool = pool.get_extension_by_name("cloakroom.v1.tool").unwrap();
        let methods = pool.get_service_by_name("shop.v1.Catalog").unwrap();
        let tools = methods.methods().filter(|method| method.options().has_extension(&tool));
        assert_eq!(tools.count(), 2);
    }
}
