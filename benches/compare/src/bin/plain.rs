//! The plain yardstick: RRF on stock tonic, prost and `rankops`, as a team would write it in an afternoon.

use rankmeld_compare::proto::ranking_service_server::{RankingService, RankingServiceServer};
use rankmeld_compare::proto::{FuseRequest, FuseResponse, FusedResult};
use tonic::{Request, Response, Status};

struct Plain;

#[tonic::async_trait]
impl RankingService for Plain {
    async fn fuse(&self, request: Request<FuseRequest>) -> Result<Response<FuseResponse>, Status> {
        let request = request.into_inner();
        let lists: Vec<Vec<(&str, f32)>> = (request.lists.iter())
            .map(|list| {
                list.ids.iter().zip(&list.scores).map(|(id, &score)| (id.as_str(), score as f32)).collect()
            })
            .collect();
        let fused = rankops::rrf_multi(
            &lists,
            rankops::RrfConfig { k: 60, top_k: request.top_k.map(|k| k as usize) },
        );
        let result = |(id, score): (&str, f32)| FusedResult {
            id: id.to_owned(),
            score: Some(score.into()),
            contributions: Vec::new(),
        };
        Ok(Response::new(FuseResponse {
            total: fused.len() as u32,
            results: fused.into_iter().map(result).collect(),
        }))
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let service = RankingServiceServer::new(Plain).max_decoding_message_size(16 << 20);
    Ok(tonic::transport::Server::builder().serve(std::env::var("RANKMELD_LISTEN")?.parse()?, service).await?)
}
