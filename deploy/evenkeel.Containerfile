# From the root of the repository:
#   docker build -f deploy/evenkeel.Containerfile -t evenkeel:dev .
# With BINARY=prebuilt, the context is a folder that holds the compiled `evenkeel`.
ARG BASE=debian:bookworm-slim
ARG BUILDER=rust:1.95-bookworm
ARG BINARY=compiled

FROM ${BUILDER} AS compiled
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package evenkeel-cli && cp target/release/evenkeel /evenkeel

FROM scratch AS prebuilt
COPY evenkeel /evenkeel

FROM ${BINARY} AS binary

FROM ${BASE}
# A storage provider is verified against these, unless its StorageClient names others.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists
COPY --from=binary /evenkeel /usr/local/bin/evenkeel
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/evenkeel"]
CMD ["run"]
