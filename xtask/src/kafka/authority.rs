//! A certificate authority, as Strimzi has one for each cluster.

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Result<Self> {
        let mut params = params("cluster-ca", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A key and its certificate, as PEM. Kafka calls its holder `CN=NAME,O=io.strimzi`.
    pub fn issue(&self, name: &str, hosts: Vec<String>) -> Result<String> {
        let key = KeyPair::generate()?;
        Ok(key.serialize_pem() + &params(name, hosts)?.signed_by(&key, &self.0)?.pem())
    }
}

fn params(name: &str, hosts: Vec<String>) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, "io.strimzi");
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}
