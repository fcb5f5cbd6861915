//! A crontab(5) line in a time zone.
//!
//! The `cron` crate finds the wall-clock times. What it does otherwise than crontab(5) is done
//! here: it counts Sunday as 1, wants both day fields to match, skips a time that daylight
//! saving removes, and yields a repeated one twice.

use chrono::{DateTime, MappedLocalTime, NaiveDateTime, Offset, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use cron::TimeUnitSpec;

const DAYS: [&str; 8] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const FIELDS: [&str; 5] = [
    "minute (0-59)",
    "hour (0-23)",
    "day of the month (1-31)",
    "month (1-12)",
    "day of the week (0-7)",
];
/// Longer than any change of the clocks.
const CHANGE_MAX: TimeDelta = TimeDelta::hours(3);

#[derive(Debug)]
pub(super) struct Crontab {
    /// Two where either day field may match.
    lines: Vec<cron::Schedule>,
    zone: Tz,
}

/// One moment at which a schedule fires.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Tick {
    /// When it fires.
    pub at: DateTime<Tz>,
    /// What the line asked for. The clock shows a later time if daylight saving removed this one.
    pub nominal: NaiveDateTime,
    /// The clock shows this time for the second time today.
    pub is_repeat: bool,
}

fn expanded(line: &str) -> &str {
    match line {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        other => other,
    }
}

/// The field as a list of names, which mean the same in every dialect.
fn weekdays(field: &str) -> Option<String> {
    let number = |day: &str| {
        day.parse().ok().or(DAYS.iter().position(|name| day.starts_with(name))).filter(|n| *n <= 7)
    };
    let mut names = Vec::new();
    for part in field.split(',') {
        let (range, step) = part.split_once('/').unwrap_or((part, "1"));
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (0, 7),
            Some((first, "sun")) => (number(first)?, 7),
            Some((first, last)) => (number(first)?, number(last)?),
            None => (number(range)?, if part == range { number(range)? } else { 7 }),
        };
        let days = DAYS.get(first..=last).filter(|days| !days.is_empty())?;
        names.extend(days.iter().step_by(step.parse().ok().filter(|step| *step > 0)?).copied());
    }
    Some(names.join(","))
}

impl Crontab {
    pub fn parse(line: &str, zone: Tz) -> Result<Self, String> {
        let line = line.trim().to_lowercase();
        let fields: Vec<&str> = expanded(&line).split_whitespace().collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(format!("a cron line has five fields, and this has {}", fields.len()));
        };
        let wrong = |index: usize| format!("`{}` cannot be the {}", fields[index], FIELDS[index]);
        let names = weekdays(weekday).filter(|_| !weekday.contains('#')).ok_or_else(|| wrong(4))?;
        let compiled =
            |fields: [&str; 5]| format!("0 {}", fields.join(" ")).parse::<cron::Schedule>().ok();
        for index in 0..4 {
            let mut alone = ["*"; 5];
            alone[index] = fields[index];
            compiled(alone).filter(|_| !fields[index].contains('?')).ok_or_else(|| wrong(index))?;
        }
        let days = match day.starts_with('*') || weekday.starts_with('*') {
            true => vec![(day, names.as_str())],
            false => vec![(day, "*"), ("*", names.as_str())],
        };
        let lines = days
            .into_iter()
            .filter_map(|(day, weekday)| compiled([minute, hour, day, month, weekday]))
            .collect();
        let crontab = Self { lines, zone };
        crontab.after(DateTime::UNIX_EPOCH).ok_or("this cron line never fires")?;
        Ok(crontab)
    }

    fn nominal_after(&self, time: NaiveDateTime) -> Option<NaiveDateTime> {
        self.lines
            .iter()
            .filter_map(|line| line.after(&time.and_utc()).next())
            .min()
            .map(|next| next.naive_utc())
    }

    /// A time that does not exist fires as the gap ends. One that comes twice fires the first
    /// time, and again only for a line that fires in every hour.
    fn ticks_of(&self, nominal: NaiveDateTime) -> impl Iterator<Item = Tick> {
        let is_hourly = self.lines.iter().all(|line| line.hours().is_all());
        let (first, second) = match self.zone.from_local_datetime(&nominal) {
            MappedLocalTime::Single(at) => (Some(at), None),
            MappedLocalTime::Ambiguous(first, second) => (Some(first), is_hourly.then_some(second)),
            MappedLocalTime::None => {
                let mut later = (1..=48 * 60).map(|minutes| nominal + TimeDelta::minutes(minutes));
                (later.find_map(|time| self.zone.from_local_datetime(&time).earliest()), None)
            }
        };
        [(first, false), (second, true)]
            .into_iter()
            .filter_map(move |(at, is_repeat)| Some(Tick { at: at?, nominal, is_repeat }))
    }

    pub fn after(&self, time: DateTime<Utc>) -> Option<Tick> {
        let offset = |time: DateTime<Utc>| time.with_timezone(&self.zone).offset().fix();
        // Around a change, the wall clock's order is not the order in time.
        let margin = if offset(time - CHANGE_MAX) == offset(time + CHANGE_MAX) {
            TimeDelta::zero()
        } else {
            CHANGE_MAX
        };
        let local = time.with_timezone(&self.zone).naive_local();
        let mut nominal = local - margin;
        let mut best = None::<Tick>;
        while best.is_none() || nominal < local + margin {
            let Some(next) = self.nominal_after(nominal) else { break };
            nominal = next;
            best =
                best.into_iter().chain(self.ticks_of(nominal).filter(|tick| tick.at > time)).min();
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate, Timelike};
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    const ZONES: [Tz; 4] = [
        Tz::Europe__Amsterdam,
        Tz::America__New_York,
        Tz::America__Santiago,
        Tz::Australia__Lord_Howe,
    ];

    fn year(line: &str, zone: Tz) -> Vec<Tick> {
        let crontab = Crontab::parse(line, zone).unwrap();
        let start = zone.with_ymd_and_hms(2026, 12, 31, 23, 59, 59).unwrap().to_utc();
        let ticks =
            std::iter::successors(crontab.after(start), |tick| crontab.after(tick.at.to_utc()));
        ticks.take_while(|tick| tick.at.year() == 2027).collect()
    }

    #[test]
    fn a_nightly_line_fires_once_on_each_date_of_a_year() {
        let dates: Vec<_> =
            NaiveDate::from_ymd_opt(2027, 1, 1).unwrap().iter_days().take(365).collect();
        for zone in ZONES {
            for (minute, hour) in
                [(0, 0), (30, 0), (30, 1), (45, 1), (0, 2), (15, 2), (30, 2), (0, 3), (30, 23)]
            {
                let ticks = year(&format!("{minute} {hour} * * *"), zone);
                assert_eq!(
                    ticks.iter().map(|tick| tick.at.date_naive()).collect::<Vec<_>>(),
                    dates,
                    "{zone} {hour}:{minute}"
                );
                let moved = ticks
                    .iter()
                    .filter(|tick| (tick.at.minute(), tick.at.hour()) != (minute, hour));
                assert!(moved.count() <= 1, "{zone} {hour}:{minute}");
            }
        }
    }

    #[test]
    fn a_removed_time_fires_as_the_gap_ends_and_a_repeated_one_the_first_time() {
        let ticks = year("30 2 * * *", Tz::Europe__Amsterdam);
        let on = |day: &str| {
            ticks.iter().map(|tick| tick.at.to_rfc3339()).find(|at| at.starts_with(day)).unwrap()
        };
        assert_eq!(on("2027-03-28"), "2027-03-28T03:00:00+02:00");
        assert_eq!(on("2027-10-31"), "2027-10-31T02:30:00+02:00");
    }

    #[test]
    fn a_frequent_line_keeps_its_pace_through_a_year() {
        for zone in ZONES {
            let ticks = year("*/30 * * * *", zone);
            assert_eq!(ticks.len(), 365 * 48, "{zone}");
            assert!(
                ticks.windows(2).all(|pair| pair[1].at - pair[0].at == TimeDelta::minutes(30)),
                "{zone}"
            );
        }
    }

    #[test]
    fn bad_lines_name_their_field() {
        let cases = [
            ("0 0 2 * * *", "five fields"),
            ("60 2 * * *", "minute"),
            ("0 24 * * *", "hour"),
            ("0 2 * * 8", "day of the week"),
            ("*/0 * * * *", "minute"),
            ("0 2 * * 5-1", "day of the week"),
            ("0 2 30 2 *", "never fires"),
            ("0 2 ? * 1", "day of the month"),
        ];
        for (line, cause) in cases {
            assert!(Crontab::parse(line, Tz::UTC).unwrap_err().contains(cause), "{line}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn lines_mean_what_another_implementation_says(
            minute in select(vec!["*", "0", "05", "*/7", "10-20/5", "1,59"]),
            hour in select(vec!["*", "2", "*/5", "9-17", "0,23"]),
            day in select(vec!["*", "1", "13", "28-31", "1,15"]),
            month in select(vec!["*", "2", "jan-mar", "*/3", "DEC"]),
            weekday in select(vec!["*", "0", "7", "1", "1-5", "5-7", "MON,fri", "1-5/2"]),
            start in 1_700_000_000i64..1_900_000_000,
        ) {
            let line = [minute, hour, day, month, weekday].join(" ");
            let ours = Crontab::parse(&line, Tz::UTC).unwrap();
            let theirs = line.parse::<croner::Cron>().unwrap();
            let mut time = DateTime::from_timestamp(start, 0).unwrap();
            for _ in 0..5 {
                let expected = theirs.find_next_occurrence(&time, false).unwrap();
                prop_assert_eq!(ours.after(time).unwrap().at, expected, "{} after {}", line, time);
                time = expected;
            }
        }
    }
}
