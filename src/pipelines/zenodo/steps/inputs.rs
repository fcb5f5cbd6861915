//! The days given to `run zenodo` or `submit zenodo`.

use std::ffi::OsString;

use anyhow::Result;
use chrono::{Datelike, NaiveDate, TimeDelta};
use serde_json::json;
use stepwell::Intake;

use super::day::item_for;
use crate::pipelines::zenodo::machines::DAY_MACHINE;

/// Zenodo opened then, and every other InvenioRDM later.
const YEAR_FIRST: i32 = 2013;

pub(crate) fn date(text: &str, today: NaiveDate) -> Result<NaiveDate, String> {
    let text = text.trim().to_lowercase();
    let written = ["%Y-%m-%d", "%Y%m%d"]
        .iter()
        .flat_map(|format| NaiveDate::parse_from_str(&text.replace(['/', '.'], "-"), format));
    let named = [("today", today), ("yesterday", today - TimeDelta::days(1))]
        .into_iter()
        .filter(|(name, _)| *name == text);
    match named.map(|(_, date)| date).chain(written).find(|date| date.year() >= 1000) {
        Some(date) if date > today => Err(format!("{date} has not begun yet in UTC")),
        Some(date) if date.year() < YEAR_FIRST => {
            Err(format!("{date} is before Zenodo opened, in {YEAR_FIRST}"))
        }
        Some(date) => Ok(date),
        None => Err(format!("{text:.40?} is not a day; write the year first, as in 2026-03-01")),
    }
}

fn range(text: &str, today: NaiveDate) -> Result<(NaiveDate, NaiveDate), String> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let hinted = |problem| format!("{problem}. A range is written 2026-01-01..2026-03-31");
    let first = date(first, today).map_err(hinted)?;
    let last = date(last.trim_start_matches(['.', '=']), today).map_err(hinted)?;
    if first > last {
        Err(format!("{first}..{last} ends before it begins"))
    } else {
        Ok((first, last))
    }
}

pub(crate) async fn read(inputs: Vec<OsString>, intake: Intake) -> Result<()> {
    let today = intake.store().now().await?.date_naive();
    for input in inputs {
        let Ok((first, last)) =
            range(&input.to_string_lossy(), today).map_err(|problem| intake.problem(problem))
        else {
            continue;
        };
        for date in first.iter_days().take_while(|date| *date <= last) {
            let known = intake.store().item(DAY_MACHINE, &date.to_string()).await?;
            let mut item = item_for(
                date,
                known.as_ref(),
                if date < last { json!({ "backfill": true }) } else { json!({}) },
            )?;
            // Tonight's run should not have to wait for a year's backfill.
            item.priority = (first < last).then_some(-1);
            intake.add(item).await?;
        }
        if last == today {
            intake.note(format!(
                "{today} is not over; the schedule, or this command, will harvest it again"
            ));
        }
    }
    Ok(())
}
