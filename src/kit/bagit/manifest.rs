//! The lines of manifests and of `fetch.txt`, matched to the files that are really there.

use std::collections::{BTreeMap, HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use super::{Finding, Tree, tags::numbered_lines};
use crate::kit::{
    archive::{escape_of, fitted},
    digest::Algorithm,
};

pub(super) struct Reader<'a> {
    tree: &'a Tree,
    is_final: bool,
    /// macOS and Linux spell accented letters differently.
    by_normal_form: HashMap<String, &'a str>,
    to_fetch: HashSet<String>,
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

fn unescaped(path: &str) -> String {
    [("%0A", "\n"), ("%0a", "\n"), ("%0D", "\r"), ("%0d", "\r"), ("%25", "%")]
        .iter()
        .fold(path.to_owned(), |path, (escape, plain)| path.replace(escape, plain))
}

fn first_word(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = line.trim_start().split_once([' ', '\t'])?;
    Some((word, rest.trim_start_matches([' ', '\t']))).filter(|(_, rest)| !rest.is_empty())
}

impl<'a> Reader<'a> {
    pub fn new(tree: &'a Tree, is_final: bool) -> Self {
        let accented = tree.files().map(|(name, _)| name).filter(|name| !name.is_ascii());
        let by_normal_form = accented.map(|name| (name.nfc().collect(), name)).collect();
        Self {
            tree,
            is_final,
            by_normal_form,
            to_fetch: HashSet::new(),
            errors: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn error(&mut self, file: &str, cause: impl std::fmt::Display) {
        self.errors.push(Finding::new(file, cause));
    }

    fn warn(&mut self, file: &str, cause: &str) {
        let warning = Finding::new(file, cause);
        if self.warnings.last() != Some(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Only its paths are checked. Nothing is ever fetched.
    pub fn fetch_list(&mut self, text: &str) {
        for (number, line) in numbered_lines(text) {
            match first_word(line).and_then(|(_url, rest)| first_word(rest)) {
                Some((_length, path)) => {
                    let path = self.path_checked("fetch.txt", number, path, true);
                    self.to_fetch.extend(path.map(str::to_owned));
                }
                None => self
                    .error("fetch.txt", format!("line {number} is not a URL, a length and a path")),
            }
        }
    }

    /// The checksum of each file that the manifest `name` lists and the bag holds.
    pub fn manifest(
        &mut self,
        name: &str,
        algorithm: Algorithm,
        text: &str,
    ) -> BTreeMap<String, String> {
        let mut listed = BTreeMap::new();
        let digits = algorithm.hex_length();
        let mut spellings = HashSet::new();
        for (number, line) in numbered_lines(text) {
            let is_checksum = |word: &str| {
                word.len() == digits && word.bytes().all(|byte| byte.is_ascii_hexdigit())
            };
            let Some((checksum, path)) = first_word(line).filter(|(word, _)| is_checksum(word))
            else {
                self.error(name, format!("line {number} is not a {algorithm} checksum and a path"));
                continue;
            };
            let Some(path) = self.path_checked(name, number, path, name.starts_with("manifest-"))
            else {
                continue;
            };
            let Some(file) = self.locate(name, path) else { continue };
            let is_repeat = !spellings.insert(path);
            match listed.insert(file.clone(), checksum.to_lowercase()) {
                None => {}
                Some(earlier) if !earlier.eq_ignore_ascii_case(checksum) => {
                    self.error(&file, format!("{name} lists it twice, with different checksums"));
                }
                Some(_) if self.is_final && is_repeat => {
                    self.error(&file, format!("{name} lists it twice"))
                }
                Some(_) => self.warn(&file, &format!("{name} lists it twice")),
            }
        }
        listed
    }

    fn path_checked<'t>(
        &mut self,
        source: &str,
        number: usize,
        written: &'t str,
        is_payload: bool,
    ) -> Option<&'t str> {
        let path = written.strip_prefix('*').unwrap_or(written);
        let path = path.strip_prefix("./").unwrap_or(path);
        if path != written {
            self.warn(source, "its paths start with `*` or `./`");
        }
        let fault = escape_of(path)
            .or(path.starts_with('~').then_some("it starts at a home folder"))
            .or((is_payload && path.starts_with("data\\"))
                .then_some("folders are separated by `/`, not `\\`"))
            .or((is_payload && !path.starts_with("data/")).then_some("it is outside data/"))
            .or((!is_payload && path.starts_with("data/"))
                .then_some("a tag manifest cannot list payload"));
        if let Some(fault) = fault {
            self.error(source, format!("line {number}: the path {path:.200} is refused: {fault}"));
        }
        fault.is_none().then_some(path)
    }

    fn locate(&mut self, manifest: &str, path: &str) -> Option<String> {
        // 1.0 escapes `%` and line breaks, and many writers forget. Some drafts' writers do it
        // early.
        let spellings = if self.is_final {
            [unescaped(path), path.into()]
        } else {
            [path.into(), unescaped(path)]
        };
        for (choice, spelling) in spellings.iter().enumerate() {
            // Unpacking cuts short a name that is too long for the disk.
            let short = fitted(spelling.as_ref());
            let exact = [spelling.as_str(), short.to_str().unwrap_or_default()]
                .into_iter()
                .find(|name| self.tree.size(name).is_some());
            let Some(file) = exact
                .or_else(|| self.by_normal_form.get(&spelling.nfc().collect::<String>()).copied())
            else {
                continue;
            };
            if exact.is_none() {
                self.warn(file, "the manifest spells its accents in another Unicode form");
            }
            if choice > 0 || (self.is_final && path.contains('%') && path == spelling) {
                self.warn(file, "the manifest does not write `%` as its BagIt version asks");
            }
            return Some(file.into());
        }
        let advice =
            if self.to_fetch.contains(path) { "; fetch.txt says where to get it" } else { "" };
        self.error(path, format!("{manifest} lists it, but it is missing{advice}"));
        None
    }
}
