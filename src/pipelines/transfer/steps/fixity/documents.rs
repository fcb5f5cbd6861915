//! Lists in XML or JSON, such as METS, DFXML, MHL and rclone's: whatever has a name and a checksum
//! side by side.

use serde_json::Value;
use stepwell::kit::digest::Algorithm;

use super::parsed::{Label, Parsed};
use crate::pipelines::transfer::formats::xml;

/// Whether it starts as XML or JSON does.
pub(super) fn is_document(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start(), [b'<' | b'{', ..] | [b'[', b'{' | b' ' | b'\r' | b'\n', ..])
}

/// `None` if it is not well-formed.
pub(super) fn parse(bytes: &[u8]) -> Option<Parsed> {
    let mut parsed = Parsed::default();
    if bytes.trim_ascii_start().starts_with(b"<") {
        let add_all = |root: roxmltree::Node| match root.tag_name().name() {
            // The rest of a METS quotes what tools once said of other files.
            "mets" => xml::elements(root, "file").for_each(|file| add_mets_file(&mut parsed, file)),
            "MDTO" => {
                xml::elements(root, "bestand").for_each(|file| add_mdto_file(&mut parsed, file))
            }
            "OPEXMetadata" => {
                xml::elements(root, "Fixity").for_each(|one| add_opex_fixity(&mut parsed, one))
            }
            _ => root.descendants().for_each(|element| add_element(&mut parsed, element)),
        };
        xml::parse(bytes, add_all).ok()?;
    } else {
        add_value(&mut parsed, &serde_json::from_slice(bytes).ok()?);
    }
    // There are no lines to name, and a label such as `hash` is used for much else.
    parsed.unread.retain(|unread| unread.has_checksum);
    Some(parsed)
}

fn labelled<'a>(label: &str, value: &'a str) -> (Label, &'a [u8]) {
    (Label::of(label.as_bytes()), value.trim().as_bytes())
}

fn add_mets_file(parsed: &mut Parsed, file: roxmltree::Node) {
    let mut attributes = xml::elements(file, "FLocat").flat_map(|location| location.attributes());
    let address =
        attributes.find(|attribute| attribute.name() == "href").map(|attribute| attribute.value());
    let path = address
        .map(|address| address.trim_start_matches("file://"))
        .filter(|path| !path.contains("://"));
    let Some((checksum, path)) = file.attribute("CHECKSUM").zip(path) else { return };
    let is_known =
        file.attribute("CHECKSUMTYPE").is_none_or(|name| Algorithm::named(name).is_some());
    parsed.has_other_algorithm |= !is_known;
    parsed.add_record(
        0,
        &[(Label::Checksum, checksum.as_bytes()), (Label::Name(0), path.as_bytes())],
    );
}

/// The Dutch archives' description of one file.
fn add_mdto_file(parsed: &mut Parsed, file: roxmltree::Node) {
    let name = file.children().find(|child| child.tag_name().name() == "naam");
    let name = name.and_then(|name| name.text()).unwrap_or_default().trim();
    for checksum in xml::elements(file, "checksumWaarde").filter_map(|value| value.text()) {
        parsed.has_other_algorithm |= !parsed.add(checksum.trim().as_bytes(), name.as_bytes());
    }
}

/// Preservica's. With no path, it is about the file that it is named after.
fn add_opex_fixity(parsed: &mut Parsed, fixity: roxmltree::Node) {
    let [checksum, path] = ["value", "path"].map(|name| fixity.attribute(name).unwrap_or_default());
    parsed.has_other_algorithm |= !parsed.add(checksum.as_bytes(), path.as_bytes());
}

fn add_element(parsed: &mut Parsed, element: roxmltree::Node) {
    let attributes =
        element.attributes().map(|attribute| labelled(attribute.name(), attribute.value()));
    let children = element.children().filter(roxmltree::Node::is_element);
    let children =
        children.filter_map(|child| Some(labelled(child.tag_name().name(), child.text()?)));
    parsed.add_record(0, &attributes.chain(children).collect::<Vec<_>>());
}

/// Its depth is bounded by the parser's.
fn add_value(parsed: &mut Parsed, value: &Value) {
    let Value::Object(object) = value else {
        return value.as_array().into_iter().flatten().for_each(|inner| add_value(parsed, inner));
    };
    let mut fields = Vec::new();
    for (key, inner) in object {
        let label = Label::of(key.as_bytes());
        let is_file_name = label == Label::Other && key.contains(['.', '/']);
        match inner {
            // As in `{"a.txt": "0cc1…"}`.
            Value::String(text) if is_file_name => _ = parsed.add(text.as_bytes(), key.as_bytes()),
            Value::String(text) => fields.push((label, text.as_bytes())),
            // As in `{"a.txt": {"md5": "0cc1…"}}`.
            Value::Object(facts) if is_file_name => {
                let facts =
                    facts.iter().filter_map(|(label, text)| Some(labelled(label, text.as_str()?)));
                parsed.add_record(
                    0,
                    &facts.chain([(Label::Name(0), key.as_bytes())]).collect::<Vec<_>>(),
                );
            }
            // As in `"Hashes": {"md5": "0cc1…"}`.
            Value::Object(all) if label == Label::Checksum => {
                let known = all
                    .iter()
                    .filter(|(key, _)| *key == "value" || Label::of(key.as_bytes()) == label);
                fields
                    .extend(known.filter_map(|(_, text)| Some((label, text.as_str()?.as_bytes()))));
            }
            _ => add_value(parsed, inner),
        }
    }
    parsed.add_record(0, &fields);
}
