//! Faults at random, up to two at a time, under a writer. `EVENKEEL_SEED` chooses other ones.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::json;
use xtask::mongodb::is_ready;

use super::*;

const FAULTS: usize = 100;
/// After this many, all is mended, and the set must converge. Otherwise no rollout would ever get far.
const ROUND: usize = 10;
/// A round can leave a scale-up, two rollouts for a key and a move to do.
const PATIENCE: Duration = Duration::from_secs(900);

#[derive(Debug)]
enum Fault {
    PowerCut(String),
    Partition(String),
    Drain(String),
    OperatorKill,
    Scale(u32),
    MongodOption(u32),
    NewKey(usize),
}

impl Fault {
    /// It depends on the seed alone, and strikes no node that is struck already.
    fn choose(rng: &mut Rng, number: usize, lasting: &VecDeque<Self>) -> Self {
        let nodes = (1..=4).map(|number| format!("node{number}"));
        let free = Vec::from_iter(nodes.filter(|node| lasting.iter().all(|fault| fault.node() != Some(node))));
        let node = free[rng.usize(..free.len())].clone();
        match rng.u32(..20) {
            0..5 => Self::PowerCut(node),
            5..10 => Self::Partition(node),
            10..13 => Self::Drain(node),
            13..16 => Self::OperatorKill,
            16..18 => Self::Scale(rng.u32(3..=5)),
            18 => Self::MongodOption(rng.u32(100..1000)),
            _ => Self::NewKey(number),
        }
    }

    fn node(&self) -> Option<&String> {
        if let Self::PowerCut(node) | Self::Partition(node) | Self::Drain(node) = self { Some(node) } else { None }
    }

    async fn strike(&self, set: &ReplicaSet) -> Result<()> {
        match self {
            Self::PowerCut(node) => worker(node).await?.power_off().await,
            Self::Partition(node) => worker(node).await?.unplug(),
            // The budget may well refuse it, and the node stays cordoned either way.
            Self::Drain(node) => match kubectl(&format!("drain {node} --delete-emptydir-data --timeout=5s")).await {
                Err(error) if !["timeout", "deadline"].iter().any(|word| error.to_string().contains(word)) => {
                    Err(error)
                }
                _ => Ok(()),
            },
            Self::OperatorKill => kubectl("delete pods --all -nevenkeel-system --force").await.map(drop),
            Self::Scale(members) => set.scale(*members).await,
            Self::MongodOption(millis) => {
                set.edit(json!({"additionalMongodConfig": {"operationProfiling.slowOpThresholdMs": millis}})).await
            }
            Self::NewKey(number) => {
                set.mark(json!({"annotations": {"evenkeel.dev/rotate-keyfile": number.to_string()}})).await
            }
        }
    }

    async fn mend(&self) -> Result<()> {
        match self {
            Self::PowerCut(node) => worker(node).await?.power_on().await,
            Self::Partition(node) => worker(node).await?.plug_in(),
            Self::Drain(node) => kubectl(&format!("uncordon {node}")).await.map(drop),
            _ => Ok(()),
        }
    }
}

/// By what mongod says, since status may be from before the operator was killed.
async fn converged(set: &ReplicaSet, members: u32) -> Result<()> {
    let has_converged = async || {
        let (status, pods) = (set.running().await?, set.pods().await?);
        ensure!(status["currentMongoDBMembers"] == members && pods.values().all(is_ready), "{status}");
        ensure!(set.keys().await?.len() == 1, "the keyfile has two keys");
        for ordinal in 0..members {
            let votes = set.mongod(ordinal).await?.votes().await?;
            ensure!(votes == vec![1; members as usize], "member {ordinal} has the votes {votes:?}");
        }
        Ok(())
    };
    evenkeel_testkit::eventually_within(PATIENCE, "the set to converge", has_converged).await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_hundred_random_faults_end_converged_and_the_writers_history_holds() -> Result<()> {
    let seed: u64 = std::env::var("EVENKEEL_SEED").map_or(Ok(16), |seed| seed.parse())?;
    let (set, writer) = started("chaos", &brisk(3)).await?;
    let (mut rng, mut lasting, mut members) = (Rng::with_seed(seed), VecDeque::<Fault>::new(), 3);
    let (began, mut counts) = (Instant::now(), BTreeMap::<String, u32>::new());
    for number in 1..=FAULTS {
        let fault = Fault::choose(&mut rng, number, &lasting);
        eprintln!("{:>5} s  {number:>3}  {fault:?}", began.elapsed().as_secs());
        *counts.entry(format!("{fault:?}").chars().take_while(|c| *c != '(').collect()).or_default() += 1;
        fault.strike(&set).await.with_context(|| format!("{fault:?}"))?;
        if let Fault::Scale(asked) = fault {
            members = asked;
        }
        lasting.push_back(fault);
        // How long a fault lasts is part of it. Some end before an election, and some outlast one.
        tokio::time::sleep(Duration::from_millis(rng.u64(1000..14_000))).await;
        let kept = if number % ROUND == 0 { 0 } else { rng.usize(..=1) };
        for fault in lasting.drain(..lasting.len() - kept) {
            fault.mend().await?;
        }
        if number % ROUND == 0 {
            converged(&set, members).await?;
        }
    }

    let report = writer.finish().await?;
    let (acknowledged, failed, pause) = (report.acknowledged.len(), report.failed, report.longest_pause);
    eprintln!("{counts:?}: {acknowledged} writes acknowledged, {failed} failed, longest pause {pause:.0?}");
    assert_eq!((report.lost, report.misordered, report.unexplained), (0, 0, 0));
    assert!(acknowledged > 10 * FAULTS, "the writer hardly ran");
    until("every member to have the same data", async || {
        let mut digests = BTreeSet::new();
        for ordinal in 0..members {
            digests.insert(set.mongod(ordinal).await?.digest("shop").await?);
        }
        ensure!(digests.len() == 1, "they have {digests:?}");
        Ok(())
    })
    .await?;
    for number in 1..=4 {
        is_schedulable(&worker(&format!("node{number}")).await?).await?;
    }
    set.discard().await
}
