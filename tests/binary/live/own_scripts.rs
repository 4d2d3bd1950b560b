//! The user's own batch scripts: their bytes, and their directives as `sbatch` reads them.

use std::fs;

use super::lab::Lab;
use crate::support::texts;

#[test]
#[ignore = "needs the lab"]
fn a_script_that_is_not_utf8_reaches_the_node_unchanged_in_a_launch_a_retry_and_a_pipeline() {
    let lab = Lab::shared();
    let script = b"#!/bin/sh\n#SBATCH -J caf\xe9\n# d\xe9j\xe0 vu\nprintf 'a\rb'\n\
        cat \"$0\" >>seen; printf %s \"$SLURM_JOB_NAME\" >name; [ -e gate ]\n";
    lab.home.write("latin.sh", script);
    let (run, _) = lab.launch("submit --script latin.sh --until-empty", 1);
    assert_eq!(fs::read(lab.home.path("name")).unwrap(), b"caf\xe9");
    lab.open_gate();
    lab.launch(&format!("retry {run} --until-empty"), 0);
    lab.home.write("one.toml", "[[node]]\nname = 'only'\nscript = 'latin.sh'");
    lab.launch("pipeline one.toml --until-empty", 0);
    assert_eq!(fs::read(lab.home.path("seen")).unwrap(), script.repeat(3));
}

#[test]
#[ignore = "needs the lab"]
fn a_script_that_cannot_run_is_refused_with_its_cause() {
    let lab = Lab::shared();
    let text = "#!/bin/sh\n#SBATCH -t 1\ntrue\n";
    let utf16 = |mark: &str| format!("{mark}{text}").encode_utf16().collect::<Vec<_>>().into_iter();
    for (bytes, cause) in [
        (format!("\u{feff}{text}").into_bytes(), "byte-order mark"),
        (text.replace('\n', "\r\n").into_bytes(), "CRLF"),
        (text.replace('\n', "\r").into_bytes(), "bare carriage return"),
        (utf16("\u{feff}").flat_map(u16::to_le_bytes).collect(), "UTF-16"),
        (utf16("").flat_map(u16::to_be_bytes).collect(), "UTF-16"),
        (format!("{text}\0").into_bytes(), "NUL"),
        (Vec::new(), "it is empty"),
        (text.replace("-t 1", "-HW").into_bytes(), "--wait would hide"),
    ] {
        lab.home.write("job.sh", bytes);
        lab.run_line("submit --script job.sh").exits(2).says(cause);
    }
    lab.run_line("submit --script nowhere.sh").exits(2).says("nowhere.sh does not exist");
    lab.run_line("submit --directive=--arr=1-4 -- true").exits(2).says("cannot set --array");
}

#[test]
#[ignore = "needs the lab"]
fn an_array_is_followed_however_the_script_asks_for_it() {
    let lab = Lab::shared();
    let cases = [
        ("#SBATCH --arr=1-2", "", 2),
        ("#SLURM -Oa1-2", "", 2),
        ("#SBATCH -a 7\ntrue\n#PBS -t 1-2", "", 2),
        ("#PBS -t 1-2", "--directive=--ignore-pbs", 1),
        ("#SBATCH --ignore-pbs\n#PBS -t 1-2", "", 1),
        ("#BSUB -W 5\n#PBS -t 1-2", "", 1),
    ];
    let mut runs = Vec::new();
    for (index, (lines, options, jobs)) in cases.into_iter().enumerate() {
        lab.home.write("job.sh", format!("#!/bin/sh\n{lines}\necho ran >>ran{index}\n"));
        let plain = lab.submit_script(
            "alice",
            format!("{} -H job.sh", options.replace("--directive=", "")).trim_start(),
        );
        assert_eq!(lab.admin(&["squeue", "-hrj", &plain]).lines().count(), jobs, "{lines}");
        runs.push(lab.launch(&format!("submit --script job.sh {options}"), 0).0);
    }
    for (index, (run, (lines, _, jobs))) in runs.iter().zip(cases).enumerate() {
        lab.run(&["--run", run, "--until-empty"]).exits(0);
        assert_eq!(texts(&lab.run_jobs(run), "state"), ["COMPLETED"].repeat(jobs), "{lines}");
        assert_eq!(lab.lines(&format!("ran{index}")).len(), jobs, "{lines}");
    }
}
