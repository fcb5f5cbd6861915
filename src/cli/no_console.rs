//! Stands for `serve.rs` in a program that is built without the console.

use std::net::SocketAddr;

use anyhow::Result;

use crate::{Mistake, Site, Worker};

pub(super) async fn with_metrics(_: &Site, _: Worker, _: SocketAddr) -> Result<()> {
    Err(Mistake::new(
        "this program cannot answer /metrics; build it with Stepwell's feature `console`",
    )
    .into())
}
