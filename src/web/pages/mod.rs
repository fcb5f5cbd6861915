//! The console's own pages, one file each.

mod account;
mod act;
mod approvals;
mod callback;
mod chart;
mod decision;
mod decisions;
mod diagram;
mod failures;
mod health;
mod item;
mod items;
mod json;
mod keys;
mod log;
mod machine;
mod overview;
mod pauses;
mod schedules;
mod sign_in;
mod submit;
mod timeline;
mod users;

use axum::{
    Router,
    routing::{get, post},
};

use super::gate::{PASSWORD_PAGE, TOTP_PAGE};
pub(super) use sign_in::sign_in_again;

pub(super) fn of_work() -> Router {
    Router::new()
        .route("/", get(overview::page))
        .route("/machines/{name}", get(machine::page))
        .route("/items", get(items::page))
        .route("/items.csv", get(items::csv))
        .route("/items/{id}", get(item::page))
        .route("/items/{id}/env.json", get(item::env))
        .route("/items/{id}/callback", post(callback::answer))
        .route("/act", get(act::confirm).post(act::apply))
        .route("/failures", get(failures::page))
        .route("/pause", get(pauses::ask).post(pauses::pause))
        .route("/resume", post(pauses::resume))
        .route("/submit", get(submit::page).post(submit::submit))
        .route("/submit/confirmed", post(submit::confirmed))
        .route("/schedules", get(schedules::page))
        .route("/schedules/fire", get(schedules::ask).post(schedules::fire))
        .route("/health", get(health::page))
        .route("/health/alerts", post(health::try_alerts))
        .route("/log", get(log::page))
        .route("/users", get(users::page).post(users::add))
        .route("/users/edit", get(users::user).post(users::edit))
}

pub(super) fn of_reviewing() -> Router {
    Router::new()
        .route("/approvals", get(approvals::page))
        .route("/approvals/decide", get(decisions::confirm).post(decisions::apply))
        .route("/items/{id}/decide", post(decision::decide))
}

/// What any user may change.
pub(super) fn of_account() -> Router {
    Router::new()
        .route("/account", get(account::page).post(account::edit))
        .route(PASSWORD_PAGE, get(account::password_page).post(account::password))
        .route(TOTP_PAGE, get(account::totp_page).post(account::totp))
}

pub(super) fn of_signing_in() -> Router {
    Router::new()
        .route("/sign-in", get(sign_in::page).post(sign_in::password))
        .route("/sign-in/code", get(sign_in::code_page).post(sign_in::code))
        .route("/sign-out", post(sign_in::out))
        .route("/setup", get(sign_in::setup_page).post(sign_in::setup))
}
