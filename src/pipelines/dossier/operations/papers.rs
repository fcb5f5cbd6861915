//! A dossier's decision letter and its attachments. They are documents that no inventory lists, so
//! they are inspected, read, searched and withdrawn as the others are.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use sqlx::types::Json;
use stepwell::{Mistake, StepError, text::shortened};
use tokio::runtime::Handle;

use super::{
    acts,
    delivery::{Candidate, Delivery, FILE_BYTES_MAX, store_file},
    sources::Source,
};
use crate::pipelines::dossier::formats::inventory::{Facts, Judgement};

#[derive(Clone, Copy, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub(crate) enum Role {
    Decision,
    Attachment,
}

impl Role {
    fn name_for(self, source: &Source) -> String {
        let stem = source.name.rsplit_once('.').map_or(&*source.name, |(stem, _)| stem);
        if self == Self::Decision { "Besluit".into() } else { shortened(stem, 120) }
    }
}

/// A document that takes such a file.
#[derive(sqlx::FromRow)]
struct Paper {
    number: String,
    is_withdrawn: bool,
    former_files: Vec<String>,
    sha256: Option<String>,
}

impl Delivery<'_> {
    /// Makes each the decision letter, or the attachment of its name. Returns the documents'
    /// numbers, and the items that will read them. It blocks.
    pub fn attach(&self, files: &[(Role, Source)]) -> Result<(Vec<String>, Vec<i64>)> {
        let mut names = HashSet::new();
        if let Some((_, twin)) =
            files.iter().find(|(role, source)| !names.insert((*role, role.name_for(source))))
        {
            let advice = "has the name of another of these files, endings aside; rename one";
            return Err(Mistake::new(format!("{} {advice}", twin.name)).into());
        }
        let attached = files.iter().map(|(role, source)| self.attach_one(*role, source));
        let (numbers, items): (Vec<_>, Vec<_>) = attached.collect::<Result<_>>()?;
        Ok((numbers, items.into_iter().flatten().collect()))
    }

    fn attach_one(&self, role: Role, source: &Source) -> Result<(String, Option<i64>)> {
        let runtime = Handle::current();
        let size = source.open()?.metadata()?.len();
        ensure!(
            size <= FILE_BYTES_MAX,
            Mistake::new(format!("{} has more than 1 GiB", source.name))
        );
        let mut file =
            Candidate::of(source.name.clone(), "", size, &mut source.open()?, self.cancel)?;
        let paper = runtime.block_on(self.paper(role, &role.name_for(source)))?;
        if paper.sha256.as_ref() == Some(&file.sha256) {
            return Ok((paper.number, None));
        }
        if !self.republishes && (paper.is_withdrawn || paper.former_files.contains(&file.sha256)) {
            return Err(Mistake::new(format!(
                "{} was withdrawn, or has had {} before; to publish it all the same, \
                 attach it as a republication",
                paper.number, source.name
            ))
            .into());
        }
        file.document.clone_from(&paper.number);
        let item = runtime.block_on(store_file(self, &file, &mut source.open()?));
        Ok((paper.number, item.map_err(StepError::into_error)?))
    }

    /// It is made if the dossier has none of this name.
    async fn paper(&self, role: Role, name: &str) -> Result<Paper> {
        let mut transaction = self.store.begin().await?;
        let prefix = sqlx::query_scalar(
            "SELECT prefix FROM stepwell.dossiers WHERE key = $1 FOR NO KEY UPDATE",
        );
        let prefix: String = prefix.bind(self.dossier).fetch_one(&mut *transaction).await?;
        // No inventory's ID has a `_`. Another dossier may have the same prefix.
        let mut count = 0;
        loop {
            let known = sqlx::query_as(
                "SELECT number, withdrawal IS NOT NULL AS is_withdrawn, former_files, sha256
                 FROM stepwell.dossier_documents
                     LEFT JOIN stepwell.dossier_contents ON document = number AND is_stored
                 WHERE dossier = $1 AND role = $2 AND facts ->> 'name' = $3",
            );
            let known = known.bind(self.dossier).bind(role).bind(name);
            if let Some::<Paper>(paper) = known.fetch_optional(&mut *transaction).await? {
                acts::record(&mut transaction, &format!("attached {}", paper.number)).await?;
                transaction.commit().await?;
                return Ok(paper);
            }
            count += 1;
            let id = match (role, count) {
                (Role::Decision, 1) => "besluit".into(),
                (Role::Decision, _) => format!("besluit{count}"),
                (Role::Attachment, _) => format!("bijlage{count}"),
            };
            let add = sqlx::query(
                "INSERT INTO stepwell.dossier_documents (number, dossier, role, facts)
                 VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            );
            let add = add.bind(format!("{prefix}_{id}")).bind(self.dossier).bind(role);
            // Nobody has judged it to be wholly public, so every finding holds it.
            let facts = Facts { id, ..Facts::new(name.into(), Judgement::PartialPublic) };
            add.bind(Json(facts)).execute(&mut *transaction).await?;
        }
    }
}
