//! Each kubeconfig goes to the real kubectl and to evenkeel, which must both take it or both refuse it, and must log in
//! as the same user. The server is a stand-in on loopback, since each case needs a certificate of its own.

use std::fs;
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use evenkeel_testkit::packages::KUBERNETES_CLIENT;
use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::EVENKEEL;
use crate::stand_in_server::{Server, proxy};

/// A certificate and its key.
struct Identity {
    certificate: String,
    key: KeyPair,
    params: CertificateParams,
}

impl Identity {
    fn new(name: &str, signer: Option<&Self>, change: impl FnOnce(&mut CertificateParams)) -> Result<Self> {
        let (mut params, key) = (CertificateParams::new([name.to_owned()])?, KeyPair::generate()?);
        params.distinguished_name.push(rcgen::DnType::CommonName, format!("{name} {}", signer.is_some()));
        change(&mut params);
        let certificate = match signer {
            Some(signer) => params.signed_by(&key, &Issuer::from_params(&signer.params, &signer.key))?,
            None => params.self_signed(&key)?,
        };
        Ok(Self { certificate: certificate.pem(), key, params })
    }

    async fn serve(&self, address: &str) -> Result<Server> {
        Server::start(address.parse()?, Some((&self.certificate, &self.key.serialize_pem()))).await
    }
}

fn authority(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

fn kubeconfig(cluster: &Value, user: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": ""}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    })
}

fn trusting(server: &Server, identity: &Identity) -> Value {
    json!({"server": server.url, "certificate-authority-data": BASE64_STANDARD.encode(&identity.certificate)})
}

fn with(base: &Value, more: Value) -> Value {
    let mut merged = base.clone();
    merged.as_object_mut().into_iter().for_each(|fields| fields.extend(more.as_object().cloned().unwrap_or_default()));
    merged
}

/// Files in a folder, which is not the one that the programs run in.
struct Home {
    folder: TempDir,
    /// Every difference, so that one run shows them all.
    differences: Mutex<Vec<String>>,
}

impl Home {
    fn new() -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir()?, differences: Mutex::default() })
    }

    fn write(&self, name: &str, content: impl ToString) -> Result<String> {
        let path = self.folder.path().join(name);
        fs::write(&path, content.to_string())?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        Ok(path.display().to_string())
    }

    /// Who the server took the program for, or `None` if no request reached it.
    async fn run(
        &self,
        is_ours: bool,
        server: &Server,
        variables: &[(&str, &str)],
    ) -> Result<(Option<String>, String)> {
        let mut command = match is_ours {
            true => tokio::process::Command::new(Path::new(EVENKEEL)),
            false => tokio::process::Command::new(KUBERNETES_CLIENT.program("kubectl")?),
        };
        command.args(if is_ours { &["status"][..] } else { &["get", "--raw=/api"] }).env_clear().current_dir("/");
        command.env("HOME", self.folder.path()).envs(variables.iter().copied()).stdin(std::process::Stdio::null());
        let output = command.output().await?;
        Ok((server.take_caller(), String::from_utf8(output.stderr)?))
    }

    async fn compare_in(
        &self,
        case: &str,
        server: &Server,
        variables: &[(&str, &str)],
        expected: Option<&str>,
    ) -> Result<()> {
        for is_ours in [false, true] {
            let (caller, errors) = self.run(is_ours, server, variables).await?;
            if caller.as_deref() != expected {
                let program = if is_ours { "evenkeel" } else { "kubectl" };
                self.differences.lock().expect("no panic").push(format!("{case}: {program} is {caller:?}: {errors}"));
            }
        }
        Ok(())
    }

    async fn compare(&self, case: &str, server: &Server, content: Value, expected: Option<&str>) -> Result<()> {
        self.compare_in(case, server, &[("KUBECONFIG", &self.write("config", content)?)], expected).await
    }

    fn verdict(self) -> Result<()> {
        let differences = self.differences.into_inner()?;
        ensure!(differences.is_empty(), "{}", differences.join("\n"));
        Ok(())
    }
}

const LOOPBACK: &str = "127.0.0.1";
const TOKEN: Option<&str> = Some("Bearer t");

#[tokio::test]
async fn a_server_is_trusted_exactly_when_kubectl_trusts_it() -> Result<()> {
    let (home, user) = (Home::new()?, json!({"token": "t"}));
    let (root, stranger) = (Identity::new("root", None, authority)?, Identity::new("root", None, authority)?);
    let leaf = Identity::new("leaf", None, |_| {})?;
    type Change = fn(&mut CertificateParams);
    let expired: Change = |params| (authority(params), params.not_after = rcgen::date_time_ymd(2001, 1, 1)).0;
    let for_clients: Change =
        |params| (authority(params), params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]).0;
    // The case, the server's name, its signer, a change, what is trusted if not its own certificate, and the caller.
    type Case<'a> = (&'a str, &'a str, Option<&'a Identity>, Change, Option<&'a Identity>, Option<&'a str>);
    let cases: [Case<'_>; 12] = [
        ("ordinary", LOOPBACK, Some(&root), |_| {}, Some(&root), TOKEN),
        ("its own authority", LOOPBACK, None, authority, None, TOKEN),
        ("pinned", LOOPBACK, Some(&root), |_| {}, None, TOKEN),
        ("an authority under the root", LOOPBACK, Some(&root), authority, Some(&root), TOKEN),
        ("another root of that name", LOOPBACK, Some(&stranger), |_| {}, Some(&root), None),
        ("an authority under another root", LOOPBACK, Some(&stranger), authority, Some(&root), None),
        ("an authority under a leaf", LOOPBACK, Some(&leaf), authority, Some(&leaf), None),
        ("an unknown authority", LOOPBACK, None, authority, Some(&root), None),
        ("its own authority, misnamed", "other", None, authority, None, None),
        ("an authority under the root, misnamed", "other", Some(&root), authority, Some(&root), None),
        ("its own authority, expired", LOOPBACK, None, expired, None, None),
        ("its own authority, for clients", LOOPBACK, None, for_clients, None, None),
    ];
    for (case, name, signer, change, trusted, expected) in cases {
        let own = Identity::new(name, signer, change)?;
        let server = own.serve(LOOPBACK).await?;
        home.compare(case, &server, kubeconfig(&trusting(&server, trusted.unwrap_or(&own)), &user), expected).await?;
    }

    let server = Identity::new("api.test", Some(&root), |_| {})?.serve(LOOPBACK).await?;
    let (trusted, bare) = (trusting(&server, &root), json!({"server": server.url}));
    for (case, cluster, expected) in [
        ("tls-server-name", with(&trusted, json!({"tls-server-name": "api.test"})), TOKEN),
        ("a wrong tls-server-name", with(&trusted, json!({"tls-server-name": "other.test"})), None),
        ("the system's authorities", with(&bare, json!({"tls-server-name": "api.test"})), None),
        ("insecure", with(&bare, json!({"insecure-skip-tls-verify": true})), TOKEN),
        ("insecure beside an authority", with(&trusted, json!({"insecure-skip-tls-verify": true})), None),
    ] {
        home.compare(case, &server, kubeconfig(&cluster, &user), expected).await?;
    }
    home.verdict()
}

#[tokio::test]
async fn every_way_to_log_in_gives_the_user_that_kubectl_is() -> Result<()> {
    let (home, own) = (Home::new()?, Identity::new(LOOPBACK, None, |_| {})?);
    let server = own.serve(LOOPBACK).await?;
    let client = Identity::new("client", None, |_| {})?;
    let (certificate, key) = (&client.certificate, client.key.serialize_pem());
    let wrapped =
        BASE64_STANDARD.encode(&key).as_bytes().chunks(60).map(String::from_utf8_lossy).collect::<Vec<_>>().join("\n");
    home.write("token", "t\n")?;
    home.write("client.crt", certificate)?;
    // rcgen makes neither these forms of key nor a certificate of version 1.
    let script = "openssl genrsa -traditional -out rsa.key 2048; openssl ecparam -genkey -name prime256v1 -out ec.key; \
        for k in rsa ec; do openssl req -new -key $k.key -subj /CN=$k | openssl x509 -req -key $k.key -out $k.crt; done";
    xtask::host::output(std::process::Command::new("sh").args(["-ec", script]).current_dir(home.folder.path()))?;
    let credential = |status: Value| json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    home.write("plugin", "#!/bin/sh\ncase $KUBERNETES_EXEC_INFO in *\"$2\"*) printf %s \"$1$EMPTY\";; esac\n")?;
    let exec = |status: Value, more: Value| {
        let base = json!({
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "./plugin",
            "args": [credential(status).to_string(), if more["provideClusterInfo"] == true { &server.url } else { "" }],
            "interactiveMode": "IfAvailable",
        });
        json!({"exec": with(&base, more)})
    };
    let both = json!({"token": "t", "clientCertificateData": certificate, "clientKeyData": key});
    let impersonating =
        json!({"token": "t", "as": "a", "as-uid": "1", "as-groups": ["g", "h"], "as-user-extra": {"x/y": ["z"]}});
    for (case, user, expected) in [
        ("a token file", json!({"tokenFile": "token"}), TOKEN),
        ("a token file beside a token", json!({"token": "old", "tokenFile": "token"}), TOKEN),
        ("a missing token file", json!({"tokenFile": "missing"}), None),
        ("a password", json!({"username": "a", "password": "b"}), Some("Basic YTpi")),
        (
            "empty fields",
            json!({"token": "t", "client-key": "", "client-certificate-data": "", "as": "", "exec": null}),
            TOKEN,
        ),
        (
            "wrapped base64",
            json!({"client-certificate": "client.crt", "client-key-data": wrapped}),
            Some("certificate"),
        ),
        ("PKCS#1", json!({"client-certificate": "rsa.crt", "client-key": "rsa.key"}), Some("certificate")),
        ("SEC1", json!({"client-certificate": "ec.crt", "client-key": "ec.key"}), Some("certificate")),
        ("impersonation", impersonating, Some("Bearer t x%2fy=z group=g group=h uid=1 user=a")),
        ("a plugin", exec(json!({"token": "t"}), json!({"env": null})), TOKEN),
        ("an empty variable", exec(json!({"token": "t"}), json!({"env": [{"name": "EMPTY", "value": ""}]})), TOKEN),
        ("a plugin that is told the cluster", exec(json!({"token": "t"}), json!({"provideClusterInfo": true})), TOKEN),
        ("a plugin with both", exec(both, json!({})), Some("Bearer t certificate")),
        ("a plugin with nothing", exec(json!({}), json!({})), None),
    ] {
        home.compare(case, &server, kubeconfig(&trusting(&server, &own), &user), expected).await?;
    }
    home.verdict()
}

#[tokio::test]
async fn an_expired_id_token_is_renewed_once_and_kubectl_can_go_on_with_the_file() -> Result<()> {
    let (home, own) = (Home::new()?, Identity::new(LOOPBACK, None, |_| {})?);
    let server = own.serve(LOOPBACK).await?;
    let token = |expiry: u64| format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()));
    let renewed = token(1 << 32);
    server.issue("first", json!({"access_token": "a", "id_token": renewed, "refresh_token": "second"}));
    let settings = json!({
        "client-id": "public",
        "id-token": token(1),
        "refresh-token": "first",
        "idp-issuer-url": server.url,
        "idp-certificate-authority-data": BASE64_STANDARD.encode(&own.certificate),
    });
    let with_settings = |settings: &Value| {
        kubeconfig(&trusting(&server, &own), &json!({"auth-provider": {"name": "oidc", "config": settings}}))
    };
    let unverified = with(&settings, json!({"idp-certificate-authority-data": ""}));
    home.compare("an issuer that is not trusted", &server, with_settings(&unverified), None).await?;

    let file = home.write("config", with_settings(&settings))?;
    for is_ours in [true, false, true] {
        let (caller, errors) = home.run(is_ours, &server, &[("KUBECONFIG", &file)]).await?;
        assert_eq!(caller, Some(format!("Bearer {renewed}")), "{errors}");
    }
    assert!(fs::read_to_string(file)?.contains("refresh-token: second"));
    home.compare("a spent refresh token", &server, with_settings(&settings), None).await?;
    home.verdict()
}

#[tokio::test]
async fn the_server_is_found_where_kubectl_finds_it() -> Result<()> {
    let (home, own, user) = (Home::new()?, Identity::new(LOOPBACK, None, |_| {})?, json!({"token": "t"}));
    let server = own.serve(LOOPBACK).await?;
    let trusted = trusting(&server, &own);
    let whole = kubeconfig(&trusted, &user);

    fs::create_dir(home.folder.path().join("inner"))?;
    home.write("inner/ca.crt", &own.certificate)?;
    let relative =
        json!({"server": server.url, "certificate-authority": "ca.crt", "tls-server-name": "", "proxy-url": ""});
    let first = home.write("first", json!({"current-context": "", "clusters": null, "users": whole["users"]}))?;
    let second = home.write("inner/second", kubeconfig(&relative, &json!({"token": "other"})))?;
    let list = format!("/missing::{}:{first}:{second}", home.write("empty", "")?);
    home.compare_in("several files", &server, &[("KUBECONFIG", &list)], TOKEN).await?;
    let repeated = home.write("repeated", format!("current-context: other\n{}", serde_saphyr::to_string(&whole)?))?;
    home.compare_in("a key given twice", &server, &[("KUBECONFIG", &repeated)], TOKEN).await?;
    fs::create_dir(home.folder.path().join(".kube"))?;
    let in_home = home.write(".kube/config", &whole)?;
    home.compare_in("the default file", &server, &[("KUBECONFIG", "")], TOKEN).await?;

    let log: Arc<Mutex<Vec<String>>> = Arc::default();
    let (address, _proxy) = proxy(log.clone()).await?;
    let through = format!("http://{address}");
    home.compare_in("loopback is not proxied", &server, &[("KUBECONFIG", &in_home), ("HTTPS_PROXY", &through)], TOKEN)
        .await?;
    assert!(log.lock().expect("no panic").is_empty());
    for scheme in ["http", "socks5"] {
        let cluster = with(&trusted, json!({"proxy-url": format!("{scheme}://{address}")}));
        let file = home.write("config", kubeconfig(&cluster, &user))?;
        for is_ours in [false, true] {
            let (caller, errors) = home.run(is_ours, &server, &[("KUBECONFIG", &file), ("NO_PROXY", "*")]).await?;
            let was_proxied = log.lock().expect("no panic").drain(..).any(|protocol| protocol == scheme);
            assert_eq!((caller.as_deref(), was_proxied), (TOKEN, true), "{scheme}, {is_ours}: {errors}");
        }
    }

    let plain = Server::start(LOOPBACK.parse()?, None).await?;
    for url in [&*plain.url, plain.url.trim_start_matches("http://")] {
        home.compare("no token in the clear", &plain, kubeconfig(&json!({"server": url}), &user), Some("")).await?;
    }
    // kubectl's --raw leaves a prefix out, so only ours is asked.
    let prefixed = with(&trusted, json!({"server": format!("{}/k8s/clusters/c/", server.url)}));
    let file = home.write("config", kubeconfig(&prefixed, &user))?;
    assert_eq!(home.run(true, &server, &[("KUBECONFIG", &file)]).await?.0.as_deref(), Some("Bearer t /k8s/clusters/c"));

    let own = Identity::new("::1", None, |_| {})?;
    match std::net::TcpListener::bind(("::1".parse::<IpAddr>()?, 0)) {
        Ok(_) => {
            let server = own.serve("::1").await?;
            home.compare("IPv6", &server, kubeconfig(&trusting(&server, &own), &user), TOKEN).await?;
        }
        Err(error) => eprintln!("NOT RUN: IPv6, since this machine has none: {error}"),
    }
    home.verdict()
}

#[tokio::test]
async fn a_plugin_runs_once_for_all_clients_and_again_when_its_token_is_refused() -> Result<()> {
    let (home, own) = (Home::new()?, Identity::new(LOOPBACK, None, |_| {})?);
    let server = own.serve(LOOPBACK).await?;
    let token = home.write("token", "refused")?;
    home.write("plugin", format!("#!/bin/sh\nread t <{token}; echo t >{token}; echo \"status: {{token: $t}}\"\n"))?;
    let file = home.write("config", kubeconfig(&trusting(&server, &own), &json!({"exec": {"command": "./plugin"}})))?;
    let config = evenkeel::load_config(Some(file.as_ref()), None)?;
    evenkeel::connect(config.clone()).await?;
    let client = evenkeel::connect(config).await?;
    for expected in ["Bearer refused", "Bearer t"] {
        let reply = client.request_text(http::Request::get("/api").body(Vec::new())?).await;
        assert_eq!((server.take_caller().as_deref(), reply.is_ok()), (Some(expected), expected == "Bearer t"));
    }
    Ok(())
}

#[tokio::test]
async fn a_refusal_by_tls_is_named_as_one() -> Result<()> {
    let (home, root) = (Home::new()?, Identity::new("root", None, authority)?);
    let stranger = Identity::new("stranger", None, authority)?;
    let expire = |params: &mut CertificateParams| params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    for (own, cause) in [
        (Identity::new(LOOPBACK, Some(&stranger), |_| {})?, "is from an authority that is not trusted"),
        (Identity::new("other", Some(&root), |_| {})?, "is for another name"),
        (Identity::new(LOOPBACK, Some(&root), expire)?, "has expired"),
    ] {
        let server = own.serve(LOOPBACK).await?;
        let file = home.write("config", kubeconfig(&trusting(&server, &root), &json!({"token": "t"})))?;
        let (_, error) = home.run(true, &server, &[("KUBECONFIG", &file)]).await?;
        assert!(error.contains("TLS with the cluster") && error.contains(cause) && !error.contains("is up"), "{error}");
    }
    Ok(())
}
