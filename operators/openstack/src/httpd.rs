//! Apache with mod_wsgi, in front of Keystone and Glance. Nothing of the user's but numbers reaches its configuration.

use evenkeel_blocks::build::{Strings, container_port, default};
use k8s_openapi::api::core::v1::{ExecAction, HTTPGetAction, Lifecycle, LifecycleHandler, Probe};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Map, Value};

use crate::endpoints::Endpoint;
use crate::pod::{self, Pod};

pub const CONFIG_KEY: &str = "httpd.conf";
const CONFIG_DIR: &str = "/var/lib/config-data";

pub struct Server<'a> {
    pub script: &'static str,
    pub health_path: &'static str,
    pub processes: u32,
    pub threads: u32,
    pub timeout: u32,
    pub endpoints: &'a [Endpoint<'a>],
}

impl Server<'_> {
    pub fn config(&self) -> String {
        let Self { script, health_path, processes, threads, timeout, .. } = self;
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
LimitRequestBody 0
SSLProtocol -all +TLSv1.2 +TLSv1.3
SSLSessionCache shmcb:/tmp/ssl-cache
WSGISocketPrefix /tmp/wsgi
WSGIRestrictEmbedded On
WSGIDaemonProcess api processes={processes} threads={threads} home=/tmp lang=C.UTF-8 locale=C.UTF-8
WSGIScriptAlias / {script} process-group=api application-group=%{{GLOBAL}}
WSGIPassAuthorization On
WSGIChunkedRequest On
{hosts}"#
        )
    }

    /// `config` is the Secret that holds [`config`](Self::config).
    pub fn run_in(&self, pod: &mut Pod, config: &str, labels: &Strings, resources: &Map<String, Value>) {
        pod.mount(pod::secret_items("httpd", config, [(CONFIG_KEY, CONFIG_KEY)]), CONFIG_DIR);
        pod.command(["apache2", "-DFOREGROUND", "-f", &format!("{CONFIG_DIR}/{CONFIG_KEY}")]);
        self.endpoints.iter().for_each(|endpoint| endpoint.add_to(pod));
        pod.container.ports = Some(self.endpoints.iter().map(|e| container_port(e.role, e.pod_port)).collect());
        // Routers go on sending requests for a moment after a pod is told to stop.
        let exec = Some(ExecAction { command: Some(vec!["sleep".into(), "3".into()]) });
        pod.container.lifecycle =
            Some(Lifecycle { pre_stop: Some(LifecycleHandler { exec, ..default() }), ..default() });
        let http_get = self.endpoints.first().map(|first| HTTPGetAction {
            path: Some(self.health_path.to_owned()),
            port: IntOrString::Int(first.pod_port.into()),
            scheme: Some(first.scheme().to_uppercase()),
            ..default()
        });
        pod.make_server(labels, Probe { http_get, ..default() }, resources);
    }
}

fn virtual_host(endpoint: &Endpoint<'_>) -> String {
    let (port, certificate, key) = (endpoint.pod_port, endpoint.certificate_file(), endpoint.key_file());
    let tls = endpoint
        .secret
        .map(|_| format!("  SSLEngine on\n  SSLCertificateFile {certificate}\n  SSLCertificateKeyFile {key}\n"));
    format!("Listen {port}\n<VirtualHost *:{port}>\n{}</VirtualHost>\n", tls.unwrap_or_default())
}
