//! When a zip entry was last changed. Each family of tools has a field of its own for that.

use std::{io::Read, time::SystemTime};

use chrono::{DateTime, Datelike, NaiveDate, Utc};
use zip::{ExtraField, read::ZipFile};

/// Windows counts in steps of 100 ns, from 1601.
const TICKS_PER_SECOND: u64 = 10_000_000;
const SECONDS_BEFORE_1970: i64 = 11_644_473_600;
/// The older Unix fields, of Info-ZIP and of PKWARE. The Finder writes the first.
const OLD_UNIX_FIELDS: [u16; 2] = [0x5855, 0x000D];
/// Where a signed count of seconds ends.
const LAST_SIGNED_YEAR: i32 = 2037;

/// The most exact time that the entry has.
pub(super) fn modified(entry: &ZipFile<impl Read>) -> Option<SystemTime> {
    let on_the_clock = entry.last_modified().and_then(of_dos);
    let is_unsigned = on_the_clock.is_some_and(|time| time.year() > LAST_SIGNED_YEAR);
    let of_unix = |seconds: u32| {
        DateTime::from_timestamp(
            if is_unsigned { seconds.into() } else { seconds.cast_signed().into() },
            0,
        )
    };
    let by_windows = entry.extra_data_fields().find_map(windows_time);
    let by_unix = entry.extra_data_fields().find_map(unix_seconds).and_then(of_unix);
    by_windows.or(by_unix).or(on_the_clock).map(Into::into)
}

/// It has no zone. Taken as UTC, it reads in every record as it did on the writer's clock.
fn of_dos(time: zip::DateTime) -> Option<DateTime<Utc>> {
    let day = NaiveDate::from_ymd_opt(time.year().into(), time.month().into(), time.day().into())?;
    Some(day.and_hms_opt(time.hour().into(), time.minute().into(), time.second().into())?.and_utc())
}

fn windows_time(field: &ExtraField) -> Option<DateTime<Utc>> {
    let ExtraField::Ntfs(times) = field else { return None };
    let ticks = Some(times.mtime()).filter(|ticks| *ticks > 0)?;
    let seconds = (ticks / TICKS_PER_SECOND).cast_signed() - SECONDS_BEFORE_1970;
    DateTime::from_timestamp(seconds, (ticks % TICKS_PER_SECOND) as u32 * 100)
}

fn unix_seconds(field: &ExtraField) -> Option<u32> {
    match field {
        ExtraField::ExtendedTimestamp(times) => times.mod_time(),
        // The time of access comes first.
        ExtraField::Custom(field) if OLD_UNIX_FIELDS.contains(&field.header_id) => {
            Some(u32::from_le_bytes(field.data.get(4..8)?.try_into().ok()?))
        }
        _ => None,
    }
}
