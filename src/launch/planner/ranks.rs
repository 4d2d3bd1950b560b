//! Checks a job's tasks against what its program will make of their ranks and GPUs.

use crate::launch::starter::{self, Starter, StarterCall};
use crate::model::error::{BadRequest, bad_request};
use crate::plan::Spec;
use crate::plan::layout::TaskLayout;
use crate::plan::settings::LaunchSettings;

/// Refuses a binding that cannot be made, and lists what may mislead the program.
pub fn check(spec: &Spec, settings: &LaunchSettings) -> Result<Vec<String>, BadRequest> {
    let Some(layout) = spec.layout else { return Ok(Vec::new()) };
    let calls = starter::calls(&spec.command);
    let spans_nodes = calls.iter().any(|call| call.starter.spans_nodes());
    if settings.bind_gpus {
        check_binding(layout, spans_nodes)?;
    }
    let mut warnings = Vec::new();
    if !spec.own_ranks && !spans_nodes {
        warnings.extend(rank_warning(spec, settings, layout));
    }
    for call in &calls {
        warnings.extend(starter_warning(call, settings, layout));
    }
    Ok(warnings.into_iter().map(str::to_owned).collect())
}

fn check_binding(layout: TaskLayout, spans_nodes: bool) -> Result<(), BadRequest> {
    let TaskLayout { gpus_per_node: gpus, tasks_per_node: tasks, .. } = layout;
    let problem = if gpus == 0 {
        return Ok(());
    } else if spans_nodes {
        bad_request!(
            "--bind-gpus cannot bind the tasks that the command's own srun or mpirun starts"
        )
    } else if !gpus.is_multiple_of(tasks) && !tasks.is_multiple_of(gpus) {
        bad_request!("--bind-gpus cannot share {gpus} GPUs evenly among {tasks} tasks")
    } else {
        return Ok(());
    };
    Err(problem.of_option("bind-gpus"))
}

fn rank_warning(
    spec: &Spec,
    settings: &LaunchSettings,
    layout: TaskLayout,
) -> Option<&'static str> {
    let has_several_gpus = layout.gpus_per_node > layout.tasks_per_node;
    if has_several_gpus && layout.tasks_per_node > 1 && !settings.bind_gpus {
        return Some(
            "each task sees all of its node's GPUs, and LOCAL_RANK counts tasks, so tasks that \
             choose GPUs by it leave some idle or share them; --bind-gpus gives each task its own",
        );
    }
    if has_several_gpus && layout.nodes * layout.tasks_per_node == 1 && !settings.no_ranks {
        return Some(
            "the job's one task has several GPUs, and LOCAL_RANK=0 and WORLD_SIZE=1, with which \
             Hugging Face's Trainer and Accelerate use only the first; --no-ranks leaves those \
             out, and --gpus-per-task 1 starts a task for each GPU",
        );
    }
    if layout.nodes > 1 && ["bash", "interactive"].contains(&spec.name.as_str()) {
        return Some(
            "Lightning ignores Slurm's ranks in a job named bash or interactive; --name gives it \
             another name",
        );
    }
    None
}

fn starter_warning(
    call: &StarterCall,
    settings: &LaunchSettings,
    layout: TaskLayout,
) -> Option<&'static str> {
    let has_image = settings.image.is_some();
    match call.starter {
        Starter::Srun if has_image && call.task_program().is_none() => Some(
            "the program of the command's srun cannot be told, so srun itself runs in the image; \
             write its options as --name=value",
        ),
        Starter::Mpi if has_image && layout.nodes > 1 => Some(
            "mpirun runs in the image, from where it may not reach the other nodes; without it, \
             each task runs in the image",
        ),
        Starter::Srun | Starter::Mpi => None,
        _ if layout.tasks_per_node > 1 => Some(
            "the command starts its own ranks, and several copies of it will run on each node; \
             without --gpus-per-task and --tasks-per-node there is one",
        ),
        Starter::Accelerate | Starter::DeepSpeed if call.is_nested && layout.nodes > 1 => Some(
            "inside another shell's text, accelerate and deepspeed are not told of the other \
             nodes; pass them $NNODES, $NODE_RANK, $MASTER_ADDR and $MASTER_PORT",
        ),
        _ => None,
    }
}
