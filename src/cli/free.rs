//! `slurmtop free`

use anyhow::{Result, anyhow};

use super::context::Context;
use crate::insight::fit;
use crate::model::exit_status::ExitStatus;
use crate::output::json::{self, answers};
use crate::output::{Abilities, describe, note, print, tables};
use crate::query::store::Store;
use crate::request::resources::ResourceArgs;
use crate::text;
use crate::text::printable;

pub async fn run(context: &Context, resources: &ResourceArgs) -> Result<ExitStatus> {
    let request = resources.to_request()?;
    let (survey, unchecked) = context
        .source
        .answer(&mut Store::default(), |readings| {
            (fit::survey(&request, readings), readings.gaps())
        })
        .await;
    let survey = survey.map_err(|why| anyhow!("cannot tell where there is room: {why}"))?;
    text::unchecked(&unchecked).inspect(|message| note(message));
    if context.json {
        json::print(&answers::Free::new(&survey, &unchecked))?;
    } else {
        let gpus = describe::free_gpus(&survey.gpus)
            .map(|line| format!("{}\n\n", printable(&line)))
            .unwrap_or_default();
        print(&(gpus + &tables::fits(&survey).render(Abilities::detect())))?;
    }
    Ok(ExitStatus::Done)
}
