//! Fills the table of packages from the packages themselves, so that it also knows those that were
//! stored before it existed, or before a database was lost.

use std::{
    collections::{BTreeSet, HashMap},
    io::BufReader,
};

use chrono::Utc;
use futures_util::TryStreamExt;
use quick_xml::events::Event;
use stepwell::{
    StepError, StepResult, Store,
    kit::storage::{Object, Place},
};
use tokio::task::spawn_blocking;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::{TAG_MANIFEST, copies_at, seal_of};
use crate::pipelines::transfer::{
    formats::{
        layout::{BACKLOG_FOLDER, METS},
        names, tree,
    },
    operations::package::MANIFEST,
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

/// From the first of these places that has it.
async fn first_of(
    shared: &Shared,
    places: Vec<StepResult<Place>>,
) -> StepResult<Option<(Place, Object)>> {
    for place in places {
        let place = place?;
        if let Some(found) = shared.storage.find(&place).await? {
            return Ok(Some((place, found)));
        }
    }
    Ok(None)
}

/// Enters the bag at `path` in the stores. `None` if there is none of Stepwell's.
pub(crate) async fn enter(
    shared: &Shared,
    store: &Store,
    path: &str,
) -> StepResult<Option<Package>> {
    let folder = path.rsplit('/').next().unwrap_or_default();
    let Some((stem, uuid)) = names::trailing_uuid(folder) else { return Ok(None) };
    let storage = &shared.storage;
    let copies = copies_at(shared, shared.store.clone(), path)?;
    let in_each = |file: &str| Vec::from_iter(copies.iter().map(|copy| copy.file(file)));
    let marks = [TAG_MANIFEST, MANIFEST].into_iter().flat_map(in_each).collect();
    let Some((_, found)) = first_of(shared, marks).await? else { return Ok(None) };
    let told = match first_of(shared, in_each(&format!("data/{METS}"))).await? {
        Some((mets, _)) => {
            let mets = SyncIoBridge::new(StreamReader::new(storage.read(&mets, 0).await?));
            spawn_blocking(move || Told::by(mets)).await?
        }
        None => Told::default(),
    };
    let count =
        async |(files, bytes), file: Object| Ok((files + 1, bytes + file.size.unwrap_or(0)));
    let mut fullest = (0, 0);
    for copy in &copies {
        fullest = fullest.max(storage.list(&copy.bag).await?.try_fold((0, 0), count).await?);
    }
    let (files, size) = fullest;
    let package = Package {
        uuid: uuid.to_string(),
        name: told.name.unwrap_or(stem.into()),
        accession: told.accession,
        store: shared.store.to_string(),
        path: path.into(),
        stored_at: found.modified.map_or_else(Utc::now, Into::into),
        files,
        bytes: size.cast_signed(),
        seal: seal_of(shared, &copies).await?,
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

/// Enters each package in the stores that the table lacks, or has in another first store.
pub(crate) async fn discover(shared: &Shared, store: &Store) -> StepResult<()> {
    let known =
        sqlx::query_as("SELECT path, store FROM stepwell.transfer_packages WHERE seal IS NOT NULL");
    let known: HashMap<String, String> = known.fetch_all(store).await?.into_iter().collect();
    let here = shared.store.to_string();
    let mut new = BTreeSet::from_iter(folders(shared, &shared.store).await?);
    new.retain(|path| known.get(path) != Some(&here));
    if let Some(second) = &shared.second_store {
        let paths = folders(shared, second).await?.into_iter();
        new.extend(paths.filter(|path| !known.contains_key(path)));
    }
    for path in &new {
        enter(shared, store, path).await?;
    }
    Ok(())
}
