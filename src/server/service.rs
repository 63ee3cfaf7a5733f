//! The five RPCs.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::call::Call;
use super::compute::{self, Job, Outcome};
use super::{info, stream};
use crate::wire::{Limits, Meter, RequestError, Rpc};

#[allow(dead_code, clippy::default_constructed_unit_structs, reason = "generated")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/raw/rankmeld.v1.rs"));
}

pub(super) use generated::ranking_service_server::{RankingService, RankingServiceServer, SERVICE_NAME};

type Reply<T> = Result<Response<T>, Status>;
type Answers = BoxStream<'static, Result<Bytes, Status>>;

pub(super) struct Ranking;

#[tonic::async_trait]
impl RankingService for Ranking {
    type FuseStreamStream = Answers;
    type RankStreamStream = Answers;

    async fn fuse(&self, request: Request<Bytes>) -> Reply<Bytes> {
        unary(Rpc::Fuse, open(request)).await
    }

    async fn rank(&self, request: Request<Bytes>) -> Reply<Bytes> {
        unary(Rpc::Rank, open(request)).await
    }

    async fn fuse_stream(&self, request: Request<Streaming<Bytes>>) -> Reply<Answers> {
        Ok(Response::new(stream::answers(Rpc::Fuse, open(request))))
    }

    async fn rank_stream(&self, request: Request<Streaming<Bytes>>) -> Reply<Answers> {
        Ok(Response::new(stream::answers(Rpc::Rank, open(request))))
    }

    async fn get_info(&self, request: Request<Bytes>) -> Reply<Bytes> {
        Ok(Response::new(info::describe(&open(request).0.live.settings).encode_to_vec().into()))
    }
}

fn open<T>(mut request: Request<T>) -> (Arc<Call>, T) {
    (request.extensions_mut().remove().expect("the gate gives every request its call"), request.into_inner())
}

struct Unary {
    rpc: Rpc,
    /// Keeps the message charged while the job waits its turn.
    call: Arc<Call>,
    message: Bytes,
}

impl Job for Unary {
    fn size(&self) -> usize {
        self.message.len()
    }

    fn run(&mut self, limits: &Limits, meter: &dyn Meter) -> Result<Option<Vec<u8>>, RequestError> {
        let mut request = compute::read(&self.message, self.rpc, limits, meter)?;
        compute::settle(&mut request, &self.call.live, &mut self.call.state().summary)?;
        let mut answer = Vec::new();
        request.answer(self.rpc, limits, meter, &mut answer).map(|()| Some(answer))
    }
}

async fn unary(rpc: Rpc, (call, message): (Arc<Call>, Bytes)) -> Reply<Bytes> {
    let server = call.server;
    let mut job = Unary { rpc, call: Arc::clone(&call), message };
    let outcome: Outcome = match job.if_light(&call.live, &server.budget) {
        Some(outcome) => outcome,
        None => {
            call.admit_heavy().map_err(|error| call.fail(error))?;
            let live = Arc::clone(&call.live);
            server.pool.run(move |abandoned| job.as_heavy(&live, &server.budget, abandoned)).await.flatten()
        }
    };
    let answer = outcome.map_err(|error| call.fail(error))?;
    Ok(Response::new(answer.map(|answer| call.send(answer)).unwrap_or_default()))
}
