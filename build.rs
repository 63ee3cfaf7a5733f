//! Compiles the contract with protox, so that a build needs no `protoc`.

#[cfg(not(feature = "service"))]
fn main() {}

#[cfg(feature = "service")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::{env, fs, path::PathBuf};

    println!("cargo::rerun-if-changed=proto");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut compiler = protox::Compiler::new(["proto"])?;
    // Source info carries the comments, which reflection serves as the manual.
    compiler.include_source_info(true).open_file("rankmeld/v1/ranking.proto")?;
    fs::write(out.join("descriptor.bin"), compiler.encode_file_descriptor_set())?;

    tonic_prost_build::configure()
        .build_server(false)
        .btree_map(".")
        .compile_fds(compiler.file_descriptor_set())?;

    // The server's handlers take and give raw bytes, so that they choose where to decode.
    let raw_out = out.join("raw");
    fs::create_dir_all(&raw_out)?;
    let mut raw = tonic_prost_build::configure()
        .build_client(false)
        .out_dir(raw_out)
        .codec_path("crate::server::codec::RawCodec");
    for message in &compiler.file_descriptor_set().file[0].message_type {
        raw = raw.extern_path(format!(".rankmeld.v1.{}", message.name()), "::bytes::Bytes");
    }
    raw.compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
