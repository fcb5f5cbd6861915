//! Fires a schedule by hand: for now, or for the ticks of days that have passed.

use std::{collections::HashSet, sync::Arc};

use anyhow::Result;
use chrono::NaiveDate;

use crate::engine::{
    intake::Receipt,
    machine::{Machine, Schedule},
    mistake::Mistake,
    store::{self, Effect, Filter, Store, audit},
    text::counted,
};

const TICKS_MAX: usize = 10_000;

pub(crate) struct Firing<'a> {
    /// Which of the machine's schedules, where it has several.
    pub name: Option<&'a str>,
    /// The first day, in the schedule's zone. Without it, there is one tick for now.
    pub from: Option<NaiveDate>,
    /// The last day. Without it, today.
    pub to: Option<NaiveDate>,
}

impl Firing<'_> {
    /// Lines that share a name are one schedule with several times.
    fn schedules(&self, machine: &Machine) -> Result<Vec<Arc<Schedule>>, Mistake> {
        let Some(first) = machine.schedules.first() else {
            return Err(Mistake::new(format!("`{}` has no [[schedule]]", machine.name)));
        };
        let names = || machine.schedules.iter().map(|schedule| schedule.name.as_str());
        let is_one = names().all(|name| name == first.name);
        let name = self.name.unwrap_or(if is_one { &first.name } else { "" });
        let named = machine.schedules.iter().filter(|schedule| schedule.name == name);
        let named: Vec<_> = named.cloned().collect();
        match self.name {
            _ if !named.is_empty() => Ok(named),
            Some(name) => {
                Err(Mistake::unknown("schedule", name, names().filter(|n| !n.is_empty())))
            }
            None => Err(Mistake::new(format!(
                "`{}` has several schedules; give the name of one: {}",
                machine.name,
                Vec::from_iter(names()).join(", ")
            ))),
        }
    }

    /// It moves no cursor, so no tick counts as missed, and no ping follows.
    pub async fn fire(&self, store: &Store, machine: &Machine, dry_run: bool) -> Result<Receipt> {
        let schedules = self.schedules(machine)?;
        let now = store.now().await?;
        let mut ticks = match (self.from, self.to) {
            (None, None) => {
                Vec::from_iter(schedules.first().map(|one| (one.clone(), one.tick_at(now))))
            }
            (None, Some(_)) => return Err(Mistake::new("a last day needs a first day").into()),
            (Some(from), to) => {
                let days = from..=to.unwrap_or(NaiveDate::MAX);
                let of_one = move |schedule: &Arc<Schedule>| {
                    let ticks = schedule.ticks_on(days.clone()).take_while(|tick| tick.at <= now);
                    Vec::from_iter(ticks.take(TICKS_MAX + 1).map(|tick| (schedule.clone(), tick)))
                };
                let all = move || Vec::from_iter(schedules.iter().flat_map(of_one));
                tokio::task::spawn_blocking(all).await?
            }
        };
        if ticks.is_empty() {
            return Err(Mistake::new("no tick of the schedule has passed on those days").into());
        }
        if ticks.len() > TICKS_MAX {
            let cause =
                format!("those days have more than {TICKS_MAX} ticks; fire fewer at a time");
            return Err(Mistake::new(cause).into());
        }
        ticks.sort_by_key(|(_, tick)| tick.at);

        // A key may stand for a whole day, and another time of day would start its item over.
        let keys = Vec::from_iter(ticks.iter().map(|(schedule, tick)| schedule.key_at(tick)));
        let known = HashSet::<_>::from_iter(store::keys_known(store, &machine.name, &keys).await?);
        ticks.retain(|(schedule, tick)| !known.contains(&schedule.key_at(tick)));

        let runs = Vec::from_iter(ticks.iter().map(|(schedule, tick)| (&**schedule, tick)));
        let mut transaction = store.begin().await?;
        let submitted = store::runs_submit(&mut transaction, &machine.name, &runs, true).await?;
        if !dry_run {
            let action = format!("fired {} of {}", counted(submitted.len(), "run"), machine.name);
            if !submitted.is_empty() {
                audit::record_for(&mut transaction, &Filter::machine(&machine.name), &action)
                    .await?;
            }
            transaction.commit().await?;
        }
        let count = |effect| submitted.iter().filter(|run| run.effect == effect).count() as u64;
        let reaches_ahead = self.to.is_some_and(|last| last > now.date_naive());
        Ok(Receipt {
            notes: Vec::from_iter(
                reaches_ahead.then(|| "ticks that are still to come were not fired".into()),
            ),
            new: count(Effect::New),
            restarted: count(Effect::Restarted),
            unchanged: count(Effect::Unchanged) + known.len() as u64,
            ids: submitted.iter().map(|run| run.id).collect(),
            ..Receipt::default()
        })
    }
}
