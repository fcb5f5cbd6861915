//! The `structMap` of the transfer's folders.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io::{self, Write},
    path::Path,
};

use super::{Document, markup::escaped};
use crate::pipelines::transfer::operations::{descriptions::Subject, inventory::Object};

/// `described` has the ids of each subject's `dmdSec`s.
pub(super) fn physical(
    document: &Document,
    described: &BTreeMap<&Subject, String>,
    out: &mut impl Write,
) -> io::Result<()> {
    let links = |subject| {
        described.get(&subject).map(|ids| format!(" DMDID=\"{ids}\"")).unwrap_or_default()
    };
    let objects = document.objects.values.iter().zip((0..).map(Some));
    let files = objects.chain(document.documentation.iter().map(|(object, _)| (object, None)));
    let mut entries: Vec<(&Path, _)> = files.map(|file| (&*file.0.path, Some(file))).collect();
    entries.extend(document.folders.iter().map(|folder| (&**folder, None)));
    entries.sort_unstable_by_key(|(path, _)| *path);

    let top = escaped(document.work.content().file_name().unwrap_or_default());
    writeln!(
        out,
        r#"<mets:structMap ID="structMap_1" TYPE="physical" LABEL="Archivematica default">"#
    )?;
    writeln!(
        out,
        r#"<mets:div TYPE="Directory" LABEL="{top}"{}>"#,
        links(Subject::Folder("".into()))
    )?;
    let mut open: Vec<&OsStr> = Vec::new();
    for (path, file) in entries {
        let mut folders: Vec<&OsStr> = path.iter().collect();
        let name = folders.pop_if(|_| file.is_some());
        let kept = open.iter().zip(&folders).take_while(|(open, folder)| open == folder).count();
        write!(out, "{}", "</mets:div>\n".repeat(open.len() - kept))?;
        for (depth, folder) in folders.iter().enumerate().skip(kept) {
            let links = links(Subject::Folder(folders[..=depth].iter().collect()));
            writeln!(out, r#"<mets:div TYPE="Directory" LABEL="{}"{links}>"#, escaped(folder))?;
        }
        if let Some((Object { uuid, .. }, place)) = file {
            let label =
                place.and_then(|place| document.descriptions.of_file(place)?.label.as_deref());
            let label = escaped(label.map(OsStr::new).or(name).unwrap_or_default());
            let links = place.map(|place| links(Subject::File(place))).unwrap_or_default();
            let pointer = format_args!(r#"<mets:fptr FILEID="file-{uuid}"/>"#);
            writeln!(out, r#"<mets:div TYPE="Item" LABEL="{label}"{links}>{pointer}</mets:div>"#)?;
        }
        open = folders;
    }
    writeln!(out, "{}</mets:structMap>", "</mets:div>".repeat(open.len() + 1))
}
