//! The ways in: a folder on the command line, and an inventory by itself.

use std::{
    ffi::OsString,
    fs::File,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stepwell::{
    InputOption, Intake, Mistake, NewItem, Store,
    kit::{encoding::Encoding, sheet},
    store::{ItemRow, Status},
    text::plain,
};
use tokio::task::spawn_blocking;

use crate::pipelines::dossier::{
    formats::inventory::{self, Inventory},
    machines::MACHINE,
    operations::sources::{self, Source},
    shared::Shared,
    tables::proposal::{self, Comparison},
};

pub(crate) const PREFIX: InputOption = InputOption {
    machine: MACHINE,
    name: "prefix",
    help: "What the document numbers start with [default: the folder's name]",
};
pub(crate) const ENCODING: InputOption = InputOption {
    machine: MACHINE,
    name: "encoding",
    help: "That of a CSV inventory [default: [dossier] encoding]",
};
const NAMES: [&str; 3] = ["productierapport", "inventaris", "inventory"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Env {
    pub folder: Option<PathBuf>,
    /// The name of the file, which is no document.
    pub inventory: Option<String>,
    /// Changes with the input, so that the item starts again.
    stamp: String,
    /// Of the files that the inventory has purged, those that other documents have too.
    #[serde(skip_serializing)]
    pub twins: String,
}

/// An inventory that was read and checked.
pub(crate) enum Checked {
    Sound { comparison: Comparison, notes: Vec<String> },
    Refused(Vec<String>),
}

/// A key as it is typed, and as a folder's name.
pub(crate) fn key(text: &str) -> Result<&str, Mistake> {
    // As when a folder's name is pasted.
    let key = text.trim().trim_end_matches('/');
    let is_fit = (1..=200).contains(&key.len()) && plain(text) == text;
    is_fit
        .then_some(key)
        .ok_or_else(|| Mistake::new("a dossier's key has 1 to 200 bytes, on one line"))
}

pub(crate) async fn check(
    store: &Store,
    key: &str,
    prefix: Option<&str>,
    file: File,
    encoding: Encoding,
) -> Result<Checked> {
    let known = sqlx::query_scalar("SELECT prefix FROM stepwell.dossiers WHERE key = $1").bind(key);
    let known: Option<String> = known.fetch_optional(store).await?;
    let prefix = prefix
        .map(str::trim)
        .filter(|prefix| !prefix.is_empty())
        .or(known.as_deref())
        .unwrap_or(key);
    let prefix = prefix.replace(|c: char| !c.is_ascii_alphanumeric() && !"-._~".contains(c), "-");
    let (inventory, mut findings) =
        match spawn_blocking(move || Inventory::read(file, encoding, prefix)).await {
            Ok(Ok(read)) => read,
            Ok(Err(error)) => return Ok(Checked::Refused(vec![format!("{error:#}")])),
            Err(_) => {
                return Ok(Checked::Refused(vec![
                    "it is damaged; open it and save it again".into(),
                ]));
            }
        };
    let mut comparison = Comparison::of(&mut *store.begin().await?, key, inventory).await?;
    findings.errors.append(&mut comparison.errors);
    findings.errors.sort_by_key(|(row, _)| *row);
    Ok(match findings.errors.is_empty() {
        true => Checked::Sound { comparison, notes: findings.notes },
        false => Checked::Refused(findings.errors.iter().map(proposal::error_line).collect()),
    })
}

async fn item(key: &str, env: Env, inventory: Inventory) -> Result<NewItem> {
    let mut item = NewItem::new(MACHINE, key).with_env(&env)?;
    item.attachment = Some(spawn_blocking(move || serde_json::to_vec(&inventory)).await??.into());
    Ok(item)
}

/// Submits an inventory that came without a folder. A first one is applied at once, so that files
/// can follow.
pub(crate) async fn submit_alone(store: &Store, key: &str, comparison: Comparison) -> Result<i64> {
    let is_busy = |item: &ItemRow| {
        item.state != "documents" && matches!(item.status, Status::Ready | Status::Running)
    };
    let known = store.item(MACHINE, key).await?;
    if known.as_ref().is_some_and(is_busy) {
        return Err(Mistake::new(format!(
            "the dossier {key} is still being taken in; let that finish first"
        ))
        .into());
    }
    let env = Env { stamp: format!("{:016x}", fastrand::u64(..)), ..Env::default() };
    let mut transaction = store.begin().await?;
    let item = if comparison.is_first {
        comparison.apply(&mut transaction, key).await?;
        NewItem::new(MACHINE, key).with_env(&env)?
    } else {
        item(key, env, comparison.inventory).await?
    };
    let submitted = stepwell::submit(&mut *transaction, &[item]).await?;
    transaction.commit().await?;
    Ok(submitted.first().context("it was not submitted")?.id)
}

pub(crate) async fn read(
    shared: Arc<Shared>,
    folders: Vec<OsString>,
    intake: Intake,
) -> Result<()> {
    let encoding = intake.option(ENCODING.name).map_or(Ok(shared.settings.encoding), str::parse)?;
    let mut keys = std::collections::HashSet::new();
    for folder in folders {
        let shown = folder.display().to_string();
        let shared = shared.clone();
        if !intake.is_from_command_line() {
            intake.problem(format!(
                "{shown}: a folder is taken only on the command line; upload on the Dossiers page"
            ));
            continue;
        }
        let (key, mut env, file) =
            match spawn_blocking(move || survey(&shared, folder.as_ref(), encoding)).await? {
                Ok((key, ..)) if !keys.insert(key.clone()) => {
                    intake.problem(format!("{shown}: another of these folders is named {key} too"));
                    continue;
                }
                Ok(found) => found,
                Err(error) => {
                    intake.problem(format!("{shown}: {error:#}"));
                    continue;
                }
            };
        let name = Path::new(&shown)
            .join(env.inventory.as_deref().unwrap_or_default())
            .display()
            .to_string();
        match check(intake.store(), &key, intake.option(PREFIX.name), file, encoding).await? {
            Checked::Refused(errors) => {
                errors.iter().for_each(|error| intake.problem(format!("{name}: {error}")))
            }
            Checked::Sound { comparison, notes } => {
                for note in notes.iter() {
                    intake.note(format!("{name}: {note}"));
                }
                intake.note(format!(
                    "what becomes of each file is in: stepwell dossiers files {key:?}"
                ));
                if intake
                    .store()
                    .item(MACHINE, &key)
                    .await?
                    .is_some_and(|known| known.state == "rejected")
                {
                    intake.note(format!(
                        "the last inventory was rejected, so the one before it \
                        stands; to be asked about it again: stepwell reset dossier {key:?} --to \
                        compare"
                    ));
                }
                env.stamp += &comparison.inventory.prefix;
                // In another encoding, the same bytes are another inventory.
                if encoding != Encoding::default() {
                    env.stamp.push_str(&format!(" {encoding}"));
                }
                intake.add(item(&key, env, comparison.inventory).await?).await?;
            }
        }
    }
    Ok(())
}

fn survey(shared: &Shared, given: &Path, encoding: Encoding) -> Result<(String, Env, File)> {
    let folder = fs_err::canonicalize(given)?;
    ensure!(
        folder.is_dir(),
        "it is no folder; give the one that holds the inventory and the files"
    );
    let name = given.file_name().or(folder.file_name()).filter(|_| folder.to_str().is_some());
    let key =
        key(name.and_then(|name| name.to_str()).context("its path is not UTF-8")?)?.to_owned();
    let files = sources::below(shared, &folder)?;
    // A new reader is a reason to go through the folder again.
    let mut stamp = Sha256::new_with_prefix(shared.readers().concat());
    for source in &files {
        let file = source.open().and_then(|file| file.metadata()).ok();
        stamp.update(format!(
            "{:?}",
            (&source.name, file.map(|file| (file.len(), file.ctime(), file.ctime_nsec())))
        ));
    }
    // If there is one spreadsheet alone, reading it tells best what is wrong with it.
    let sheets: Vec<&Source> = files.iter().filter(|file| is_sheet(file)).collect();
    let inventory =
        if let [only] = sheets[..] { Some(only) } else { choose_inventory(&files, encoding)? };
    let inventory = inventory.context(
        "it holds no inventory: an xlsx, xls, ods or CSV file with \
        the columns ID, Document, Beoordeling and Beoordelingsgrond; for CSV that is not UTF-8, \
        give --encoding",
    )?;
    let env = Env {
        folder: Some(folder),
        inventory: Some(inventory.name.clone()),
        stamp: hex::encode(&stamp.finalize()[..8]),
        twins: String::new(),
    };
    Ok((key, env, inventory.open()?))
}

fn is_sheet(file: &Source) -> bool {
    !file.name.contains('/') && sheet::is_named_as_one(file.name.as_ref())
}

/// Documents may be spreadsheets too. So it goes by the name, and failing that by the header.
fn choose_inventory(files: &[Source], encoding: Encoding) -> Result<Option<&Source>> {
    let sheets = files.iter().filter(|file| is_sheet(file));
    let is_named =
        |file: &&Source| NAMES.iter().any(|name| file.name.to_lowercase().contains(name));
    let mut found: Vec<&Source> = sheets.clone().filter(is_named).collect();
    if found.len() != 1 {
        // One that is named so and cannot be read may be the newer, so it is not passed over.
        let is_one = |file: &&Source| {
            file.open()
                .is_ok_and(|open| inventory::is_one(open, encoding).unwrap_or(is_named(file)))
        };
        let by_header: Vec<_> = sheets.filter(is_one).collect();
        found = if by_header.is_empty() { found } else { by_header };
    }
    match found[..] {
        [one, other, ..] => {
            bail!("{} and {} both look like an inventory; keep one", one.name, other.name)
        }
        _ => Ok(found.pop()),
    }
}
