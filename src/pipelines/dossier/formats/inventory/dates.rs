//! Dates as inventories have them. The day comes first, except beside AM or PM.

use chrono::NaiveDate;

const MONTHS: [&[&str]; 12] = [
    &["jan"],
    &["feb"],
    &["maa", "mrt", "mar"],
    &["apr"],
    &["mei", "may"],
    &["jun"],
    &["jul"],
    &["aug"],
    &["sep"],
    &["okt", "oct"],
    &["nov"],
    &["dec"],
];

pub struct Dates {
    is_am_pm_day_first: bool,
    /// A note, if every date would also be one with the month first.
    pub doubt: Option<String>,
}

fn parts(text: &str) -> Vec<&str> {
    text.split([' ', '\u{A0}', '-', '/', '.', ',', 'T']).filter(|part| !part.is_empty()).collect()
}

fn has_am_pm(text: &str) -> bool {
    let text = text.to_lowercase();
    text.contains(':') && (text.contains("am") || text.contains("pm"))
}

fn month_named(word: &str) -> Option<u32> {
    let word = word.to_lowercase();
    (1..)
        .zip(MONTHS)
        .find(|(_, starts)| starts.iter().any(|start| word.starts_with(start)))
        .map(|(month, _)| month)
}

impl Dates {
    /// One export writes all its dates alike, so a `14/04/2025 12:00 AM` settles how the others are
    /// meant.
    pub fn of_column<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> Self {
        let is_day_at = |position: usize| {
            let number = |text| parts(text).get(position)?.parse::<u32>().ok();
            texts
                .clone()
                .filter(|text| has_am_pm(text))
                .filter_map(number)
                .any(|number| (13..=31).contains(&number))
        };
        let is_either_way = |text: &str| {
            let is_month = |part: &&str| part.parse().is_ok_and(|number: u32| number <= 12);
            text.contains('/') && !has_am_pm(text) && parts(text).iter().take(2).all(is_month)
        };
        let example = texts.clone().next().filter(|_| texts.clone().all(is_either_way));
        let doubt = example.map(|date| {
            format!(
                "dates such as {date:.20} are read with the day first; if not, write YYYY-MM-DD"
            )
        });
        Self { is_am_pm_day_first: is_day_at(0) && !is_day_at(1), doubt }
    }

    pub fn read(&self, text: &str) -> Result<NaiveDate, String> {
        let date = |year: &str, month: Option<u32>, day: &str| {
            let year = year.parse().ok().filter(|year| (1000..=9999).contains(year))?;
            NaiveDate::from_ymd_opt(year, month?, day.parse().ok()?)
        };
        let month = |word: &str| word.parse().ok().or_else(|| month_named(word));
        let is_month_first = has_am_pm(text) && !self.is_am_pm_day_first;
        let found = match parts(text)[..] {
            [digits] if digits.len() == 8 => NaiveDate::parse_from_str(digits, "%Y%m%d").ok(),
            [first, second, year, ..] if month_named(first).is_some() => {
                date(year, month(first), second)
            }
            [year, second, day, ..] if year.len() == 4 => date(year, month(second), day),
            [first, second, year, ..] if is_month_first && month_named(second).is_none() => {
                date(year, month(first), second)
            }
            [day, second, year, ..] => date(year, month(second), day),
            _ => None,
        };
        let order = if is_month_first { "month, day" } else { "day, month" };
        found.ok_or_else(|| {
            format!(
                "{text:.40?} is no date as {order} and a year of four digits; \
                write it as 2023-11-04"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(column: &[&str]) -> Option<String> {
        Dates::of_column(column.iter().copied()).read(column[0]).ok().map(|date| date.to_string())
    }

    #[test]
    fn every_form_gives_the_same_day() {
        let forms = "2023-11-04|04-11-2023|2023/11/04|04/11/2023|04/11/2023 13:34|11/4/2023 1:34 \
            PM UTC|4.11.2023|\
                     2023-11-04T23:00:00Z|4 november 2023|Nov 4, 2023|04-Nov-2023 1:34 pm|20231104";
        for form in forms.split('|') {
            assert_eq!(read(&[form]).as_deref(), Some("2023-11-04"), "{form}");
        }
        assert_eq!(
            read(&["04/11/2023 12:00 AM UTC", "14/04/2025 12:00 AM UTC"]).as_deref(),
            Some("2023-11-04")
        );
    }

    #[test]
    fn no_day_is_guessed() {
        for form in ["31-02-2023", "05-06-19", "11/24/2023", "45234", "2023-11", "onbekend"] {
            assert_eq!(read(&[form]), None, "{form}");
        }
        assert_eq!(read(&["14/04/2025 1:00 AM", "04/14/2025 1:00 AM"]), None);
    }
}
