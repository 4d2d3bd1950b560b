//! The options that `sbatch` has, from 20.11 to 26.05.

use std::sync::LazyLock;

use super::getopt::{Given, Syntax};

const IN_20_11: &str = "account/A= acctg-freq= array/a= batch= bb= bbf= begin/b= chdir/D= \
    cluster= cluster-constraint= clusters/M= comment= constraint/C= contiguous core-spec/S= \
    cores-per-socket= cpu-freq= cpus-per-gpu= cpus-per-task/c= deadline= delay-boot= \
    dependency/d= distribution/m= error/e= exclude/x= exclusive? export= export-file= \
    extra-node-info/B= get-user-env? gid= gpu-bind= gpu-freq= gpus/G= gpus-per-node= \
    gpus-per-socket= gpus-per-task= gres= gres-flags= help/h hint= hold/H ignore-pbs input/i= \
    job-name/J= kill-on-invalid-dep= licenses/L= mail-type= mail-user= mcs-label= mem= mem-bind= \
    mem-per-cpu= mem-per-gpu= mincpus= network= nice? no-kill/k? no-requeue nodefile/F= \
    nodelist/w= nodes/N= ntasks/n= ntasks-per-core= ntasks-per-gpu= ntasks-per-node= \
    ntasks-per-socket= ntasks-per-tres= open-mode= output/o= overcommit/O oversubscribe/s \
    parsable partition/p= power= priority= profile= propagate? qos/q= quiet/Q reboot requeue? \
    reservation= signal= sockets-per-node= spread-job switches= tasks-per-node= test-only \
    thread-spec= threads-per-core= time/t= time-min= tmp= uid= usage use-min-nodes verbose/v \
    version/V wait/W wait-all-nodes= wckey= wrap=";
const BY_22_05: &str = "container= context= prefer=";
const BY_24_05: &str =
    "autocomplete= container-id= extra= resv-ports? segment= stepmgr tres-bind= tres-per-task=";
const BY_26_05: &str = "consolidate-segments container-type= external mem-update= oom-kill-step? \
    resources= runtime= spread-segments";

/// What a component of a heterogeneous job takes over from the one before, of all that slurmtop
/// reads. Its size, partition and constraint start afresh.
const INHERITED: [&str; 10] = [
    "account",
    "exclude",
    "ignore-pbs",
    "no-requeue",
    "qos",
    "requeue",
    "reservation",
    "signal",
    "time",
    "time-min",
];

pub(super) static SBATCH: LazyLock<Syntax> =
    LazyLock::new(|| Syntax::new(&[IN_20_11, BY_22_05, BY_24_05, BY_26_05]));

/// Reads the words of directives or of a command line. An option with two names gets its usual one.
pub(super) fn read(words: &[String]) -> Vec<Given> {
    SBATCH.read(words).into_iter().map(with_usual_name).collect()
}

pub(super) fn with_usual_name(option: Given) -> Given {
    match option.name.as_str() {
        "cluster" => Given { name: "clusters".into(), ..option },
        "tasks-per-node" => Given { name: "ntasks-per-node".into(), ..option },
        _ => option,
    }
}

/// Lists the full names of the options of every release. A site's plug-ins may add others.
pub fn option_names() -> impl Iterator<Item = &'static str> {
    SBATCH.names()
}

pub(super) fn is_inherited(option: &Given) -> bool {
    INHERITED.contains(&option.name.as_str())
}
