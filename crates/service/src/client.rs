use reqwest::{Client, ClientBuilder, Url};

/// For plain HTTP it leaves out the system's certificates, which take time to read and may be missing.
pub fn client_for(url: &Url) -> ClientBuilder {
    if url.scheme() == "https" { Client::builder() } else { Client::builder().tls_certs_only([]) }
}
