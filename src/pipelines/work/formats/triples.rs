//! The work's description, as statements. N-Triples are read one line at a time, in file order.

use std::collections::{HashMap, HashSet};

use oxrdf::{NamedOrBlankNode, Term, Triple, vocab::rdf};
use oxttl::NTriplesParser;

use super::defect::Defect;

pub(crate) const DC_ELEMENTS: &str = "http://purl.org/dc/elements/1.1/";
pub(crate) const DC_TERMS: &str = "http://purl.org/dc/terms/";

#[derive(Debug, Clone)]
pub(crate) struct Statement {
    /// A URI, or the name of a column or a label.
    pub predicate: String,
    /// Without language tag or datatype.
    pub text: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Uri,
    Literal,
    /// Its object is a blank node that is not a list, so it has no text.
    Blank,
    /// Its subject is not the work.
    Foreign,
}

impl Statement {
    pub fn literal(predicate: impl Into<String>, text: impl Into<String>) -> Self {
        Self { predicate: predicate.into(), text: text.into(), kind: Kind::Literal }
    }

    /// `None` unless it gives the work itself a value.
    pub fn own_text(&self) -> Option<&str> {
        Some(self.text.trim()).filter(|text| !text.is_empty() && self.kind != Kind::Foreign)
    }
}

#[derive(Default)]
pub(crate) struct Description {
    pub statements: Vec<Statement>,
    pub bad_lines: Vec<Defect>,
    /// The URI by which its source knows the work, without the scheme.
    pub origin: Option<String>,
    /// The ids that a source gives outright, with no predicate.
    pub admin_set: Option<String>,
    pub collections: Vec<String>,
    pub members: Vec<String>,
}

/// The last part of a URI, without a Fedora namespace such as `oregondigital:`. A name stays whole.
pub(crate) fn short_id(uri: &str) -> &str {
    if uri.trim().contains(' ') && !uri.contains("://") {
        return uri.trim();
    }
    let last = uri.trim().trim_end_matches('/').rsplit('/').next().unwrap_or(uri);
    last.split_once(':').map_or(last, |(_, id)| id)
}

impl Description {
    /// Without those that are blank or repeated.
    pub fn of(statements: impl IntoIterator<Item = Statement>) -> Self {
        let mut seen = HashSet::new();
        let is_news = |one: &Statement| {
            !one.text.is_empty() && seen.insert((one.predicate.clone(), one.text.clone()))
        };
        Self { statements: statements.into_iter().filter(is_news).collect(), ..Self::default() }
    }

    pub fn parse(text: &str, pid: &str) -> Self {
        let mut description = Self::default();
        let mut triples = Vec::new();
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            match NTriplesParser::new().lenient().for_slice(line).collect::<Result<Vec<_>, _>>() {
                Ok(parsed) if parsed.iter().any(holds_nul) => {
                    description
                        .bad_lines
                        .push(bad_line(number, "it holds a NUL character, which cannot be stored"));
                }
                Ok(parsed) => triples.extend(parsed),
                Err(error) => {
                    let advice = if line.contains('\\') {
                        "; a backslash in text is written twice"
                    } else {
                        ""
                    };
                    description
                        .bad_lines
                        .push(bad_line(number, &format!("{:.200}{advice}", error.message())));
                }
            }
        }
        let subject = subject_of(&triples, pid);
        if let Some(NamedOrBlankNode::NamedNode(uri)) = subject
            && short_id(uri.as_str()) == pid
        {
            description.origin =
                uri.as_str().split_once(':').map(|(_, rest)| rest.trim_matches('/').into());
        }
        let mut lists = Lists::of(&triples);
        let mut seen = HashSet::new();
        for triple in triples.iter().filter(|triple| !Lists::is_part(triple)) {
            for object in lists.expand(&triple.object) {
                let (text, kind) = read(object);
                let kind = if Some(&triple.subject) == subject { kind } else { Kind::Foreign };
                if seen.insert((&triple.predicate, text, kind == Kind::Foreign)) {
                    description.statements.push(Statement {
                        predicate: triple.predicate.as_str().into(),
                        text: text.into(),
                        kind,
                    });
                }
            }
        }
        description
    }
}

fn holds_nul(triple: &Triple) -> bool {
    let subject =
        if let NamedOrBlankNode::NamedNode(uri) = &triple.subject { uri.as_str() } else { "" };
    [subject, triple.predicate.as_str(), read(&triple.object).0]
        .iter()
        .any(|text| text.contains('\0'))
}

fn read(object: &Term) -> (&str, Kind) {
    match object {
        Term::NamedNode(uri) => (uri.as_str(), Kind::Uri),
        Term::Literal(literal) => (literal.value(), Kind::Literal),
        Term::BlankNode(_) => ("", Kind::Blank),
    }
}

fn bad_line(number: usize, fault: &str) -> Defect {
    Defect::new(
        format!("{DESCRIPTION} has a line that cannot be read"),
        format!("line {number}: {fault}"),
    )
}

/// The subject that ends in the pid, or else the first.
fn subject_of<'a>(triples: &'a [Triple], pid: &str) -> Option<&'a NamedOrBlankNode> {
    let mut subjects =
        triples.iter().filter(|triple| !Lists::is_part(triple)).map(|triple| &triple.subject);
    let named = subjects
        .clone()
        .find(|subject| matches!(subject, NamedOrBlankNode::NamedNode(uri) if short_id(uri.as_str()) == pid));
    named.or_else(|| subjects.next())
}

/// The cells of RDF lists: each blank node's `rdf:first` and `rdf:rest`.
struct Lists<'a>(HashMap<&'a str, (Option<&'a Term>, Option<&'a Term>)>);

impl<'a> Lists<'a> {
    fn is_part(triple: &Triple) -> bool {
        let is_typing = triple.predicate == rdf::TYPE
            && matches!(&triple.object, Term::NamedNode(uri) if *uri == rdf::LIST);
        triple.subject.is_blank_node()
            && (is_typing || triple.predicate == rdf::FIRST || triple.predicate == rdf::REST)
    }

    fn of(triples: &'a [Triple]) -> Self {
        let mut cells = Self(HashMap::new());
        for triple in triples.iter().filter(|triple| Self::is_part(triple)) {
            let NamedOrBlankNode::BlankNode(node) = &triple.subject else { continue };
            let cell = cells.0.entry(node.as_str()).or_default();
            if triple.predicate == rdf::FIRST {
                cell.0 = Some(&triple.object);
            } else if triple.predicate == rdf::REST {
                cell.1 = Some(&triple.object);
            }
        }
        cells
    }

    /// A list's members, or else the term itself. A cell is used once, so a cycle ends.
    fn expand(&mut self, term: &'a Term) -> Vec<&'a Term> {
        let mut members = Vec::new();
        let mut next = Some(term);
        while let Some(Term::BlankNode(node)) = next
            && let Some((first, rest)) = self.0.remove(node.as_str())
        {
            members.extend(first);
            next = rest;
        }
        members.extend(next.filter(|end| !matches!(end, Term::NamedNode(uri) if *uri == rdf::NIL)));
        members
    }
}

pub(crate) const DESCRIPTION: &str = "descMetadata.nt";

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Description {
        Description::parse(
            &text.replace("rdf:", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"),
            "w",
        )
    }

    fn values<'a>(description: &'a Description, predicate: &str) -> Vec<&'a str> {
        description
            .statements
            .iter()
            .filter(|one| one.predicate == predicate)
            .filter_map(Statement::own_text)
            .collect()
    }

    #[test]
    fn lists_give_their_members_in_order_and_an_empty_one_gives_none() {
        let description = parse(
            "<x:/w> <x:in> _:a .\n_:b <rdf:first> <x:2> .\n_:a <rdf:first> <x:1> .\n_:a <rdf:rest> \
             _:b .\n\
             _:b <rdf:rest> <rdf:nil> .\n<x:/w> <x:in> _:empty .\n_:empty <rdf:type> <rdf:List> .",
        );
        assert_eq!(values(&description, "x:in"), ["x:1", "x:2"]);
        assert_eq!(description.statements.len(), 2);
    }

    #[test]
    fn another_subjects_values_are_not_the_works() {
        let description =
            parse("<x:/other> <x:title> \"No\" .\r\n<x:/ns:w> <x:title> \"Café\"@fr .");
        assert_eq!(values(&description, "x:title"), ["Café"]);
    }

    #[test]
    fn a_bad_line_is_named_by_its_number() {
        let description = parse(
            "<x:/w> <x:a> \"ok\" .\n\n<x:/w> <x:b> \"DCIM\\102GOPRO\" .\n<x:/w> <x:c> \"ok\" .",
        );
        assert_eq!(description.statements.len(), 2);
        assert!(matches!(&description.bad_lines[..], [only] if only.detail.contains("line 3")
                && only.detail.contains("backslash")));
    }
}
