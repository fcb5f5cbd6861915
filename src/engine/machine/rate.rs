use std::{fmt, str::FromStr, time::Duration};

use serde::Deserialize;

/// A limit such as `30/min` or `5/10s`. Starts are spaced evenly, with no burst.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    text: String,
    spacing: Duration,
}

impl Rate {
    /// The time between two starts.
    pub fn spacing(&self) -> Duration {
        self.spacing
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let spacing = || {
            let (count, period) = text.split_once('/')?;
            let period = period.trim().to_lowercase();
            let one = if period.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "1" };
            let period = humantime::parse_duration(&format!("{one}{period}")).ok()?;
            period.checked_div(count.trim().parse().ok()?)
        };
        let sensible = Duration::from_micros(1)..=Duration::from_secs(366 * 86_400);
        match spacing() {
            Some(spacing) if sensible.contains(&spacing) => Ok(Self { text: text.into(), spacing }),
            _ => Err(format!(
                "`{text}` is not a rate; write a count and a period, such as \"10/s\", \
                 \"30/min\" or \"5/10s\""
            )),
        }
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_are_read_as_people_write_them() {
        for (text, millis) in
            [("10/s", 100), ("30 / Minute", 2000), ("5/10s", 2000), ("60/m", 1000)]
        {
            assert_eq!(text.parse::<Rate>().unwrap().spacing().as_millis(), millis, "{text}");
        }
    }

    #[test]
    fn rates_that_mean_nothing_are_refused() {
        for text in ["0/s", "10", "-1/s", "1/0s", "1/fortnight", "1/9999y"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}
