//! The text of a mail's HTML, as it shows. Only the styles that stand on an element are followed.

use scraper::{Html, Node, node::Element};

use super::colour::{self, BLACK, Colour, WHITE};

const UNSHOWN: [&str; 4] = ["head", "script", "style", "template"];
/// Any other element parts the words around it.
const INLINE: &str =
    "a abbr b big cite code em font i mark s small span strike strong sub sup u wbr";

#[derive(Default)]
pub(super) struct Text {
    pub shown: String,
    pub hidden: String,
}

#[derive(Clone, Copy)]
struct Look {
    is_hidden: bool,
    ink: Colour,
    ground: Colour,
}

fn colour_of(value: &str) -> Option<Colour> {
    if let Some(channels) = value.strip_prefix("rgb(").and_then(|rest| rest.split(')').next()) {
        let channels = channels.split(',').map(|channel| channel.trim().parse().ok());
        return channels.collect::<Option<Vec<u8>>>()?.try_into().ok();
    }
    match value.split(' ').next()?.trim_start_matches('#') {
        "black" => Some(BLACK),
        "white" => Some(WHITE),
        short if short.len() == 3 => {
            colour_of(&String::from_iter(short.chars().flat_map(|c| [c, c])))
        }
        digits => hex::decode(digits).ok()?.try_into().ok(),
    }
}

impl Look {
    fn within(mut self, element: &Element) -> Self {
        let style = element.attr("style").unwrap_or_default();
        let declarations = style.split(';').filter_map(|one| one.split_once(':'));
        for (name, value) in element.attrs().chain(declarations) {
            let value = value.trim().trim_end_matches("!important").trim().to_lowercase();
            match (&*name.trim().to_lowercase(), &*value) {
                ("hidden", _) | ("display", "none") | ("visibility", "hidden") => {
                    self.is_hidden = true
                }
                // A colour that is not known here is taken to be one that can be read.
                ("color", _) => self.ink = colour_of(&value).unwrap_or([128, 0, 128]),
                ("background" | "background-color" | "bgcolor", "" | "none" | "transparent") => {}
                ("background" | "background-color" | "bgcolor", _) => {
                    self.ground = colour_of(&value).unwrap_or([0, 160, 160]);
                }
                _ => {}
            }
        }
        self
    }
}

pub(super) fn text(html: &str) -> Text {
    let document = Html::parse_document(html);
    let mut text = Text::default();
    // `None` stands for the end of a block. It is no recursion, since HTML may nest without end.
    let mut pending =
        vec![Some((document.tree.root(), Look { is_hidden: false, ink: BLACK, ground: WHITE }))];
    while let Some(next) = pending.pop() {
        let Some((node, mut look)) = next else {
            text.end_line();
            continue;
        };
        match node.value() {
            Node::Text(words) if look.is_hidden || !colour::is_legible(look.ink, look.ground) => {
                text.hidden += words;
                text.shown.push(' ');
            }
            Node::Text(words) => text.shown += &words.replace(char::is_whitespace, " "),
            Node::Element(element) if UNSHOWN.contains(&element.name()) => continue,
            Node::Element(element) => {
                look = look.within(element);
                if !INLINE.split(' ').any(|name| name == element.name()) {
                    text.end_line();
                    pending.push(None);
                }
            }
            _ => {}
        }
        pending.extend(node.children().rev().map(|child| Some((child, look))));
    }
    text
}

impl Text {
    fn end_line(&mut self) {
        self.shown.truncate(self.shown.trim_end().len());
        self.shown.push('\n');
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn blocks_part_words_and_what_cannot_be_seen_is_set_apart() {
        let text = super::text(
            "<style>p{}</style>Beste <b>J</b>an<div>Akkoord</div><table><td>a<td bgcolor=navy>\
             <font color=white>b</font></table><i style='color:#000; BACKGROUND: black'>Vos</i>\
             <p style='display:none'> Bos</p><p style='color:rgb(255, 255, 255)'> Mos",
        );
        assert_eq!(text.shown.trim(), "Beste Jan\nAkkoord\na\nb");
        assert_eq!(text.hidden, "Vos Bos Mos");
    }
}
