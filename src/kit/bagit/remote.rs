//! Bags in S3 or on the web: finding them without downloading any, and fetching one.
//! No error quotes more of a URL than [`RemoteBag::shown`] does.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use futures_util::{StreamExt, TryStreamExt, future::ready};
use sha2::{Digest, Sha256};

use crate::{
    StepError, StepResult,
    kit::{
        litter,
        storage::{Object, Place, Storage},
    },
};

const DOWNLOADS_AT_ONCE: usize = 4;

/// A bag that has not been downloaded.
#[derive(Debug)]
#[non_exhaustive]
pub struct RemoteBag {
    /// The zip file, or the prefix of the bag's files.
    pub place: Place,
    /// Changes when the zip file or a manifest does. `None` where the server gives no way to tell.
    pub version: Option<String>,
    /// For a prefix: those of its files that the search was asked to keep.
    pub files: Vec<Object>,
}

fn without_secret(place: &Place, mut error: StepError) -> StepError {
    if let Place::Web(url) = place {
        error.message = error.message.replace(url.as_str(), &RemoteBag::shown(place));
    }
    error
}

fn is_zip(name: &str) -> bool {
    name.to_lowercase().ends_with(".zip")
}

fn is_manifest(name: &str) -> bool {
    name.starts_with("manifest-") && name.ends_with(".txt") && !name.contains('/')
}

fn hashed<'a>(files: impl IntoIterator<Item = &'a Object>) -> Option<String> {
    let mut hasher = Sha256::new();
    for file in files {
        hasher.update(format!("{}\0{}\0", file.name, file.version.as_ref()?));
    }
    Some(hex::encode(&hasher.finalize()[..16]))
}

impl RemoteBag {
    /// A bag's place as people may see it. In a URL, any part but the host and the zip file's name
    /// may grant access.
    pub fn shown(place: &Place) -> String {
        let Place::Web(url) = place else { return place.to_string() };
        let (folders, last) = url.path().rsplit_once('/').unwrap_or_default();
        let name = last.split(';').next().unwrap_or_default();
        let path = match (is_zip(name), folders.is_empty()) {
            (true, true) => name.to_owned(),
            (true, false) => format!("[secret]/{name}"),
            (false, _) => "[secret]".into(),
        };
        let has_more =
            url.query().is_some() || url.fragment().is_some() || url.path().contains(';');
        format!(
            "{}/{path}{}",
            url.origin().ascii_serialization(),
            if has_more { "?[secret]" } else { "" }
        )
    }

    /// `place` itself if it is a file or a bag, or else the zip files and bags at any depth below
    /// it.
    pub async fn find(
        storage: &Storage,
        place: &Place,
        keeps: impl Fn(&str) -> bool,
    ) -> StepResult<Vec<Self>> {
        if let Some(zip) =
            storage.find(place).await.map_err(|error| without_secret(place, error))?
        {
            return Ok(vec![Self {
                place: place.clone(),
                version: hashed([&zip]),
                files: Vec::new(),
            }]);
        }
        let root_of = |name: &str| {
            let (root, last) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
            (last == "bagit.txt" || is_manifest(last)).then(|| root.to_owned())
        };
        let matters = |file: &Object| {
            !file.name.split('/').any(|name| litter::is_unseen(name.as_ref()))
                && (is_zip(&file.name) || root_of(&file.name).is_some() || keeps(&file.name))
        };
        let listed: Vec<Object> = storage
            .list(place)
            .await?
            .try_filter(|file| ready(matters(file)))
            .try_collect()
            .await?;

        let roots: HashSet<String> = listed.iter().filter_map(|file| root_of(&file.name)).collect();
        let mut bags = Vec::new();
        let mut folders = BTreeMap::<String, Vec<Object>>::new();
        for mut file in listed {
            // The outermost, since a bag's payload may hold bags and zip files.
            let mut ends =
                std::iter::once(0).chain(file.name.match_indices('/').map(|(slash, _)| slash + 1));
            match ends.find(|end| roots.contains(&file.name[..*end])) {
                Some(end) => {
                    folders.entry(file.name.drain(..end).collect()).or_default().push(file)
                }
                None if is_zip(&file.name) => {
                    let place = place.join(&std::mem::take(&mut file.name))?;
                    bags.push(Self { place, version: hashed([&file]), files: Vec::new() });
                }
                None => {}
            }
        }
        for (root, files) in folders {
            bags.push(Self {
                place: place.join(&root)?,
                version: hashed(files.iter().filter(|file| is_manifest(&file.name))),
                files,
            });
        }
        Ok(bags)
    }
}

/// What a zip file or a remote bag consists of now.
pub struct Parcel {
    place: Place,
    /// One with no name is a zip file.
    files: Vec<Object>,
}

impl Parcel {
    /// `None` if nothing is there.
    pub async fn at(storage: &Storage, place: &Place) -> StepResult<Option<Self>> {
        let mut files: Vec<Object> =
            match storage.find(place).await.map_err(|error| without_secret(place, error))? {
                Some(zip) => vec![zip],
                None => {
                    storage
                        .list(place)
                        .await?
                        .try_filter(|file| ready(!file.name.is_empty()))
                        .try_collect()
                        .await?
                }
            };
        // Some tools mark each folder with an empty object.
        let folders = files.iter().flat_map(|file| {
            file.name.match_indices('/').map(|(slash, _)| file.name[..slash].to_owned())
        });
        let folders: HashSet<String> = folders.collect();
        files.retain(|file| !folders.contains(&file.name));
        Ok((!files.is_empty()).then(|| Self { place: place.clone(), files }))
    }

    /// Changes when any of its files does, where the server tells that.
    pub fn version(&self) -> Option<String> {
        hashed(&self.files)
    }

    /// Brings it into the empty `folder`, and returns the path of the zip file or the bag there.
    pub async fn fetch(&self, storage: &Storage, folder: &Path) -> StepResult<PathBuf> {
        self.download(storage, folder).await.map_err(|error| without_secret(&self.place, error))
    }

    async fn download(&self, storage: &Storage, folder: &Path) -> StepResult<PathBuf> {
        let needed = self.files.iter().filter_map(|file| file.size).fold(0, u64::saturating_add);
        let inside = folder.to_owned();
        let disk = tokio::task::spawn_blocking(move || rustix::fs::statvfs(&inside)).await??;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        if needed > free {
            // In the system's words, by which a full disk is known and spends no retry.
            return Err(StepError::temporary(format!(
                "No space left on device: {} has {needed} bytes, and {} has {free} free",
                self.place,
                folder.display()
            )));
        }
        let copy = folder.join("fetched");
        let download = async |name: String| {
            let from = self.place.join(&name).map_err(StepError::permanent)?;
            storage
                .download(&from, &if name.is_empty() { copy.clone() } else { copy.join(name) })
                .await
        };
        let downloads: Vec<_> = self.files.iter().map(|file| download(file.name.clone())).collect();
        futures_util::stream::iter(downloads)
            .buffer_unordered(DOWNLOADS_AT_ONCE)
            .try_collect::<()>()
            .await?;
        Ok(copy)
    }
}
