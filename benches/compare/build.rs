//! Generates stock stubs for the plain server, and ones that decode nothing for the bare transport.

use std::{env, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto");
    let contract = protox::compile(["rankmeld/v1/ranking.proto"], ["../../proto"])?;
    let server = || tonic_prost_build::configure().build_client(false).generate_default_stubs(true);
    server().compile_fds(contract.clone())?;

    let out = PathBuf::from(env::var("OUT_DIR")?).join("raw");
    fs::create_dir_all(&out)?;
    let raw = server().out_dir(out).codec_path("rankmeld_compare::codec::RawCodec");
    let names =
        contract.file[0].message_type.iter().map(|message| format!(".rankmeld.v1.{}", message.name()));
    names.fold(raw, |raw, name| raw.extern_path(name, "::bytes::Bytes")).compile_fds(contract)?;
    Ok(())
}
