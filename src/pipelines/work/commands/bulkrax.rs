//! `stepwell works export --bulkrax`: one CSV beside a folder `files/`, in a zip.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs::File,
    io::{BufReader, BufWriter, Seek, Write},
    path::Path,
    process::ExitCode,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use serde_json::json;
use stepwell::{
    CancellationToken, StepError, StepResult, Store,
    cli::{CommandContext, say, say_json},
    store::{ItemRow, Status},
    text::{counted, plain},
};
use tokio::task::spawn_blocking;
use zip::{CompressionMethod, ZipWriter, result::ZipError, write::SimpleFileOptions};

use super::{Migration, Selection};
use crate::pipelines::work::{
    clients::target::hyrax::DEFAULT_ADMIN_SET,
    commands,
    formats::{
        crosswalk::texts,
        defect::{Defect, refuse},
        export::Export,
        record::Record,
    },
    operations::{
        members::Child,
        remarks,
        source::{self, Address, Env},
    },
    steps::publish,
};

const FIRST_COLUMNS: [&str; 3] = ["source_identifier", "model", "visibility"];
/// Under these headings, with no number, Bulkrax rewrites the values.
const REWRITTEN: [&str; 5] = ["format_original", "language", "resource_type", "subject", "types"];

type Row = BTreeMap<String, Vec<String>>;

struct Package {
    zip: ZipWriter<BufWriter<File>>,
    /// The header needs every column, so the rows wait here as JSON.
    rows: BufWriter<File>,
    widths: BTreeMap<String, usize>,
    /// Those under `files/`.
    paths: HashSet<String>,
    /// For each cause, how many works have it, and the first.
    warnings: BTreeMap<String, (u64, String)>,
    works: u64,
    /// After a failed write, as on a full disk, nothing in the zip can be trusted.
    trouble: Option<StepError>,
}

pub(super) async fn run(
    migration: &Arc<Migration>,
    path: &Path,
    selection: Selection,
    admin_set: Option<&str>,
    context: &CommandContext,
) -> Result<ExitCode> {
    let store = context.existing_store().await?;
    let filter = selection.filter(&store).await?;
    ensure!(!path.exists(), "{} exists already; remove it, or name another file", path.display());
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    // Only its owner can read it, since it may hold restricted works.
    let draft = tempfile::NamedTempFile::new_in(&folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let zip = ZipWriter::new(BufWriter::new(draft.reopen()?));
    let rows = BufWriter::new(tempfile::tempfile_in(&folder)?);
    let package = Arc::new(Mutex::new(Package {
        zip,
        rows,
        widths: BTreeMap::new(),
        paths: HashSet::new(),
        warnings: BTreeMap::new(),
        works: 0,
        trouble: None,
    }));

    let mut items = std::pin::pin!(commands::items(&store, &filter));
    let mut left_out = Vec::new();
    while let Some(item) = items.try_next().await? {
        if item.state != "rejected" && item.status != Status::Cancelled {
            left_out.extend(
                add(migration, &store, &item, admin_set, &package)
                    .await
                    .err()
                    .map(|error| format!("{}: {error}", item.key)),
            );
        }
        if let Some(trouble) = package.lock().unwrap_or_else(PoisonError::into_inner).trouble.take()
        {
            return Err(trouble.about(format!("{} was not written", path.display())).into_error());
        }
    }
    let package = Arc::into_inner(package)
        .context("the export is still being written")?
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    let works = package.works;
    let warnings = package.warnings.clone();
    let first = left_out.first().map(|cause| format!(", such as {cause}")).unwrap_or_default();
    ensure!(
        works > 0,
        "there is no work to export{first}\nWorks are exported once `stepwell run work PATH…` has \
         mapped them."
    );
    let path = path.to_owned();
    let shown = path.display().to_string();
    spawn_blocking(move || package.finish().and_then(|()| Ok(draft.persist_noclobber(path)?)))
        .await??;

    let warnings: Vec<String> = warnings
        .iter()
        .map(|(cause, (count, pid))| format!("{cause} ({}, such as {pid})", counted(count, "work")))
        .collect();
    if context.wants_json() {
        say_json(
            &json!({ "file": shown, "works": works, "warnings": warnings, "left_out": left_out }),
        )?;
    } else {
        for warning in warnings.iter() {
            say(format!("warning: {}", plain(warning)))?;
        }
        for cause in left_out.iter() {
            say(format!("left out: {}", plain(cause)))?;
        }
        say(format!("Wrote {} to {shown}.", counted(works, "work")))?;
    }
    Ok(if left_out.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn add(
    migration: &Arc<Migration>,
    store: &Store,
    item: &ItemRow,
    admin_set: Option<&str>,
    package: &Arc<Mutex<Package>>,
) -> StepResult<()> {
    let env: Env = serde_json::from_str(item.env.get())?;
    let is_in_another_set = admin_set.zip(env.admin_set_id.as_deref()).is_some_and(|(a, b)| a != b);
    if env.rejected_by.is_some() || is_in_another_set {
        return Ok(());
    }
    if env.attributes.is_none() || env.members.is_none() || env.validated.is_none() {
        return Err(StepError::permanent(format!(
            "it is {} at {}, and has not been mapped",
            item.status, item.state
        )));
    }
    let children: Vec<String> =
        Child::wanted(migration, store, &env).await?.into_iter().map(|child| child.pid).collect();
    let address = Address::of_item(migration, store, (item.id, &item.key), &env).await?;
    let checksums = env.checksums.clone();
    let marker = migration
        .hyrax_mapping
        .marker(store, &item.key, env.validated.as_deref().unwrap_or_default())
        .await?;
    let shared = migration.clone();
    let package = package.clone();
    let write = move |export: &dyn Export| {
        source::refuse_changed(&env, export)?;
        if export.is_destroyed()? {
            return Err(StepError::permanent("it was deleted at the source"));
        }
        let (record, _) = publish::record(&shared, &env, export)?;
        let mut omissions = remarks::dropped(&shared, &env);
        omissions.extend(shared.hyrax_mapping.dropped(&record.model, &record.attributes));
        omissions.extend(
            export
                .left_behind()
                .iter()
                .map(|path| Defect::new("a file of no known kind stays behind", path)),
        );
        let (record, defects, missing) = shared.hyrax_mapping.apply(record);
        refuse(defects)?;
        let mut package = package.lock().unwrap_or_else(PoisonError::into_inner);
        let added =
            package.add(export, &marker.stamp(record), children, [missing, omissions].concat());
        package.trouble = added.clone().err().filter(|error| !error.is_permanent());
        added
    };
    source::visit(migration, address, &item.key, checksums, write).await
}

impl Package {
    /// A permanent error is this work's fault alone.
    fn add(
        &mut self,
        export: &dyn Export,
        record: &Record,
        children: Vec<String>,
        warnings: Vec<Defect>,
    ) -> StepResult<()> {
        let mut row: Row =
            record.attributes.iter().map(|(field, value)| (field.clone(), texts(value))).collect();
        let mut warnings: BTreeSet<String> =
            warnings.into_iter().map(|defect| defect.cause).collect();
        row.extend([
            ("parents".into(), record.collection_ids.clone()),
            ("children".into(), children),
        ]);
        for (field, value) in
            row.iter().flat_map(|(field, values)| values.iter().map(move |value| (field, value)))
        {
            let hazards = [
                (
                    value.contains([':', ';', '|']),
                    "has a value with : ; or |, which is cut apart if the site's Bulkrax mapping \
                     splits that field",
                ),
                (value.contains('\n'), "has a line break, which Bulkrax turns into a space"),
                (
                    value.starts_with(['=', '+', '-', '@']),
                    "has a value that a spreadsheet would run as a formula, so do not open the CSV \
                     in one",
                ),
            ];
            warnings.extend(
                hazards
                    .iter()
                    .filter(|(applies, _)| *applies)
                    .map(|(_, hazard)| format!("`{field}` {hazard}")),
            );
        }
        let mut names = Vec::new();
        for file in &record.files {
            // Bulkrax looks for a name with its spaces replaced, and splits the column.
            let name = file.name.replace(|c: char| c.is_whitespace() || ":;|".contains(c), "_");
            if name != file.name {
                warnings.insert("a file is renamed, with `_` for each space, :, ; and |".into());
            }
            let name = self.free_path(&name);
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Stored)
                .large_file(file.size >= u32::MAX.into());
            match self.zip.start_file(format!("files/{name}"), options) {
                Err(ZipError::Io(error)) => return Err(error.into()),
                started => started.map_err(StepError::permanent)?,
            }
            if let Err(error) = export.copy(file, &mut self.zip, &CancellationToken::new()) {
                if error.is_permanent() {
                    self.zip.abort_file()?;
                }
                return Err(error);
            }
            names.push(name);
        }
        // Bulkrax takes a work with no visibility for public.
        row.extend(
            json!(record.visibility)
                .as_object()
                .into_iter()
                .flatten()
                .map(|(field, value)| (field.clone(), texts(value))),
        );
        let admin_set = Some(&record.admin_set_id).filter(|id| *id != DEFAULT_ADMIN_SET);
        warnings.extend(admin_set.map(|id| {
            format!(
                "on ActiveFedora, Bulkrax files every work under the importer's admin set, and not \
                 under `{id}`; export that set alone with --admin-set, and choose it there"
            )
        }));
        let own = [
            ("source_identifier", vec![record.pid.clone()]),
            ("model", vec![record.model.clone()]),
            ("admin_set_id", Vec::from_iter(admin_set.cloned())),
            ("file", names),
        ];
        row.extend(own.map(|(column, values)| (column.into(), values)));
        for (column, values) in &row {
            let width = self.widths.entry(column.clone()).or_default();
            // Where a field has numbered columns, a sheet's reader does not cut its values at `|`.
            let least = if values.iter().any(|value| value.contains('|')) { 2 } else { 0 };
            *width = values.len().max(least).max(*width);
        }
        for cause in warnings {
            self.warnings.entry(cause).or_insert((0, record.pid.clone())).0 += 1;
        }
        self.works += 1;
        Ok(serde_json::to_writer(&mut self.rows, &row)?)
    }

    /// Files of one name, as different works may have, get numbered folders. Letter case does not
    /// tell them apart on every disk.
    fn free_path(&mut self, name: &str) -> String {
        let mut path = name.to_owned();
        let mut number = self.paths.len();
        while !self.paths.insert(path.to_lowercase()) {
            path = format!("copy-{number}/{name}");
            number += 1;
        }
        path
    }

    /// The values are written as they are: a mark against formulas would end up in the repository.
    fn finish(mut self) -> Result<()> {
        let mut columns: Vec<(&String, &usize)> = self.widths.iter().collect();
        columns.sort_by_key(|(column, _)| {
            FIRST_COLUMNS.iter().position(|first| first == column).unwrap_or(FIRST_COLUMNS.len())
        });
        let cells = || {
            columns.iter().flat_map(|(column, width)| {
                (0..**width).map(move |place| (*column, place, **width))
            })
        };
        let mut rows = self.rows.into_inner()?;
        rows.rewind()?;
        self.zip.start_file(
            "metadata.csv",
            SimpleFileOptions::default().large_file(rows.metadata()?.len() > 1 << 30),
        )?;
        let mut csv = csv::Writer::from_writer(&mut self.zip);
        csv.write_record(cells().map(|(column, place, width)| heading(column, place, width)))?;
        for row in serde_json::Deserializer::from_reader(BufReader::new(rows)).into_iter::<Row>() {
            let row = row?;
            csv.write_record(cells().map(|(column, place, _)| {
                row.get(column).and_then(|values| values.get(place)).map_or("", String::as_str)
            }))?;
        }
        csv.flush()?;
        drop(csv);
        let mut file = self.zip.finish()?;
        file.flush()?;
        Ok(file.get_ref().sync_all()?)
    }
}

/// Bulkrax refuses a whole import that has no column headed just `title`.
fn heading(field: &str, place: usize, width: usize) -> String {
    let is_bare = (width == 1 && !REWRITTEN.contains(&field)) || (field == "title" && place == 0);
    if is_bare { field.into() } else { format!("{field}_{}", place + 1) }
}
