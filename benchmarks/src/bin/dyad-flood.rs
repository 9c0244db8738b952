//! Sends requests at a fixed rate, whatever the answers. It writes to its sockets directly, because
//! an HTTP client would take most of the cores at these rates.
//!
//! Each line of standard input is a body, and they are posted in turn. It prints a [`Report`].

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use futures::future::try_join_all;
use reqwest::Url;
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout_at};

#[derive(Parser)]
struct Options {
    url: Url,
    key: String,
    /// Requests a second
    #[arg(long)]
    rate: f64,
    #[arg(long)]
    seconds: f64,
    /// More than the server lets wait, or the rate will not be reached
    #[arg(long, default_value_t = 512)]
    connections: usize,
}

#[derive(Default, Serialize)]
struct Report {
    sent: usize,
    /// By status, and for a 429 without `Retry-After`, under 0.
    answers: BTreeMap<u16, usize>,
}

struct Flood {
    options: Options,
    requests: Vec<Vec<u8>>,
    began: Instant,
    scheduled: Cell<usize>,
    report: RefCell<Report>,
}

impl Flood {
    async fn connection(&self) -> Result<()> {
        let (mut stream, mut buffer) =
            (TcpStream::connect(self.options.url.authority()).await?, Vec::new());
        stream.set_nodelay(true)?;
        loop {
            let turn = self.scheduled.replace(self.scheduled.get() + 1);
            sleep_until(self.began + Duration::from_secs_f64(turn as f64 / self.options.rate))
                .await;
            stream.write_all(&self.requests[turn % self.requests.len()]).await?;
            self.report.borrow_mut().sent += 1;
            let status = read_answer(&mut stream, &mut buffer).await?;
            *self.report.borrow_mut().answers.entry(status).or_default() += 1;
        }
    }
}

async fn read_answer(stream: &mut TcpStream, buffer: &mut Vec<u8>) -> Result<u16> {
    buffer.clear();
    loop {
        buffer.reserve(4096);
        ensure!(stream.read_buf(buffer).await? > 0, "the server closed a connection");
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut answer = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head) = answer.parse(buffer)? else { continue };
        let header = |name| answer.headers.iter().find(|header| header.name == name);
        let length: usize =
            str::from_utf8(header("content-length").context("no length")?.value)?.parse()?;
        if buffer.len() >= head + length {
            let status = answer.code.filter(|code| *code != 429 || header("retry-after").is_some());
            return Ok(status.unwrap_or_default());
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let (path, key) = (options.url.path(), &options.key);
    let head = format!("POST {path} HTTP/1.1\r\nHost: dyad\r\nAuthorization: Bearer {key}\r\n");
    let request = |body: String| format!("{head}Content-Length: {}\r\n\r\n{body}", body.len());
    let requests = io::stdin().lines().map(|body| Ok(request(body?).into_bytes()));
    let (requests, began) = (requests.collect::<Result<_>>()?, Instant::now());
    let end = began + Duration::from_secs_f64(options.seconds);
    let flood =
        Flood { options, requests, began, scheduled: Cell::new(0), report: RefCell::default() };
    let connections = (0..flood.options.connections).map(|_| flood.connection());
    timeout_at(end, try_join_all(connections)).await.ok().transpose()?;
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&flood.report)?)?)
}
