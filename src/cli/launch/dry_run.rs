//! Prints what a launch would submit.

use std::path::Path;

use anyhow::Result;

use crate::cli::context::Context;
use crate::launch::bash::quote;
use crate::launch::script::Script;
use crate::output::json::runs::Launch;
use crate::output::runs as words;
use crate::output::{Abilities, graph, json, print};
use crate::plan::Work;
use crate::submit::Prepared;
use crate::text::printable;

/// Prints the plan, its cost and its scripts. `run` is the one that a retry belongs to.
pub fn print_plan(context: &Context, prepared: &Prepared, run: Option<&str>) -> Result<()> {
    let scripts = prepared.batches.iter().map(|batch| prepared.script(batch, &context.session));
    if context.json {
        let mut launch = Launch::new(run, prepared, &[]);
        launch.scripts = scripts.map(|script| script.text.to_text().into_owned()).collect();
        return Ok(json::print(&launch)?);
    }
    if prepared.plan.work == Work::Sweep {
        print(&layout_lines(prepared))?;
    }
    if let Some(graph) = graph::of_plan(&prepared.plan) {
        print(&(graph.render(Abilities::detect()) + "\n"))?;
    }
    let table = words::plan(prepared).render(Abilities::detect());
    print(&format!("{table}{}. Nothing was submitted.\n", words::cost(prepared)))?;
    for script in scripts {
        print(&listing(&script, &prepared.folders.own))?;
    }
    Ok(())
}

/// Writes a line for each stretch of batches that share a layout.
fn layout_lines(prepared: &Prepared) -> String {
    let specs = &prepared.plan.specs;
    let alike = prepared
        .batches
        .chunk_by(|left, right| specs[left.spec].layout == specs[right.spec].layout);
    let lines =
        alike.filter_map(|batches| words::layout_line(batches[0].spec, &specs[batches[0].spec]));
    lines.map(|line| line + "\n").collect()
}

fn listing(script: &Script, folder: &Path) -> String {
    let mut title = format!("{}/{}_*.slurm", folder.display(), script.file_stem);
    // The user's own script is not changed, so its options stand beside it.
    if script.log.is_none() {
        title +=
            &format!(", with {}", script.options.iter().map(quote).collect::<Vec<_>>().join(" "));
    }
    let mut text = format!("\n==> {}\n", printable(&title));
    for line in script.text.to_text().lines() {
        text += &format!("{}\n", printable(&line.replace('\t', "    ")));
    }
    text
}
