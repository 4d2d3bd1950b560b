//! The JSON of `open`.

use serde::Serialize;

use super::Job;
use crate::launch::jupyter::Address;
use crate::model::job;

/// A server that is up.
#[derive(Serialize)]
pub struct Server<'a> {
    url: String,
    local_port: u16,
    address: &'a str,
    port: u16,
    /// `null` where slurmtop forwards the port itself.
    ssh_command: Option<String>,
    run: &'a str,
    job: Job<'a>,
}

impl<'a> Server<'a> {
    pub fn new(
        job: &'a job::Job,
        run: &'a str,
        address: &'a Address,
        local_port: u16,
        ssh_command: Option<String>,
    ) -> Self {
        let url = address.url(local_port);
        Self {
            url,
            local_port,
            address: &address.node,
            port: address.port,
            ssh_command,
            run,
            job: job.into(),
        }
    }
}
