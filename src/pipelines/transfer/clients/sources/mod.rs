//! Where transfers come from, and which place a request means.

mod service;

use std::{
    ffi::{OsStr, OsString},
    io::ErrorKind,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use futures_util::TryStreamExt;
use stepwell::{
    Mistake, StepError, StepResult,
    kit::storage::{Place, Storage},
};
use uuid::Uuid;

use crate::pipelines::transfer::{
    formats::{
        names::{self, readable},
        tree::{self, Listed, Listing},
    },
    settings::{Settings, SourceSettings},
};
pub(crate) use service::Service;

pub(crate) struct Sources {
    pub own: Vec<Location>,
    pub service: Option<Service>,
}

#[derive(Clone)]
pub(crate) struct Location {
    pub uuid: Uuid,
    pub description: String,
    /// A client may put it before a path.
    pub path: String,
    pub way: Way,
}

#[derive(Clone)]
pub(crate) enum Way {
    Own(Place),
    /// With the Storage Service's URI for it.
    Service(String),
}

/// Something in a location.
#[derive(Clone)]
pub(crate) struct Spot {
    pub location: Location,
    /// Relative, and with no `..`.
    pub path: PathBuf,
}

pub(crate) struct Entry {
    pub name: OsString,
    pub is_folder: bool,
    pub size: Option<u64>,
}

impl Location {
    pub fn own(place: Place) -> Self {
        let path = place.to_string();
        Self { uuid: names::uuid_of(&path), description: path.clone(), path, way: Way::Own(place) }
    }

    pub fn spot(&self, given: &Path) -> StepResult<Spot> {
        let inside = given.strip_prefix(&self.path).unwrap_or(given);
        if inside.components().any(|part| part == Component::ParentDir)
            || inside.as_os_str().as_bytes().contains(&0)
        {
            return Err(StepError::permanent(format!(
                "{} is refused: a path may not hold `..` or NUL",
                readable(given)
            )));
        }
        Ok(Spot {
            location: self.clone(),
            path: inside.components().filter(|part| matches!(part, Component::Normal(_))).collect(),
        })
    }
}

impl Sources {
    pub fn new(settings: &Settings, base_dir: &Path) -> Result<Self, Mistake> {
        let location = |given: &SourceSettings| {
            let (SourceSettings::Path(path) | SourceSettings::Full { path, .. }) = given;
            let mut location = Location::own(match Place::parse(path, base_dir)? {
                Place::Web(_) => {
                    return Err(Mistake::new(
                        "[transfer] sources are folders or s3://BUCKET/PREFIX",
                    ));
                }
                Place::Local(path) => Place::Local(path.components().collect()),
                place => place,
            });
            if let SourceSettings::Full { uuid, description, .. } = given {
                location.uuid = uuid.unwrap_or(location.uuid);
                location.description = description.clone().unwrap_or(location.description);
            }
            Ok(location)
        };
        let own = settings.sources.iter().map(location).collect::<Result<_, _>>()?;
        Ok(Self {
            own,
            service: settings
                .storage_service
                .clone()
                .map(|given| Service::new(given, settings.pipeline))
                .transpose()?,
        })
    }

    pub async fn all(&self) -> StepResult<Vec<Location>> {
        let mut all = self.own.clone();
        if let Some(service) = &self.service {
            all.extend(service.sources().await?);
        }
        Ok(all)
    }

    pub fn service(&self) -> StepResult<&Service> {
        self.service
            .as_ref()
            .ok_or_else(|| StepError::permanent("there is no source; set [transfer] sources"))
    }

    pub async fn location(&self, uuid: Uuid) -> StepResult<Location> {
        let known = if self.own.iter().any(|own| own.uuid == uuid) {
            self.own.clone()
        } else {
            self.all().await?
        };
        let unknown = || {
            StepError::permanent(format!(
                "there is no source {uuid}; /api/v2/location/ lists those of [transfer] sources"
            ))
        };
        known.into_iter().find(|location| location.uuid == uuid).ok_or_else(unknown)
    }

    /// Reads `location_uuid:path`, or a path in the default source.
    pub async fn spot(&self, source: &Path) -> StepResult<Spot> {
        match (split(source), self.own.first()) {
            (Some((uuid, path)), _) => self.location(uuid).await?.spot(path),
            (None, Some(first)) => first.spot(source),
            (None, None) => {
                self.location(self.service()?.default_source().await?).await?.spot(source)
            }
        }
    }
}

pub(crate) fn split(source: &Path) -> Option<(Uuid, &Path)> {
    let (uuid, rest) = source.as_os_str().as_bytes().split_at_checked(36)?;
    Some((
        Uuid::try_parse_ascii(uuid).ok()?,
        Path::new(OsStr::from_bytes(rest.strip_prefix(b":")?)),
    ))
}

fn leads_out(path: &Path) -> StepError {
    StepError::permanent(format!("{} leads out of its source, by a link", readable(path)))
}

impl Spot {
    /// As a request would name it.
    pub fn source(&self) -> PathBuf {
        let mut source = OsString::from(format!("{}:", self.location.uuid));
        source.push(&self.path);
        source.into()
    }

    pub fn missing(&self) -> StepError {
        StepError::permanent(format!(
            "there is no \"{}\" in the source {}",
            readable(&self.path),
            self.location.description
        ))
    }

    /// The real path of a local source's root, and of this below it. Blocks.
    pub fn resolved(&self, root: &Path) -> StepResult<(PathBuf, PathBuf)> {
        let root = fs_err::canonicalize(root)?;
        let path = match tree::below(&root, &self.path).canonicalize() {
            Err(error)
                if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) =>
            {
                return Err(self.missing());
            }
            path => path?,
        };
        let outside = |_| leads_out(&self.path);
        Ok((root.clone(), path.strip_prefix(root).map_err(outside)?.into()))
    }

    pub fn in_s3(&self, root: &Place) -> StepResult<Place> {
        root.join(self.path.to_str().ok_or_else(|| self.missing())?).map_err(StepError::permanent)
    }

    /// What it is in S3: one file if `is_archive`, and else all below it.
    pub async fn list_s3(
        &self,
        storage: &Storage,
        place: &Place,
        is_archive: bool,
    ) -> StepResult<Listing> {
        let mut objects: Vec<_> = match is_archive {
            true => storage.find(place).await?.into_iter().collect(),
            false => storage.list(place).await?.try_collect().await?,
        };
        objects.retain(|object| is_archive || !object.name.is_empty());
        let mut listing = Listing::default();
        for object in objects {
            let path = PathBuf::from(object.name);
            tree::refuse_excess(path.components().count(), listing.files.len())?;
            listing.folders.extend(path.ancestors().skip(1).map(Into::into));
            listing.files.push(Listed {
                path,
                size: object.size.unwrap_or(0),
                modified: object.modified,
                version: object.version,
            });
        }
        // Some tools mark each folder with an empty object.
        listing.files.retain(|file| file.size > 0 || !listing.folders.contains(&file.path));
        if listing.files.is_empty() { Err(self.missing()) } else { Ok(listing) }
    }

    /// Folders first. Hidden entries and links are left out.
    pub async fn browse(self, sources: &Sources, storage: &Storage) -> StepResult<Vec<Entry>> {
        let mut entries = match self.location.way.clone() {
            Way::Own(Place::Local(root)) => {
                tokio::task::spawn_blocking(move || self.browse_folder(&root)).await??
            }
            Way::Own(root) => {
                let (folders, files) = storage.browse(&self.in_s3(&root)?).await?;
                let folders = folders.into_iter().map(|name| Entry {
                    name: name.into(),
                    is_folder: true,
                    size: None,
                });
                folders
                    .chain(files.into_iter().map(|file| Entry {
                        name: file.name.into(),
                        is_folder: false,
                        size: file.size,
                    }))
                    .collect()
            }
            Way::Service(_) => sources.service()?.browse(&self).await?,
        };
        entries.retain(|entry| !entry.name.as_bytes().starts_with(b"."));
        entries.sort_by_cached_key(|entry| (!entry.is_folder, entry.name.to_ascii_lowercase()));
        Ok(entries)
    }

    fn browse_folder(&self, root: &Path) -> StepResult<Vec<Entry>> {
        let (root, inside) = self.resolved(root)?;
        let entry = |path: PathBuf| {
            let found =
                path.symlink_metadata().ok().filter(|found| found.is_dir() || found.is_file())?;
            Some(Entry {
                name: path.file_name()?.into(),
                is_folder: found.is_dir(),
                size: found.is_file().then_some(found.len()),
            })
        };
        Ok(tree::entries(&root.join(inside))?.into_iter().filter_map(entry).collect())
    }
}
