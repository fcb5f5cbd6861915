//! Snowball's Dutch stemmer, with the plurals that it misses.

use rust_stemmers::{Algorithm, Stemmer};

const VOWELS: [char; 6] = ['a', 'e', 'i', 'o', 'u', 'y'];
/// Their short vowel is long in the plural: dag, dagen.
const LENGTHENED: [&str; 20] = [
    "bad", "blad", "dag", "dak", "dal", "gat", "glas", "god", "graf", "hof", "hol", "lot", "pad",
    "rad", "schot", "slag", "slot", "spel", "vat", "weg",
];

fn snowball(word: &str) -> String {
    Stemmer::create(Algorithm::Dutch).stem(word).into()
}

/// As it is spelt at the end of a word: briev(en) is brief, and plann(en) is plan.
fn closed(mut stem: String) -> String {
    let Some(last) = stem.pop() else { return stem };
    if stem.len() > 2 && stem.ends_with(last) && !VOWELS.contains(&last) {
        stem.pop();
    }
    stem.push(match last {
        'v' if stem.len() > 1 => 'f',
        'z' if stem.len() > 1 => 's',
        other => other,
    });
    stem
}

/// Snowball gives boom and bomen the stem of bom. This gives them back their long vowel.
fn lengthened(mut stem: String, word: &str) -> String {
    let Some(at) = stem.find(VOWELS) else { return stem };
    let (&[vowel @ (b'a' | b'e' | b'o' | b'u'), last], Some(&[next, after])) =
        (&stem.as_bytes()[at..], word.as_bytes().get(at + 1..at + 3))
    else {
        return stem;
    };
    let is_vowel = |letter: u8| VOWELS.contains(&letter.into());
    if !is_vowel(last) && (next == vowel || (is_vowel(after) && !LENGTHENED.contains(&&*stem))) {
        stem.insert(at, vowel.into());
    }
    stem
}

/// Of a word in lower case, with no accents.
pub(super) fn stem(word: &str) -> String {
    let single = word.strip_suffix('s').filter(|rest| rest.len() > 4 && rest.ends_with("en"));
    let stem = closed(snowball(single.unwrap_or(word)));
    // A last s goes also where it is no plural, as in advies and grens, so that both forms of such
    // a word lose it. Snowball leaves it after a vowel, and before an ending that it has taken off.
    let stem = match stem.strip_suffix('s') {
        Some(rest) if rest.len() > 3 && rest.ends_with(VOWELS) => closed(snowball(rest)),
        Some(rest) if !rest.ends_with(VOWELS) => snowball(&stem),
        _ => stem,
    };
    lengthened(stem, word)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::stem;

    #[test]
    fn the_forms_of_a_word_share_a_stem_that_other_words_lack() {
        let words = "brief brieven, advies adviezen, bedrijf bedrijven, huis huizen, prijs prijzen, \
            subsidie subsidies, boete boetes boeten, kade kades kaden, windmolen windmolens, \
            gemeente gemeentes gemeenten, plan plannen, boom bomen, bom bommen, maan, man mannen, \
            nota notas, auto autos, mondkapje mondkapjes, maatregel maatregelen, adres adressen, \
            proces processen, bezwaar bezwaren, dag dagen, weg wegen, zaak zaken, zak zakken, \
            overheid overheden, grens grenzen, plaats plaatsen, wet wetten, kaas kazen, groot grote, de, het";
        let mut stems = HashSet::new();
        for forms in words.split(", ") {
            let own = HashSet::<String>::from_iter(forms.split(' ').map(stem));
            assert_eq!(own.len(), 1, "{own:?}");
            assert!(stems.insert(Vec::from_iter(own)), "{forms}");
        }
    }
}
