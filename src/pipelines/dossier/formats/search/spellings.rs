//! The other ways in which a text may write the date or the number that someone has typed.

use std::sync::LazyLock;

use regex::Regex;

const MONTHS: [&str; 12] = [
    "januari jan",
    "februari feb",
    "maart mrt",
    "april apr",
    "mei",
    "juni jun",
    "juli jul",
    "augustus aug",
    "september sep sept",
    "oktober okt",
    "november nov",
    "december dec",
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static DAY_FIRST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?<day>[0-9]{1,2})[-/. ]+(?<month>\w+)[-/. ]+(?<year>[0-9]{4})\b"));
static YEAR_FIRST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?<year>[0-9]{4})-(?<month>[0-9]{2})-(?<day>[0-9]{2})\b"));
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[1-9][0-9]{0,2}(\.?[0-9]{3})+$"));
static TELEPHONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^0[0-9]{1,3}-?[0-9]{6,8}$"));

/// The date that a text starts with: its length there, and each way to write it.
pub(super) fn leading_date(text: &str) -> Option<(usize, Vec<String>)> {
    let found = DAY_FIRST.captures(text).or_else(|| YEAR_FIRST.captures(text))?;
    let (day, month, year) = (&found["day"], found["month"].to_lowercase(), &found["year"]);
    let is_it = |(number, names): &(u32, &str)| {
        month.parse() == Ok(*number) || names.split(' ').any(|name| name == month)
    };
    let (number, names) = (1..).zip(MONTHS).find(is_it)?;
    let in_words = names.split(' ').map(|name| format!("{day} {name} {year}"));
    let in_digits = [format!("{day}-{number}-{year}"), format!("{year}-{number}-{day}")];
    Some((found[0].len(), in_words.chain(in_digits).collect()))
}

fn in_thousands(digits: &str) -> String {
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(".")
}

/// Of a whole word or phrase.
pub(super) fn others(text: &str) -> Vec<String> {
    let digits = text.replace(['.', '-'], "");
    match leading_date(text) {
        Some((length, spellings)) if length == text.len() => spellings,
        _ if AMOUNT.is_match(text) => vec![in_thousands(&digits), digits],
        _ if TELEPHONE.is_match(text) && digits.len() == 10 => {
            let parted = [2, 3, 4].map(|at| format!("{}-{}", &digits[..at], &digits[at..]));
            parted.into_iter().chain([digits]).collect()
        }
        _ => Vec::new(),
    }
}
