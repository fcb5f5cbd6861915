//! The names of its machines.

pub(crate) const MACHINE: &str = "dossier";
pub(crate) const DOCUMENT: &str = "dossier_document";
pub(crate) const PAGE: &str = "dossier_page";
pub(crate) const PUBLICATION: &str = "dossier_publication";
pub(crate) const SYNC: &str = "dossier_sync";
