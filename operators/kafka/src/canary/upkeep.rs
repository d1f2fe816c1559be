//! One round of what the canary keeps inside Kafka.

use super::connection::{Connection, Failure};
use super::task::{Report, Task};
use super::topology::Topology;
use super::{access, resize};

pub struct Upkeep<'a> {
    task: &'a Task,
    has_set_passwords: bool,
}

impl<'a> Upkeep<'a> {
    pub fn new(task: &'a Task) -> Self {
        Self { task, has_set_passwords: false }
    }

    pub async fn round(&mut self) -> Result<Report, Failure> {
        let task = self.task;
        let mut kafka = Connection::bootstrap(&task.internal, task.access.as_ref()).await?;
        let topology = Topology::read(&mut kafka, None).await?;
        let partitions = topology.partitions.iter().filter(|partition| partition.is_tenants()).count() as u64;
        if let Some(access) = &task.access {
            let is_full = task.max_partitions.is_some_and(|limit| partitions >= limit);
            access::keep(&mut kafka, access, is_full, !self.has_set_passwords).await?;
            self.has_set_passwords = true;
        }
        kafka.elect(topology.partitions.iter().filter(|partition| partition.owner().is_some())).await?;
        let resizing = resize::step(&mut kafka, task, topology).await?;
        Ok(Report { failure: None, brokers: task.brokers.clone(), partitions, resizing })
    }
}
