//! Tells some tasks of the user's own array, which go in again, how large the whole was. A program may
//! choose its share of the data by that, and Slurm would give it the count of the new array.

use crate::plan::Spec;
use crate::plan::batch::Batch;
use crate::plan::script_text::ScriptText;
use crate::scheduler::slurm::directives::submit_line::with_last_directives;

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

pub fn is_part(spec: &Spec, batch: &Batch) -> bool {
    spec.point_set().zip(batch.task_set()).is_some_and(|(all, some)| some.count() < all.count())
}

pub fn is_shell_script(text: &ScriptText) -> bool {
    let text = text.to_text();
    let mut words = text.lines().next().unwrap_or_default().split(['/', ' ', '\t']);
    words.any(|word| SHELLS.contains(&word))
}

/// Sets the variables before the script's first command.
pub fn restored(text: ScriptText, spec: &Spec, batch: &Batch) -> ScriptText {
    if !is_part(spec, batch) || !is_shell_script(&text) {
        return text;
    }
    let tasks: Vec<u32> = spec.point_set().iter().flat_map(|all| all.iter()).collect();
    let [first, second, ..] = tasks[..] else { return text };
    let is_even = tasks.windows(2).all(|pair| pair[1] - pair[0] == second - first);
    let values = [
        ("COUNT", tasks.len() as u32),
        ("MIN", first),
        ("MAX", tasks[tasks.len() - 1]),
        ("STEP", if is_even { second - first } else { 1 }),
    ];
    let values = values.map(|(name, value)| format!("SLURM_ARRAY_TASK_{name}={value}"));
    let line = format!("export {} # Those of the whole array.\n", values.join(" "));
    with_last_directives(text.as_bytes(), &line).into()
}
