//! What Tesseract has read on a page, from its table of words.

/// Out of 100. A page that lies the wrong way up gives words too, but none as sure as this.
const SURE: f64 = 80.0;
/// With so many sure letters, Tesseract had enough to tell which way is up.
const PLENTY: usize = 200;

#[derive(Default)]
pub(crate) struct Recognition {
    pub text: String,
    letters: usize,
    /// Those in sure words. One or two letters may look like others when turned, so they do not
    /// count.
    pub sure_letters: usize,
}

impl Recognition {
    pub fn of(table: &str) -> Self {
        let mut read = Self::default();
        let mut last_place = None;
        for row in table.lines().skip(1) {
            let cells: Vec<&str> = row.split('\t').collect();
            let [_, _, block, paragraph, line, .., confidence, word] = cells[..] else { continue };
            if word.trim().is_empty() {
                continue;
            }
            read.text += match last_place.replace(((block, paragraph), line)) {
                None => "",
                Some((last, _)) if last != (block, paragraph) => "\n\n",
                Some((_, last)) if last != line => "\n",
                Some(_) => " ",
            };
            read.text += word;
            let letters = word.chars().filter(|c| c.is_alphanumeric()).count();
            if letters > 2 {
                let is_sure = confidence.parse().is_ok_and(|confidence: f64| confidence >= SURE);
                read.letters += letters;
                read.sure_letters += if is_sure { letters } else { 0 };
            }
        }
        read
    }

    pub fn is_surely_upright(&self) -> bool {
        self.sure_letters >= PLENTY
            || (self.sure_letters > 4 && self.sure_letters * 3 > self.letters * 2)
    }
}
