//! Apache with mod_wsgi, in front of each service. Nothing of the user's but numbers reaches its configuration.

use evenkeel_blocks::build::{Strings, container_port, default, strings};
use k8s_openapi::api::core::v1::{ExecAction, HTTPGetAction, Lifecycle, LifecycleHandler, Probe};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Map, Value};

use super::Service;
use crate::endpoints::Endpoint;
use crate::pod::{self, Pod};
use crate::topology::Topology;

const CONFIG: &str = "httpd.conf";
const PRELOAD: &str = "preload.py";
const CONFIG_DIR: &str = "/var/lib/config-data";
/// Routers go on sending requests for a moment after a pod is told to stop. Then those under way get to finish: each
/// has a connection to mod_wsgi's socket.
const DRAIN: &str =
    "touch /tmp/stopping; sleep 5; while grep -q ' 0001 0[23] .*/tmp/wsgi' /proc/net/unix; do sleep 1; done";
/// For a large upload.
const DRAIN_SECONDS: i64 = 600;

/// The servers of one resource.
pub struct Server<'a> {
    pub processes: u32,
    pub timeout: u32,
    /// Python that each process runs before the service.
    pub preload: &'static str,
    pub endpoints: &'a [Endpoint<'a>],
    pub labels: &'a Strings,
    pub resources: &'a Map<String, Value>,
    pub networks: &'a [String],
    pub topology: Topology,
}

impl Server<'_> {
    pub(super) fn files(&self, service: &Service) -> Strings {
        strings([(CONFIG, &*self.config(service)), (PRELOAD, self.preload)])
    }

    /// An idle connection is kept for longer than routers keep theirs, since closing it could cross a new request.
    fn config(&self, Service { wsgi_script: script, health_path, threads, .. }: &Service) -> String {
        let Self { processes, timeout, .. } = self;
        let modules = ["mpm_event", "authz_core", "setenvif", "socache_shmcb", "ssl"];
        let modules = modules.map(|name| format!("LoadModule {name}_module modules/mod_{name}.so\n")).concat();
        let hosts: String = self.endpoints.iter().map(virtual_host).collect();
        format!(
            r#"ServerRoot /usr/lib/apache2
{modules}LoadModule wsgi_module modules/mod_wsgi.so
ServerName localhost
ServerTokens Prod
TraceEnable Off
DefaultRuntimeDir /tmp
PidFile /tmp/httpd.pid
DocumentRoot /tmp
ErrorLog /dev/stderr
SetEnvIf Request_URI ^{health_path}$ probe
CustomLog /dev/stdout "%h %t \"%r\" %>s %b %D" env=!probe
Timeout {timeout}
KeepAliveTimeout 120
SetEnvIfExpr "-f '/tmp/stopping'" nokeepalive
LimitRequestBody 0
SSLProtocol -all +TLSv1.2 +TLSv1.3
SSLSessionCache shmcb:/tmp/ssl-cache
WSGISocketPrefix /tmp/wsgi
WSGIRestrictEmbedded On
WSGIDaemonProcess api processes={processes} threads={threads} home=/tmp lang=C.UTF-8 locale=C.UTF-8
<IfFile {CONFIG_DIR}/{PRELOAD}>
  WSGIImportScript {CONFIG_DIR}/{PRELOAD} process-group=api application-group=%{{GLOBAL}}
</IfFile>
WSGIScriptAlias / {script} process-group=api application-group=%{{GLOBAL}}
WSGIPassAuthorization On
WSGIChunkedRequest On
{hosts}"#
        )
    }

    /// `config` is the Secret that holds its [`files`](Self::files).
    pub(super) fn run_in(self, pod: &mut Pod, service: &Service, config: &str) {
        pod.mount(pod::secret_items("httpd", config, [(CONFIG, CONFIG), (PRELOAD, PRELOAD)]), CONFIG_DIR);
        pod.command(["apache2", "-DFOREGROUND", "-f", &format!("{CONFIG_DIR}/{CONFIG}")]);
        self.endpoints.iter().for_each(|endpoint| endpoint.add_to(pod));
        pod.container.ports = Some(self.endpoints.iter().map(|e| container_port(e.role, e.pod_port)).collect());
        pod.attach_networks(self.networks);
        pod.spec.termination_grace_period_seconds = Some(DRAIN_SECONDS);
        let exec = Some(ExecAction { command: Some(["sh", "-c", DRAIN].map(String::from).into()) });
        pod.container.lifecycle =
            Some(Lifecycle { pre_stop: Some(LifecycleHandler { exec, ..default() }), ..default() });
        let http_get = self.endpoints.first().map(|first| HTTPGetAction {
            path: Some(service.health_path.to_owned()),
            port: IntOrString::Int(first.pod_port.into()),
            scheme: Some(first.scheme().to_uppercase()),
            ..default()
        });
        pod.make_server(self.labels, Probe { http_get, ..default() }, self.resources, self.topology);
    }
}

fn virtual_host(endpoint: &Endpoint<'_>) -> String {
    let (port, certificate, key) = (endpoint.pod_port, endpoint.certificate_file(), endpoint.key_file());
    let tls = endpoint
        .secret
        .map(|_| format!("  SSLEngine on\n  SSLCertificateFile {certificate}\n  SSLCertificateKeyFile {key}\n"));
    format!("Listen {port}\n<VirtualHost *:{port}>\n{}</VirtualHost>\n", tls.unwrap_or_default())
}
