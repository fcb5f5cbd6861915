//! A repository that is a folder: `<pid>/work.json` beside the work's files.
//!
//! A work is put together under `.staging/<pid>/` and moved into place by one rename. Whoever
//! publishes it clears that folder, so a worker that froze on the way has nothing left to move.

use std::{
    collections::HashSet,
    fs::{DirBuilder, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use rustix::{
    fs::{CWD, RenameFlags, renameat_with},
    io::Errno,
};
use serde_json::Value;
use stepwell::{
    CancellationToken, Context, StepError, StepResult,
    kit::{Cancelled, digest},
};

use super::{Defect, Deposit, Entry, Persisted, Target};
use crate::pipelines::work::formats::record::{Record, StoredFile};

const RECORD: &str = "work.json";
pub(crate) const NAME_BYTES_MAX: usize = 255;

/// The default [`Target`].
#[derive(Clone)]
pub struct FolderRepository {
    root: Arc<Path>,
    /// As the settings give it, so that moving the whole site changes nothing.
    name: Arc<str>,
}

impl FolderRepository {
    /// The folder is created when the first work arrives.
    pub fn new(base_dir: &Path, folder: &Path) -> Self {
        let shown: PathBuf = folder
            .strip_prefix(base_dir)
            .unwrap_or(folder)
            .components()
            .filter(|part| *part != std::path::Component::CurDir)
            .collect();
        Self {
            root: base_dir.join(folder).into(),
            name: format!("the folder {}", shown.display()).into(),
        }
    }

    fn staging(&self, pid: &str) -> PathBuf {
        self.root.join(".staging").join(pid)
    }

    /// Returns the folder that holds all of the work's files.
    fn stage(&self, deposit: &Deposit, cancel: &CancellationToken) -> StepResult<PathBuf> {
        let staging = self.staging(&deposit.record.pid);
        remove_if_there(&staging)?;
        fs_err::create_dir_all(&*self.root)?;
        create_private(&staging)?;
        let draft = tempfile::tempdir_in(&staging)?;
        for file in &deposit.record.files {
            let mut copy = fs_err::File::create_new(draft.path().join(&file.name))?;
            deposit.copy(file, &mut copy, cancel)?;
            copy.sync_all()?;
        }
        let staged = staging.join(deposit.fingerprint());
        fs_err::rename(draft.path(), &staged)?;
        Ok(staged)
    }

    /// Returns the finished work, under a name that only this attempt knows.
    fn assemble(&self, deposit: &Deposit, cancel: &CancellationToken) -> StepResult<PathBuf> {
        let record = &deposit.record;
        self.refuse_foreign(record)?;
        let mut staged = self.staging(&record.pid).join(deposit.fingerprint());
        let is_there = |file: &StoredFile| {
            staged.join(&file.name).metadata().is_ok_and(|found| found.len() == file.size)
        };
        if !(staged.is_dir() && record.files.iter().all(is_there)) {
            staged = self.stage(deposit, cancel)?;
        }
        let work = staged.with_extension(format!("{:x}", fastrand::u64(..)));
        fs_err::rename(&staged, &work)?;
        write_record(&mut fs_err::File::create(work.join(RECORD))?.into_parts().0, record)?;
        set_modes(&work, record)?;
        sync(&work)?;
        Ok(work)
    }

    /// The draft is in the work's own folder, so a later version of the work leaves it nothing to
    /// replace.
    fn rewrite(&self, record: &Record) -> StepResult<()> {
        let place = self.root.join(&record.pid);
        let mut draft = tempfile::NamedTempFile::new_in(&place)?;
        draft.as_file().set_permissions(fs_err::metadata(place.join(RECORD))?.permissions())?;
        write_record(draft.as_file_mut(), record)?;
        draft.persist(place.join(RECORD))?;
        Ok(sync(&place)?)
    }

    fn publish(&self, work: &Path, pid: &str) -> io::Result<()> {
        let place = self.root.join(pid);
        match renameat_with(CWD, work, CWD, &place, RenameFlags::EXCHANGE) {
            Ok(()) => {}
            // NFS cannot exchange, so there the old version steps aside for an instant.
            Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) if work.exists() && place.exists() => {
                fs_err::rename(&place, work.with_extension("old"))?;
                fs_err::rename(work, &place)?;
            }
            Err(error) if place.exists() => {
                return Err(io::Error::other(format!(
                    "cannot replace {}: {error}",
                    place.display()
                )));
            }
            Err(_) => fs_err::rename(work, &place)?,
        }
        sync(&self.root)?;
        remove_if_there(&self.staging(pid))
    }

    /// The repository may have been pointed at a folder of other things, such as the bags
    /// themselves.
    fn refuse_foreign(&self, record: &Record) -> StepResult<()> {
        let place = self.root.join(&record.pid);
        let stored = self.read_record(&record.pid)?;
        let listed = stored.iter().flat_map(|work| work["files"].as_array()).flatten();
        let listed = listed.filter_map(|file| file["name"].as_str());
        // Where the record is damaged or lost, the work's own files are still its own.
        let prefix = format!("{}_", record.pid);
        let coming = record.files.iter().map(|file| file.name.as_str());
        let coming = coming.filter(|name| stored.is_some() || name.starts_with(&prefix));
        let ours: HashSet<&str> = listed.chain(coming).chain([RECORD]).collect();
        let is_ours = |name: &str| name.starts_with('.') || ours.contains(name);
        let stranger = match fs_err::read_dir(&place) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            entries => entries?
                .flatten()
                .map(|entry| entry.file_name())
                .find(|name| !is_ours(&name.to_string_lossy())),
        };
        match stranger {
            Some(name) => Err(StepError::permanent(format!(
                "{} was not put there by Stepwell, so it is not replaced; move it away, \
                 or choose another [work] repository",
                place.join(name).display()
            ))),
            None => Ok(()),
        }
    }

    fn read_record(&self, pid: &str) -> io::Result<Option<Value>> {
        match fs_err::read(self.root.join(pid).join(RECORD)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(serde_json::from_slice(&bytes?).unwrap_or_default())),
        }
    }

    fn compare(&self, record: &Record, cancel: &CancellationToken) -> StepResult<Vec<String>> {
        let place = self.root.join(&record.pid);
        let Some(stored) = self.read_record(&record.pid)? else {
            return Ok(vec![format!("{} is missing", place.join(RECORD).display())]);
        };
        let expected = serde_json::to_value(record)?;
        let changed = expected
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| stored.get(key) != Some(value));
        let mut differences: Vec<String> =
            changed.map(|(key, _)| format!("{RECORD} differs in `{key}`")).collect();
        for file in &record.files {
            let actual = match fs_err::File::open(place.join(&file.name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                copy => Some(digest::copy(
                    &mut copy?,
                    &mut io::sink(),
                    file.checksums.keys().copied(),
                    cancel,
                )?),
            };
            if actual.as_ref() != Some(&file.checksums) {
                differences.push(format!(
                    "{} is missing from the repository, or differs from the bag's",
                    file.name
                ));
            }
        }
        let is_exposed = |path: &PathBuf| {
            path.metadata().is_ok_and(|found| found.permissions().mode() & 0o077 != 0)
        };
        let exposed = modes(&place, record)
            .map(|(path, _)| path)
            .filter(|path| !record.visibility.is_public() && is_exposed(path));
        differences.extend(
            exposed.map(|path| format!("{} is not public, yet others can read it", path.display())),
        );
        Ok(differences)
    }

    /// Moved and not deleted, since it may be the last copy of that version.
    fn hide(&self, pid: &str) -> StepResult<()> {
        remove_if_there(&self.staging(pid))?;
        if self.read_record(pid)?.is_some() {
            // First, since it takes no space: a full disk must not keep a work public.
            fs_err::set_permissions(self.root.join(pid), Permissions::from_mode(0o700))?;
            let hidden = self.root.join(".withdrawn");
            create_private(&hidden)?;
            remove_if_there(&hidden.join(pid))?;
            fs_err::rename(self.root.join(pid), hidden.join(pid))?;
            sync(&self.root)?;
        }
        Ok(())
    }
}

#[async_trait]
impl Target for FolderRepository {
    fn name(&self) -> String {
        self.name.to_string()
    }

    fn adapt(&self, record: Record) -> Result<Record, Vec<Defect>> {
        let defect = |StoredFile { name, .. }: &StoredFile| {
            let cause = match name.as_str() {
                RECORD => "a file has the name of the work's record; rename it",
                _ if name.len() > NAME_BYTES_MAX => "a file's name is too long for a folder",
                _ => return None,
            };
            Some(Defect::quoting(cause, name))
        };
        let defects: Vec<Defect> = record.files.iter().filter_map(defect).collect();
        if defects.is_empty() { Ok(record) } else { Err(defects) }
    }

    fn obstacles(&self, record: &Record) -> Vec<Defect> {
        let taken = self.refuse_foreign(record).err();
        Vec::from_iter(
            taken.map(|error| Defect::new("its place in the repository is taken", error)),
        )
    }

    async fn upload(
        &self,
        context: &Context,
        deposit: &Arc<Deposit>,
        _: &mut Entry,
    ) -> StepResult<()> {
        let repository = self.clone();
        let deposit = deposit.clone();
        context.ensure_held().await?;
        context.blocking(move |cancel| repository.stage(&deposit, cancel).map(drop)).await
    }

    async fn persist(
        &self,
        context: &Context,
        deposit: &Arc<Deposit>,
        entry: &mut Entry,
    ) -> StepResult<Persisted> {
        let repository = self.clone();
        let parts = deposit.clone();
        let work = context.blocking(move |cancel| repository.assemble(&parts, cancel)).await?;
        context.ensure_held().await?;
        let repository = self.clone();
        let pid = entry.pid.clone();
        context
            .blocking(move |cancel| {
                Ok(Cancelled::check(cancel).and_then(|()| repository.publish(&work, &pid))?)
            })
            .await?;
        entry.repository_id = Some(entry.pid.clone());
        Ok(Persisted::Done)
    }

    async fn link(
        &self,
        context: &Context,
        entry: &mut Entry,
        members: &[(String, String)],
    ) -> StepResult<()> {
        let repository = self.clone();
        let record = entry.record.as_ref().map(|record| linked(record, members));
        context.ensure_held().await?;
        context.blocking(move |_| record.map_or(Ok(()), |record| repository.rewrite(&record))).await
    }

    async fn differences(
        &self,
        context: &Context,
        record: &Record,
        _: &mut Entry,
        members: &[(String, String)],
    ) -> StepResult<Vec<String>> {
        let repository = self.clone();
        let record = linked(record, members);
        context.blocking(move |cancel| repository.compare(&record, cancel)).await
    }

    fn lifts_embargoes(&self) -> bool {
        false
    }

    async fn lift_embargo(
        &self,
        context: &Context,
        record: &Record,
        members: &[(String, String)],
    ) -> StepResult<()> {
        let repository = self.clone();
        let record = linked(record, members);
        context.ensure_held().await?;
        context
            .blocking(move |_| {
                repository.rewrite(&record)?;
                Ok(set_modes(&repository.root.join(&record.pid), &record)?)
            })
            .await
    }

    async fn is_public(&self, context: &Context, entry: &Entry) -> StepResult<bool> {
        let repository = self.clone();
        let pid = entry.pid.clone();
        context
            .blocking(move |_| {
                Ok(repository.read_record(&pid)?.is_some_and(|work| work["visibility"] == "open"))
            })
            .await
    }

    async fn withdraw(&self, context: &Context, entry: &mut Entry) -> StepResult<()> {
        let repository = self.clone();
        let pid = entry.pid.clone();
        context.ensure_held().await?;
        context.blocking(move |_| repository.hide(&pid)).await
    }
}

fn linked(record: &Record, members: &[(String, String)]) -> Record {
    Record { members: members.iter().map(|(pid, _)| pid.clone()).collect(), ..record.clone() }
}

fn write_record(file: &mut std::fs::File, record: &Record) -> StepResult<()> {
    file.write_all((serde_json::to_string_pretty(record)? + "\n").as_bytes())?;
    Ok(file.sync_all()?)
}

/// Every path of a work, with the permissions that it should have.
fn modes(work: &Path, record: &Record) -> impl Iterator<Item = (PathBuf, u32)> {
    let (file_mode, folder_mode) =
        if record.visibility.is_public() { (0o644, 0o755) } else { (0o600, 0o700) };
    let names = record.files.iter().map(|file| file.name.as_str()).chain([RECORD]);
    names.map(move |name| (work.join(name), file_mode)).chain([(work.to_owned(), folder_mode)])
}

fn set_modes(work: &Path, record: &Record) -> io::Result<()> {
    modes(work, record)
        .try_for_each(|(path, mode)| fs_err::set_permissions(path, Permissions::from_mode(mode)))
}

fn create_private(folder: &Path) -> StepResult<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.map_err(|error| {
        StepError::temporary(format!("cannot create {}: {error}", folder.display()))
    })
}

fn remove_if_there(folder: &Path) -> io::Result<()> {
    fs_err::remove_dir_all(folder)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn sync(folder: &Path) -> io::Result<()> {
    fs_err::File::open(folder)?.sync_all()
}
