//! What must be installed for a set of operators to run.

mod crd;
mod rbac;

pub(crate) use crd::crd;
pub(crate) use rbac::rules;
