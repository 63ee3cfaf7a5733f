//! The messages and the client of `rankmeld.v1`, generated from `proto/`.
#![allow(missing_docs)]

include!(concat!(env!("OUT_DIR"), "/rankmeld.v1.rs"));

/// The contract as an encoded `FileDescriptorSet`, with its comments.
pub const DESCRIPTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptor.bin"));

/// The descriptor of one of the contract's messages, such as `RankRequest`.
pub(crate) fn message(name: &str) -> prost_reflect::MessageDescriptor {
    static POOL: std::sync::LazyLock<prost_reflect::DescriptorPool> = std::sync::LazyLock::new(|| {
        prost_reflect::DescriptorPool::decode(DESCRIPTOR).expect("the build wrote a valid descriptor")
    });
    POOL.get_message_by_name(&format!("rankmeld.v1.{name}"))
        .expect("the name is one of the contract's messages")
}
