//! The bare transport: tonic reads the bytes and returns a fixed answer. It has rankmeld's allocator, its
//! HTTP/2 windows and a one-thread runtime, so that it is a floor.

use bytes::Bytes;
use raw::ranking_service_server::{RankingService, RankingServiceServer};
use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

#[allow(dead_code, clippy::default_constructed_unit_structs, reason = "generated")]
mod raw {
    include!(concat!(env!("OUT_DIR"), "/raw/rankmeld.v1.rs"));
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// About the size of ten results.
const ANSWER: Bytes = Bytes::from_static(&[0; 300]);

struct Bare;

#[tonic::async_trait]
impl RankingService for Bare {
    async fn fuse(&self, _: Request<Bytes>) -> Result<Response<Bytes>, Status> {
        Ok(Response::new(ANSWER))
    }

    async fn fuse_stream(
        &self,
        request: Request<Streaming<Bytes>>,
    ) -> Result<Response<BoxStream<Bytes>>, Status> {
        Ok(Response::new(Box::pin(request.into_inner().map(|message| message.map(|_| ANSWER)))))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let service = RankingServiceServer::new(Bare).max_decoding_message_size(16 << 20);
    let server = tonic::transport::Server::builder()
        .initial_stream_window_size(1 << 20)
        .initial_connection_window_size(16 << 20);
    Ok(server.max_frame_size(128 << 10).serve(std::env::var("RANKMELD_LISTEN")?.parse()?, service).await?)
}
