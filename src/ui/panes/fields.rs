//! The labelled facts about a job, as its detail lists them.

use ratatui::text::Span;

use crate::insight::efficiency;
use crate::insight::locate::log_file;
use crate::model::detail::Detail;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::units::{Timestamp, Zone, brief};
use crate::output::describe::{self, or_unknown};
use crate::output::gpus;
use crate::query::readings::{Depth, Readings};
use crate::text::{plural, wrap};
use crate::ui::app::App;
use crate::ui::table::columns::Spans;
use crate::ui::theme::MUTED;

/// The width of the labels in a job's detail.
pub const LABEL_WIDTH: usize = 11;

/// Lists what is known of `job`, in lines of at most `room` cells. A glance leaves out the paths.
pub fn lines(job: &Job, depth: Depth, room: usize, app: &App) -> Vec<Spans> {
    let mut fields = FieldLines { room: room.saturating_sub(LABEL_WIDTH), lines: Vec::new() };
    app.with_readings(job, Depth::Full, |readings| {
        let detail = readings.detail(job);
        fields.add("Comment", job.comment.as_deref());
        fields.add_ownership(job, detail);
        fields.add_resources(job, detail);
        fields.add_usage(job);
        fields.add_times(job, readings.zone);
        fields.add_scheduling(job, detail);
        if depth == Depth::Full {
            fields.add_command(detail);
            fields.add_logs(job, readings);
        }
    });
    fields.lines
}

/// The lines of the fields so far.
struct FieldLines {
    /// The width left for a value, beside its label.
    room: usize,
    lines: Vec<Spans>,
}

impl FieldLines {
    /// Adds a field if it has a value. A long value wraps, and only its first line has the label.
    fn add(&mut self, label: &str, value: Option<&str>) {
        let Some(value) = value else {
            return;
        };
        for (index, text) in wrap(value, self.room).into_iter().enumerate() {
            let label = if index == 0 { label } else { "" };
            let label = Span::styled(format!("{label:LABEL_WIDTH$}"), MUTED);
            self.lines.push(vec![label, Span::raw(text)]);
        }
    }

    /// Adds a field that lists those of `parts` that are known, if any are.
    fn add_list<const N: usize>(&mut self, label: &str, parts: [Option<String>; N]) {
        let list = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if !list.is_empty() {
            self.add(label, Some(&list));
        }
    }

    fn add_ownership(&mut self, job: &Job, detail: Option<&Detail>) {
        let account = job.account.as_ref().map(|account| format!("account {account}"));
        let qos = job.qos.as_ref().map(|qos| format!("QoS {qos}"));
        self.add_list("Owner", [Some(job.user.to_string()), account, qos]);
        let reservation = detail.and_then(|detail| detail.reservation.as_ref());
        let reservation = reservation.map(|name| format!("reservation {name}"));
        self.add_list("Partition", [Some(job.partition.to_string()), reservation]);
    }

    fn add_resources(&mut self, job: &Job, detail: Option<&Detail>) {
        if job.started.is_some() {
            self.add("Request", detail.and_then(|detail| detail.request.as_deref()));
            self.add_list("Allocation", amounts(job));
        } else {
            self.add_list("Request", amounts(job));
        }
        self.add("Constraint", detail.and_then(|detail| detail.constraint.as_deref()));
        self.add("Nodes", job.node_list.as_deref());
        let limit = describe::limit(job.time_limit);
        let time = if job.started.is_some() {
            format!("{} used, limit {limit}", or_unknown(job.elapsed.map(brief)))
        } else {
            format!("limit {limit}")
        };
        self.add("Time", Some(&time));
    }

    fn add_usage(&mut self, job: &Job) {
        if job.usage.is_none() {
            return;
        }
        let used = efficiency::of(job);
        let cpu = used.cpu.map(|share| format!("CPU {}", describe::percent(share)));
        let memory = used.peak_memory.map(|peak| format!("{peak} of memory"));
        self.add_list("Used", [cpu, memory]);
        self.add("GPU use", gpus::past_use(used.gpus).as_deref());
        let options = used.suggestion.options();
        if !options.is_empty() {
            self.add("Next time", Some(&options));
        }
    }

    fn add_times(&mut self, job: &Job, zone: Zone) {
        let in_full = |time: Timestamp| zone.at(time).format("%Y-%m-%d %H:%M:%S").to_string();
        let estimate = job.expected_start.map(|time| format!("start at about {}", in_full(time)));
        self.add("Submitted", job.submitted.map(in_full).as_deref());
        self.add("Started", job.started.map(in_full).as_deref());
        self.add("Estimate", estimate.as_deref());
        self.add("Ended", job.ended.map(in_full).as_deref());
    }

    fn add_scheduling(&mut self, job: &Job, detail: Option<&Detail>) {
        if let Some(restarts @ 1..) = detail.and_then(|detail| detail.restarts) {
            self.add("Restarts", Some(&restarts.to_string()));
        }
        self.add("Reason", job.reason.as_ref().map(|reason| reason.text()));
        if let Some(dependencies) = detail.and_then(|detail| detail.dependencies.as_ref()) {
            self.add("Depends on", Some(&dependencies.text));
        }
    }

    fn add_command(&mut self, detail: Option<&Detail>) {
        if let Some(detail) = detail {
            self.add("Folder", Some(&detail.work_dir.to_string_lossy()));
            self.add("Command", detail.command.as_deref().or(detail.submit_line.as_deref()));
        }
    }

    fn add_logs(&mut self, job: &Job, readings: &Readings<'_>) {
        let stdout = log_path(job, Stream::Stdout, readings);
        let stderr = log_path(job, Stream::Stderr, readings);
        if stderr != stdout {
            self.add("Stderr", stderr.as_deref());
        }
        self.add("Stdout", stdout.as_deref());
    }
}

/// Words the job's nodes, CPUs, memory and GPUs, each if it is known.
fn amounts(job: &Job) -> [Option<String>; 4] {
    let resources = &job.resources;
    let gpu = match &resources.gpu_type {
        Some(kind) => format!("{kind} GPU"),
        None => "GPU".to_owned(),
    };
    [
        resources.nodes.map(|nodes| plural(nodes.into(), "node")),
        resources.cpus.map(|cpus| plural(cpus.into(), "CPU")),
        resources.memory.map(|memory| memory.to_string()),
        resources.gpus.filter(|&gpus| gpus > 0).map(|gpus| plural(gpus.into(), &gpu)),
    ]
}

fn log_path(job: &Job, stream: Stream, readings: &Readings<'_>) -> Option<String> {
    let file = log_file(job, stream, readings).ok()?;
    let guess = if file.guessed { " (a guess)" } else { "" };
    Some(format!("{}{guess}", file.path.display()))
}
