//! The console's page of verdicts by source system.

use stepwell::web::{
    self, Page, Visit,
    axum::{Router, routing::get},
    maud::html,
    parts::{card, nothing, number, table},
};

use crate::pipelines::specimen::operations::counts::by_source;

pub(crate) const PATH: &str = "/specimens";

pub(crate) fn routes() -> Router {
    Router::new().route(PATH, get(page))
}

async fn page(visit: Visit) -> web::Result<Page> {
    let mut cards = Vec::new();
    for (title, days) in
        [("Today, in UTC", Some(1)), ("The last 30 days", Some(30)), ("All time", None)]
    {
        let sources = by_source(visit.store(), days).await?;
        let rows = html! {
            @for counts in &sources {
                tr {
                    td.name.wide { (counts.source) }
                    @for count in counts.numbers() { td.number { (number(count)) } }
                }
            }
        };
        let headings = ["Source system", ">New", ">Changed", ">Media only", ">Unchanged"];
        cards.push(card(
            title,
            if sources.is_empty() { nothing("No events.") } else { table(&headings, rows) },
        ));
    }
    Ok(visit.page("Specimens", html! { @for card in cards { (card) } }).live())
}
