//! The names of its machines.

pub(crate) const DAY_MACHINE: &str = "zenodo";
pub(crate) const RECORD_MACHINE: &str = "zenodo_record";
pub(crate) const GRAPH_MACHINE: &str = "zenodo_graph";
