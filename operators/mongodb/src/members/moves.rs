//! Which of a replica set's members may be moved to a node that has room.

use evenkeel_blocks::placement::Mover;

use super::Members;
use crate::layout::{LOGS_VOLUME, MAX_MEMBERS};
use crate::mongod_config::MongodConfig;

impl Members<'_> {
    pub(super) fn mover(&self, config: &MongodConfig) -> Mover<'_> {
        let (spec, layout) = (self.spec, self.layout);
        let templates = self.live_spec().into_iter().flat_map(|live| live.volume_claim_templates.iter().flatten());
        let mut claims = templates.filter_map(|claim| claim.metadata.name.as_deref());
        // A spare would have no entry among the user's own horizons.
        let has_place_for_spare =
            spec.replica_set_horizons.is_empty() && spec.members + spec.arbiters < MAX_MEMBERS.into();
        Mover {
            observed: self.observed,
            placement: &self.placement,
            live: self.live_controls.last_move.as_ref(),
            group: &self.group,
            size: spec.members as u32,
            pods: &self.pods,
            template: self.live_spec().and_then(|live| live.template.spec.as_ref()),
            replicated: [layout.data_volume].into_iter().chain((!config.writes_logs).then_some(LOGS_VOLUME)).collect(),
            is_allowed: self.healing.moves
                && has_place_for_spare
                && self.group.parked.is_empty()
                && claims.any(|claim| claim == layout.data_volume),
        }
    }
}
