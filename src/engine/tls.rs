//! What must be done before the first encrypted connection.

/// rustls panics on its first connection unless one provider has been chosen.
#[expect(deprecated, reason = "the database drivers bring ring, and two providers cannot be mixed")]
pub(crate) fn install_provider() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
