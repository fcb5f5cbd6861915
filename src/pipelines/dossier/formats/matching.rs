//! Which row a file belongs to. In doubt it is none, since the wrong row may be a public one.

use std::collections::{BTreeSet, HashMap, HashSet};

/// What people call the copy that must not go out.
const WARNINGS: [&str; 7] = [
    "ongelakt",
    "ongelakte",
    "niet-gelakt",
    "unredacted",
    "niet-publiceren",
    "niet-openbaar",
    "do-not-publish",
];

#[derive(Debug, PartialEq)]
pub(crate) enum Match<'a> {
    /// Its whole name is the row's.
    Exact(&'a str),
    /// A description follows, as in `1001-brief.pdf`.
    Described(&'a str),
    None(String),
}

/// A document number, or `None` for a row that was removed.
type Rows = BTreeSet<Option<String>>;

#[derive(Default)]
pub(crate) struct Names {
    /// By each name that a row goes by, in lower case.
    exact: HashMap<String, Rows>,
    /// The same with every separator made a `-`, to tell a near miss.
    loose: HashMap<String, Rows>,
    closed: HashSet<String>,
    /// The closed rows by the name in their Document cell, loosened.
    closed_titles: HashMap<String, String>,
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.')
        .filter(|(_, ending)| ending.contains(char::is_alphabetic))
        .map_or(name, |(stem, _)| stem)
}

fn loosened(name: &str) -> String {
    Vec::from_iter(name.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()))
        .join("-")
}

impl Names {
    fn insert(&mut self, name: &str, row: Option<&str>) {
        let name = name.to_lowercase();
        self.loose.entry(loosened(&name)).or_default().insert(row.map(Into::into));
        self.exact.entry(name).or_default().insert(row.map(Into::into));
    }

    pub fn add(&mut self, number: &str, matter: &str, id: &str) {
        for name in [id, &format!("{matter}-{id}"), number] {
            self.insert(name, Some(number));
        }
    }

    pub fn close(&mut self, number: &str, title: &str) {
        self.closed.insert(number.into());
        self.closed_titles.insert(loosened(stem(&title.to_lowercase())), number.into());
    }

    /// After the rows that exist, since it may have come back.
    pub fn add_removed(&mut self, matter: &str, id: &str) {
        if !self.exact.contains_key(&format!("{matter}-{id}").to_lowercase()) {
            self.insert(id, None);
        }
    }

    /// The rows that one part of a path fits, and whether it is their whole name.
    fn fitting(&self, name: &str) -> (BTreeSet<Option<&str>>, bool) {
        let name = name.trim().to_lowercase();
        let stem = stem(&name);
        let rows = |name: &str| self.exact.get(name).into_iter().flatten().map(Option::as_deref);
        let exact: BTreeSet<_> = rows(&name).chain(rows(stem)).collect();
        if !exact.is_empty() {
            return (exact, true);
        }
        // `-` and `.` occur in IDs, so with a digit next this may be another ID, which has no row.
        let ends_an_id = |(at, mark): &(usize, &str)| {
            !["-", "."].contains(mark) || !stem[at + 1..].starts_with(|c: char| c.is_ascii_digit())
        };
        let mut found: BTreeSet<_> = stem
            .match_indices(['-', '.', '_', ' '])
            .filter(ends_an_id)
            .flat_map(|(at, _)| rows(&stem[..at]))
            .collect();
        let loose = loosened(stem) + "-";
        let longest = loose.rmatch_indices('-').find_map(|(at, _)| self.loose.get(&loose[..at]));
        if !found.is_empty() {
            found.extend(longest.into_iter().flatten().map(Option::as_deref));
        }
        (found, false)
    }

    pub fn of_file(&self, path: &str) -> Match<'_> {
        let (above, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (found, is_exact) = self.fitting(name);
        let shown = |row: Option<&str>| row.unwrap_or("a removed row").to_owned();
        let number = match Vec::from_iter(found)[..] {
            [] => {
                return Match::None(
                    "it fits no row; name it ID.pdf, or put a space between the ID and the rest"
                        .into(),
                );
            }
            [None] => return Match::None("its row was removed".into()),
            [Some(number)] => number,
            [one, other, ..] => {
                return Match::None(format!(
                    "it is ambiguous: it fits {} and {}; name it after its document number",
                    shown(one),
                    shown(other)
                ));
            }
        };
        // Letters that could not be read may be those of a closed row.
        if path.contains('\u{FFFD}')
            && self.closed_titles.keys().chain(&self.closed).any(|name| !name.is_ascii())
        {
            return Match::None(
                "its name is not UTF-8, and may be that of a row that is not public; rename it, \
                 or for a zip file \
                 name the code page in [dossier] archive_encoding"
                    .into(),
            );
        }
        let spaced = format!("-{}-", loosened(&path.to_lowercase()));
        if let Some(warning) = WARNINGS.iter().find(|words| spaced.contains(&format!("-{words}-")))
        {
            return Match::None(format!(
                "its name or its folder says {:?}; if it may be shown, rename that",
                warning.replace('-', " ")
            ));
        }
        // It may be an attachment of that document, with a name that happens to be an ID.
        let is_closed =
            |row: &Option<&str>| row.is_none_or(|row| row != number && self.closed.contains(row));
        let words = loosened(stem(&name.to_lowercase()));
        let mentioned = words
            .split('-')
            .filter(|_| !is_exact)
            .flat_map(|word| self.exact.get(word))
            .flatten()
            .flatten();
        if let Some(row) =
            mentioned.chain(self.closed_titles.get(&words)).find(|row| is_closed(&Some(row)))
        {
            return Match::None(format!(
                "it is ambiguous: it also names {row}, which is not public; name it after its \
                 document number"
            ));
        }
        match above.split('/').flat_map(|part| self.fitting(part).0).find(is_closed) {
            Some(row) => Match::None(format!(
                "its folder or archive is named after {}, which is not public; rename that",
                shown(row)
            )),
            None if is_exact => Match::Exact(number),
            None => Match::Described(number),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_matches_its_own_row_or_none() {
        let mut names = Names::default();
        for (matter, id) in [
            ("a", "12"),
            ("a", "12-3"),
            ("a", "12-b"),
            ("a", "5.1"),
            ("a", "x.pdf"),
            ("a", "7"),
            ("b", "7"),
            ("a", "8"),
        ] {
            names.add(&format!("P-{matter}-{id}"), matter, id);
        }
        names.close("P-a-12-3", "12. Offerte.docx");
        names.close("P-a-8", "Stuk");
        for (matter, id) in [("a", "12-c"), ("b", "8"), ("a", "12")] {
            names.add_removed(matter, id);
        }
        let exact = [
            ("7/12.PDF", "P-a-12"),
            ("12-3.pdf", "P-a-12-3"),
            ("5.1", "P-a-5.1"),
            ("X.pdf", "P-a-x.pdf"),
            ("p-b-7.pdf", "P-b-7"),
        ];
        for (file, row) in exact {
            assert_eq!(names.of_file(file), Match::Exact(row));
        }
        let described = [
            ("12-brief.pdf", "P-a-12"),
            ("12 2021 nota.pdf", "P-a-12"),
            ("12-3-brief.pdf", "P-a-12-3"),
        ];
        for (file, row) in described {
            assert_eq!(names.of_file(file), Match::Described(row));
        }
        let none = "12-4.pdf|123.pdf|12a.pdf|7.pdf|8.pdf|12-b-brief.pdf|12-c.pdf|12-c-brief.pdf|12/x|12.5||12_3.pdf|12 - 3 nota.pdf|\
                    12 ongelakt.pdf|NIET PUBLICEREN/12.pdf|12. offerte.pdf|12 en \
                    8.pdf|12-3.zip/12.pdf|12-3 bijlagen/in/12.pdf";
        for file in none.split('|') {
            assert!(matches!(names.of_file(file), Match::None(_)), "{file}");
        }
    }
}
