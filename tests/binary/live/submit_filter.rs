//! Sites whose filter speaks, changes jobs, or refuses some options.

use super::lab::{GPU_COUNT, Lab, NO_ACCOUNTING};
use crate::support::pty::Terminal;
use crate::support::{texts, until};

/// Makes these lines of Lua the site's filter. They see the request as `job`.
fn set_filter(lab: &Lab, lines: &str) {
    let lua = format!(
        "function slurm_job_submit(job, partitions, uid)\n{lines}\nreturn slurm.SUCCESS\nend\n\
         function slurm_job_modify() return slurm.SUCCESS end\n"
    );
    lab.control(&format!("filter {}", lab.home.write("filter.lua", lua).display()));
    // A trial passes on no notice while the nodes have yet to report to the restarted controller.
    until("idle nodes", || lab.admin(&["sinfo", "--noheader", "--format=%T"]) == "idle");
}

/// Notes each call that reads a job back.
fn count_readings(lab: &Lab) {
    let note = "case \"$*\" in *--jobs*) echo job >> \"$HOME/readings\";; esac";
    lab.home.stand_in("squeue", &format!("{note}; exec /usr/bin/squeue \"$@\""));
}

#[test]
#[ignore = "needs the lab"]
fn a_filters_words_and_changes_are_told_once() {
    let lab = Lab::own("");
    count_readings(&lab);
    let line = "--json sweep --gpus 0 --cpus 4 --mem 2G --time 20 -q normal -A xyz@v100 true false";
    assert_eq!(
        lab.run_line(&format!("{line} --directive=--hold")).exits(0).json()["notices"].to_string(),
        "[]"
    );
    assert_eq!(lab.home.read("readings"), "");

    set_filter(
        &lab,
        r#"slurm.log_user("Short jobs go to gpu_p5.\nAsk the desk.")
        job.partition = "gpu_p5"; job.time_limit = 3; job.qos = "qos_gpu-dev"
        job.account = "xyz@a100"; job.pn_min_memory = 1024
        job.cpus_per_task = 2; job.min_cpus = 2; job.pn_min_cpus = 2"#,
    );
    let notices = r#"["Short jobs go to gpu_p5.","Ask the desk."]"#;
    let plan = lab.run_line(&format!("{line} --dry-run")).exits(0).says("sbatch: Ask the desk.");
    assert_eq!(plan.json()["notices"].to_string(), notices);

    let ran = lab.run_line(line).exits(0);
    assert_eq!(ran.stderr.matches("Ask the desk.").count(), 1, "{}", ran.stderr);
    assert_eq!(ran.stderr.matches("differs from the request").count(), 1, "{}", ran.stderr);
    let launch = ran.json();
    assert_eq!(launch["notices"].to_string(), notices);
    let expected = format!(
        "job {} differs from the request: it has the partition gpu_p5, not cpu_p1; \
         the QoS qos_gpu-dev, not normal; the account xyz@a100, not xyz@v100; \
         a time limit of 3m, not 20m; 2 CPUs, not 4; 1G on each node, not 2G",
        texts(&launch["jobs"], "id")[0]
    );
    assert_eq!(launch["warnings"][0], expected);
    assert_eq!(lab.lines("readings").len(), 1);

    // With no trial, the real call tells.
    lab.run_line("submit --force -- true").exits(0).says("sbatch: Ask the desk.");
}

#[test]
#[ignore = "needs the lab"]
fn what_slurm_itself_rounds_or_chooses_is_no_change() {
    let lab = Lab::own(NO_ACCOUNTING);
    set_filter(&lab, "");
    lab.admin(&["scontrol", "create", "partitionname=both", "nodes=cpu01,a100-1", "maxtime=30"]);
    lab.home.write("range.sh", "#!/bin/sh\n#SBATCH -p both -N 1-2 --mem=1500K -t 0:30\ntrue\n");
    lab.home
        .write("whole.sh", "#!/bin/sh\n#SBATCH -p gpu_p5 --exclusive --gres=gpu:1 --mem=0\ntrue\n");
    lab.home
        .write("parts.sh", "#!/bin/sh\n#SBATCH -c 2\n#SBATCH hetjob\n#SBATCH -p gpu_p5\ntrue\n");
    for line in [
        "submit -p gpu_p5 --gpus 2 --exclusive --mem 1G -- true",
        "submit -p gpu_p5,both --time 1h --time-min 5 --mem-per-cpu 1G -- true",
        "sweep -p gpu_p5 --gpus 1,2 --mem-per-gpu 1G --param n=1,2 'echo {n}'",
        "submit --script range.sh",
        "submit --script whole.sh",
        "submit --script parts.sh",
    ] {
        let ran = lab.run_line(&format!("{line} --until-empty")).exits(0);
        assert!(
            !ran.stderr.contains("differs") && !ran.stderr.contains("read back"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_profile_asks_with_gpus_where_the_site_refuses_gres() {
    let lab = Lab::own(NO_ACCOUNTING);
    set_filter(
        &lab,
        r#"if job.tres_per_node then slurm.log_user("Use --gpus."); return slurm.ERROR end"#,
    );
    lab.run_line("sweep -p gpu_p5 true").exits(2).says("Use --gpus.");
    lab.home.write(".config/slurmtop/sites/lab.toml", "clusters = ['lab']\ngpu_option = 'gpus'");
    let count = format!("echo {GPU_COUNT} >> gpus");
    lab.run(&["sweep", "-p", "gpu_p5", "--gpus", "2", "--until-empty", &count]).exits(0);
    lab.home.write("job.sh", format!("#!/bin/sh\n{count}\n"));
    lab.launch("submit --script job.sh -p gpu_p5 --gpus 3 --gpu-type a100 --until-empty", 0);
    assert_eq!(lab.lines("gpus"), ["2", "2", "3"]);
    let mut command = lab.slurmtop(&["shell", "-p", "gpu_p5", "--gpus", "4"]);
    let mut shell = Terminal::open(command.env("SHELL", "/bin/sh"));
    shell.wait_for("$");
    shell.press(&format!("echo gpus={GPU_COUNT}\r"));
    shell.wait_for("gpus=4");
}

#[test]
#[ignore = "needs the lab"]
fn gpus_are_spread_evenly_whichever_option_asks_for_them() {
    let lab = Lab::shared();
    for way in ["gpus", "gpus-per-node"] {
        lab.home.write("site.toml", format!("gpu_option = '{way}'"));
        let count = format!("echo {GPU_COUNT} >> {way}");
        let options =
            "--site site.toml sweep -p gpu_p2 --gpus 4 --nodes 2 --own-ranks --until-empty";
        lab.run(&options.split(' ').chain([count.as_str()]).collect::<Vec<_>>()).exits(0);
        assert_eq!(lab.lines(way), ["2", "2"]);
    }
}
