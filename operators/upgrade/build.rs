//! Generates the client from `provider.proto`, with no need for protoc.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=provider.proto");
    Ok(tonic_prost_build::configure().build_server(false).compile_fds(protox::compile(["provider.proto"], ["."])?)?)
}
