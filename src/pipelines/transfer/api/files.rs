//! The Storage Service's `file` routes, for the stored packages.

use serde_json::{Value, json};
use stepwell::{
    CancellationToken, StepError,
    web::{
        Problem, Result, Role,
        axum::{http::StatusCode, response::Response},
    },
};

use super::{Call, ok};
use crate::pipelines::transfer::{
    formats::names,
    operations::stored::{checking, sending},
    tables::{Check, Flaw, Narrowing, Package},
};

const LIMIT: i64 = 20;
const LIMIT_MAX: i64 = 1000;
const UPLOADED: &str = "UPLOADED";
const UNDERSTOOD: [&str; 8] =
    ["package_type", "uuid", "status", "limit", "offset", "format", "username", "api_key"];

fn described(call: &Call, package: &Package) -> Value {
    json!({
        "uuid": package.uuid,
        "resource_uri": format!("/api/v2/file/{}/", package.uuid),
        "package_type": if package.is_in_backlog() { "transfer" } else { "AIP" },
        "status": UPLOADED,
        "size": package.bytes,
        "stored_date": package.stored_at,
        "current_path": package.path,
        "current_full_path": format!("{}/{}", package.store, package.path),
        "current_location": format!("/api/v2/location/{}/", names::uuid_of(&package.store)),
        "origin_pipeline": format!("/api/v2/pipeline/{}/", call.shared.pipeline),
        "encrypted": false,
        "misc_attributes": {},
        "related_packages": [],
        "replicas": [],
        "replicated_package": null,
    })
}

async fn find(call: &Call, uuid: &str) -> Result<Package> {
    let unknown = || Problem::not_found(format!("Resource with UUID {uuid:.60} does not exist"));
    Package::find(call.store(), uuid).await?.ok_or_else(unknown)
}

/// What a package holds may be closed, and reading it all takes a while.
async fn find_to_read(call: &Call, uuid: &str) -> Result<Package> {
    if call.user.role < Role::Operator {
        return Err(Problem::new(StatusCode::FORBIDDEN, "This takes the role operator."));
    }
    find(call, uuid).await
}

pub(super) async fn all(call: &Call) -> Result<Response> {
    // Passed over, a filter would give packages that were not asked for.
    if let Some((name, _)) = call.fields.iter().find(|(name, _)| !UNDERSTOOD.contains(&&**name)) {
        return Err(Problem::bad(format!(
            "Packages are filtered by package_type, uuid and status, and not by {name:.60}."
        )));
    }
    let number = |name| call.text(name).parse::<u32>().ok().map(i64::from);
    let offset = number("offset").unwrap_or(0);
    let limit = number("limit")
        .map_or(LIMIT, |limit| if limit == 0 { LIMIT_MAX } else { limit.min(LIMIT_MAX) });
    let kind = call.field("package_type");
    let can_match = kind.is_none_or(|kind| ["AIP", "transfer"].contains(&kind))
        && call.field("status").is_none_or(|status| status == UPLOADED);
    let narrowing = Narrowing {
        search: "",
        uuid: call.field("uuid"),
        is_in_backlog: kind.map(|kind| kind == "transfer"),
    };
    let (packages, total) = match can_match {
        true => Package::list(call.store(), &narrowing, false, offset, limit).await?,
        false => Default::default(),
    };
    // amclient follows these as they are, so they keep the key that it gave.
    let page = |offset: i64| {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(call.fields.iter().filter(|(name, _)| name != "offset"));
        format!("/api/v2/file/?{}", query.append_pair("offset", &offset.to_string()).finish())
    };
    let meta = json!({
        "limit": limit,
        "offset": offset,
        "total_count": total,
        "next": (offset + limit < total).then(|| page(offset + limit)),
        "previous": (offset >= limit).then(|| page(offset - limit)),
    });
    let objects = Vec::from_iter(packages.iter().map(|one| described(call, one)));
    ok(json!({ "meta": meta, "objects": objects }))
}

pub(super) async fn one(call: &Call, uuid: &str) -> Result<Response> {
    ok(described(call, &find(call, uuid).await?))
}

pub(super) async fn download(call: &Call, uuid: &str) -> Result<Response> {
    sending::download(call.shared.clone(), find_to_read(call, uuid).await?, None).await
}

pub(super) async fn extract(call: &Call, uuid: &str) -> Result<Response> {
    let package = find_to_read(call, uuid).await?;
    let path = call.field("relative_path_to_file").filter(|path| !path.is_empty());
    let path = path.ok_or_else(|| {
        Problem::bad("All of these fields must be provided: relative_path_to_file")
    })?;
    sending::download(call.shared.clone(), package, Some(path)).await
}

/// It answers for the first store. A fault in either copy is left to a worker, which alerts and
/// mends.
pub(super) async fn check(call: &Call, uuid: &str) -> Result<Response> {
    let package = find_to_read(call, uuid).await?;
    let cancel = CancellationToken::new();
    let _ends_with_the_request = cancel.drop_guard_ref();
    let checks =
        checking::look(&call.shared, &package, &cancel).await.map_err(StepError::into_error)?;
    Check::save(call.store(), &package.uuid, &checks).await?;
    if checks.iter().any(Check::is_bad) {
        call.store().submit(&[package.check_item()?]).await?;
    }
    let first = &checks[0];
    let with = |flaw| {
        let told = first.faults.iter().filter(|fault| fault.flaw == flaw).map(|fault| {
            json!({
                "path": fault.path, "message": fault.to_string(),
                "expected": fault.expected, "actual": fault.actual, "hash_type": "sha256"
            })
        });
        Vec::from_iter(told)
    };
    let files = json!({
        "missing": with(Flaw::Missing),
        "changed": ([with(Flaw::Changed), with(Flaw::Replaced)].concat()),
        "untracked": with(Flaw::Untracked),
    });
    ok(json!({
        "success": !first.is_bad(),
        "message": first.summary(),
        "failures": { "files": files },
        "timestamp": null,
    }))
}
