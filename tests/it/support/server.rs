//! A `rankmeld serve` process.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// How long a test waits for an event before it fails.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Server {
    child: Child,
    log: Arc<(Mutex<Vec<Value>>, Condvar)>,
    folder: TempDir,
    pub address: String,
}

impl Server {
    pub fn start() -> Self {
        Self::with(&[], &[])
    }

    pub fn with_config(config: &str) -> Self {
        Self::with(&[("rankmeld.toml", config)], &["--config", "rankmeld.toml"])
    }

    /// Starts in a new folder that holds `files`.
    pub fn with(files: &[(&str, &str)], flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut child = Command::new(env!("CARGO_BIN_EXE_rankmeld"))
            .args([
                "serve",
                "--listen",
                "127.0.0.1:0",
                "--metrics-listen",
                "127.0.0.1:0",
                "--log-format",
                "json",
            ])
            .args(flags)
            .env_clear()
            .current_dir(&folder)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let log = Arc::new((Mutex::new(Vec::new()), Condvar::new()));
        let (stderr, shared) = (child.stderr.take().unwrap(), Arc::clone(&log));
        std::thread::spawn(move || {
            for line in BufReader::new(stderr).lines().map_while(Result::ok) {
                shared.0.lock().unwrap().push(serde_json::from_str(&line).unwrap_or(Value::String(line)));
                shared.1.notify_all();
            }
        });
        let mut server = Self { child, log, folder, address: String::new() };
        server.address = server.address_of("listening");
        server
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The address in the log line with this message.
    pub fn address_of(&self, message: &str) -> String {
        self.logged(message, 1)["address"].as_str().unwrap().to_owned()
    }

    /// Waits for the `count`th log line whose message holds `text`.
    pub fn logged(&self, text: &str, count: usize) -> Value {
        let find = |lines: &[Value]| {
            lines
                .iter()
                .filter(|line| line["message"].as_str().is_some_and(|m| m.contains(text)))
                .nth(count - 1)
                .cloned()
        };
        let lines = self
            .log
            .1
            .wait_timeout_while(self.log.0.lock().unwrap(), PATIENCE, |lines| find(lines).is_none())
            .unwrap()
            .0;
        find(&lines).unwrap_or_else(|| panic!("no {text:?} in the log: {lines:#?}"))
    }

    pub fn log(&self) -> String {
        Value::from(self.log.0.lock().unwrap().clone()).to_string()
    }

    pub fn metrics(&self) -> String {
        let mut socket = TcpStream::connect(self.address_of("serving metrics")).unwrap();
        socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        let mut text = String::new();
        socket.read_to_string(&mut text).unwrap();
        text
    }

    /// The value of a series, such as `rankmeld_open_streams`; 0 if there is none.
    pub fn metric(&self, series: &str) -> f64 {
        self.metrics()
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
            .unwrap_or(0.0)
    }

    pub async fn metric_reaches(&self, series: &str, value: f64) {
        eventually(&format!("{series} = {value}"), async || self.metric(series) == value).await;
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("the server exits", async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Polls for a state that no event announces.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed() < PATIENCE, "never saw: {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
