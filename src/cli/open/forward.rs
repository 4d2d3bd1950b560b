//! Makes a server's port one of this machine's, through the link's own ssh.

use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::host::debug_log::OrLog;
use crate::host::link::Link;
use crate::launch::jupyter::Address;
use crate::model::error::bad_request;

pub const USUAL_PORT: u16 = 8888;
const PORTS_TRIED: u16 = 200;
const CHECK_DEADLINE: Duration = Duration::from_secs(20);
/// The ssh of a lost link may hold the port for a moment.
const TRIES: u32 = 10;

/// A forward that is in place.
pub struct Forward {
    link: Link,
    pub port: u16,
    /// As `ssh -L` takes it.
    words: String,
}

impl Forward {
    pub async fn open(link: &Link, address: &Address, port: Option<u16>) -> Result<Self> {
        let bind = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(|_| port);
        let port = match port {
            Some(port) => bind(port).map_err(|error| {
                bad_request!(
                    "cannot use the port {port} here: {error}; without --port a free one is chosen"
                )
                .of_option("port")
            })?,
            None => (USUAL_PORT..USUAL_PORT + PORTS_TRIED)
                .find_map(|port| bind(port).ok())
                .context("no port is free here")?,
        };
        // The user's configuration could otherwise open it to the whole network.
        let forward = Self {
            link: link.clone(),
            port,
            words: format!("127.0.0.1:{}", address.forward(port)),
        };
        forward.add().await?;
        Ok(forward)
    }

    async fn add(&self) -> Result<()> {
        let master = self.link.until_up().await.master;
        master.control("forward", &self.words).await.context("ssh cannot forward the server's port")
    }

    /// Fails if the server does not answer through it. ssh takes a forward without trying it.
    pub async fn check(&self) -> Result<()> {
        let ask = async {
            let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await?;
            stream.write_all(b"GET /api HTTP/1.0\r\nHost: localhost\r\n\r\n").await?;
            stream.read_u8().await
        };
        if !matches!(timeout(CHECK_DEADLINE, ask).await, Ok(Ok(_))) {
            let host = self.link.host();
            bail!(
                "the server is up, but does not answer through {host}: the site may forbid \
                 forwarding, or close the nodes' ports"
            );
        }
        Ok(())
    }

    /// Adds it again to each new connection. It returns only if that fails.
    pub async fn keep(&self) -> Error {
        let mut changes = self.link.watch();
        while changes.changed().await.is_ok() {
            let mut tries = 1;
            while let Err(error) = self.add().await {
                if tries == TRIES {
                    return error;
                }
                tries += 1;
                sleep(Duration::from_secs(1)).await;
            }
        }
        std::future::pending().await
    }

    /// Takes it away. The user's own connection would keep it after slurmtop has gone.
    pub async fn close(self) {
        if let Ok(way) = self.link.way() {
            way.master.control("cancel", &self.words).await.or_log("take a forward away");
        }
    }
}
