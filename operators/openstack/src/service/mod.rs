//! What every OpenStack service needs: a database and its schema, an entry in the catalog, and Apache behind Services.
//!
//! A [`Service`] has the facts of one, and an [`Instance`] has a method for each stage, which sets upstream's condition
//! for it. To add a service, do as `placement.rs` does.

pub mod httpd;
pub mod identity;
pub mod jobs;
pub mod notifications;

use evenkeel::{Child, ChildId, Definition, Kind, Observed, Operator, Plan, Resource};
use evenkeel_blocks::build::{self, Strings};
use evenkeel_blocks::spec::given;
use k8s_openapi::api::core::v1::ServiceAccount;
use serde_json::{Value, json};

use crate::checks::{Conditions, Outcome, child_readiness, not_held, rollout};
use crate::endpoints::{Endpoint, read_certificates};
use crate::images::Image;
use crate::kinds::{KEYSTONE_ENDPOINT, KEYSTONE_SERVICE};
use crate::mariadb::client::{self as database, Login};
use crate::pod::{self, Pod};
use crate::settings::OpenStack;
use crate::{ini, topology};
use httpd::Server;
use identity::User;

/// The file with what only the servers are told, and not the Jobs. The user's files come after it.
const SERVING: &str = "00-serving.conf";

pub struct Service {
    /// Its database, its user and its entry in the catalog all have this name by default, whatever the resource's is.
    pub name: &'static str,
    /// Its type and its description in the catalog.
    pub catalog: (&'static str, &'static str),
    pub image: Image,
    /// The user and group that it runs as.
    pub id: i64,
    pub port: u16,
    /// The folder whose files it reads, in the order of their names.
    pub config_dir: &'static str,
    /// Each key of its Secret, with the name that it has there.
    pub files: &'static [(&'static str, &'static str)],
    /// The section of those with its database.
    pub database_section: &'static str,
    pub db_sync: &'static [&'static str],
    pub wsgi_script: &'static str,
    pub health_path: &'static str,
    pub threads: u32,
}

/// The fields that every service's spec has.
pub struct Common<'a> {
    pub container_image: &'a Option<String>,
    pub database_account: &'a Option<String>,
    pub node_selector: &'a Option<Strings>,
    pub ca_bundle: Option<&'a str>,
}

/// One resource of a service.
pub struct Instance<'a> {
    pub service: &'static Service,
    pub observed: &'a Observed,
    pub namespace: &'a str,
    pub ca_bundle: Option<&'a str>,
    pub database_account: &'a str,
    pub service_account: Option<String>,
    /// The Secret with its files.
    pub config: String,
    settings: &'a OpenStack,
    image: String,
    node_selector: Option<&'a Strings>,
    released: Outcome,
}

/// A database that is ready.
pub struct Database {
    pub host: String,
    pub login: Login,
    uid: String,
}

/// Adds what a resource that runs a service's servers touches and reports.
pub fn declare_servers(definition: Definition) -> Definition {
    topology::declare(definition)
        .revision(2)
        .children([Kind::SERVICE, Kind::SECRET, Kind::POD_DISRUPTION_BUDGET])
        .inputs([Kind::SECRET])
        .conditions(["CreateServiceReady", "TLSInputReady", "DeploymentReady"])
}

/// The same for one that has the database.
pub fn declare_database(definition: Definition) -> Definition {
    database::declare(definition).revision(2).children([Kind::SERVICE_ACCOUNT, Kind::JOB]).conditions([
        "DBReady",
        "MariaDBAccountReady",
        "DBSyncReady",
    ])
}

/// Begins a definition with what all have.
pub fn definition(kind: Kind) -> Definition {
    Definition::new(kind).conditions(["InputReady", "ServiceConfigReady"]).severities()
}

impl<'a> Instance<'a> {
    pub fn new<S>(
        service: &'static Service,
        settings: &'a OpenStack,
        resource: &'a Resource<S>,
        observed: &'a Observed,
        common: Common<'a>,
    ) -> Self {
        Self {
            service,
            observed,
            namespace: &resource.namespace,
            ca_bundle: common.ca_bundle,
            database_account: given(common.database_account).unwrap_or(service.name),
            service_account: Some(format!("{}-{}", service.name, resource.name)),
            config: format!("{}-config-data", resource.name),
            settings,
            image: settings.image(service.image, given(common.container_image)),
            node_selector: common.node_selector.as_ref(),
            released: not_held(resource),
        }
    }

    /// A Job's pod.
    pub fn pod(&self, container: &str) -> Pod {
        self.pod_with(container, &[])
    }

    /// Wants the pods' account, and the database with its own. All that runs comes after these.
    pub fn want_accounts<O: Operator>(&self, plan: &mut Plan<O>, galera: &str) -> Vec<ChildId> {
        let pods = self
            .service_account
            .iter()
            .map(|name| plan.want(Kind::SERVICE_ACCOUNT, name, ServiceAccount::default()).id());
        let mut accounts = Vec::from_iter(pods);
        accounts.push(database::want(plan, self.observed, self.service.name, galera, self.database_account));
        accounts
    }

    pub fn database<O: Operator>(&self, plan: &mut Plan<O>, galera: &str) -> Outcome<Database> {
        let host = database::hostname(self.observed, self.namespace, galera);
        let found = host.and_then(|host| Ok((host, database::ready_uid(self.observed, self.service.name)?)));
        let (host, uid) = plan.require("DBReady", found)?;
        let login = Login::find(self.observed, self.service.name, self.database_account, self.ca_bundle);
        Ok(Database { host, uid, login: plan.require("MariaDBAccountReady", login)? })
    }

    /// How a generated file begins.
    pub fn basics(&self, login: &Login, host: &str) -> String {
        ini::file(&[
            ("DEFAULT", &[("use_stderr", Some("true"))]),
            (self.service.database_section, &[("connection", Some(&login.url(host, self.service.config_dir)))]),
            ("oslo_middleware", &[("enable_proxy_headers_parsing", Some("true"))]),
        ])
    }

    /// Wants the Job that brings the schema up to date. It runs again only for a new image or database, and this
    /// returns a digest of those once it is done.
    pub fn want_schema<O: Operator>(
        &self,
        plan: &mut Plan<O>,
        database: &Database,
        config: ChildId,
        complete: impl FnOnce(&mut Pod),
    ) -> Outcome<String> {
        let name = format!("{}-db-sync", self.service.name);
        let mut pod = self.pod(&name);
        pod.command(self.service.db_sync.iter().copied());
        complete(&mut pod);
        let cause = [&*self.image, &database.host, &database.uid];
        let synced = jobs::want_for(plan, self.observed, &name, &cause, pod, config);
        plan.require("DBSyncReady", synced)
    }

    /// Wants its entry in the catalog, and its user.
    pub fn want_user<O: Operator>(&self, plan: &mut Plan<O>, user: &User<'_>) -> ChildId {
        let Service { name, catalog: (kind, description), .. } = self.service;
        let body = json!({"spec": {
            "serviceName": name,
            "serviceType": kind,
            "serviceDescription": description,
            "enabled": true,
            "serviceUser": user.name,
            "secret": user.secret,
            "passwordSelector": user.password_key,
        }});
        plan.check("KeystoneServiceReady", child_readiness(self.observed, KEYSTONE_SERVICE, name));
        plan.want(KEYSTONE_SERVICE, name, body).ready_when(true).id()
    }

    /// Puts its URLs into the catalog. They leave it before the `servers` go.
    pub fn want_urls<O: Operator>(&self, plan: &mut Plan<O>, name: &str, urls: &Strings, servers: ChildId) {
        // Nova finds the endpoints that it restarts on by this label.
        let metadata = json!({"labels": {"service": self.service.name}});
        let body = json!({"metadata": metadata, "spec": {"serviceName": self.service.name, "endpoints": urls}});
        plan.want(KEYSTONE_ENDPOINT, name, body).after(servers);
        plan.check("KeystoneEndpointReady", child_readiness(self.observed, KEYSTONE_ENDPOINT, name));
    }

    /// The certificates of its endpoints, once the control plane has given it all of them.
    pub fn certificates<O: Operator>(&self, plan: &mut Plan<O>, endpoints: &[Endpoint<'_>]) -> Outcome<Strings> {
        let secrets = endpoints.iter().filter_map(|endpoint| endpoint.secret);
        let read = self.released.clone().and_then(|()| read_certificates(self.observed, secrets, self.ca_bundle));
        plan.require("TLSInputReady", read)
    }

    /// Wants the Secret with its `files`.
    pub fn want_config<O: Operator>(&self, plan: &mut Plan<O>, files: &Strings, needs: &[ChildId]) -> ChildId {
        let config = plan.want(Kind::SECRET, &self.config, build::secret(files));
        needs.iter().fold(config, |config, need| config.after(*need)).id()
    }

    /// The files that only its servers read.
    ///
    /// A Galera's writer can change. So connections are not kept for long, and none waits for ever on a dead node.
    pub fn server_files(&self, server: &Server<'_>) -> Strings {
        let patience = (server.timeout / 2).max(10);
        let limits = format!("connect_timeout=5&read_timeout={patience}&write_timeout={patience}");
        let options = [("connection_recycle_time", Some("10")), ("connection_parameters", Some(&*limits))];
        let mut files = server.files(self.service);
        files.insert(SERVING.to_owned(), ini::file(&[(self.service.database_section, &options)]));
        files
    }

    /// A server's pod.
    pub fn server_pod(&self, container: &str, server: Server<'_>) -> Pod {
        let mut pod = self.pod_with(container, &[(SERVING, SERVING)]);
        server.run_in(&mut pod, self.service, &self.config);
        pod
    }

    /// Wants the servers' `workload` and their budget. They come after `needs`, and restart on `inputs`.
    pub fn want_servers<'p, O: Operator>(
        &self,
        plan: &'p mut Plan<O>,
        (kind, name): (Kind, &str),
        workload: Value,
        needs: &[ChildId],
        inputs: impl IntoIterator<Item = (String, String)>,
    ) -> &'p mut Child {
        pod::want_budget_for(plan, name, &workload);
        if !plan.check("DeploymentReady", rollout(self.observed, kind, name)) {
            database::hold_former_accounts(plan, self.observed);
        }
        let servers = plan.want(kind, name, workload).ready_when(true);
        pod::restart_on(needs.iter().fold(servers, |servers, need| servers.after(*need)), inputs)
    }

    fn pod_with(&self, container: &str, more_files: &[(&str, &str)]) -> Pod {
        let mut pod = Pod::new(self.settings, container, &self.image, self.service.id, self.node_selector);
        pod.spec.service_account_name = self.service_account.clone();
        let files = self.service.files.iter().chain(more_files).copied();
        pod.mount(pod::secret_items("config-data", &self.config, files), self.service.config_dir);
        pod.mount_ca_bundle(self.ca_bundle);
        pod
    }
}
