//! `-H`, through OpenSSH's own client and server, from an account that has no Slurm on its `PATH`.

mod commands;
mod logging_in;
mod losing_the_link;
mod several;

use std::time::Duration;

use super::lab::Lab;
use crate::support::eventually;
use crate::support::laptop::{Laptop, LoginNode};

/// A laptop that reaches the lab as `jz`, with these options of sshd's.
fn reach(lab: &Lab, options: &[&str]) -> (Laptop, LoginNode) {
    let laptop = Laptop::new(lab.binary());
    laptop.configure("");
    let node = laptop.host("jz", &lab.home, &lab.conf(), Duration::ZERO, options);
    (laptop, node)
}

fn await_no_process(laptop: &Laptop, node: &LoginNode) {
    eventually(|| match [laptop.processes(), node.processes()].concat() {
        left if left.is_empty() => Ok(()),
        left => Err(format!("the end of {left:?}")),
    });
}
