//! SeaweedFS, as an S3 server on this machine. `cargo xtask test` installs it.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use super::{Client, eventually, free_address, in_repository};

const KEY_ID: &str = "tester";
pub const SECRET_KEY: &str = "an-s3-secret-for-this-test-only";

/// It has the bucket `dyad`.
pub struct S3 {
    pub server: Child,
    endpoint: String,
    _folder: TempDir,
}

impl S3 {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let credentials = [json!({"accessKey": KEY_ID, "secretKey": SECRET_KEY})];
        let identity = json!({"name": KEY_ID, "credentials": credentials, "actions": ["Admin"]});
        let identities = json!({"identities": [identity]}).to_string();
        std::fs::write(folder.path().join("s3.json"), identities).unwrap();

        let installed = in_repository(".tools/s3/bin/weed");
        let mut weed =
            Command::new(if installed.exists() { installed } else { PathBuf::from("weed") });
        weed.args(["server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false"]);
        weed.args(["-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=1MiB", "-s3"]);
        weed.args(["-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"]);
        let [_, _, filer, endpoint] = ["master", "volume", "filer", "s3"].map(|part| {
            let [http, grpc] = [(); 2].map(|()| free_address());
            weed.arg(format!("-{part}.port={}", http.port()));
            weed.arg(format!("-{part}.port.grpc={}", grpc.port()));
            Client::new(format!("http://{http}"))
        });
        weed.arg("-filer.localSocket=filer.sock").current_dir(&folder).stderr(Stdio::null());
        let server = weed.spawn().expect("`weed` is in .tools/s3/bin or on PATH");
        let s3 = Self { server, endpoint: endpoint.url.clone(), _folder: folder };
        eventually("S3 is up", async || endpoint.try_send("GET", "/", "").await.is_ok()).await;
        assert_eq!(filer.send("POST", "/buckets/dyad/", "").await.status, 201);
        s3
    }

    /// With the keys given, no client looks for them anywhere else.
    pub fn configure(&self, mut command: Command, url: &str) -> Command {
        command.env("DYAD_BLOB_URL", url).env("AWS_ENDPOINT_URL", &self.endpoint);
        command.env("AWS_ACCESS_KEY_ID", KEY_ID).env("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
        command
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}
