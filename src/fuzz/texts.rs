//! What users type.

use std::hint::black_box;
use std::path::Path;

use clap::Parser;

use crate::cli::Cli;
use crate::insight::allocation::JobSize;
use crate::launch::dask::size::Size;
use crate::launch::{bash, check, own_script, starter};
use crate::model::hostlist::Hostlist;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::request::Constraint;
use crate::model::units::{MINUTE, brief, parse_size, parse_time};
use crate::plan::values::{Mebibytes, Minutes, Param, PreLimitSignal};
use crate::request::{edit, resources};
use crate::scheduler::oar;
use crate::scheduler::slurm::allocation;
use crate::scheduler::slurm::directives::Directives;
use crate::scheduler::slurm::log_path;

pub fn values(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    if let Ok(id) = text.parse::<JobId>() {
        assert_eq!(id.to_string().parse::<JobId>().unwrap().job_count(), id.job_count());
    }
    if let Ok(hosts) = text.parse::<Hostlist>() {
        assert!(hosts.names().take(50).all(|name| hosts.contains(&name)));
    }
    if let Ok(constraint) = text.parse::<Constraint>() {
        constraint.accepts(&|name| name == "a");
    }
    black_box(&parse_time(text, MINUTE).map(brief));
    black_box(&parse_size(text).map(|size| size.to_string()));
    black_box(&text.parse::<Minutes>());
    black_box(&text.parse::<Mebibytes>());
    black_box(&text.parse::<PreLimitSignal>());
    black_box(&text.parse::<Param>());
    black_box(&text.parse::<Size>());
    black_box(&oar::walltime(text));
    black_box(&allocation::cpus_per_node(text));
}

pub fn arguments(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    black_box(&Cli::try_parse_from(["slurmtop"].into_iter().chain(text.split(' '))));
    black_box(&resources::parse_line(&text));
    black_box(&edit::parse_line(&text));
}

/// Batch scripts, their directives, and shell lines.
pub fn script(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    if let Ok(directives) = Directives::checked(input) {
        for demand in directives.components().iter().filter_map(|each| each.demand().ok()) {
            black_box(JobSize::as_asked(&demand));
        }
    }
    black_box(&Directives::extra(text));
    black_box(&oar::options(text).map(oar::directives));
    own_script::defaults_for_script(&input.to_vec().into(), &Default::default());
    black_box(check::text::unreadable(input));
    black_box(check::text::findings(text, Some("/home/alice")));
    bash::words(text);
    for call in starter::calls(text) {
        // Words are put in at this place.
        assert!(call.task_program().is_none_or(|word| text.is_char_boundary(word.span.start)));
    }
    let params = ["lr=1,2".parse().unwrap()];
    bash::fill(text, &params);
    black_box(&bash::check_values(text, &params));
    let job = Job::unknown(JobId::task(7, 3));
    let patterns = log_path::from_submit_line(text, "a b").patterns;
    log_path::resolve(&job, Path::new("/w"), &patterns, Stream::Stderr, Some("n1"));
}
