//! Generates the server of the stand-in storage provider.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=provider.proto");
    let descriptors = protox::compile(["provider.proto"], ["."])?;
    Ok(tonic_prost_build::configure().build_client(false).compile_fds(descriptors)?)
}
