//! Apache with mod_wsgi, in front of Keystone and Glance. Nothing of the user's but numbers reaches its configuration.

use serde_json::{Map, Value, json};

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
        let modules: String = modules.map(|name| format!("LoadModule {name}_module modules/mod_{name}.so\n")).concat();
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
    pub fn run_in(&self, pod: &mut Pod, config: &str, labels: &Value, resources: &Map<String, Value>) {
        pod.volume("httpd", pod::secret_items(config, [(CONFIG_KEY.to_owned(), CONFIG_KEY.to_owned())]), CONFIG_DIR);
        pod.command(["apache2", "-DFOREGROUND", "-f", &format!("{CONFIG_DIR}/{CONFIG_KEY}")]);
        self.endpoints.iter().for_each(|endpoint| endpoint.add_to(pod));
        let ports =
            self.endpoints.iter().map(|endpoint| json!({"name": endpoint.role, "containerPort": endpoint.pod_port}));
        pod.container()["ports"] = ports.collect();
        // Routers go on sending requests for a moment after a pod is told to stop.
        pod.container()["lifecycle"] = json!({"preStop": {"exec": {"command": ["sleep", "3"]}}});
        let probe = |first: &Endpoint<'_>| {
            json!({
                "path": self.health_path,
                "port": first.pod_port,
                "scheme": first.scheme().to_uppercase(),
            })
        };
        pod.serve(labels, json!({"httpGet": self.endpoints.first().map(probe)}), resources);
    }
}

fn virtual_host(endpoint: &Endpoint<'_>) -> String {
    let (port, certificate, key) = (endpoint.pod_port, endpoint.certificate_file(), endpoint.key_file());
    let tls: Option<String> = endpoint
        .secret
        .map(|_| format!("  SSLEngine on\n  SSLCertificateFile {certificate}\n  SSLCertificateKeyFile {key}\n"));
    format!("Listen {port}\n<VirtualHost *:{port}>\n{}</VirtualHost>\n", tls.unwrap_or_default())
}
