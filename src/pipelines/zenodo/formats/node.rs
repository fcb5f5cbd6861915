//! What a record becomes in the graph: its node's properties, and its neighbours.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::LazyLock,
};

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::record::{Id, Record};

/// Neo4j indexes no more than about 8 kB.
const NAME_CHARS_MAX: usize = 1000;

/// InvenioRDM's language codes, and those of the stop word lists.
const LANGUAGES: [(&str, &str); 14] = [
    ("dan", "da"),
    ("deu", "de"),
    ("ell", "el"),
    ("fin", "fi"),
    ("fra", "fr"),
    ("hun", "hu"),
    ("ind", "id"),
    ("ita", "it"),
    ("nld", "nl"),
    ("por", "pt"),
    ("ron", "ro"),
    ("rus", "ru"),
    ("spa", "es"),
    ("swe", "sv"),
];

/// Code and usual name, by each of a country's names.
static COUNTRIES: LazyLock<HashMap<String, (&str, &str)>> = LazyLock::new(|| {
    let lines = include_str!("countries.txt").lines().filter_map(|line| line.split_once('\t'));
    let entries = lines.flat_map(|(code, names)| {
        let usual = names.split('|').next().unwrap_or(names);
        names.split('|').map(move |name| (folded(name), (code, usual)))
    });
    entries.collect()
});

fn folded(name: &str) -> String {
    let plain: String = name
        .to_lowercase()
        .replace('&', "and")
        .replace('-', " ")
        .nfd()
        .filter(|c| c.is_alphanumeric() || *c == ' ')
        .collect();
    let words = plain.split_whitespace().filter(|word| *word != "the");
    words.map(|word| if word == "st" { "saint" } else { word }).collect::<Vec<_>>().join(" ")
}

/// Tells whether a node is as this record would make it.
pub(crate) fn revision(source: &str, id: &Id, modified: DateTime<Utc>) -> String {
    format!("{id}@{} from {source}", stamp(modified))
}

/// The repository whose harvest wrote this revision, if it says.
pub(crate) fn source_of(revision: &str) -> Option<&str> {
    revision.split_once("Z from ").map(|(_, source)| source)
}

pub(crate) fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}

/// A shared node's name: one spelling for text that looks the same.
fn name(text: &str) -> Option<String> {
    let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
    Some(spaced.nfc().take(NAME_CHARS_MAX).collect()).filter(|name: &String| !name.is_empty())
}

/// People often type a whole list as one keyword. The comma of "1,2-dichloroethane" or of
/// "Korea, Republic of" separates nothing.
fn parts_of(keyword: &str) -> Vec<String> {
    if COUNTRIES.contains_key(&folded(keyword)) {
        return vec![keyword.into()];
    }
    let is_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    let joins = |at: usize| {
        keyword[..at].ends_with(|c: char| c.is_ascii_digit()) && is_digit(&keyword[at + 1..])
    };
    let mut depth = 0;
    let marked = keyword.char_indices().map(|(at, c)| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        if depth <= 0 && (c == ';' || (c == ',' && !joins(at))) { '\0' } else { c }
    });
    marked.collect::<String>().split('\0').filter_map(name).collect()
}

fn title_words(record: &Record) -> BTreeSet<String> {
    let title = record.title.as_deref().unwrap_or_default().to_lowercase();
    let title = ["&amp;", "&lt;", "&gt;", "&quot;", "&nbsp;"]
        .iter()
        .fold(title, |title, entity| title.replace(entity, " "));
    let is_word =
        |word: &String| word.chars().nth(1).is_some() && word.contains(char::is_alphabetic);
    let words =
        title.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)).filter_map(name);
    let mut words: BTreeSet<String> = words.filter(is_word).collect();
    words.retain(|word| !stop_words::lookup("en").unwrap_or_default().contains(&word.as_str()));
    // Most records name no language, so two stop words of one are taken for it.
    let lists =
        LANGUAGES.iter().filter_map(|(code, list)| Some((*code, stop_words::lookup(list)?)));
    let is_own = |(code, list): &(&str, &[&str])| match record.language.as_deref() {
        Some(language) => language == *code,
        None => words.iter().filter(|word| list.contains(&word.as_str())).count() >= 2,
    };
    let own: Vec<_> = lists.filter(is_own).collect();
    words.retain(|word| !own.iter().any(|(_, list)| list.contains(&word.as_str())));
    words
}

fn places(record: &Record, keywords: &[String]) -> Vec<Value> {
    let mut places = BTreeMap::new();
    for (code, country) in keywords.iter().filter_map(|keyword| COUNTRIES.get(&folded(keyword))) {
        let properties =
            json!({ "SpatialName": country, "source": "keyword", "country_code": code });
        places.insert(format!("country:{code}"), (properties, None));
    }
    for location in &record.locations {
        let point = location.lat.zip(location.lon).map(|(lat, lon)| format!("{lat}, {lon}"));
        let called =
            location.place.as_deref().or(point.as_deref()).or(location.description.as_deref());
        if let Some(called) = called.and_then(name) {
            let properties = json!({
                "SpatialName": called,
                "source": "location",
                "lat": location.lat,
                "lon": location.lon
            });
            places.insert(
                format!("place:{called}@{}", point.unwrap_or_default()),
                (properties, location.description.as_ref()),
            );
        }
    }
    places
        .into_iter()
        .map(|(id, (properties, description))| {
            json!({
                "id": id, "properties": properties, "description": description
            })
        })
        .collect()
}

/// The row that the graph takes. No name in it is null, since Neo4j cannot merge on one.
pub(crate) fn row(source: &str, record: &Record) -> Value {
    let keywords: Vec<String> =
        record.keywords.iter().flat_map(|keyword| parts_of(keyword)).collect();
    let creators = (1..).zip(&record.creators).filter_map(|(position, one): (i64, _)| {
        Some(json!({
            "name": name(&one.name)?,
            "position": position,
            "affiliation": one.affiliation,
            "orcid": one.orcid
        }))
    });
    let subjects: BTreeSet<_> =
        keywords.iter().filter_map(|keyword| name(&keyword.to_lowercase())).collect();
    let one_or_none =
        |text: &Option<String>| text.as_deref().and_then(name).into_iter().collect::<Vec<_>>();
    json!({
        "identifier": record.concept,
        "source": source,
        "created": stamp(record.created),
        "modified": stamp(record.modified),
        "properties": {
            "record_id": record.id,
            "revision": revision(source, &record.id, record.modified),
            "doi": record.doi,
            "doi_url": record.doi_url,
            "title": record.title,
            "publication_date": record.publication_date,
            "description": record.description,
            "access_right": record.access_right,
            "creators": record.creators.iter().map(|creator| &creator.name).collect::<Vec<_>>(),
            "keywords": record.keywords,
            "language": record.language,
            "license": record.license,
        },
        "dates": one_or_none(&record.publication_date),
        "types": one_or_none(&record.resource_type),
        "titles": one_or_none(&record.title),
        "creators": creators.collect::<Vec<_>>(),
        "subjects": subjects,
        "words": title_words(record),
        "places": places(record, &keywords),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keyword_lists_are_split_and_names_with_commas_are_not() {
        assert_eq!(parts_of("soil , water;clay,"), ["soil", "water", "clay"]);
        assert_eq!(parts_of("soil (pH, EC), clay"), ["soil (pH, EC)", "clay"]);
        assert_eq!(parts_of("1,2-dichloroethane"), ["1,2-dichloroethane"]);
        assert_eq!(parts_of("Korea, Republic of"), ["Korea, Republic of"]);
    }

    #[test]
    fn countries_are_known_by_their_usual_names_alone() {
        let code = |name: &str| COUNTRIES.get(&folded(name)).map(|(code, _)| *code);
        for (name, expected) in [
            ("the Netherlands", "NL"),
            ("cote d’ivoire", "CI"),
            ("U.S.A.", "US"),
            ("St. Lucia", "LC"),
        ] {
            assert_eq!(code(name), Some(expected), "{name}");
        }
        assert_eq!([code("pH"), code("Europe"), code("Cu-Ba"), code("")], [None; 4]);
    }

    #[test]
    fn every_language_has_its_stop_words() {
        assert!(LANGUAGES.iter().all(|(_, list)| stop_words::lookup(list).is_some()));
    }
}
