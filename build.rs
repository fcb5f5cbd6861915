//! `sqlx::migrate!` embeds the migrations, and Cargo cannot see that a new file is one.

fn main() {
    println!("cargo:rerun-if-changed=migrations");
}
