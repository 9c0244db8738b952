//! A TCP link that can be cut, silenced and slowed.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Whole,
    /// Connections are closed.
    Cut,
    /// Nothing gets through. The connections that it has touched stay so, as after a failover.
    Silent,
    /// In each direction.
    Slow(Duration),
}

pub struct Proxy {
    pub address: SocketAddr,
    link: watch::Sender<Link>,
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Proxy {
    /// `target` is an address, or the path of a socket.
    pub async fn to(target: impl ToString) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, target) = (listener.local_addr().unwrap(), target.to_string());
        let (link, state) = watch::channel(Link::Whole);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, target.clone(), state.clone()));
            }
        });
        Self { address, link }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn relay(client: TcpStream, target: String, link: watch::Receiver<Link>) -> Option<()> {
    client.set_nodelay(true).ok()?;
    let server: Box<dyn Stream> = if target.starts_with('/') {
        Box::new(UnixStream::connect(target).await.ok()?)
    } else {
        let server = TcpStream::connect(target).await.ok()?;
        Box::new(server.set_nodelay(true).ok().map(|()| server)?)
    };
    let (mut client, mut server) = (client.into_split(), tokio::io::split(server));
    let mut faults = link.clone();
    let fault = tokio::select! {
        biased;
        fault = async { Some(*faults.wait_for(|it| matches!(it, Link::Cut | Link::Silent)).await.ok()?) } => fault?,
        _ = forward(&mut client.0, &mut server.1, &link) => return None,
        _ = forward(&mut server.0, &mut client.1, &link) => return None,
    };
    if fault == Link::Silent {
        tokio::io::copy(&mut client.0, &mut tokio::io::sink()).await.ok();
    }
    None
}

async fn forward(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    link: &watch::Receiver<Link>,
) -> Option<()> {
    let mut buffer = vec![0; 1 << 18];
    loop {
        let length = from.read(&mut buffer).await.ok().filter(|length| *length > 0)?;
        let now = *link.borrow();
        if let Link::Slow(delay) = now {
            tokio::time::sleep(delay).await;
        }
        to.write_all(&buffer[..length]).await.ok()?;
    }
}
