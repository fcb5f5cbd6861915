//! For operators: what the inspection of a file found, where that is on its page, and releasing it.

use std::sync::Arc;

use stepwell::{
    StepError,
    web::{
        Params, Problem, Result, Role, Visit,
        axum::{
            Form,
            extract::State,
            http::header,
            response::{IntoResponse, Redirect},
        },
        maud::{Markup, html},
        parts::{card, counted, table},
    },
};

use super::{DOCUMENT, Fields, PICTURE, RELEASE, badge, document_link, dossier_link};
use crate::pipelines::dossier::{
    formats::inspection::Finding,
    operations::{
        acts,
        contents::{self, Content},
    },
    shared::Shared,
    tables::{
        holds::{self, Inspected},
        proposal,
    },
};

/// The least that a mark reaches past what it marks, as a part of the page.
const MARGIN: f64 = 0.004;

fn release_form(visit: &Visit, number: &str, content: &Content) -> Markup {
    let fields = html! {
        input type="hidden" name="number" value=(number);
        input type="hidden" name="content" value=(content.id);
        .row.below {
            label.grow { "Why it may be shown as it is" input name="explanation" required; }
            button.danger { "Release it" }
        }
    };
    visit.form(RELEASE, fields)
}

/// For a file that could not be read.
pub(super) fn left_out(visit: &Visit, number: &str, content: &Content) -> Markup {
    let body = html! {
        p {
            "Its file has not been read, so only operators see it. Hand in a better file, or release this one."
        }
        (release_form(visit, number, content))
    };
    card("Left out", body)
}

pub(super) fn list(visit: &Visit, inspected: &Inspected, content: &Content) -> Markup {
    let rows = html! { @for finding in inspected.findings.iter() { tr {
        td {
            @if let Some(page) = finding.page {
                a href=(document_link(DOCUMENT, &inspected.document, i32::try_from(page).ok())) {
                    "Page " (page) }
            }
        }
        td { (finding.kind.name()) " " (badge(inspected.effect(finding))) }
        td.wide { (finding.detail) @if !finding.text.is_empty() { ": " q.text { (finding.text) } } }
    } } };
    let is_held = !inspected.held_for.is_empty();
    card(
        "Findings",
        html! {
            @if is_held {
                p.alert.failed {
                    "It is held, so only operators see it. Hand in a better file, or release this \
                     one."
                }
            }
            (table(&["Where", "Kind", "What"], rows))
            @if is_held { (release_form(visit, &inspected.document, content)) }
        },
    )
}

/// The page as its reader sees it, with a frame around each finding. One that is off the page is
/// marked at its edge.
pub(super) fn marked_page(inspected: &Inspected, page: i32) -> Markup {
    let is_here = |finding: &&Finding| finding.page == u32::try_from(page).ok();
    let frame = |finding: &Finding| {
        let [left, top, right, bottom] =
            finding.area?.map(|side| side.clamp(2.0 * MARGIN, 1.0 - 2.0 * MARGIN));
        let [x, y] = [left, top].map(|side| format!("{:.4}", side - MARGIN));
        let [width, height] =
            [right - left, bottom - top].map(|length| format!("{:.4}", length + 2.0 * MARGIN));
        Some(
            html! { rect x=(x) y=(y) width=(width) height=(height) { title { (finding.detail) } } },
        )
    };
    let frames: Vec<Markup> = inspected.findings.iter().filter(is_here).filter_map(frame).collect();
    html! { @if !frames.is_empty() { .marked {
        img src=(document_link(PICTURE, &inspected.document, Some(page)))
        alt={ "Page " (page) ", with its findings marked" };
        svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true" {
            @for frame in frames { (frame) }
        }
    } } }
}

/// What holds a dossier's documents, with a form to release each kind.
pub(super) async fn by_kind(visit: &Visit, key: &str) -> Result<Markup> {
    let counts = holds::counts(visit.store(), key).await?;
    let release = |kind: &str| {
        let fields = html! {
            input type="hidden" name="key" value=(key);
            input type="hidden" name="kind" value=(kind);
            .row {
                input name="explanation" required aria-label="Why they may be shown"
                placeholder="Why they may be shown";
                button.small.danger { "Release them" }
            }
        };
        visit.form(RELEASE, fields)
    };
    let rows = html! {
        @for (kind, count) in &counts {
            tr { td { (kind) } td { (counted(*count, "document")) } td.wide { (release(kind)) } }
        }
    };
    Ok(html! {
        @if !counts.is_empty() {
            (card("Held by their inspection", table(&["Kind", "Holds", ""], rows)))
        }
    })
}

pub(super) async fn picture(
    State(shared): State<Arc<Shared>>,
    visit: Visit,
    Params(asked): Params<Fields>,
) -> Result<impl IntoResponse> {
    visit.require(Role::Operator)?;
    let content = Content::of(visit.store(), &asked.number)
        .await?
        .filter(|one| one.media_type == "application/pdf");
    let content = content.ok_or_else(|| Problem::not_found("it has no pages to draw"))?;
    let draw = async {
        let copy = contents::copy(&shared, &content.id).await?;
        shared.tools.picture(&copy.path, asked.page.unwrap_or(1).max(1)).await
    };
    Ok(([(header::CONTENT_TYPE, "image/jpeg")], draw.await.map_err(StepError::into_error)?))
}

pub(super) async fn release(visit: Visit, Form(fields): Form<Fields>) -> Result<Redirect> {
    let (numbers, then) = match (fields.kind, &fields.content) {
        (_, Some(_)) => {
            (vec![fields.number.clone()], document_link(DOCUMENT, &fields.number, None))
        }
        (Some(_), None) => {
            (acts::resolve(visit.store(), &fields.key, &[]).await?, dossier_link(&fields.key))
        }
        (None, None) => return Err(Problem::bad("documents are released singly or by kind")),
    };
    let content = fields.content.as_deref();
    let (released, _) = acts::release(
        visit.store(),
        &numbers,
        fields.kind.as_slice(),
        content,
        &fields.explanation,
    )
    .await?;
    visit.done(&format!("Released {}.", proposal::named(&released)), &then).await
}
