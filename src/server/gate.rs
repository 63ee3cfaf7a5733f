//! Routes each call, after checking its token and admitting it to the budget.

use std::convert::Infallible;
use std::sync::Arc;

use http::{HeaderValue, Request, Response};
use hyper::body::Incoming;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service};
use tonic::{Code, Status};
use tonic_health::server::{HealthReporter, health_reporter};

use super::call::{Call, Method};
use super::inflate::Encoding;
use super::intake::Intake;
use super::linger::Lingering;
use super::outflow::Outflow;
use super::service::{Ranking, RankingServiceServer};
use super::{Server, status};

type Reply = BoxFuture<Response<Body>, Infallible>;
type Route = Box<dyn Fn(Request<Intake>) -> Reply + Send + Sync>;

/// Health and reflection.
pub(super) struct StandardServices {
    pub reporter: HealthReporter,
    health: Route,
    reflection: Route,
    reflection_alpha: Route,
}

impl StandardServices {
    pub fn new() -> anyhow::Result<Self> {
        fn route<S>(service: S) -> Route
        where
            S: Service<Request<Intake>, Future = Reply> + Clone + Send + Sync + 'static,
        {
            // tonic's generated services are always ready.
            Box::new(move |request| service.clone().call(request))
        }
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(crate::proto::DESCRIPTOR)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                // With these, grpcurl prints an error's details.
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let (reporter, health) = health_reporter();
        Ok(Self {
            reporter,
            health: route(health),
            reflection: route(reflection().build_v1()?),
            reflection_alpha: route(reflection().build_v1alpha()?),
        })
    }
}

/// The entrance for one connection's calls.
pub(super) struct Gate {
    server: &'static Server,
    health_only: bool,
    retiring: Arc<CancellationToken>,
    ranking: RankingServiceServer<Ranking>,
}

impl Gate {
    pub fn new(server: &'static Server, health_only: bool, retiring: Arc<CancellationToken>) -> Self {
        // `Intake` enforces the message limit, which a reload can change.
        let ranking = RankingServiceServer::new(Ranking).max_decoding_message_size(usize::MAX);
        Self { server, health_only, retiring, ranking }
    }

    pub fn call(
        &self,
        request: Request<Incoming>,
    ) -> impl Future<Output = Result<Response<Outflow>, Infallible>> + use<> {
        let method = Method::of(request.uri().path());
        let call = Call::new(self.server, method, request.headers(), Arc::clone(&self.retiring));
        let compressed = request.headers().contains_key("grpc-encoding");
        let reply = self.route(request.map(Lingering::new), &call);
        async move {
            let in_time =
                |reply| call.admit_after_waiting().map(|()| reply).map_err(|error| call.fail(error));
            let mut response = match (reply.and_then(in_time), call.deadline) {
                (Err(refusal), _) => refusal.into_http(),
                (Ok(reply), None) => reply.await?,
                (Ok(reply), Some(deadline)) => tokio::time::timeout_at(deadline, reply)
                    .await
                    .unwrap_or_else(|_| Ok(call.fail(status::past_deadline()).into_http()))?,
            };
            if compressed {
                response
                    .headers_mut()
                    .insert("grpc-accept-encoding", HeaderValue::from_static(Encoding::ACCEPTED));
            }
            if let Some(code) = response.headers().get(Status::GRPC_STATUS) {
                call.state().code = Code::from_bytes(code.as_bytes());
            }
            Ok(response.map(|body| Outflow::new(body, call)))
        }
    }

    fn route(&self, mut request: Request<Lingering>, call: &Arc<Call>) -> Result<Reply, Status> {
        if call.method != Method::Health {
            if self.health_only {
                return Err(Status::unimplemented("this port serves health alone"));
            }
            call.authenticate().map_err(|error| call.fail(error))?;
        }
        call.admit().map_err(|error| call.fail(error))?;
        // `Intake` decompresses, so tonic must not see the header.
        let encoding = Encoding::named(request.headers_mut().remove("grpc-encoding"))?;
        request.extensions_mut().insert(Arc::clone(call));
        let request = request.map(|body| Intake::new(body, Arc::clone(call), encoding));
        let standard = &self.server.standard;
        Ok(match call.method {
            Method::Health => (standard.health)(request),
            Method::Reflection if request.uri().path().contains(".v1alpha.") => {
                (standard.reflection_alpha)(request)
            }
            Method::Reflection => (standard.reflection)(request),
            _ => self.ranking.clone().call(request),
        })
    }
}
