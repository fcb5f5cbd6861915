//! Finds every list of checksums in a transfer. Each is then used, refused, or named as not used.

use std::{
    collections::HashSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::bytes::Regex;
use stepwell::{
    StepResult,
    kit::{Cancelled, digest::Algorithm},
};

use super::{
    Demands, Expectation,
    content::{self, Content},
    documents,
    evidence::{Evidence, evidence_of},
    files::{File, Files, Found},
    lines,
    naming::{self, Naming},
    parsed::{Entry, Label, Parsed, pattern},
    resemblance, tables,
};
use crate::pipelines::transfer::{
    formats::{
        kind::Kind,
        names::{comparable, readable},
        tree,
    },
    operations::{findings::Findings, litter, workspace::Workspace},
};

/// Names the lists, or whole folders, that a person has found not to be about this transfer.
pub(super) const UNVERIFIED: &str = "metadata/unverified.txt";
const OTHER_ALGORITHM: &str = "its algorithm is none of MD5, SHA-1 and SHA-2";
/// How many files are read to tell whether a table's hex digits are their checksums.
const TRIED_FILES_MAX: usize = 20;
/// Enough for the most files that a transfer can have.
const LIST_BYTES_MAX: u64 = 512 << 20;

static ALGORITHM_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)sha[ _-]?(2|384|512)"));

pub(crate) fn parse(text: &[u8]) -> Parsed {
    if documents::is_document(text)
        && let Some(parsed) = documents::parse(text)
    {
        return parsed;
    }
    if let Some(parsed) = tables::parse_columns(text).or_else(|| tables::parse_blocks(text)) {
        return parsed;
    }
    let mut parsed = lines::parse(text);
    if let Some(labels) = tables::heading(text) {
        parsed.is_unlabelled = !labels.contains(&Label::Checksum);
        parsed.unread = parsed.unread.into_iter().skip(1).collect();
    }
    parsed
}

/// The paths in [`UNVERIFIED`], with or without `objects/`.
fn waived(work: &Workspace) -> StepResult<HashSet<PathBuf>> {
    let path = work.content().join(UNVERIFIED);
    let text = if path.is_file() { tree::text(&path)? } else { String::new() };
    let paths = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(comparable);
    Ok(paths.flat_map(|path| [Path::new("objects").join(&path), path.into()]).collect())
}

pub(super) fn add_all(
    work: &Workspace,
    findings: &Findings,
    files: &Files,
    demands: &mut Demands,
) -> StepResult<()> {
    let evidence = tree::each(&files.all, |file| {
        Cancelled::check(work.cancel())?;
        evidence_of(file, files)
    })?;
    let waived = waived(work)?;
    let claimants: HashSet<&str> = findings.claims.iter().map(|claim| claim.by.as_str()).collect();
    for (place, evidence) in
        evidence.into_iter().enumerate().filter_map(|(place, found)| Some((place, found?)))
    {
        Cancelled::check(work.cancel())?;
        let path = &files.all[place].arrived;
        let list = List { work, findings, files, place, evidence, by: readable(path) };
        let is_tag_file =
            ["metadata", "logs/BagIt"].iter().any(|folder| naming::is_directly_in(path, folder));
        let has_claims = claimants.contains(files.all[place].name().as_str());
        if has_claims || (findings.is_bag && is_tag_file && naming::is_manifest(path)) {
            // `check` has used it.
        } else if findings.is_own_package {
            list.pass_over(demands, "it is older than the package that it is in");
        } else if Path::new(&comparable(path)).ancestors().any(|above| waived.contains(above)) {
            list.pass_over(demands, &format!("{UNVERIFIED} names it"));
        } else if naming::is_backup(path) {
            list.pass_over(demands, "it is a backup");
        } else {
            list.add_to(demands)?;
        }
    }
    Ok(())
}

struct List<'a> {
    work: &'a Workspace,
    findings: &'a Findings,
    files: &'a Files,
    place: usize,
    evidence: Evidence,
    /// Its path, for messages.
    by: String,
}

impl List<'_> {
    fn file(&self) -> &File {
        &self.files.all[self.place]
    }

    fn pass_over(&self, demands: &mut Demands, reason: &str) {
        demands.remarks.push(format!("{} was not used as a list of checksums: {reason}", self.by));
    }

    fn refuse(&self, demands: &mut Demands, reason: &str) {
        let advice = format!("replace it with the output of sha256sum, or name it in {UNVERIFIED}");
        demands
            .faults
            .push(format!("{} cannot be used as a list of checksums: {reason}; {advice}", self.by));
    }

    /// Refuses what is meant as a list, and only names anything else.
    fn give_up(&self, demands: &mut Demands, reason: &str) {
        if self.evidence == Evidence::Meant {
            self.refuse(demands, reason)
        } else {
            self.pass_over(demands, reason)
        }
    }

    fn add_to(&self, demands: &mut Demands) -> StepResult<()> {
        let file = self.file();
        let is_document =
            documents::is_document(&Content::of(&file.path, content::HEAD_BYTES)?.text);
        let bytes_max = if is_document { tree::DOCUMENT_BYTES_MAX } else { LIST_BYTES_MAX };
        let Content { text, mut flaw } = Content::of(&file.path, bytes_max)?;
        if naming::names_other_algorithm(&file.arrived) {
            flaw = Some(OTHER_ALGORITHM.into());
        }
        if let Some(flaw) = flaw {
            match resemblance::has_entry(&text, self.files)
                || resemblance::has_pairs(&text, self.files, 1)
            {
                true => self.refuse(demands, &flaw),
                false => self.give_up(demands, &flaw),
            }
            return Ok(());
        }
        let mut parsed = if text.contains(&0) { Parsed::default() } else { parse(&text) };
        let found = self.files_of(&parsed);
        let mut unfound = parsed.entries.iter().zip(&found).filter(|(_, found)| found.is_none());
        if let Some((entry, _)) = unfound.find(|(entry, _)| self.name_as_text(entry).is_none()) {
            demands.faults.push(self.encoding_fault(entry));
        } else if found.iter().all(Option::is_none) && resemblance::lists_files(&text, self.files) {
            let reason = "it has checksums beside the names of files here, in a form or an \
                algorithm that is not known";
            self.refuse(demands, reason);
        } else {
            self.mark_entries_in_other_forms(&mut parsed, &text);
            parsed.is_unlabelled = parsed.is_unlabelled && !self.fits_a_file(&parsed, &found)?;
            parsed.names_algorithm =
                ALGORITHM_NAME.is_match(self.by.as_bytes()) || ALGORITHM_NAME.is_match(&text);
            self.add_parsed(demands, parsed, found);
        }
        Ok(())
    }

    fn name_as_text(&self, entry: &Entry) -> Option<String> {
        match str::from_utf8(&entry.name) {
            Ok(name) => Some(name.into()),
            Err(_) => self.work.shared.settings.list_encoding?.decode(&entry.name),
        }
    }

    fn encoding_fault(&self, entry: &Entry) -> String {
        format!(
            "{} cannot be used as a list of checksums: it lists {:.300}, which is not UTF-8; \
             name its encoding in \
             [transfer] list_encoding, such as windows-1252, or save it as UTF-8",
            self.by,
            readable(OsStr::from_bytes(&entry.name))
        )
    }

    /// Such a line would otherwise be passed over as prose.
    fn mark_entries_in_other_forms(&self, parsed: &mut Parsed, text: &[u8]) {
        let mut lines = lines::numbered(text);
        for unread in parsed.unread.iter_mut().filter(|unread| !unread.has_checksum) {
            let line = lines.find(|(number, _)| *number == unread.number);
            unread.has_checksum =
                line.is_some_and(|(_, line)| resemblance::has_entry(line, self.files));
        }
    }

    /// One checksum that is right shows what a column holds, whatever its heading says.
    fn fits_a_file(&self, parsed: &Parsed, found: &[Option<Found>]) -> StepResult<bool> {
        let present = parsed.entries.iter().zip(found).filter_map(|(entry, found)| match found {
            Some(Found::File(place)) => Some((entry, &self.files.all[*place])),
            _ => None,
        });
        for (entry, file) in present.take(TRIED_FILES_MAX) {
            let sums = tree::checksums(&file.path, [entry.algorithm], self.work.cancel())?;
            if sums[&entry.algorithm] == entry.checksum {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn add_parsed(&self, demands: &mut Demands, parsed: Parsed, found: Vec<Option<Found>>) {
        let is_meant = self.evidence == Evidence::Meant;
        let must_cover = self.folder_to_cover();
        let names_no_file = found.iter().all(Option::is_none);
        if parsed.has_other_algorithm {
            return self.refuse(demands, OTHER_ALGORITHM);
        } else if self.evidence == Evidence::Apparent
            && (found.is_empty() || (parsed.is_unlabelled && names_no_file))
        {
            // It is a document or a table like any other.
            return;
        } else if found.is_empty() && must_cover.is_none() {
            return self.give_up(demands, "it has no MD5, SHA-1 or SHA-2 in a form that is known");
        } else if !is_meant && names_no_file {
            return self.pass_over(demands, "it names no file of this transfer");
        } else if !is_meant && parsed.is_unlabelled {
            return self.pass_over(
                demands,
                "no heading says that its hex digits are any, and they fit no file",
            );
        }
        let earlier_faults = demands.faults.len();
        self.add_entries(demands, parsed, &found);
        if let Some(folder) = must_cover {
            demands.faults.extend(self.unlisted(&folder, &found));
        } else if let Some(first) = demands.faults.get_mut(earlier_faults) {
            *first += &format!(" (if it is about other files, name it in {UNVERIFIED})");
        }
    }

    fn files_of(&self, parsed: &Parsed) -> Vec<Option<Found>> {
        let path = &self.file().arrived;
        let names: Vec<&[u8]> = parsed.entries.iter().map(|entry| &entry.name[..]).collect();
        let is_about_one_file =
            self.evidence == Evidence::Meant && names.iter().all(|name| *name == names[0]);
        let otherwise = |name: &[u8]| {
            let is_sidecar = |path: &Path| Naming::of(path) == Naming::Outright;
            let subject =
                is_about_one_file.then(|| self.files.subject_of(path, is_sidecar)).flatten();
            subject.or_else(|| self.files.only_one_called(name))
        };
        let mut found = self.files.named(path, &names);
        // The bytes come first, since the files may have their names in the same code page.
        if names.iter().any(|name| str::from_utf8(name).is_err()) {
            let texts: Vec<_> = parsed
                .entries
                .iter()
                .map(|entry| self.name_as_text(entry).unwrap_or_default())
                .collect();
            let as_text =
                self.files.named(path, &texts.iter().map(String::as_bytes).collect::<Vec<_>>());
            found = found
                .into_iter()
                .zip(as_text)
                .map(|(as_bytes, as_text)| as_bytes.or(as_text))
                .collect();
        }
        found
            .into_iter()
            .zip(&names)
            .map(|(found, name)| found.or_else(|| otherwise(name)))
            .collect()
    }

    fn add_entries(&self, demands: &mut Demands, parsed: Parsed, found: &[Option<Found>]) {
        let by = &self.by;
        for unread in parsed
            .unread
            .iter()
            .filter(|unread| self.evidence == Evidence::Meant || unread.has_checksum)
        {
            let line =
                if unread.number > 0 { format!(", line {}", unread.number) } else { String::new() };
            demands.faults.push(format!(
                "{by}{line}: it should have a path, and its MD5, SHA-1 or SHA-2 in hex"
            ));
        }
        for (entry, found) in parsed.entries.into_iter().zip(found) {
            let name = || readable(OsStr::from_bytes(&entry.name));
            match *found {
                // `md5sum * > list` lists the list, as it was while half written.
                Some(Found::File(place)) if place == self.place => {}
                Some(Found::File(place)) => {
                    let algorithm = entry.algorithm;
                    demands.expectations.push(Expectation {
                        place,
                        algorithm,
                        checksum: entry.checksum,
                        by: by.clone(),
                        is_presumed: !parsed.names_algorithm
                            && !matches!(algorithm, Algorithm::Md5 | Algorithm::Sha1),
                    });
                }
                Some(Found::LeftOut) => demands
                    .remarks
                    .push(format!("{by} lists {:.300}, which is not kept as a file", name())),
                None if entry.name.is_empty() => {
                    demands.faults.push(format!("{by} has a checksum for no file that is there"))
                }
                None => demands
                    .faults
                    .push(format!("{by} lists {:.300}, which is not in objects/", name())),
            }
        }
    }

    /// The folder whose every file it must list, if there is one. A bag's own manifests have
    /// covered all.
    fn folder_to_cover(&self) -> Option<PathBuf> {
        let path = &self.file().arrived;
        if naming::is_archivematicas(path) && !self.findings.is_bag {
            return Some("objects".into());
        }
        let is_of_a_bag = naming::is_payload_manifest(path)
            && self.files.at(&path.with_file_name("bagit.txt")).is_some();
        is_of_a_bag.then(|| path.with_file_name("data"))
    }

    fn unlisted(&self, folder: &Path, found: &[Option<Found>]) -> Vec<String> {
        let listed: HashSet<_> = found.iter().flatten().collect();
        // `md5sum *` passes over hidden files.
        let is_excused = |file: &File| {
            let is_attachment = self.work.env.kind == Kind::Maildir
                && file.arrived.starts_with("objects/attachments");
            file.is_litter || is_attachment || file.arrived.iter().any(litter::is_hidden)
        };
        let inside = self.files.inside(folder);
        let unlisted = inside
            .filter(|(place, file)| !listed.contains(&Found::File(*place)) && !is_excused(file));
        unlisted.map(|(_, file)| format!("{} has no line for {}", self.by, file.name())).collect()
    }
}
