//! Loads the configuration, the certificates and the tokens, and again whenever their files change.
//!
//! Files are compared by content, which sees an edit, a rename and Kubernetes' swap of a symlink alike.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::signal::unix::Signal;

use super::auth::Tokens;
use super::{Live, Server, tls};
use crate::config;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum Kind {
    Config,
    Tls,
    Tokens,
}

/// Each file's bytes, or why one could not be read.
type Contents = Result<Vec<Vec<u8>>, String>;

/// Files that are loaded together, whole or not at all.
struct Source {
    kind: Kind,
    paths: Vec<PathBuf>,
    /// What was last loaded or refused.
    tried: Contents,
    /// What the last look found.
    seen: Contents,
}

pub(super) struct Reloader {
    server: &'static Server,
    sources: Vec<Source>,
}

impl Reloader {
    /// Loads everything for the first time.
    pub fn start(server: &'static Server) -> anyhow::Result<Self> {
        let options = &server.options;
        let mut sources = Vec::new();
        for (kind, paths) in [
            (Kind::Config, &[&options.config][..]),
            (Kind::Tls, &[&options.tls_cert, &options.tls_key, &options.tls_client_ca]),
            (Kind::Tokens, &[&options.token_file]),
        ] {
            let paths: Vec<PathBuf> = paths.iter().copied().flatten().cloned().collect();
            if !paths.is_empty() {
                let tried = read(&paths);
                let source = Source { kind, paths, seen: tried.clone(), tried };
                source.load(server, true)?;
                server.telemetry.metrics.watch(source.name());
                sources.push(source);
            }
        }
        Ok(Self { server, sources })
    }

    pub async fn run(mut self, mut hangup: Signal) {
        loop {
            let asked = tokio::time::timeout(INTERVAL, hangup.recv()).await.is_ok();
            // A pipe, as from a shell's `<(...)`, can be read only once.
            for source in
                self.sources.iter_mut().filter(|source| !source.paths.iter().any(|path| is_pipe(path)))
            {
                let contents = read(&source.paths);
                // Half of a file can be valid, so a change must stand still for one interval.
                let settled = contents == source.seen && contents != source.tried;
                source.seen = contents;
                if asked || settled {
                    source.tried = source.seen.clone();
                    source.reload(self.server);
                }
            }
        }
    }
}

impl Source {
    fn name(&self) -> &'static str {
        match self.kind {
            Kind::Config => "config",
            Kind::Tls => "tls",
            Kind::Tokens => "tokens",
        }
    }

    fn reload(&self, server: &Server) {
        let result = self.load(server, false);
        server.telemetry.metrics.reloaded(self.name(), result.is_ok());
        match result {
            Ok(()) => tracing::info!(source = self.name(), "reloaded"),
            Err(error) => {
                tracing::error!(
                    source = self.name(),
                    error = format!("{error:#}"),
                    "reload refused; keeping what was loaded"
                );
            }
        }
    }

    fn load(&self, server: &Server, starting: bool) -> anyhow::Result<()> {
        let contents = self.tried.as_ref().map_err(|error| anyhow::anyhow!("{error}"))?;
        let files: Vec<(&Path, &[u8])> =
            self.paths.iter().zip(contents).map(|(path, bytes)| (&**path, &**bytes)).collect();
        let (path, bytes) = files[0];
        match self.kind {
            Kind::Config => {
                let config::Parsed { settings, warnings } = config::parse(path, bytes)?;
                for warning in warnings {
                    if !starting {
                        bail!(warning);
                    }
                    tracing::warn!("{warning}");
                }
                server.budget.resize(&settings.limits);
                server.live.store(Live::new(settings));
            }
            Kind::Tls => server.tls.store(Some(Arc::new(tls::server_config(
                files[0],
                files[1],
                files.get(2).copied(),
            )?))),
            Kind::Tokens => {
                server.tokens.store(Some(Arc::new(Tokens::parse(bytes).context(path.display().to_string())?)))
            }
        }
        Ok(())
    }
}

fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type()))
}

fn read(paths: &[PathBuf]) -> Contents {
    paths
        .iter()
        .map(|path| std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display())))
        .collect()
}
