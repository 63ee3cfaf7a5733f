# From the repository's root: docker build --file deploy/Dockerfile --tag rankmeld:0.1.0 .

# Both stages are Debian 12, so the binary finds the C library that it was linked against.
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin rankmeld && strip -o /rankmeld target/release/rankmeld

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /rankmeld /usr/local/bin/rankmeld
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/rankmeld/
# A number, since Kubernetes cannot tell from a name that the user is not root.
USER 65532:65532
ENV RANKMELD_LISTEN=0.0.0.0:50051 \
    RANKMELD_HEALTH_LISTEN=0.0.0.0:50052 \
    RANKMELD_METRICS_LISTEN=0.0.0.0:9464 \
    RANKMELD_LOG_FORMAT=json
EXPOSE 50051 50052 9464
# Probes RANKMELD_HEALTH_LISTEN, which stays plaintext when TLS is turned on.
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["/usr/local/bin/rankmeld", "health"]
ENTRYPOINT ["/usr/local/bin/rankmeld"]
CMD ["serve"]
