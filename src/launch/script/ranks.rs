//! Writes the words that tell a task, or a starter of ranks, its place in the job.

use crate::launch::bash::quote;
use crate::launch::starter::{Starter, StarterCall};
use crate::plan::layout::TaskLayout;
use crate::plan::settings::LaunchSettings;

const OWN_RANKS: &str = "export NODE_RANK=$SLURM_NODEID PET_NODE_RANK=$SLURM_NODEID";
const RANKS: &str = "export RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID WORLD_SIZE=$SLURM_NTASKS";
/// A bound task numbers its own GPUs from 0, and programs take `LOCAL_RANK` for a GPU's number.
const BOUND_RANKS: &str = "export RANK=$SLURM_PROCID LOCAL_RANK=0 WORLD_SIZE=$SLURM_NTASKS";
pub const NO_RANKS: &str = "unset RANK LOCAL_RANK WORLD_SIZE";

/// Writes the commands that set a task's variables.
pub fn variables(settings: &LaunchSettings, layout: TaskLayout, own_ranks: bool) -> String {
    let binds = settings.bind_gpus && layout.gpus_per_node > 0 && layout.tasks_per_node > 1;
    let ranks = if own_ranks {
        OWN_RANKS
    } else if settings.no_ranks {
        NO_RANKS
    } else if binds {
        BOUND_RANKS
    } else {
        RANKS
    };
    if binds { format!("{ranks}; {}", binding(layout)) } else { ranks.to_owned() }
}

/// Narrows the list of visible GPUs to the task's share. AMD's runtime applies CUDA's list on top
/// of its own, so only the first that is set is narrowed. Slurm's `--gpu-bind` would also hide the
/// other devices where it confines jobs, and NCCL needs those.
fn binding(layout: TaskLayout) -> String {
    let TaskLayout { gpus_per_node: gpus, tasks_per_node: tasks, .. } = layout;
    let share = (gpus / tasks).max(1);
    format!(
        "first=$((SLURM_LOCALID * {gpus} / {tasks} + 1)); \
         for list in CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES ZE_AFFINITY_MASK; do \
         [[ -n ${{!list}} ]] && export \"$list=$(cut -d, -f$first-$((first + {share} - 1)) <<<\"${{!list}}\")\" && break; \
         done"
    )
}

/// Writes the words that go before a starter which reads its place from options alone. They put
/// those options before the user's own, which therefore win.
pub fn starter_prefix(call: &StarterCall, layout: TaskLayout) -> Option<String> {
    let (preparation, options) = match call.starter {
        _ if call.is_nested => return None,
        Starter::Accelerate => accelerate(call, layout),
        Starter::DeepSpeed => deepspeed(call, layout),
        Starter::Srun | Starter::Mpi | Starter::Torchrun => return None,
    };
    let length = call.name.len();
    let rest = length + 1;
    let text = format!("{preparation}exec \"${{@:1:{length}}}\" {options} \"${{@:{rest}}}\"");
    Some(format!("bash -c {} starter ", quote(text)))
}

/// Returns the commands to run before `accelerate launch`, and its options.
fn accelerate(call: &StarterCall, layout: TaskLayout) -> (String, String) {
    let mut options = "--main_process_port $MASTER_PORT".to_owned();
    if layout.nodes == 1 {
        // It refuses --multi_gpu with a count of one.
        if layout.gpus_per_node > 1 && !call.has_option(&["gpu_ids"]) {
            options += " --num_processes $WORLD_SIZE";
        }
        return (String::new(), options);
    }
    // With DeepSpeed, it would otherwise log in to the other nodes.
    options += " --main_process_ip $MASTER_ADDR --num_machines $NNODES --machine_rank $NODE_RANK \
                --num_processes $WORLD_SIZE --deepspeed_multinode_launcher standard";
    // Where it sees a single GPU, it starts the program without giving it any rank.
    let ranks = if layout.gpus_per_node > 1 { "" } else { "export RANK=$NODE_RANK LOCAL_RANK=0; " };
    (ranks.to_owned(), options)
}

/// Returns the commands to run before `deepspeed`, and its options.
fn deepspeed(call: &StarterCall, layout: TaskLayout) -> (String, String) {
    let mut options = "--master_port $MASTER_PORT".to_owned();
    if layout.nodes == 1 {
        return (String::new(), options);
    }
    options += " --master_addr $MASTER_ADDR --no_ssh --node_rank $NODE_RANK";
    if call.has_option(&["hostfile", "H"]) {
        return (String::new(), options);
    }
    // It counts the nodes in a file of hosts, which must be a plain file. Their names are not used.
    options += " --hostfile /dev/fd/9";
    let mut slots = "$NPROC_PER_NODE";
    let chooses = ["include", "i", "exclude", "e", "num_gpus", "num_accelerators", "num_nodes"];
    if layout.gpus_per_node > 0 && !call.has_option(&chooses) {
        // It would take the node's first GPUs, whichever the job has.
        slots = "64";
        options += " --include \"$(seq -s @ -f \"node%g:${CUDA_VISIBLE_DEVICES:-$(seq -s , 0 $((NPROC_PER_NODE - 1)))}\" $NNODES)\"";
    }
    let hosts = format!(
        "hosts=$(mktemp) && seq -f \"node%g slots={slots}\" $NNODES >\"$hosts\" && exec 9<\"$hosts\" && rm \"$hosts\" && "
    );
    (hosts, options)
}
