//! What the console and the API may submit. Their users have no claim on this host's files or
//! network.

use std::path::{Component, Path, PathBuf};

use stepwell::{
    Mistake,
    kit::{bagit::RemoteBag, http, storage::Place},
};

/// `[work] sources`
pub(crate) struct Reach(Vec<Place>);

impl Reach {
    pub fn new(sources: &[String], base_dir: &Path) -> Result<Self, Mistake> {
        let source = |text: &String| match Place::parse(text, base_dir)? {
            Place::Web(_) => http::server_url("a URL in [work] sources", text).map(Place::Web),
            place => Ok(place),
        };
        sources.iter().map(source).collect::<Result<_, _>>().map(Self)
    }

    pub fn places(&self) -> &[Place] {
        &self.0
    }

    /// The place that `input` names, if that lies in a source. A relative path starts at the first.
    /// Blocks.
    pub fn place_of(&self, input: &Path) -> Result<Place, String> {
        let Some(first) = self.0.first() else {
            return Err("outside the command line, a bag must lie in one of [work] sources, \
                and there are none"
                .into());
        };
        let place =
            match Place::parse(input, Path::new("")).map_err(|mistake| mistake.to_string())? {
                Place::Local(path) if path.is_relative() => {
                    first.join(&path.to_string_lossy()).map_err(|mistake| mistake.to_string())?
                }
                place => place,
            };
        // Before any look at the disk, so that a refusal does not tell what is there.
        if !self.0.iter().any(|source| lies_in(&place, source)) {
            return Err(format!(
                "{} does not lie in one of [work] sources",
                RemoteBag::shown(&place)
            ));
        }
        if let Place::Local(path) = &place
            && let Some(link) = self.link_that_leaves(path)
        {
            return Err(format!(
                "{} is refused: it leads out of [work] sources by a link",
                link.display()
            ));
        }
        Ok(place)
    }

    /// The search for bags follows links, so none at or below `path` may lead elsewhere.
    fn link_that_leaves(&self, path: &Path) -> Option<PathBuf> {
        let folders: Vec<PathBuf> = self.0.iter().filter_map(real_folder).collect();
        let leaves = |path: &Path| {
            let real = path.ancestors().find_map(|part| part.canonicalize().ok());
            !folders.is_empty()
                && real.is_some_and(|real| !folders.iter().any(|folder| real.starts_with(folder)))
        };
        if leaves(path) {
            return Some(path.into());
        }
        let entries = walkdir::WalkDir::new(path).follow_links(true).into_iter().flatten();
        entries
            .filter(walkdir::DirEntry::path_is_symlink)
            .map(walkdir::DirEntry::into_path)
            .find(|link| leaves(link))
    }
}

fn real_folder(source: &Place) -> Option<PathBuf> {
    if let Place::Local(folder) = source { folder.canonicalize().ok() } else { None }
}

fn lies_in(place: &Place, source: &Place) -> bool {
    match (place, source) {
        (Place::Local(path), Place::Local(folder)) => {
            let climbs = |rest: &Path| rest.components().any(|part| part == Component::ParentDir);
            let mut names = [Some(folder.clone()), real_folder(source)].into_iter().flatten();
            names.any(|folder| path.strip_prefix(folder).is_ok_and(|rest| !climbs(rest)))
        }
        (Place::S3 { bucket, key }, Place::S3 { bucket: allowed, key: prefix }) => {
            bucket == allowed && key.prefix_matches(prefix)
        }
        (Place::Web(url), Place::Web(prefix)) => {
            // A server may read an escaped slash, or `..;`, as a step upward.
            let climbs = |rest: &str| {
                percent_encoding::percent_decode_str(rest).decode_utf8_lossy().contains("..")
            };
            let rest = url.path().strip_prefix(prefix.path().trim_end_matches('/'));
            url.origin() == prefix.origin()
                && rest.is_some_and(|rest| rest.starts_with('/') && !climbs(rest))
        }
        _ => false,
    }
}
