//! Which row a file belongs to. In doubt it is none, since the wrong row may be a public one.

use std::collections::{BTreeSet, HashMap};

#[derive(Debug, PartialEq)]
pub(super) enum Match<'a> {
    /// Its whole name is the row's.
    Exact(&'a str),
    /// A description follows, as in `1001-brief.pdf`.
    Described(&'a str),
    None(String),
}

/// By each name that a row goes by, in lower case: its document number, or `None` if it was removed.
#[derive(Default)]
pub(super) struct Names(HashMap<String, BTreeSet<Option<String>>>);

impl Names {
    pub fn add(&mut self, number: &str, matter: &str, id: &str) {
        for name in [id.into(), format!("{matter}-{id}"), number.into()] {
            self.0.entry(name.to_lowercase()).or_default().insert(Some(number.into()));
        }
    }

    /// After the rows that exist.
    pub fn add_removed(&mut self, id: &str) {
        self.0.entry(id.into()).or_insert_with(|| [None].into());
    }

    pub fn of_file(&self, path: &str) -> Match<'_> {
        let name = path.rsplit('/').next().unwrap_or_default().trim().to_lowercase();
        let stem = name
            .rsplit_once('.')
            .filter(|(_, ending)| ending.contains(char::is_alphabetic))
            .map_or(&*name, |(stem, _)| stem);
        let rows = |names: &mut dyn Iterator<Item = &str>| -> BTreeSet<_> {
            names.filter_map(|name| self.0.get(name)).flatten().collect()
        };
        // `-` and `.` occur in IDs, so with a digit next this may be another ID, which has no row.
        let ends_an_id = |(at, mark): &(usize, &str)| {
            !["-", "."].contains(mark) || !stem[at + 1..].starts_with(|c: char| c.is_ascii_digit())
        };
        let exact = rows(&mut [&*name, stem].into_iter());
        let is_exact = !exact.is_empty();
        let found = if is_exact {
            exact
        } else {
            rows(&mut stem.match_indices(['-', '.', '_', ' ']).filter(ends_an_id).map(|(at, _)| &stem[..at]))
        };
        match Vec::from_iter(found)[..] {
            [] => Match::None("no row has that ID".into()),
            [None] => Match::None("its row was removed".into()),
            [Some(number)] if is_exact => Match::Exact(number),
            [Some(number)] => Match::Described(number),
            [one, other, ..] => {
                let [one, other] = [one, other].map(|row| row.as_deref().unwrap_or("a removed row"));
                Match::None(format!("it is ambiguous: it fits {one} and {other}; name it after its document number"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_matches_its_own_row_or_none() {
        let mut names = Names::default();
        for (matter, id) in
            [("a", "12"), ("a", "12-3"), ("a", "12-b"), ("a", "5.1"), ("a", "x.pdf"), ("a", "7"), ("b", "7")]
        {
            names.add(&format!("P-{matter}-{id}"), matter, id);
        }
        names.add_removed("12-c");
        let exact = [
            ("in/12.PDF", "P-a-12"),
            ("12-3.pdf", "P-a-12-3"),
            ("5.1", "P-a-5.1"),
            ("X.pdf", "P-a-x.pdf"),
            ("p-b-7.pdf", "P-b-7"),
        ];
        exact.into_iter().for_each(|(file, row)| assert_eq!(names.of_file(file), Match::Exact(row)));
        let described = [("12-brief.pdf", "P-a-12"), ("12 2021 nota.pdf", "P-a-12"), ("12-3-brief.pdf", "P-a-12-3")];
        described.into_iter().for_each(|(file, row)| assert_eq!(names.of_file(file), Match::Described(row)));
        for file in [
            "12-4.pdf",
            "123.pdf",
            "12a.pdf",
            "7.pdf",
            "12-b-brief.pdf",
            "12-c.pdf",
            "12-c-brief.pdf",
            "12/x",
            "12.5",
            "",
        ] {
            assert!(matches!(names.of_file(file), Match::None(_)), "{file}");
        }
    }
}
