//! `rankmeld serve`.

use std::process::ExitCode;

use crate::server::{self, Options};

pub(super) const EXAMPLES: &str = "\
Examples:
  rankmeld serve
  rankmeld serve --config rankmeld.toml --metrics-listen 127.0.0.1:9464
  rankmeld serve --listen 0.0.0.0:50051 --tls-cert tls.crt --tls-key tls.key --token-file tokens";

pub(super) fn run(options: Options) -> anyhow::Result<ExitCode> {
    server::serve(options).map(|()| ExitCode::SUCCESS)
}
