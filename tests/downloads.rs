//! Models come from a hub that may falter.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use dyad_model::{LANGUAGE_FILES, hub};

use crate::support::{dyad, succeeds};

#[tokio::test]
async fn a_download_that_is_refused_and_then_cut_off_goes_on_where_it_was() {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let model = hub::fetch("HuggingFaceTB/SmolLM2-135M-Instruct", LANGUAGE_FILES).await.unwrap();
    let sentence = hub::fetch("sentence-transformers/all-MiniLM-L6-v2", dyad_model::SENTENCE_FILES)
        .await
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (asked, starts)) = (listener.local_addr().unwrap(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        let mut tries = 0;
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let name = head[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
            let start =
                head.iter().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-'));
            let (start, file) =
                (start.map_or(0, |own| own.parse().unwrap()), std::fs::read(model.join(name)));
            let is_weights = name == "model.safetensors";
            if is_weights {
                tries += 1;
                asked.send(start).unwrap();
            }
            let (status, body) = match &file {
                Err(_) => (404, &[][..]),
                Ok(_) if is_weights && tries == 1 => (503, &[][..]),
                Ok(bytes) => (if start > 0 { 206 } else { 200 }, &bytes[start..]),
            };
            let length = body.len();
            write!(stream, "HTTP/1.1 {status} \r\nconnection: close\r\nx-repo-commit: abc\r\ncontent-length: {length}\r\n\r\n").unwrap();
            stream
                .write_all(if is_weights && tries == 2 { &body[..length / 2] } else { body })
                .ok();
        }
    });
    let home = tempfile::tempdir().unwrap();
    let mut doctor = dyad("doctor");
    doctor.arg("--data-dir").arg(home.path().join("new")).arg("--sentence-model").arg(sentence);
    doctor
        .env("HF_HOME", home.path())
        .env("HF_ENDPOINT", format!("http://{address}"))
        .env("NO_PROXY", "127.0.0.1");
    assert!(succeeds(&mut doctor).contains("from memory"));
    assert!(matches!(Vec::from_iter(starts.try_iter())[..], [0, 0, held] if held >= 1_000_000));
}
