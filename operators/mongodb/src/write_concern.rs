//! The default write concern follows the set's shape, as mongod's own would.
//!
//! mongod refuses a change of members that would alter its implicit default. So the driver makes that explicit before
//! it deals with an arbiter, and there is no way back. From then on it is for us to keep it right.

use std::collections::BTreeSet;

use evenkeel::membership::FIRST_WITNESS;
use evenkeel::{Blocked, Plan};

use crate::layout::Layout;
use crate::report::Report;
use crate::spec::Spec;
use crate::step::Step;
use crate::{MongoDb, replica_config};

struct Voters {
    with_data: Vec<u32>,
    arbiters: Vec<u32>,
}

impl Voters {
    fn new(ordinals: impl Iterator<Item = u32>) -> Self {
        let (with_data, arbiters) = ordinals.partition(|ordinal| *ordinal < FIRST_WITNESS);
        Self { with_data, arbiters }
    }

    fn majority(&self) -> usize {
        (self.with_data.len() + self.arbiters.len()) / 2 + 1
    }

    /// mongod's rule: a majority, unless beside an arbiter the loss of one member would then stop all writes.
    fn default_to_majority(&self) -> bool {
        self.arbiters.is_empty() || self.with_data.len() > self.majority()
    }

    fn can_write_to_majority_without(&self, stopped: &BTreeSet<u32>) -> bool {
        let running = self.with_data.iter().filter(|ordinal| !stopped.contains(ordinal)).count();
        running >= self.majority().min(self.with_data.len())
    }
}

pub fn advance(plan: &mut Plan<MongoDb>, layout: &Layout<'_>, spec: &Spec, report: &Report, disabled: &BTreeSet<u32>) {
    let (Some((primary, _)), Some(config), Some(live)) = (report.primary(), report.config(), report.write_concern)
    else {
        return;
    };
    let voting = config.members.iter().filter(|member| member.votes);
    let now = Voters::new(voting.filter_map(|member| layout.ordinal(&member.host)));
    // It is never lowered for a shape that the set only passes through.
    let is_majority = now.default_to_majority()
        || (live.is_majority && Voters::new(replica_config::voters(spec)).default_to_majority());
    if live.is_ours && live.is_majority != is_majority {
        if config.committed {
            plan.step(Step::SetWriteConcern { primary, is_majority });
        }
    } else if live.is_majority && !now.can_write_to_majority_without(disabled) {
        let message = "the default write concern is majority, and too few members with data are enabled to \
                             acknowledge it, so writes hang; enable all processes";
        plan.block(Blocked::stall("WritesBlocked", message));
    }
}
