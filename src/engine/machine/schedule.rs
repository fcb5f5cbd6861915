//! A `[[schedule]]`: when it fires, what it does about missed ticks, and the items that it makes.

use std::collections::VecDeque;
use std::{
    collections::HashMap,
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use chrono::{DateTime, DurationRound, NaiveDate, NaiveTime, TimeDelta, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Tick, crontab::Crontab, file::ScheduleFile};
use crate::engine::mistake::{Mistake, Source, nearest};

const PLACEHOLDERS: [(&str, &str); 8] = [
    ("{date}", "%Y-%m-%d"),
    ("{time}", "%H:%M"),
    ("{year}", "%Y"),
    ("{month}", "%m"),
    ("{day}", "%d"),
    ("{hour}", "%H"),
    ("{minute}", "%M"),
    ("{week}", "%G-W%V"),
];
/// A tick that is dealt with later than this was missed.
const ON_TIME: TimeDelta = TimeDelta::seconds(60);
const TICKS_AT_ONCE: usize = 1000;

/// What to do about ticks that passed while no worker ran.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Missed {
    /// Run the last of them.
    #[default]
    Latest,
    /// Run each, oldest first.
    All,
    /// Run none.
    Skip,
}

/// Submits an item at each tick of a cron line.
#[derive(Debug)]
#[non_exhaustive]
pub struct Schedule {
    /// Empty if it has none.
    pub name: String,
    /// The crontab(5) line.
    pub cron: String,
    /// The zone that the line is read in.
    pub timezone: Tz,
    /// What to do about missed ticks.
    pub missed: Missed,
    /// Whether a run may start while an earlier one is under way.
    pub overlap: bool,
    /// A URL to call after each run that succeeds.
    pub ping: Option<String>,
    pub(crate) ping_span: Range<usize>,
    key: String,
    env: Map<String, Value>,
    crontab: Crontab,
}

/// How many of a schedule's runs and misses are shown.
pub(crate) const RECENT_RUNS: usize = 14;

/// What is due between two moments.
#[derive(Debug)]
pub(crate) struct Due {
    pub fire: Vec<Tick>,
    /// The latest of those that are dropped.
    pub dropped: Vec<Tick>,
    /// Ticks that are dropped, or fire late.
    pub missed: i64,
    /// The last tick that this deals with.
    pub until: DateTime<Utc>,
}

impl Schedule {
    /// The ticks later than `time`.
    pub fn ticks_after(&self, time: DateTime<Utc>) -> impl Iterator<Item = Tick> {
        std::iter::successors(self.crontab.after(time), |tick| self.crontab.after(tick.at.to_utc()))
    }

    /// The ticks of these days, as its own zone counts them.
    pub(crate) fn ticks_on(&self, days: RangeInclusive<NaiveDate>) -> impl Iterator<Item = Tick> {
        let (first, last) = days.into_inner();
        // No zone is a day from UTC.
        let eve = first.pred_opt().unwrap_or(first).and_time(NaiveTime::MIN).and_utc();
        self.ticks_after(eve)
            .skip_while(move |tick| tick.nominal.date() < first)
            .take_while(move |tick| tick.nominal.date() <= last)
    }

    /// A tick in the minute of `time`, whatever the line says.
    pub(crate) fn tick_at(&self, time: DateTime<Utc>) -> Tick {
        let minute = time.duration_trunc(TimeDelta::minutes(1)).unwrap_or(time);
        let at = minute.with_timezone(&self.timezone);
        Tick { at, nominal: at.naive_local(), is_repeat: false }
    }

    /// The key of a tick's item.
    pub fn key_at(&self, tick: &Tick) -> String {
        let offset = tick.at.format("%:z").to_string().replace("+00:00", "Z");
        let key = self.key.replace("{tick}", &format!("{{date}}T{{time}}{offset}"));
        let key = key.replace(
            "{utc_yesterday}",
            &(tick.at.to_utc() - TimeDelta::days(1)).date_naive().to_string(),
        );
        let key = PLACEHOLDERS.iter().fold(key, |key, (name, format)| {
            key.replace(name, &tick.nominal.format(format).to_string())
        });
        if tick.is_repeat && !self.key.contains("{tick}") { key + &offset } else { key }
    }

    pub(crate) fn env_at(&self, tick: &Tick) -> Map<String, Value> {
        let mut env = self.env.clone();
        env.insert("scheduled_at".into(), tick.at.to_rfc3339().into());
        env.insert("scheduled_date".into(), tick.nominal.date().to_string().into());
        env
    }

    pub(crate) fn group_key(&self) -> Option<String> {
        (!self.overlap).then(|| format!("schedule:{}", self.name))
    }

    pub(crate) fn due(&self, fired_until: DateTime<Utc>, now: DateTime<Utc>) -> Option<Due> {
        let passed = self.ticks_after(fired_until).take_while(|tick| tick.at <= now);
        let mut dropped = VecDeque::new();
        let (mut fire, count) = match self.missed {
            Missed::All => {
                let ticks: Vec<Tick> = passed.take(TICKS_AT_ONCE).collect();
                let count = ticks.len();
                (ticks, count)
            }
            Missed::Latest | Missed::Skip => {
                let mut count = 0;
                for tick in passed {
                    count += 1;
                    dropped.push_back(tick);
                    dropped.drain(..dropped.len().saturating_sub(RECENT_RUNS + 1));
                }
                (vec![dropped.pop_back()?], count)
            }
        };
        let until = fire.last()?.at.to_utc();
        let gap = self.crontab.after(until).map_or(TimeDelta::MAX, |next| next.at.to_utc() - until);
        let is_on_time = now - until <= ON_TIME.min(gap / 2);
        if self.missed == Missed::Skip && !is_on_time {
            dropped.extend(fire.pop());
        }
        Some(Due {
            fire,
            dropped: dropped.into(),
            missed: count as i64 - i64::from(is_on_time),
            until,
        })
    }

    /// Some ticks and their keys: an hour, a day, a week, months and years apart.
    fn samples(&self) -> impl Iterator<Item = (String, DateTime<Tz>)> {
        let hours = [0, 1, 24, 7 * 24, 31 * 24, 59 * 24, 365 * 24, 730 * 24];
        let starts = hours
            .map(|hours| DateTime::UNIX_EPOCH + TimeDelta::days(20_089) + TimeDelta::hours(hours));
        starts
            .into_iter()
            .flat_map(|start| self.ticks_after(start).take(8))
            .map(|tick| (self.key_at(&tick), tick.at))
    }
}

/// A key that two moments would share.
fn key_clash(mut samples: impl Iterator<Item = (String, DateTime<Tz>)>) -> Option<String> {
    let mut moments = HashMap::new();
    samples.find(|(key, at)| moments.entry(key.clone()).or_insert(*at) != at).map(|(key, _)| key)
}

pub(super) fn checked(
    files: &[ScheduleFile],
    source: &Source,
    mistakes: &mut Vec<Mistake>,
) -> Vec<Arc<Schedule>> {
    let mut schedules: Vec<Arc<Schedule>> = Vec::new();
    for file in files {
        let schedule = match read(file) {
            Ok(schedule) => schedule,
            Err((span, cause, help)) => {
                mistakes.push(source.mistake(span, &cause, Some(&help)));
                continue;
            }
        };
        let clashes = |other: &Arc<Schedule>| {
            (other.key == schedule.key && other.env != schedule.env)
                || key_clash(other.samples().chain(schedule.samples())).is_some()
                || (&other.name, &other.cron, other.timezone)
                    == (&schedule.name, &schedule.cron, schedule.timezone)
        };
        if schedules.iter().any(clashes) {
            let help = "give each a `name`, and a `key` that differs if you set one";
            mistakes.push(source.mistake(
                file.cron.span(),
                "two schedules could make the same item",
                Some(help),
            ));
        }
        schedules.push(Arc::new(schedule));
    }
    schedules
}

fn read(file: &ScheduleFile) -> Result<Schedule, (Range<usize>, String, String)> {
    let timezone = match &file.timezone {
        None => Tz::UTC,
        Some(name) => zone(name.get_ref())
            .map_err(|help| (name.span(), format!("there is no time zone `{name}`"), help))?,
    };
    let help =
        "write minute, hour, day, month and weekday, as in \"30 2 * * *\" for 02:30 each night";
    let crontab = Crontab::parse(file.cron.get_ref(), timezone)
        .map_err(|cause| (file.cron.span(), cause, help.into()))?;
    let name = file.name.as_ref().map(|name| name.get_ref().clone()).unwrap_or_default();
    let key_default = if name.is_empty() { "{tick}".into() } else { format!("{name}-{{tick}}") };
    let schedule = Schedule {
        cron: file.cron.get_ref().clone(),
        missed: file.missed,
        overlap: file.overlap,
        ping: file.ping.as_ref().map(|url| url.get_ref().clone()),
        ping_span: file.ping.as_ref().map(|url| url.span()).unwrap_or_default(),
        key: file.key.as_ref().map_or(key_default, |key| key.get_ref().clone()),
        env: file.env.iter().map(|(key, value)| (key.clone(), json_of(value))).collect(),
        name,
        timezone,
        crontab,
    };
    let span = file.key.as_ref().or(file.name.as_ref()).unwrap_or(&file.cron).span();
    let names: Vec<&str> =
        PLACEHOLDERS.iter().map(|(name, _)| *name).chain(["{tick}", "{utc_yesterday}"]).collect();
    let rest = names.iter().fold(schedule.key.clone(), |key, name| key.replace(name, ""));
    if rest.contains(['{', '}', '%']) || schedule.key.len() + schedule.name.len() > 400 {
        return Err((
            span,
            "this cannot make a key".into(),
            format!("write a short text with any of: {}", names.join(", ")),
        ));
    }
    match key_clash(schedule.samples()) {
        Some(key) => Err((
            span,
            format!("two ticks would both get the key `{key}`"),
            "give it both {date} and {time}, or {tick}".into(),
        )),
        None => Ok(schedule),
    }
}

/// The time zone of that name, in any letter case, or else a suggestion.
pub fn zone(name: &str) -> Result<Tz, String> {
    let wanted = name.trim().replace(' ', "_");
    let names = || TZ_VARIANTS.iter().map(|zone| zone.name());
    let found = TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(&wanted));
    found.ok_or_else(|| {
        let city = |name: &str| name.rsplit('/').next().map(str::to_lowercase);
        match names().find(|name| city(name) == city(&wanted)).or_else(|| nearest(&wanted, names()))
        {
            Some(near) if near.contains('/') => format!("did you mean `{near}`?"),
            _ => "name an area and a city, as in \"Europe/Amsterdam\"".into(),
        }
    })
}

/// JSON has no dates, so TOML's become text.
pub(crate) fn json_of(value: &toml::Value) -> Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(values) => values.iter().map(json_of).collect(),
        toml::Value::Table(table) => {
            table.iter().map(|(key, value)| (key.clone(), json_of(value))).collect()
        }
        plain => serde_json::to_value(plain).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::machine::Machine;

    fn schedule(keys: &str) -> Result<Arc<Schedule>, String> {
        let text =
            format!("name = 'm'\nstep = [{{ name = 'a', action = 'noop' }}]\n[[schedule]]\n{keys}");
        Machine::parse("m.toml", &text)
            .map(|machine| machine.schedules[0].clone())
            .map_err(|mistake| mistake.to_string())
    }

    #[test]
    fn each_policy_deals_with_three_missed_nights_in_its_own_way() {
        let due = |missed: &str, now: &str| {
            let schedule = schedule(&format!(
                "cron = '0 2 * * *'\nkey = '{{day}}.{{month}}.{{year}}'\nmissed = '{missed}'"
            ))
            .unwrap();
            let due =
                schedule.due("2027-01-01T02:00:00Z".parse().unwrap(), now.parse().unwrap())?;
            Some((
                due.fire
                    .iter()
                    .map(|tick| schedule.key_at(tick)[..2].to_owned())
                    .collect::<Vec<_>>()
                    .join(" "),
                due.missed,
            ))
        };
        assert_eq!(due("all", "2027-01-04T09:00:00Z"), Some(("02 03 04".into(), 3)));
        assert_eq!(due("latest", "2027-01-04T09:00:00Z"), Some(("04".into(), 3)));
        assert_eq!(due("skip", "2027-01-04T09:00:00Z"), Some(("".into(), 3)));
        assert_eq!(due("skip", "2027-01-02T02:00:01Z"), Some(("02".into(), 0)));
        assert_eq!(due("all", "2027-01-02T01:59:59Z"), None);
    }

    #[test]
    fn the_repeated_hour_gets_keys_of_its_own() {
        let schedule =
            schedule("cron = '0 * * * *'\ntimezone = 'europe/amsterdam'\nkey = '{date}_{hour}'")
                .unwrap();
        let ticks = schedule.ticks_after("2027-10-30T23:30:00Z".parse().unwrap()).take(3);
        let keys: Vec<_> = ticks.map(|tick| schedule.key_at(&tick)).collect();
        assert_eq!(keys, ["2027-10-31_02", "2027-10-31_02+01:00", "2027-10-31_03"]);
    }

    #[test]
    fn mistakes_have_a_line_and_a_suggestion() {
        for (keys, line, advice) in [
            ("cron = '0 25 * * *'", 4, "`25` cannot be the hour"),
            ("cron = '@daily'\ntimezone = 'Amsterdam'", 5, "did you mean `Europe/Amsterdam`?"),
            ("cron = '@daily'\nmissed = 'lastest'", 5, "did you mean `latest`?"),
            ("cron = '@hourly'\nkey = 'run-{date}'", 5, "both get the key"),
            ("cron = '* * * * *'\nkey = '{year}-{time}'", 5, "both get the key"),
            (
                "cron = '@daily'\nkey = '{date}'\n[[schedule]]\ncron = '0 9 * * *'\nkey = '{date}'",
                7,
                "the same item",
            ),
            ("cron = '@daily'\nkey = '%Y-%m-%d'", 5, "{date}"),
        ] {
            let message = schedule(keys).unwrap_err();
            assert!(
                message.contains(&format!("m.toml:{line}")) && message.contains(advice),
                "{message}"
            );
        }
    }
}
