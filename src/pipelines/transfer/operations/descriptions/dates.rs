//! The dates in a depositor's table, which a spreadsheet writes back in its own way.

use chrono::NaiveDate;

const DAY_FIRST: &str = "%d/%m/%Y";
const MONTH_FIRST: &str = "%m/%d/%Y";
const OTHER_FORMATS: [&str; 5] = ["%d-%m-%Y", "%d.%m.%Y", "%d-%b-%Y", "%d %B %Y", "%B %d, %Y"];
const YEAR_FIRST: [&str; 3] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"];

fn read(text: &str, format: &str) -> Option<NaiveDate> {
    let (day, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
    let is_time = rest.starts_with([' ', 'T']) && rest.contains(':');
    (rest.is_empty() || is_time).then_some(day)
}

/// How the dates of one table are read.
pub(super) struct Dates {
    formats: Vec<&'static str>,
}

impl Dates {
    /// A `31/12/2013` among them shows that the others have the day first too.
    pub fn like<'a>(all: impl Iterator<Item = &'a str> + Clone) -> Self {
        let is_shown = |format, other| {
            all.clone().any(|text| read(text, format).is_some() && read(text, other).is_none())
        };
        let with_slashes: &[&str] =
            match (is_shown(DAY_FIRST, MONTH_FIRST), is_shown(MONTH_FIRST, DAY_FIRST)) {
                (true, false) => &[DAY_FIRST],
                (false, true) => &[MONTH_FIRST],
                _ => &[DAY_FIRST, MONTH_FIRST],
            };
        Self { formats: [with_slashes, &OTHER_FORMATS].concat() }
    }

    /// As ISO 8601, if it can be read in only one way.
    pub fn iso(&self, text: &str) -> Result<String, String> {
        // Catalogues write an unknown day or month as 00.
        let known = text.trim_end_matches("-00");
        let is_year_or_month = ["-01-01", "-01"]
            .iter()
            .any(|rest| format!("{known}{rest}").parse::<NaiveDate>().is_ok());
        let has_whole_year =
            text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() == 4);
        let has_year_first = text.find(['-', '/', '.']) == Some(4);
        let formats = if has_year_first { &YEAR_FIRST[..] } else { &self.formats };
        let mut days = Vec::from_iter(formats.iter().filter_map(|format| read(text, format)));
        days.dedup();
        match days[..] {
            _ if text.eq_ignore_ascii_case("open") => Ok("OPEN".into()),
            [day] if has_whole_year => Ok(day.to_string()),
            [] if has_whole_year && is_year_or_month => Ok(known.into()),
            [one, other, ..] => {
                Err(format!("{text} may have the day or the month first; write {one} or {other}"))
            }
            _ => Err(format!(
                "{text:.40?} is no date; write it as 2023-11-04, 2023-11, 2023 or open"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Dates;

    fn first_of(all: &[&str]) -> Option<String> {
        Dates::like(all.iter().copied()).iso(all[0]).ok()
    }

    #[test]
    fn a_date_is_taken_only_if_it_can_be_read_in_one_way() {
        for text in [
            "2023-11-24",
            "24 Nov 2023",
            "November 24, 2023",
            "24-11-2023",
            "24.11.2023",
            "11/24/2023",
            "2023/11/24 00:00",
        ] {
            assert_eq!(first_of(&[text]).unwrap(), "2023-11-24", "{text}");
        }
        assert_eq!(
            ["2023", "2023-11-00", "Open", "2/2/2002"].map(|text| first_of(&[text]).unwrap()),
            ["2023", "2023-11", "OPEN", "2002-02-02"]
        );
        for text in ["4/11/2023", "24-11-23", "2023-13", "45234", "soon"] {
            assert_eq!(first_of(&[text]), None, "{text}");
        }
    }

    #[test]
    fn the_other_dates_of_its_table_tell_the_order() {
        assert_eq!(first_of(&["4/11/2023", "31/12/2013"]).unwrap(), "2023-11-04");
        assert_eq!(first_of(&["4/11/2023", "12/31/2013"]).unwrap(), "2023-04-11");
        assert_eq!(first_of(&["4/11/2023", "31/12/2013", "12/31/2013"]), None);
    }
}
