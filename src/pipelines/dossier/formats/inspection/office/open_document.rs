//! OpenDocument: changes and comments. Its styles are not followed, so it never passes as clean.

use anyhow::Result;
use roxmltree::Node;

use super::{Kind, Package, attribute, text_of};

pub(super) fn inspect(package: &mut Package) -> Result<()> {
    package.add(Kind::NotInspected, "the styles of an OpenDocument file may hide text", "");
    package.with_part("content.xml", |package, root| {
        for node in root.descendants().filter(Node::is_element) {
            let is_folded = matches!(attribute(node, "visibility"), Some("collapse" | "filter"));
            match node.tag_name().name() {
                "changed-region" | "cell-content-change" => {
                    package.add(Kind::TrackedChange, "a tracked change", &text_of(node));
                }
                "annotation" => package.add(Kind::Comment, "a comment", &text_of(node)),
                "object" | "object-ole" => package.add(Kind::Attachment, "an embedded file", ""),
                "table-row" if is_folded && !text_of(node).trim().is_empty() => {
                    package.add(Kind::HiddenText, "in a hidden row", &text_of(node));
                }
                "p" | "h" => package.asides.show(&text_of(node)),
                _ => {}
            }
        }
    })
}
