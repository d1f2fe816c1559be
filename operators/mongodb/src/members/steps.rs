//! Turns membership's next step into a mongod command or the replacement of a pod.

use evenkeel::membership::{self, FIRST_WITNESS, Next, Wait};
use evenkeel::{Blocked, Plan};

use super::Members;
use crate::controls::Controls;
use crate::mongod_config::{MongodConfig, port_of};
use crate::outside::Published;
use crate::spec::Pairs;
use crate::step::{Change, Step};
use crate::{MongoDb, replica_config};

/// A step of membership, in mongod's terms.
enum Action {
    Command(Step),
    Replace(u32),
}

impl Members<'_> {
    /// Plans the next step or says what it waits for. Returns whether there is nothing to do.
    pub fn advance(
        &self,
        plan: &mut Plan<MongoDb>,
        config: &MongodConfig,
        controls: &Controls,
        published: &Published,
    ) -> bool {
        let ahead = self.group.itinerary();
        plan.preview_steps(ahead.flat_map(|(next, primary)| self.describe(&next, primary.unwrap_or(0), config)));
        // A pod that is replaced must find the controls up to date.
        let can_act = self.are_templates_current() && *controls == self.live_controls;
        let to_wipe =
            controls.wipe.as_ref().and_then(|(ordinal, uid)| self.pod(*ordinal).filter(|pod| pod.uid == *uid));
        // A leaving primary can have a successor only once another member has a priority.
        let may_tune =
            matches!(self.next, Next::Settled | Next::Step(membership::Step::Join(_)) | Next::Wait(Wait::Election));
        let tune = self.readdress(config).or_else(|| self.tune(config, published).filter(|_| may_tune));
        let is_settled = can_act && self.next == Next::Settled && tune.is_none() && to_wipe.is_none();
        match (&self.next, tune, to_wipe) {
            (_, _, Some(pod)) if can_act => {
                plan.replace_pod(pod);
                plan.wait("Resyncing", format!("wiping the data of {}, which is too stale to catch up", pod.name));
            }
            (Next::Wait(Wait::Rebuild(ordinal)), None, _) if can_act => self.rebuild(plan, *ordinal),
            (Next::Wait(wait), None, _) if self.live_spec().is_some() => self.explain(plan, wait),
            _ if !can_act => plan.wait("Starting", "waiting for the StatefulSet's controller"),
            (_, Some(step), _) => plan.step(step),
            (Next::Step(step), ..) => self.take(plan, *step, config, published),
            _ => {}
        }
        self.mover(config).advance(plan) && is_settled
    }

    /// A member that is only too stale has no lost claim, and is wiped as the controls say.
    fn rebuild(&self, plan: &mut Plan<MongoDb>, ordinal: u32) {
        let lost = self.placement.lost_claims(ordinal);
        if let Some(pod) = self.pod(ordinal).filter(|_| !lost.is_empty()) {
            plan.rebuild_pod(pod, lost.iter().filter_map(|claim| claim.live));
        }
        plan.recheck_soon();
        let cause = lost.first().map(|claim| format!(", since {}", claim.cause)).unwrap_or_default();
        plan.wait("Resyncing", format!("{} starts afresh{cause}", self.layout.pod(ordinal)));
    }

    fn tune(&self, config: &MongodConfig, published: &Published) -> Option<Step> {
        let ((primary, _), live) = self.report.primary().zip(self.report.config())?;
        match replica_config::change(self.layout, self.spec, live, primary, |ordinal| self.horizons(ordinal, published))
        {
            Some(change) => Some(self.reconfigure(primary, config, change)),
            None => self
                .group
                .successor()
                .filter(|_| replica_config::priority(self.spec, primary) == 0.0)
                .map(|successor| Step::HandOver { primary, successor }),
        }
    }

    fn take(&self, plan: &mut Plan<MongoDb>, step: membership::Step, config: &MongodConfig, published: &Published) {
        let horizons = match step {
            membership::Step::Join(ordinal) => self.horizons(ordinal, published),
            _ => Some(Pairs::new()),
        };
        let Some(horizons) = horizons else {
            return plan.wait("Publishing", "a new member joins once it has its address outside the cluster");
        };
        if self.is_taken(&horizons) {
            let remedy = "a new member has the address of one that is leaving; remove that one first";
            return plan.block(Blocked::invalid("spec.replicaSetHorizons", remedy));
        }
        match self.translate(step, self.report.primary().map_or(0, |(ordinal, _)| ordinal), config, horizons) {
            Action::Command(step) => plan.step(step),
            Action::Replace(ordinal) => {
                self.pod(ordinal).inspect(|pod| plan.replace_pod(pod));
                plan.wait("Restarting", self.replacing(ordinal));
            }
        }
    }

    fn describe(&self, next: &Next, primary: u32, config: &MongodConfig) -> Vec<String> {
        match next {
            Next::Step(step) => match self.translate(*step, primary, config, Pairs::new()) {
                Action::Command(step) => vec![step.to_string()],
                Action::Replace(ordinal) => {
                    let has_moved = self.pod(ordinal).and_then(port_of).is_some_and(|port| port != config.port);
                    let then = has_moved.then(|| self.reconfigure(ordinal, config, Change::Readdress).to_string());
                    [self.replacing(ordinal)].into_iter().chain(then).collect()
                }
            },
            Next::Wait(wait) => vec![wait.to_string()],
            Next::Settled => Vec::new(),
        }
    }

    fn replacing(&self, ordinal: u32) -> String {
        let why = if self.group.parked.contains(&ordinal) { "disabled" } else { "outdated" };
        format!("replacing the {why} pod {}", self.layout.pod(ordinal))
    }

    fn translate(&self, step: membership::Step, primary: u32, config: &MongodConfig, horizons: Pairs) -> Action {
        let drain_millis = config.drain_millis;
        let reconfigure = |ordinal: u32, change: Change| self.reconfigure(ordinal, config, change);
        let has_arbiter =
            self.group.roster.as_ref().is_some_and(|roster| roster.members.range(FIRST_WITNESS..).next().is_some());
        Action::Command(match step {
            membership::Step::Found(ordinal) => {
                Step::Initiate { ordinal, set: self.layout.set.to_owned(), host: self.host(ordinal, config) }
            }
            membership::Step::Join(ordinal @ FIRST_WITNESS..) => {
                reconfigure(ordinal, Change::AddArbiter { drain_millis, horizons })
            }
            membership::Step::Join(ordinal) => reconfigure(ordinal, Change::Add { drain_millis, horizons }),
            // Beside an arbiter, mongod wants the vote first and the priority later.
            membership::Step::Promote(ordinal) => reconfigure(
                ordinal,
                Change::GiveVote {
                    priority: if has_arbiter { 0.0 } else { replica_config::priority(self.spec, ordinal) },
                },
            ),
            membership::Step::Demote(ordinal) => reconfigure(ordinal, Change::TakeVote),
            membership::Step::Leave(ordinal) => reconfigure(ordinal, Change::Remove),
            membership::Step::HandOver(successor) => Step::HandOver { primary, successor },
            membership::Step::Replace(ordinal) => return Action::Replace(ordinal),
        })
    }

    fn is_taken(&self, horizons: &Pairs) -> bool {
        let mut addresses = self.report.members().iter().flat_map(|member| member.horizons.values());
        addresses.any(|taken| horizons.values().any(|own| own == taken))
    }

    pub(super) fn reconfigure(&self, ordinal: u32, config: &MongodConfig, change: Change) -> Step {
        let primary: u32 = self.report.primary().map_or(0, |(ordinal, _)| ordinal);
        let version: i64 = self.report.config().map_or(0, |config| config.version);
        Step::Reconfigure { primary, version, ordinal, host: self.host(ordinal, config), change }
    }
}
