//! The engine, the console and the five pipelines as one product.

mod buckets;
mod manual;
mod secrets;
mod together;
mod upgrade;
mod usage;

use crate::support::{Desk, assert_has, output_of, own_file};

/// With a copy of the examples, as in a checkout.
fn checkout() -> Desk {
    let desk = Desk::new();
    output_of(desk.shell("cp -R \"$0\" .").arg(own_file("examples")));
    desk
}
