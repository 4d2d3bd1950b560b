//! The `#BSUB` and `#PBS` lines that `sbatch` translates into options of its own.

use std::sync::LazyLock;

use super::getopt::{Given, Syntax};
use super::words;

/// `sbatch` looks for these lines past the first command, until it has seen so many other lines.
const MOST_OTHER_LINES: usize = 100;

static BSUB: LazyLock<Syntax> = LazyLock::new(|| {
    Syntax::new(&["cwd/c= error_file/e= job_name/J= hostname/m= memory_limit/M= tasks/n= \
        output_file/o= queue_name/q= time/W= exclusive/x"])
});

static PBS: LazyLock<Syntax> = LazyLock::new(|| {
    Syntax::new(&["start_time/a= account/A= checkpoint/c= working_dir/C= /d= error/e= hold/h \
        interactive/I join/j= job_array/J= keep/k= resource_list/l= mail_options/m= \
        mail_user_list/M= job_name/N= out/o= priority/p= destination/q= rerunable/r= \
        script_path/S= array/t= running_user/u= variable_list/v= all_env/V attributes/W= /w= \
        no_std/z"])
});

/// Translates the options that say what a job is or gets. With any `#BSUB` line, `#PBS` is not read.
pub(super) fn options(script: &str) -> Vec<Given> {
    if let Some(mut words) = words_after("#BSUB", script) {
        // This one long option has a single dash.
        for word in words.iter_mut().filter(|word| *word == "-cwd") {
            word.insert(0, '-');
        }
        return BSUB.read(&words).iter().filter_map(from_bsub).collect();
    }
    let words = words_after("#PBS", script).unwrap_or_default();
    PBS.read(&words).iter().flat_map(from_pbs).collect()
}

/// Gathers the words of the lines that begin with `mark`, or gives `None` if no line does.
fn words_after(mark: &str, script: &str) -> Option<Vec<String>> {
    let mut found: Option<Vec<String>> = None;
    let mut other_lines = 0;
    for line in script.split('\n') {
        if let Some(rest) = line.strip_prefix(mark) {
            found.get_or_insert_default().extend(words::split(rest));
        } else if !line.starts_with('#') {
            other_lines += 1;
        }
        if other_lines > MOST_OTHER_LINES {
            break;
        }
    }
    found
}

fn set(name: &str, value: &str) -> Given {
    Given::new(name, Some(value))
}

fn from_bsub(option: &Given) -> Option<Given> {
    let value = option.value.as_deref().unwrap_or_default();
    Some(match option.name.as_str() {
        "job_name" => set("job-name", value),
        "hostname" => set("nodelist", &value.replace(' ', ",")),
        "memory_limit" => set("mem-per-cpu", value),
        "tasks" => set("ntasks", value.split_once(',').map_or(value, |(_, most)| most)),
        "queue_name" => set("partition", value),
        "time" => set("time", value),
        "exclusive" => Given::new("exclusive", None),
        _ => return None,
    })
}

fn from_pbs(option: &Given) -> Vec<Given> {
    let value = option.value.as_deref().unwrap_or_default();
    match option.name.as_str() {
        "account" => vec![set("account", value)],
        "hold" => vec![Given::new("hold", None)],
        "array" | "job_array" => vec![set("array", value)],
        "job_name" => vec![set("job-name", value)],
        "destination" => vec![set("partition", value)],
        "resource_list" => resources(value),
        "attributes" => match value.split_once('=') {
            Some((key, jobs)) if key.eq_ignore_ascii_case("depend") => {
                vec![set("dependency", jobs)]
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// Translates a list such as `nodes=2:ppn=4,walltime=1:00:00` or `select=2:ncpus=8:mpiprocs=4`.
fn resources(list: &str) -> Vec<Given> {
    let mut options = Vec::new();
    let mut gpus = None;
    let mut rest = list;
    while let Some((before, after)) = rest.split_once('=') {
        let key = before.rsplit([',', ':']).next().unwrap_or(before).to_ascii_lowercase();
        let ends: &[char] = match key.as_str() {
            "nodes" | "walltime" | "cput" | "pcput" => &[','],
            _ => &[',', ':'],
        };
        let value;
        (value, rest) = after.split_once(ends).unwrap_or((after, ""));
        match key.as_str() {
            "nodes" => options.extend(nodes(value)),
            "select" => options.push(set("nodes", value)),
            "mpiprocs" => options.push(set("ntasks-per-node", value)),
            "ncpus" => options.push(set("mincpus", value)),
            "walltime" | "cput" | "pcput" => options.push(set("time", value)),
            "mem" => options.push(set("mem", value)),
            "proc" => options.push(set("constraint", value)),
            "naccelerators" => gpus = Some(value),
            "accelerator" if value.eq_ignore_ascii_case("true") => gpus = gpus.or(Some("1")),
            _ => {}
        }
    }
    if let Some(count) = gpus {
        options.push(set("gres", &format!("gpu:{count}")));
    }
    options
}

/// Translates `2:ppn=4+node7`, whose counts add up.
fn nodes(text: &str) -> Vec<Given> {
    let mut options = Vec::new();
    let mut nodes: u32 = 0;
    let mut tasks_per_node: u32 = 0;
    let mut names = Vec::new();
    for part in text.split([':', '+']) {
        if let Some(count) = part.strip_prefix("gpus=") {
            options.push(set("gpus-per-node", count));
        } else if let Some(count) = part.strip_prefix("ppn=") {
            tasks_per_node = tasks_per_node.saturating_add(leading_number(count));
        } else if part.starts_with(|c: char| c.is_ascii_alphabetic()) {
            names.push(part);
        } else {
            nodes = nodes.saturating_add(leading_number(part));
        }
    }
    if nodes > 0 {
        options.push(set("nodes", &nodes.to_string()));
    }
    if tasks_per_node > 0 {
        options.push(set("ntasks", &tasks_per_node.saturating_mul(nodes.max(1)).to_string()));
    }
    if !names.is_empty() {
        options.push(set("nodelist", &names.join(",")));
    }
    options
}

fn leading_number(text: &str) -> u32 {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    text[..digits].parse().unwrap_or(0)
}
