//! The conda-forge packages that the node, its images and the checks are made of. The control plane's are in the test kit.

use evenkeel_testkit::packages::{ETCD, KUBERNETES_CLIENT, KUBERNETES_SERVER, Package};

use crate::Subject;

pub const KUBERNETES_NODE: Package =
    pin("kubernetes-node-1.34.3-h6950dcc_0.conda", "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16");
pub const COREDNS: Package =
    pin("coredns-1.8.4-ha8f183a_0.tar.bz2", "c08a38880c25d4e5ac2be81f308530d3be55a25b7ee6cbeea67552a449273c7e");
pub const TRAEFIK: Package =
    pin("traefik-3.7.1-h1266ff2_0.conda", "3b807f754028a8c3df7e3f3abc88c441b33dc6d85601ec14faaca91b106a448a");
pub const PROMETHEUS: Package =
    pin("prometheus-2.34.0-ha8f183a_0.tar.bz2", "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954");
/// `mongodump` and `mongorestore`.
pub const MONGO_TOOLS: Package =
    pin("mongo-tools-100.13.0-ha770c72_0.conda", "7657ddc595d8c85ae9c393c8672b394da3a9b1cb3a5a991e754a40da300c06d4");
pub const MINIO: Package = pin(
    "minio-server-2025.01.20.14.49.07-hbcca054_1.conda",
    "64ec235861580506d91aea596e7459afe2587322567246a35b247318606db43b",
);
/// Helm.
pub const HELM: Package =
    pin("kubernetes-helm-4.2.0-h519d9b9_0.conda", "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b");
pub const MDBOOK: Package =
    pin("mdbook-0.5.2-hb17b654_0.conda", "2657d098213214b835a905e8fadb4e07420e74743462e3fa8951c5b7cc6e1947");
pub const ACTIONLINT: Package =
    pin("actionlint-1.7.12-h8bc977c_0.conda", "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209");
pub const CARGO_DENY: Package =
    pin("cargo-deny-0.19.0-hb17b654_0.conda", "2fde7b941f0dbffabd1bbf73bd28bc7f68b122b3aa096fb8da26feca76000ce8");
pub const MONGODB: Package =
    pin("mongodb-8.0.23-h8ca7601_0.conda", "029796af887b7f1e696bc64c19990b2a8a489962c7d22ce1ffc9e652f1df5a37");
pub const OPENSSL: Package =
    pin("openssl-3.6.5-h781a0a9_0.conda", "9c1533f1cf784f0e250919c0c9762d0b0e6bc727a79290ffb7cea1ceca1d038c");

/// The shared libraries that mongod loads.
pub const MONGODB_LIBRARIES: [Package; 17] = [
    pin("c-ares-1.34.8-hebe6cf0_2.conda", "9c37cc233238adf366ea75b0e845662a5be07ceadf62e458183516369340274b"),
    pin("cyrus-sasl-2.1.28-hac629b4_1.conda", "7684da83306bb69686c0506fb09aa7074e1a55ade50c3a879e4e5df6eebb1009"),
    pin("icu-78.3-py310h44b86e0_2.conda", "9f07834f0c546ab14d885ce0366285f61f44e326c0edd1fc63b8294e113ae432"),
    pin("keyutils-1.6.3-h7cc23a3_1.conda", "dd053c96dcb0dcfd59422aefea9d2fe937a190167f34fba7893ec1e10a7e8963"),
    pin("krb5-1.22.2-hbc21106_2.conda", "2a5c38c85e63df84c4e69ee71439841ce570d259ae3060627bb9a49a938d66f4"),
    pin("libcurl-8.23.0-ha042cf0_0.conda", "d2db14d80efb4f2e76e76561c633f1767f7543987f2bcb54a067a9d264d432ab"),
    pin("libev-4.33-h280c20c_3.conda", "e4418f68d01a6307c4431b585c71b584f40189877364e542ee87deb777f5e85b"),
    pin("libgcc-16.2.0-ha9f2e26_7.conda", "e031634c3a928f9594eba868bc46ef5230d6571a364a0c63215b06c4563bfcea"),
    pin("libnghttp2-1.68.1-h74cf4be_1.conda", "11a2f54a6f391e25738bce0023e6ef499600147bbcf21c1fa69d2e251b03cc6a"),
    pin("libntlm-1.8-hb9d3cd8_0.conda", "3b3f19ced060013c2dd99d9d46403be6d319d4601814c772a3472fe2955612b0"),
    pin("libpsl-0.23.1-hd9e3e90_1.conda", "09e8effdc89bc5d021349318d32b85594f5b8d8e3ab8f90a85b81f8fe695a566"),
    pin("libssh2-1.11.1-h6154650_1.conda", "7e463000fa1cba3f3a6597b776f6ab301d425a96e3bc20d0d9d76a3b9f237aa3"),
    pin("libstdcxx-16.2.0-h934c35e_7.conda", "fa7018298629fc429971fffd6ecba3d27a7b02e4e890d6a93ea01ffebe8cb745"),
    pin("libxcrypt-4.4.38-h280c20c_0.conda", "f7e9292dd219a6435bbb1223da9586c3e70d66d169c5a92f08db3f2127df04e9"),
    pin("libzlib-1.3.2-h25fd6f3_3.conda", "eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736"),
    OPENSSL,
    pin("zstd-1.5.7-hb78ec9c_7.conda", "47d682b9f6d6ec9eb1a6e6c3e75ea6273e899e78fb7fc59f81d39745009fbc60"),
];

/// Caches every package that the node needs for these subjects.
pub fn fetch_all(subjects: &[Subject]) -> anyhow::Result<()> {
    let mut packages = vec![ETCD, KUBERNETES_SERVER, KUBERNETES_CLIENT, KUBERNETES_NODE, COREDNS, MONGO_TOOLS];
    for subject in subjects {
        match subject {
            Subject::Mongodb => packages.extend([MONGODB].iter().chain(&MONGODB_LIBRARIES)),
            Subject::Backup => packages.extend([MONGODB, MINIO].iter().chain(&MONGODB_LIBRARIES)),
            Subject::OldMongodb => packages.extend(MONGODB_7.iter().chain(&MONGODB_6).chain(&MONGODB_5)),
            Subject::Expose | Subject::Kafka | Subject::Openstack => packages.push(TRAEFIK),
            Subject::Tests => packages.extend([HELM, PROMETHEUS]),
            Subject::Upgrade | Subject::Etcd => {}
        }
    }
    packages.iter().try_for_each(|package| package.fetch().map(drop))
}

const fn pin(file: &'static str, sha256: &'static str) -> Package {
    Package { file, sha256 }
}

/// Older servers to upgrade from. Each comes first, and then the libraries that it needs besides the others.
pub const MONGODB_7: [Package; 8] = [
    pin("mongodb-7.0.34-he2e579a_0.conda", "e2523cbf427a07a7a5293eba335c6ee44c506690d69591bec095ab679e97535d"),
    pin("libboost-1.88.0-hed09d94_6.conda", "40b334d77229fcceb51d911a153d7ab9ff4f6a6f90e938387bf29129ab956c58"),
    pin("pcre2-10.47-h8b3dc9c_1.conda", "9ebb10a4eb3be51ae67d85c679f5a7a50cb040ed25c783e6331a225ea09991d4"),
    pin("icu-75.1-he02047a_0.conda", "71e750d509f5fa3421087ba88ef9a7b9be11c53174af3aa4d06aff4c18b38e8e"),
    pin("snappy-1.2.2-h34e00bb_2.conda", "8635d10c7f127808b09c0c8e77b21a255829e0934e49326548c949f7e0551f09"),
    pin("yaml-cpp-0.8.0-h54a6638_1.conda", "425808ebd2a20bfc460995293995e1fa0510e93c300535e2ec3622bd3d84288c"),
    pin("bzip2-1.0.8-hda65f42_10.conda", "1a0d382c515ebf55f8ee1f38c8b81bc95af5c2acc42ad53b66bc5df932032f96"),
    pin("liblzma-5.8.3-hb03c661_1.conda", "9787df8c22a59c9a70d3e5a10db9ad663485e75e9ccc3f09bd092cb7b95e0dab"),
];
pub const MONGODB_6: [Package; 9] = [
    pin("mongodb-6.0.16-h4be24d9_1.conda", "804498ca1ce2a727988e3038bced6eb887cdbdc76d562327061edd615d2c8006"),
    pin("libboost-1.86.0-hed09d94_4.conda", "2e9778d8c3bbc6e7698fd87a1499a68ca1f02be37f6aaefa7541eb2728ffbff3"),
    pin("pcre-8.45-h9c3ff4c_0.tar.bz2", "8f35c244b1631a4f31fb1d66ab6e1d9bfac0ca9b679deced1112c7225b3ad138"),
    pin(
        "libabseil-20240722.0-cxx17_hbbce691_4.conda",
        "143a586aa67d50622ef703de57b9d43f44945836d6568e0e7aa174bd8c45e0d4",
    ),
    pin("icu-75.1-he02047a_0.conda", "71e750d509f5fa3421087ba88ef9a7b9be11c53174af3aa4d06aff4c18b38e8e"),
    pin("snappy-1.2.2-h34e00bb_2.conda", "8635d10c7f127808b09c0c8e77b21a255829e0934e49326548c949f7e0551f09"),
    pin("yaml-cpp-0.8.0-h54a6638_1.conda", "425808ebd2a20bfc460995293995e1fa0510e93c300535e2ec3622bd3d84288c"),
    pin("bzip2-1.0.8-hda65f42_10.conda", "1a0d382c515ebf55f8ee1f38c8b81bc95af5c2acc42ad53b66bc5df932032f96"),
    pin("liblzma-5.8.3-hb03c661_1.conda", "9787df8c22a59c9a70d3e5a10db9ad663485e75e9ccc3f09bd092cb7b95e0dab"),
];
pub const MONGODB_5: [Package; 9] = [
    pin("mongodb-5.0.3-h9d7aa6a_2.tar.bz2", "b0f90ad41b92c728de22085b454b349eb8b7d8451097feb761e9d952677e3f98"),
    pin("boost-cpp-1.74.0-h6cacc03_7.tar.bz2", "7516fc72e0bf3d837427a8522093205bdd5faf0447d11ad659adf74e43da5a66"),
    pin("pcre-8.45-h9c3ff4c_0.tar.bz2", "8f35c244b1631a4f31fb1d66ab6e1d9bfac0ca9b679deced1112c7225b3ad138"),
    pin("abseil-cpp-20210324.2-h9c3ff4c_0.tar.bz2", "b512998e4ca2db616fbd36f6a54cad81c3e1778ac694e2dcefee7bad6a75e3ba"),
    pin("icu-69.1-h9c3ff4c_0.tar.bz2", "c3a356dcee44d420ce79c55a02ced8221a3ec305de9ecf3a7f1ab1c21d2fcad4"),
    pin("snappy-1.1.10-hdb0a2a9_1.conda", "082eadbc355016e948f1acc2f16e721ae362ecdaa204cbd60136ada19bd43f3a"),
    pin("yaml-cpp-0.6.3-he1b5a44_4.tar.bz2", "7915e952e39a40b0d4a2b11f15d6547254356cfa6e4f3639e686e1f384389480"),
    pin("bzip2-1.0.8-hda65f42_10.conda", "1a0d382c515ebf55f8ee1f38c8b81bc95af5c2acc42ad53b66bc5df932032f96"),
    pin("liblzma-5.8.3-hb03c661_1.conda", "9787df8c22a59c9a70d3e5a10db9ad663485e75e9ccc3f09bd092cb7b95e0dab"),
];
