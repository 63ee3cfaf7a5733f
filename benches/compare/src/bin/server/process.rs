//! A server under test, on loopback.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

pub struct Process {
    child: Child,
    endpoint: Endpoint,
}

fn free_address() -> anyhow::Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string())
}

impl Process {
    /// The shipped binary, with its default limits and its metrics on.
    pub fn rankmeld(flags: &[&str]) -> anyhow::Result<Self> {
        let mut command = Command::new(std::env::var("RANKMELD").context("RANKMELD must name the binary")?);
        Self::start(command.args(["serve", "--metrics-listen", &free_address()?]).args(flags), "http")
    }

    pub fn rankmeld_with_tls(folder: &Path) -> anyhow::Result<Self> {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out crt -subj /CN=bench \
                       -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        Command::new("openssl").args(request.split_whitespace()).current_dir(folder).output()?;
        let mut command = Command::new(std::env::var("RANKMELD")?);
        command
            .args(["serve", "--tls-cert"])
            .arg(folder.join("crt"))
            .arg("--tls-key")
            .arg(folder.join("key"));
        let mut process = Self::start(&mut command, "https")?;
        let authority = Certificate::from_pem(std::fs::read(folder.join("crt"))?);
        process.endpoint =
            process.endpoint.clone().tls_config(ClientTlsConfig::new().ca_certificate(authority))?;
        Ok(process)
    }

    /// `plain` or `bare`, which are built beside this program.
    pub fn yardstick(name: &str) -> anyhow::Result<Self> {
        Self::start(&mut Command::new(std::env::current_exe()?.with_file_name(name)), "http")
    }

    fn start(command: &mut Command, scheme: &str) -> anyhow::Result<Self> {
        let address = free_address()?;
        let child = command.env("RANKMELD_LISTEN", &address).stderr(Stdio::null()).spawn()?;
        Ok(Self { child, endpoint: Endpoint::from_shared(format!("{scheme}://{address}"))? })
    }

    pub async fn connect(&self) -> anyhow::Result<Channel> {
        for _ in 0..100 {
            if let Ok(channel) = self.endpoint.connect().await {
                return Ok(channel);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(self.endpoint.connect().await?)
    }

    /// User and system time, over all threads.
    pub fn cpu_seconds(&self) -> anyhow::Result<f64> {
        let stat = procfs::process::Process::new(self.child.id() as i32)?.stat()?;
        Ok((stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64)
    }

    pub fn resident_mib(&self) -> anyhow::Result<f64> {
        let status = procfs::process::Process::new(self.child.id() as i32)?.status()?;
        Ok(status.vmrss.context("the server has exited")? as f64 / 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
