//! Asks each member by SQL, and gives the orders that `member.sh` takes.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::{Duration, Instant};

use evenkeel::{Dialer, Driver, Observed, Pod, Resource};
use evenkeel_blocks::spec::given;
use futures::future::join_all;
use mysql_async::prelude::Queryable;

use super::files::OPERATOR_USER;
use super::layout::{CERTIFICATE_INPUT, Layout, OPERATOR_PASSWORD_KEY};
use super::report::{Answer, Order, Report, Step, View};
use super::spec::Spec;
use crate::endpoints::server_cas;
use crate::mariadb::PORT;
use crate::mariadb::sql::{Connection, Error, Login};

/// Galera takes five seconds to give a member up, and the writer should move soon after.
const TIMEOUT: Duration = Duration::from_secs(4);
/// A member gives its clients 20 seconds to go.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
/// Without these, a member that has lost the majority refuses every query.
const UNSYNCED: &str = "SET SESSION wsrep_sync_wait = 0, SESSION wsrep_dirty_reads = 1";
/// For this long after a member has stopped being the writer, a connection that is in use may end by itself.
const GRACE: Duration = Duration::from_secs(20);
const SYNCED: [&str; 2] = ["Synced", "Donor/Desynced"];

/// A connection ends with the server that answered on it. So an order reaches that very server or none.
#[derive(Default)]
pub struct Sessions {
    /// With the uid of each one's pod.
    open: BTreeMap<u32, (String, Connection)>,
    /// The writer, and when it was first seen to be that.
    writer: Option<(Option<u32>, Instant)>,
}

impl Sessions {
    /// The query for applications' connections that are between transactions. Their pools open another without an error.
    fn idle_connections(&self) -> String {
        let least = if self.writer.is_some_and(|(_, since)| since.elapsed() > GRACE) { 0 } else { 1000 };
        format!(
            "SELECT id FROM information_schema.processlist WHERE db IS NOT NULL AND user NOT IN ('root', 'system user') \
             AND command = 'Sleep' AND time_ms >= {least} \
             AND id NOT IN (SELECT trx_mysql_thread_id FROM information_schema.innodb_trx)"
        )
    }
}

/// The pods that there is any point in asking. An only member needs no help while it is ready.
pub fn pods_to_ask(resource: &Resource<Spec>, observed: &Observed) -> Vec<(u32, Pod)> {
    let pods = Layout(&resource.name).live_pods(observed);
    let is_alone = pods.len() == 1 && resource.spec.members() == 1;
    let pods = (0..).zip(pods).filter_map(|(ordinal, pod)| Some((ordinal, pod?)));
    pods.filter(|(_, pod)| pod.running && !(is_alone && pod.ready)).collect()
}

impl Driver<Spec> for Sessions {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Report {
        let (Resource { name, namespace, spec, .. }, layout) = (resource, Layout(&resource.name));
        let password = observed.child_secret(&layout.operator_secret(), OPERATOR_PASSWORD_KEY).unwrap_or_default();
        let password = String::from_utf8_lossy(&password);
        let (certificate, bundle) = (given(&spec.tls.secret_name), given(&spec.tls.ca_bundle_secret_name));
        let Ok(authorities) = server_cas(observed, name, certificate, bundle) else { return Report::new() };

        let writer = layout.live_writer(observed);
        self.writer = self.writer.filter(|(known, _)| *known == writer).or(Some((writer, Instant::now())));
        let idle = &self.idle_connections();
        let mut kept = std::mem::take(&mut self.open);
        let asked = pods_to_ask(resource, observed).into_iter().map(|(ordinal, pod)| {
            let kept = kept.remove(&ordinal).filter(|(uid, _)| *uid == pod.uid);
            // While TLS is being turned on, the older pods have no certificate.
            let authorities = authorities.as_deref().filter(|_| pod.restarts_on(CERTIFICATE_INPUT));
            let login = Login { user: OPERATOR_USER, password: &password, authorities, service: name, namespace };
            async move {
                let asking = async {
                    let mut connection = match kept {
                        Some((_, connection)) => connection,
                        None => login.connect(dialer.tunnel(namespace, &pod, PORT).await?).await?,
                    };
                    ask(&mut connection, layout, idle).await.map(|answer| (answer, connection))
                };
                let outcome = tokio::time::timeout(TIMEOUT, asking).await.unwrap_or_else(|late| Err(late.into()));
                (ordinal, pod.uid, outcome)
            }
        });
        let keep = |(ordinal, uid, outcome): (u32, String, Result<(Answer, Connection), Error>)| {
            let answer = outcome.map(|(answer, connection)| {
                self.open.insert(ordinal, (uid, connection));
                answer
            });
            (ordinal, answer.map_err(|error| error.brief()))
        };
        join_all(asked).await.into_iter().map(keep).collect()
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        let order = |word: &str| format!("SELECT 1 INTO OUTFILE '/tmp/order.{word}'");
        let statement = match step.order {
            Order::Found => order("found"),
            Order::Join => order("join"),
            Order::Leave => order("leave"),
            Order::Stop => order("stop"),
            // Error 1094 is a connection that has ended by itself.
            Order::CloseIdleConnections => format!(
                "BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR 1094 BEGIN END; \
                 FOR idle IN ({}) DO KILL idle.id; END FOR; END",
                self.idle_connections()
            ),
        };
        let (_, connection) = self.open.get_mut(&step.ordinal).ok_or(Error::NotConnected)?;
        connection.sql.query_drop(statement).await?;
        if step.order == Order::CloseIdleConnections {
            return Ok(());
        }
        // The server ends when the order is carried out, and until then it would look as if none had been given.
        let ended = async { while connection.sql.query_drop("DO SLEEP(1)").await.is_ok() {} };
        let _ = tokio::time::timeout(STOP_TIMEOUT, ended).await;
        self.open.remove(&step.ordinal);
        Ok::<(), Error>(())
    }
}

async fn ask(Connection { sql, .. }: &mut Connection, layout: Layout<'_>, idle: &str) -> Result<Answer, Error> {
    sql.query_drop(UNSYNCED).await?;
    let mut facts: BTreeMap<String, String> = BTreeMap::new();
    for query in ["SHOW GLOBAL STATUS LIKE 'wsrep%'", "SHOW GLOBAL VARIABLES LIKE 'report_host'"] {
        facts.extend(sql.query::<mysql_async::Row, _>(query).await?.into_iter().flat_map(mysql_async::from_row_opt));
    }
    let fact = |name: &str| facts.get(name).map_or("", String::as_str);
    if fact("wsrep_provider_name").is_empty() {
        return Ok(Answer::standby(fact("report_host")).unwrap_or(Answer::Unreplicated));
    }
    if fact("wsrep_cluster_status") != "Primary" {
        return Ok(Answer::CutOff);
    }
    let pods = fact("wsrep_incoming_addresses").split(',').filter_map(|address| address.split(':').next());
    let members = pods.filter_map(|pod| layout.ordinal(pod)).collect();
    Ok(Answer::Member {
        view: View { number: fact("wsrep_cluster_conf_id").parse().unwrap_or(0), members },
        is_synced: SYNCED.contains(&fact("wsrep_local_state_comment")),
        has_idle_clients: sql.query_first::<mysql_async::Row, _>(idle).await?.is_some(),
    })
}
