//! The server beside a plain one and the bare transport.

mod load;
mod process;
mod requests;
mod wide;

use std::time::Duration;

use load::{Cost, Work, call, paced, saturate};
use process::Process;
use prost::Message;
use rankmeld_compare::proto::FuseResponse;
use rankmeld_compare::{figure, heading, median, wanted};
use requests::Requests;

const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_millis(700);

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    fastrand::seed(7);
    let servers = [Process::rankmeld(&[])?, Process::yardstick("plain")?, Process::yardstick("bare")?];
    agree(&servers[0], &servers[1]).await?;
    let idle_mib = servers[0].resident_mib()?;
    if wanted("cpu") {
        cpu(&servers).await?;
    }
    if wanted("rank") {
        rank(&servers[0]).await?;
    }
    if wanted("latency") {
        latency(&servers).await?;
    }
    if wanted("wide") {
        wide::table().await?;
    }
    if wanted("cores") {
        cores().await?;
    }
    tokio::time::sleep(Duration::from_secs(4)).await;
    println!(
        "\nResident memory when idle: {idle_mib:.1} MiB after one call, {:.1} MiB after this load.",
        servers[0].resident_mib()?
    );
    Ok(())
}

/// The plain server must be doing the same job.
async fn agree(ours: &Process, plain: &Process) -> anyhow::Result<()> {
    let work = Requests::new(2, 100, None).unary("Fuse");
    let mut answers = Vec::new();
    for server in [ours, plain] {
        answers.push(FuseResponse::decode(call(&server.connect().await?, &work, 0).await?)?.results);
    }
    let same = answers[0].iter().zip(&answers[1]).all(|(a, b)| (a.score() - b.score()).abs() < 1e-7);
    anyhow::ensure!(same && answers[0].len() == answers[1].len(), "the plain server gives other scores");
    Ok(())
}

/// The contenders take turns, and each gets its median.
async fn race(contenders: &[(&Process, &Work)], connections: usize) -> anyhow::Result<Vec<Cost>> {
    let mut rounds: Vec<Vec<Cost>> = contenders.iter().map(|_| Vec::new()).collect();
    for _ in 0..ROUNDS {
        for (&(server, work), costs) in contenders.iter().zip(&mut rounds) {
            costs.push(saturate(server, work, connections, ROUND).await?);
        }
    }
    let middle = |costs: &[Cost], part: fn(&Cost) -> f64| median(costs.iter().map(part).collect());
    Ok(rounds
        .iter()
        .map(|costs| Cost {
            micros: middle(costs, |c| c.micros),
            per_second: middle(costs, |c| c.per_second),
        })
        .collect())
}

fn label(lists: usize, depth: usize, top_k: Option<u32>) -> String {
    format!("{lists} x {depth}, {}", top_k.map_or("all".to_owned(), |k| format!("top {k}")))
}

async fn cpu([ours, plain, bare]: &[Process; 3]) -> anyhow::Result<()> {
    let columns = [
        "RRF",
        "rankmeld, µs",
        "Plain, µs",
        "Bare, µs",
        "Plain / rankmeld",
        "rankmeld, queries/s",
        "Plain, queries/s",
    ];
    heading("Server CPU for one query, and throughput", &columns);
    for (lists, depth, top_k, streamed) in [
        (2, 100, Some(10), false),
        (2, 100, Some(10), true),
        (2, 100, None, false),
        (3, 330, Some(25), false),
        (4, 1000, Some(10), false),
        (4, 1000, None, false),
        (8, 10_000, Some(100), false),
        (5, 41_000, None, false),
    ] {
        let requests = Requests::new(lists, depth, top_k);
        let unary = requests.unary("Fuse");
        let work = if streamed { requests.streamed(1, true) } else { unary.clone() };
        let costs = race(&[(ours, &work), (plain, &unary), (bare, &work)], 1).await?;
        println!(
            "| {}{} | {} | {:.1}x | {:.0} | {:.0} |",
            label(lists, depth, top_k),
            if streamed { ", on a stream (plain: unary)" } else { "" },
            costs.iter().map(|cost| figure(cost.micros)).collect::<Vec<_>>().join(" | "),
            costs[1].micros / costs[0].micros,
            costs[0].per_second,
            costs[1].per_second
        );
    }
    Ok(())
}

async fn rank(ours: &Process) -> anyhow::Result<()> {
    heading(
        "Rank with a kind, tokens and two signals on 1,000 documents",
        &["Lists", "Rank, µs", "Fuse, top 20, µs", "Fuse, all, µs", "Rank / Fuse"],
    );
    // The lists of one query are drawn from twice their depth.
    for (name, requests) in [
        ("4 x 535", Requests::new(4, 535, Some(20))),
        ("2 x 667", Requests::new(2, 667, Some(20))),
        ("1 x 1000", Requests::new(1, 1000, Some(20))),
    ] {
        let all = requests.clone().each(|request| request.top_k = None).unary("Fuse");
        let costs = race(
            &[
                (ours, &requests.clone().with_facts().unary("Rank")),
                (ours, &requests.unary("Fuse")),
                (ours, &all),
            ],
            1,
        )
        .await?;
        let [rank, top, all] = [0, 1, 2].map(|at| costs[at].micros);
        println!(
            "| {name} | {} | {:.1}x / {:.1}x |",
            [rank, top, all].map(figure).join(" | "),
            rank / top,
            rank / all
        );
    }
    Ok(())
}

async fn latency(servers: &[Process; 3]) -> anyhow::Result<()> {
    heading("Latency at a fixed rate: p50 / p99, µs", &["RRF", "Queries/s", "rankmeld", "Plain", "Bare"]);
    for (lists, depth, top_k, rate) in
        [(2, 100, Some(10), 4000.0), (4, 1000, Some(10), 800.0), (8, 10_000, Some(100), 50.0)]
    {
        let (work, mut cells) = (Requests::new(lists, depth, top_k).unary("Fuse"), Vec::new());
        for server in servers {
            let times = paced(server, &work, rate, (rate as usize * 2).max(200)).await?;
            cells.push(format!("{:.0} / {:.0}", times[times.len() / 2], times[times.len() * 99 / 100]));
        }
        println!("| {} | {rate} | {} |", label(lists, depth, top_k), cells.join(" | "));
    }
    Ok(())
}

async fn cores() -> anyhow::Result<()> {
    let most = std::thread::available_parallelism()?.to_string();
    heading("Queries a second by `--threads`, over 4 connections", &["Work", "1", &most, "Ratio"]);
    let servers = [Process::rankmeld(&["--threads", "1"])?, Process::rankmeld(&["--threads", &most])?];
    for (name, work) in [
        ("RRF, 4 x 1000, all", Requests::new(4, 1000, None).unary("Fuse")),
        ("MMR, all of 400 at 32 dimensions", Requests::new(1, 400, None).with_mmr(32).unary("Rank")),
        ("MMR, all of 1500 at 32 dimensions", Requests::new(1, 1500, None).with_mmr(32).unary("Rank")),
    ] {
        let costs = race(&[(&servers[0], &work), (&servers[1], &work)], 4).await?;
        println!(
            "| {name} | {:.0} | {:.0} | {:.1}x |",
            costs[0].per_second,
            costs[1].per_second,
            costs[1].per_second / costs[0].per_second
        );
    }
    Ok(())
}
