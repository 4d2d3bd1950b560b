//! Answers a query for slurmtop on another host, with the raw reply that the answer rests on.

use std::sync::LazyLock;

use memchr::memmem;

use super::remote::{Ask, SentReply};
use super::{Grounded, Reply, Source};
use crate::query::store::Answered;
use crate::scheduler::CommandExit;

/// Stands in for each call's own token, which would make every row differ from the last poll's.
static STEADY_TOKEN: LazyLock<String> = LazyLock::new(|| {
    ['~'].into_iter().chain(std::iter::repeat_with(fastrand::alphabetic).take(9)).collect()
});

impl Source {
    /// Gives the reply, and its standard output. It is `None` unless the source was made for serving.
    pub async fn serve(&self, Ask { query, reuse }: &Ask) -> Option<(SentReply, Vec<u8>)> {
        let Grounded { answered, reply, seen } =
            self.ask_sparingly(self.cluster()?, query, *reuse).await;
        self.note(query, &answered);
        let Answered { at, age, .. } = answered;
        let mut reply = reply?;
        swap_token(&mut reply, &STEADY_TOKEN);
        let Reply { at: given, took, layout, output } = reply;
        let sent = SentReply {
            columns: layout.columns,
            plain_columns: layout.plain,
            token: layout.token,
            headed: layout.headed,
            exit_status: if let CommandExit::Exited(status) = output.ending {
                Some(status)
            } else {
                None
            },
            was_started: output.ending != CommandExit::NotStarted,
            stderr: output.stderr,
            given,
            at,
            took,
            age,
            seen,
        };
        Some((sent, output.stdout))
    }
}

/// The fresh token has marked where the fields end, so another will do if no field holds it.
fn swap_token(reply: &mut Reply, steady: &str) {
    let Reply { layout, output, .. } = reply;
    if layout.token.len() != steady.len()
        || memmem::find(&output.stdout, steady.as_bytes()).is_some()
    {
        return;
    }
    let places: Vec<usize> = memmem::find_iter(&output.stdout, &layout.token).collect();
    for place in places {
        output.stdout[place..place + steady.len()].copy_from_slice(steady.as_bytes());
    }
    steady.clone_into(&mut layout.token);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scheduler::Output;
    use crate::scheduler::slurm::ReplyLayout;
    use crate::testing::at;

    fn swapped(stdout: &str) -> (String, String) {
        let output =
            Output { ending: CommandExit::Exited(0), stdout: stdout.into(), stderr: String::new() };
        let layout = ReplyLayout::new(&[], &["Name"], "fresh");
        let mut reply = Reply { at: at(0), took: Default::default(), layout, output };
        swap_token(&mut reply, "~usual");
        (reply.layout.token, String::from_utf8(reply.output.stdout).unwrap())
    }

    #[test]
    fn a_name_that_holds_the_steady_token_cannot_forge_a_field() {
        assert_eq!(swapped("a~fresh\nb~fresh\n"), ("~usual".into(), "a~usual\nb~usual\n".into()));
        assert_eq!(swapped("a~usual\nb~fresh\n"), ("~fresh".into(), "a~usual\nb~fresh\n".into()));
    }
}
