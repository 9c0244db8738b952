use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Client;
use super::services::{Column, sql};

/// The `dyad` command, with the small language model and no settings from outside.
pub fn dyad(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dyad"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| {
        ["DYAD_", "OTEL_", "AWS_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
    }) {
        command.env_remove(name);
    }
    let model = "HuggingFaceTB/SmolLM2-135M-Instruct";
    command.arg(subcommand).envs([
        ("DYAD_MODEL", model),
        ("DYAD_DEVICE", "cpu"),
        ("DYAD_LISTEN", "127.0.0.1:0"),
        ("DYAD_METRICS_LISTEN", "127.0.0.1:0"),
    ]);
    command
}

/// A service that is listening. Dropping it stops it.
pub struct Process {
    pub child: Child,
    pub anonymous: Client,
    log: Arc<Mutex<String>>,
}

impl Process {
    /// Returns once it serves.
    pub fn start(command: &mut Command) -> Self {
        let mut process = Self::spawn(command);
        process.await_log(" started");
        process
    }

    /// Returns once it listens.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let log = Arc::new(Mutex::new(String::new()));
        let written = log.clone();
        std::thread::spawn(move || {
            for line in lines {
                eprintln!("{line}");
                *written.lock().unwrap() += &(line + "\n");
            }
        });
        let mut process = Self { child, anonymous: Client::new(String::new()), log };
        process.anonymous.metrics_url = process.await_log("metrics are at ");
        process.anonymous.url = process.await_log("listening on ");
        process
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Returns the rest of the line that has the `words`.
    pub fn await_log(&mut self, words: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(600);
        loop {
            if let Some((_, rest)) = self.log().split_once(words) {
                return rest.lines().next().unwrap().into();
            }
            assert!(self.child.try_wait().unwrap().is_none(), "it stopped before `{words}`");
            assert!(Instant::now() < deadline, "gave up waiting for `{words}`");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Does not wait for what follows.
    pub fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn signal(&mut self, signal: Signal) -> ExitStatus {
        if self.child.try_wait().unwrap().is_none() {
            self.send(signal);
        }
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::TERM);
    }
}

pub fn stored_key(folder: &Path, name: &str) -> String {
    let keys = std::fs::read(folder.join("credentials.json")).unwrap();
    serde_json::from_slice::<Value>(&keys).unwrap()[name].as_str().unwrap().into()
}

/// `dyad up` in a folder of its own.
pub struct Server {
    pub process: Process,
    pub api: Client,
    pub operator: Client,
    /// What it printed when it was ready.
    pub welcome: String,
    pub folder: PathBuf,
    options: Vec<String>,
    _temporary: Option<TempDir>,
}

impl Server {
    pub fn start(options: &[&str]) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        Self::start_in(temporary.path(), options).keeping(Some(temporary))
    }

    pub fn start_in(folder: &Path, options: &[&str]) -> Self {
        Self::start_with(dyad("up"), folder, options)
    }

    /// `up` is that command, with more variables.
    pub fn start_with(mut up: Command, folder: &Path, options: &[&str]) -> Self {
        let mut process = Process::start(up.arg("--data-dir").arg(folder).args(options));
        let lines =
            BufReader::new(process.child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let welcome = lines.take(8).collect::<Vec<_>>().join("\n");
        assert!(welcome.contains("is ready"), "the server did not start");
        let [api, operator] = ["api_key", "operator_key"]
            .map(|key| process.anonymous.with_key(&stored_key(folder, key)));
        let options = options.iter().map(|option| option.to_string()).collect();
        Self { process, api, operator, welcome, folder: folder.into(), options, _temporary: None }
    }

    fn keeping(self, temporary: Option<TempDir>) -> Self {
        Self { _temporary: temporary, ..self }
    }

    pub fn restart(mut self, signal: Signal) -> Self {
        self.process.signal(signal);
        let options: Vec<_> = self.options.iter().map(String::as_str).collect();
        Self::start_in(&self.folder, &options).keeping(self._temporary)
    }

    /// A client command that talks to this server.
    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = dyad(subcommand);
        command.env("DYAD_URL", &self.api.url).env("DYAD_DATA_DIR", &self.folder);
        command
    }

    pub fn api_key(&self) -> String {
        stored_key(&self.folder, "api_key")
    }

    pub async fn new_tenant(&self) -> Client {
        let tenant = self.operator.post("/v1/tenants", json!({"name": "another"})).await.ok();
        self.api.with_key(tenant["api_key"].as_str().unwrap())
    }

    pub fn redis<T: redis::FromRedisValue>(&self, command: &[&str]) -> T {
        let url = format!("redis+unix://{}/redis/redis.sock", self.folder.display());
        let mut connection = redis::Client::open(url).unwrap().get_connection().unwrap();
        redis::cmd(command[0]).arg(&command[1..]).query(&mut connection).unwrap()
    }

    pub async fn sql<T: Column>(&self, query: &str) -> Vec<T> {
        let folder = self.folder.display();
        sql(&format!("postgres://dyad@localhost/postgres?host={folder}/postgres"), query).await
    }

    pub async fn actions_encoded(&self) -> f64 {
        self.operator.metric("dyad_actions_encoded_total").await
    }

    /// The live processes that work in the data folder, with their names.
    pub fn children(&self) -> Vec<(Pid, String)> {
        let processes = std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let name = std::fs::read_to_string(entry.path().join("comm")).ok()?;
            entry
                .path()
                .join("cwd")
                .read_link()
                .ok()?
                .starts_with(&self.folder)
                .then(|| (pid, name.trim().into()))
        });
        processes.collect()
    }
}
