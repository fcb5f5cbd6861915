//! XML from a bag.

use roxmltree::{Document, Node};

const DEPTH_MAX: usize = 200;

pub(super) fn parse(text: &str) -> Result<Document<'_>, String> {
    if nesting_of(text) > DEPTH_MAX {
        return Err(format!("its elements nest more than {DEPTH_MAX} deep"));
    }
    // Exports may put a blank line before the XML declaration.
    Document::parse(text.trim_start()).map_err(|error| error.to_string())
}

pub(super) fn elements<'a, 'input>(
    parent: Node<'a, 'input>,
) -> impl Iterator<Item = Node<'a, 'input>> {
    parent.children().filter(Node::is_element)
}

pub(super) fn named<'a, 'input>(
    node: Node<'a, 'input>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'input>> {
    node.descendants().filter(move |node| node.tag_name().name().eq_ignore_ascii_case(name))
}

/// In any namespace.
pub(super) fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|one| one.name() == name).map(|one| one.value())
}

pub(super) fn text_in(node: Node<'_, '_>) -> String {
    node.descendants()
        .filter(Node::is_text)
        .filter_map(|node| node.text())
        .collect::<String>()
        .trim()
        .to_owned()
}

/// The XML parser recurses, so depth is bounded before it starts. Where a tag is hard to tell,
/// this counts too high, never too low.
fn nesting_of(xml: &str) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut rest = xml;
    while let Some((_, tag)) = rest.split_once('<') {
        let unparsed = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")]
            .into_iter()
            .find(|(start, _)| tag.starts_with(start));
        rest = unparsed.map_or(tag, |(start, end)| {
            tag[start.len()..].split_once(end).map_or("", |(_, after)| after)
        });
        let mut quote = None;
        let end = tag.find(|c| {
            quote = if quote == Some(c) {
                None
            } else {
                quote.or(Some(c).filter(|c| "\"'".contains(*c)))
            };
            c == '<' || (c == '>' && quote.is_none())
        });
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if unparsed.is_none() && !end.is_some_and(|end| tag[..=end].ends_with("/>")) {
            depth += 1;
            deepest = deepest.max(depth);
        }
    }
    deepest
}
