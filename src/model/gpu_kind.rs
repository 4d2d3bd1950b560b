//! Which GPUs Slurm can measure, by the name that a site gives their type. It reads zero for a slice of a
//! card (MIG), a virtual card and one from before Maxwell, however busy they are.

use super::job::Job;

/// Models from Pascal on, and the families of the cards for desktops.
const MODELS: &str = "p4 p40 p100 v100 v100s t4 a2 a10 a10g a16 a30 a40 a100 a800 a2000 a4000 \
    a4500 a5000 a5500 a6000 l4 l20 l40 l40s h20 h100 h200 h800 gh200 b100 b200 b300 gb200 gb300 \
    1080 1080ti 2080 2080ti 3080 3090 4090 5090";

fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(|c: char| !c.is_ascii_alphanumeric()).map(str::to_ascii_lowercase)
}

/// Whether a name tells of a part of a card, as `a100_3g.20gb`, `a100-mig` and `grid_a100-10c` do.
fn is_a_part(name: &str) -> bool {
    words(name).any(|word| {
        let is_profile = matches!(word.as_bytes(), [b'1'..=b'7', b'g', ..]);
        is_profile || ["mig", "grid", "vgpu", "slice"].iter().any(|part| word.contains(part))
    })
}

/// Whether a type names a whole card that Slurm can measure.
pub fn is_measured(kind: &str) -> bool {
    let is_model =
        |word: String| word.starts_with("rtx") || MODELS.split(' ').any(|model| model == word);
    !is_a_part(kind) && words(kind).any(is_model)
}

/// Whether anything that the job asked for tells of a part of a card.
pub fn may_be_sliced(job: &Job) -> bool {
    let constraint = job.detail.as_ref().and_then(|detail| detail.constraint.as_deref());
    let names = [job.resources.gpu_type.as_deref(), Some(&job.partition), constraint];
    names.into_iter().flatten().any(is_a_part)
}

/// Whether the job's GPUs are certainly whole cards that Slurm can measure.
pub fn is_known_to_be_measured(job: &Job) -> bool {
    job.resources.gpu_type.as_deref().is_some_and(is_measured) && !may_be_sliced(job)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_card_of_a_known_model_is_measured() {
        for kind in ["a100", "NVIDIA_A100-SXM4-80GB", "tesla_v100-32g", "rtx_6000", "rtx3090"] {
            assert!(is_measured(kind), "{kind}");
        }
        let parts = ["1g.10gb", "a100_3g.20gb", "h100_1g10gb", "a100-mig", "grid_a100-10c"];
        for kind in parts.into_iter().chain(["k80", "tesla", "mi250", "small", ""]) {
            assert!(!is_measured(kind), "{kind}");
        }
    }
}
