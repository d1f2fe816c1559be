//! The API tier: the engine against a real API server and controller manager, with requests counted in its audit log.

mod budgets;
mod bundle;
mod drift;
mod drivers;
mod failures;
mod groups;
mod harness;
mod inputs;
mod keys;
mod leadership;
mod misfires;
mod order;
mod ownership;
mod pending;
mod recreate;
mod restarts;
mod scripted;
mod shards;
mod simulate;
