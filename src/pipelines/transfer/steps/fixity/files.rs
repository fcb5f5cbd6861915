//! Every file of a transfer, by the names that a list may have for it. No such name is ever opened
//! itself.

use std::{
    collections::HashMap,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use stepwell::StepResult;

use crate::pipelines::transfer::{
    formats::{
        layout::{self, OWN_FOLDERS},
        names::{comparable, readable},
        tree::{self, Listing},
    },
    operations::{
        litter::{self, Litter},
        renames::Renames,
        spellings::Spellings,
        workspace::Workspace,
    },
};

pub(super) struct File {
    /// Where it is now.
    pub path: PathBuf,
    /// Its path in the transfer by the names that it came with, such as `objects/a b.txt`.
    pub arrived: PathBuf,
    pub is_litter: bool,
}

impl File {
    /// For a message.
    pub fn name(&self) -> String {
        readable(self.arrived.strip_prefix("objects").unwrap_or(&self.arrived))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Found {
    /// With its place among all the files.
    File(usize),
    /// A link, or an archive that was unpacked.
    LeftOut,
}

pub(super) struct Files {
    /// The objects come first, in the inventory's order.
    pub all: Vec<File>,
    pub object_count: usize,
    left_out: Vec<PathBuf>,
    spellings: Spellings,
    // Most transfers have no list, and need none of these.
    by_path: OnceLock<HashMap<String, Found>>,
    in_order: OnceLock<Vec<usize>>,
    by_name: OnceLock<HashMap<PathBuf, Vec<usize>>>,
    by_stem: OnceLock<HashMap<PathBuf, Vec<usize>>>,
}

/// Where `structure` would have put what came at `path`.
fn as_if_kept(path: &Path) -> PathBuf {
    if OWN_FOLDERS.iter().any(|own| path.starts_with(own)) {
        path.into()
    } else {
        Path::new("objects").join(path)
    }
}

impl Files {
    pub fn of(work: &Workspace) -> StepResult<Self> {
        let content = work.structured()?;
        let mut all = Vec::new();
        for object in work.objects()?.values {
            let arrived = Path::new("objects").join(&*object.original);
            all.push(File { path: content.join(object.path), arrived, is_litter: false });
        }
        let object_count = all.len();
        let original_of = Renames::finished(work)?.reversed();
        let litter = Litter::load(work)?;
        for top in tree::entries(&content)?.into_iter().filter(|top| !top.ends_with("objects")) {
            for file in Listing::whole(&top)?.files {
                let path = tree::below(&top, &file.path);
                let arrived = original_of(path.strip_prefix(&content)?);
                match arrived
                    .strip_prefix(litter::FOLDER)
                    .ok()
                    .filter(|inside| litter.holds(inside))
                {
                    Some(inside) => {
                        all.push(File { path, arrived: as_if_kept(inside), is_litter: true })
                    }
                    None if layout::WRITTEN.iter().any(|written| arrived == Path::new(written)) => {
                    }
                    None => all.push(File { path, arrived, is_litter: false }),
                }
            }
        }
        Ok(Self {
            all,
            object_count,
            left_out: work.removals()?.keys().map(|path| as_if_kept(path.as_ref())).collect(),
            spellings: Spellings::load(work)?,
            by_path: OnceLock::new(),
            in_order: OnceLock::new(),
            by_name: OnceLock::new(),
            by_stem: OnceLock::new(),
        })
    }

    /// The more exact spelling comes later and wins, since two files may differ only in case or in
    /// an accent's form.
    fn index(&self) -> HashMap<String, Found> {
        let spellings: [&dyn Fn(&Path) -> String; 4] = [
            &|path| comparable(path).to_lowercase(),
            &|path| comparable(path),
            &|path| readable(self.spellings.bytes(path)),
            &|path| readable(path),
        ];
        let mut index: HashMap<_, _> =
            self.left_out.iter().map(|path| (readable(path), Found::LeftOut)).collect();
        for spell in spellings {
            index.extend(
                self.all
                    .iter()
                    .zip(0..)
                    .map(|(file, place)| (spell(&file.arrived), Found::File(place))),
            );
        }
        index
    }

    /// What arrived at this path. Windows and macOS ignore letter case, and so do their users'
    /// lists.
    pub fn at(&self, path: &Path) -> Option<Found> {
        let index = self.by_path.get_or_init(|| self.index());
        let inexact = || {
            let path = comparable(path);
            index.get(&path).or_else(|| index.get(&path.to_lowercase()))
        };
        index.get(&readable(path)).or_else(inexact).copied()
    }

    /// What each of one list's names means. The list may have been made in any folder, on any
    /// system, and with whole paths. But it was made in one way, so the reading under which most of
    /// its files are there is taken.
    pub fn named(&self, list: &Path, names: &[&[u8]]) -> Vec<Option<Found>> {
        let folder = list.parent().unwrap_or(list);
        let above = folder.parent().unwrap_or(folder);
        // It may lie in the `metadata/` of a transfer or a bag that is itself among the objects.
        let near = [folder.into(), above.into(), above.join("objects"), above.join("data")];
        let anywhere = ["objects", "", "objects/Maildir"].map(PathBuf::from);
        let bases = if list.starts_with("objects") {
            [&near[..], &anywhere]
        } else {
            [&anywhere[..], &near]
        }
        .concat();
        let count = |found: &[Option<Found>]| found.iter().flatten().count();
        let mut best = vec![None; names.len()];
        for is_from_windows in [false, true] {
            let paths: Vec<_> = names.iter().map(|name| parts(name, is_from_windows)).collect();
            for skipped in 0..=shared_folders(&paths) {
                let find = |path: &Vec<&[u8]>| {
                    bases.iter().find_map(|base| self.below(base, &path[skipped..]))
                };
                let found: Vec<_> = paths.iter().map(find).collect();
                if count(&found) == names.len() {
                    return found;
                } else if count(&found) > count(&best) {
                    best = found;
                }
            }
        }
        best
    }

    fn below(&self, base: &Path, parts: &[&[u8]]) -> Option<Found> {
        let mut path = base.to_owned();
        for part in parts {
            match *part {
                b".." => path.pop().then_some(())?,
                part => path.push(OsStr::from_bytes(part)),
            }
        }
        // A bag's manifest writes `%` and line breaks as a URL does.
        let unescaped =
            || percent_encoding::percent_decode(path.as_os_str().as_bytes()).collect::<Vec<_>>();
        self.at(&path).or_else(|| self.at(OsStr::from_bytes(&unescaped()).as_ref()))
    }

    /// Those below `folder`, each with its place. A transfer can hold many bags, so this does not
    /// go through all.
    pub fn inside<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (usize, &'a File)> {
        let in_order = self.in_order.get_or_init(|| {
            let mut places: Vec<usize> = (0..self.all.len()).collect();
            places.sort_by_key(|place| &self.all[*place].arrived);
            places
        });
        let first = in_order.partition_point(|place| self.all[*place].arrived.as_path() < folder);
        let files = in_order[first..].iter().map(|place| (*place, &self.all[*place]));
        files.take_while(move |(_, file)| file.arrived.starts_with(folder))
    }

    fn grouped(&self, key: fn(&Path) -> PathBuf) -> HashMap<PathBuf, Vec<usize>> {
        let mut groups = HashMap::<_, Vec<_>>::new();
        for (file, place) in self.all.iter().zip(0..) {
            groups.entry(key(&file.arrived)).or_default().push(place);
        }
        groups
    }

    /// The one file of this name, in whatever folder. Some tools list no folders.
    pub fn only_one_called(&self, name: &[u8]) -> Option<Found> {
        let [place] = self.called(name) else { return None };
        Some(Found::File(*place))
    }

    pub fn has_one_called(&self, name: &[u8]) -> bool {
        !self.called(name).is_empty()
    }

    fn called(&self, name: &[u8]) -> &[usize] {
        fn folded(name: &OsStr) -> PathBuf {
            comparable(name).to_lowercase().into()
        }
        let groups = self
            .by_name
            .get_or_init(|| self.grouped(|path| folded(path.file_name().unwrap_or_default())));
        groups.get(&folded(OsStr::from_bytes(name))).map_or(&[], Vec::as_slice)
    }

    /// `a.tif`, for `a.tif.md5` or `a.md5` beside it or in `metadata/`.
    pub fn subject_of(&self, sidecar: &Path, is_sidecar: impl Fn(&Path) -> bool) -> Option<Found> {
        let is_text = sidecar.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("txt"));
        let stem =
            if is_text { sidecar.with_extension("") } else { sidecar.into() }.with_extension("");
        let among_objects =
            || self.at(&Path::new("objects").join(stem.strip_prefix("metadata").ok()?));
        let with_other_ending = || {
            let alike = self
                .by_stem
                .get_or_init(|| self.grouped(|path| path.with_extension("")))
                .get(&stem)?;
            let subjects: Vec<_> =
                alike.iter().filter(|place| !is_sidecar(&self.all[**place].arrived)).collect();
            let [place] = subjects[..] else { return None };
            Some(Found::File(*place))
        };
        self.at(&stem).or_else(among_objects).or_else(with_other_ending)
    }
}

fn parts(name: &[u8], is_from_windows: bool) -> Vec<&[u8]> {
    let name = if is_from_windows { name.trim_ascii() } else { name };
    let is_separator = |byte: &u8| *byte == b'/' || (is_from_windows && *byte == b'\\');
    name.split(is_separator).filter(|part| !matches!(part, [] | [b'.'])).collect()
}

/// How many folders all the paths start with.
fn shared_folders(paths: &[Vec<&[u8]>]) -> usize {
    let Some(first) = paths.first() else { return 0 };
    let shared = |path: &Vec<&[u8]>| {
        let folders = path.iter().take(path.len().saturating_sub(1));
        folders.zip(first).take_while(|(one, other)| one == other).count()
    };
    paths.iter().map(shared).min().unwrap_or(0).min(tree::DEPTH_MAX)
}
