//! Values with their headings, in one allocation. A transfer may have millions of them.

const END: char = '\0';

#[derive(Default)]
pub(crate) struct Cells(String);

impl Cells {
    /// Each heading with its value, in the order in which they came.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        let mut parts = self.0.split_terminator(END);
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }

    pub fn get(&self, heading: &str) -> Option<&str> {
        self.iter().find(|(known, _)| *known == heading).map(|(_, value)| value)
    }
}

impl<Heading: AsRef<str>, Value: AsRef<str>> Extend<(Heading, Value)> for Cells {
    fn extend<Pairs: IntoIterator<Item = (Heading, Value)>>(&mut self, pairs: Pairs) {
        for (heading, value) in pairs {
            for text in [heading.as_ref(), value.as_ref()] {
                // XML cannot hold that character either.
                self.0 += &text.replace(END, "\\x00");
                self.0.push(END);
            }
        }
        self.0.shrink_to_fit();
    }
}
