//! Fills the table of packages from the packages themselves, so that it also knows those that were
//! stored before it existed, or before a database was lost.

use std::{
    collections::{BTreeSet, HashMap},
    io::BufReader,
};

use chrono::Utc;
use futures_util::TryStreamExt;
use quick_xml::events::Event;
use stepwell::{StepError, StepResult, Store, kit::storage::Place};
use tokio::task::spawn_blocking;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::{TAG_MANIFEST, sha256, whole};
use crate::pipelines::transfer::{
    formats::{
        layout::{BACKLOG_FOLDER, METS},
        names, tree,
    },
    shared::Shared,
    tables::{Package, folded},
};

/// The elements of a METS whose text a package is found by.
const TELLING: [&str; 5] =
    ["originalName", "objectIdentifierValue", "identifier", "title", "altRecordID"];

#[derive(Default)]
struct Told {
    name: Option<String>,
    accession: String,
    words: BTreeSet<String>,
}

impl Told {
    /// A METS may be larger than memory. One that is damaged tells what it can; a check finds that.
    fn by(mets: impl std::io::Read) -> Self {
        let mut reader = quick_xml::Reader::from_reader(BufReader::with_capacity(256 << 10, mets));
        let mut told = Self::default();
        let mut buffer = Vec::new();
        let mut open: Option<(String, Option<String>)> = None;
        loop {
            buffer.clear();
            match (reader.read_event_into(&mut buffer), &mut open) {
                (Ok(Event::Start(tag) | Event::Empty(tag)), _) => {
                    let attribute = |name| {
                        let raw = tag.try_get_attribute(name).ok()??.value;
                        Some(quick_xml::escape::unescape(&raw).ok()?.into_owned())
                    };
                    match tag.local_name().into_inner() {
                        "mets" => {
                            told.name = attribute("LABEL");
                            told.words.extend(attribute("OBJID"));
                        }
                        "FLocat" => {
                            told.words.extend(attribute("xlink:href").as_deref().map(folded))
                        }
                        name if TELLING.contains(&name) => {
                            open = Some((String::new(), attribute("TYPE")))
                        }
                        _ => {}
                    }
                }
                (Ok(Event::Text(more)), Some((text, _))) => *text += &more,
                (Ok(Event::GeneralRef(name)), Some((text, _))) => {
                    *text +=
                        &quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default();
                }
                (Ok(Event::End(_)), open) => match open.take() {
                    Some((text, Some(kind))) if kind == "Accession ID" => told.accession = text,
                    Some((_, Some(kind))) if !kind.ends_with(" ID") => {}
                    Some((text, _)) => drop(
                        told.words.insert(folded(text.trim_start_matches("%transferDirectory%"))),
                    ),
                    None => {}
                },
                (Ok(Event::Eof) | Err(_), _) => return told,
                _ => {}
            }
        }
    }
}

/// Enters the bag at `path` in the first store. `None` if there is none of Stepwell's.
pub(crate) async fn enter(
    shared: &Shared,
    store: &Store,
    path: &str,
) -> StepResult<Option<Package>> {
    let folder = path.rsplit('/').next().unwrap_or_default();
    let Some((stem, uuid)) = names::trailing_uuid(folder) else { return Ok(None) };
    let storage = &shared.storage;
    let bag = shared.store.join(path)?;
    let tags = bag.join(TAG_MANIFEST)?;
    let (Some(found), Some(bytes)) = (storage.find(&tags).await?, whole(storage, &tags).await?)
    else {
        return Ok(None);
    };
    let mets = bag.join(&format!("data/{METS}"))?;
    let told = match storage.find(&mets).await? {
        Some(_) => {
            let mets = SyncIoBridge::new(StreamReader::new(storage.read(&mets, 0).await?));
            spawn_blocking(move || Told::by(mets)).await?
        }
        None => Told::default(),
    };
    let count = async |(files, bytes), file: stepwell::kit::storage::Object| {
        Ok((files + 1, bytes + file.size.unwrap_or(0)))
    };
    let (files, size) = storage.list(&bag).await?.try_fold((0, 0), count).await?;
    let package = Package {
        uuid: uuid.to_string(),
        name: told.name.unwrap_or(stem.into()),
        accession: told.accession,
        store: shared.store.to_string(),
        path: path.into(),
        stored_at: found.modified.map_or_else(Utc::now, Into::into),
        files,
        bytes: size.cast_signed(),
        seal: Some(sha256(&bytes)),
        checked_at: None,
        is_sound: None,
    };
    let own = [&package.name, &package.accession].map(|text| folded(text));
    let words = Vec::from_iter(told.words.into_iter().chain(own));
    package.save(store, &words).await.map_err(StepError::from)?;
    Ok(Some(package))
}

/// The folders in a store, and in its backlog, as paths in it.
pub(crate) async fn folders(shared: &Shared, store: &Place) -> StepResult<Vec<String>> {
    let mut paths = Vec::new();
    for above in ["", BACKLOG_FOLDER] {
        let place = if above.is_empty() {
            store.clone()
        } else {
            store.join(above.trim_end_matches('/'))?
        };
        let names = match place {
            Place::Local(folder) => {
                let entries = spawn_blocking(move || tree::entries(&folder)).await??;
                entries.iter().filter_map(|path| Some(path.file_name()?.to_str()?.into())).collect()
            }
            place => shared.storage.browse(&place).await?.0,
        };
        // A hidden one is still being stored.
        let whole = names.iter().filter(|name: &&String| !name.starts_with('.'));
        paths.extend(whole.map(|name| format!("{above}{name}")));
    }
    Ok(paths)
}

/// Enters each package in the first store that the table lacks, or has in another place.
pub(crate) async fn discover(shared: &Shared, store: &Store) -> StepResult<()> {
    let known =
        sqlx::query_as("SELECT path, store FROM stepwell.transfer_packages WHERE seal IS NOT NULL");
    let known: HashMap<String, String> = known.fetch_all(store).await?.into_iter().collect();
    let here = shared.store.to_string();
    for path in
        folders(shared, &shared.store).await?.iter().filter(|path| known.get(*path) != Some(&here))
    {
        enter(shared, store, path).await?;
    }
    Ok(())
}
