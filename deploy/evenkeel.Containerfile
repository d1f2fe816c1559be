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

# The image gets the binary, the libraries that it loads, and the roots against which a storage provider is verified.
FROM ${BASE} AS gathered
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates
COPY --from=binary /evenkeel /image/usr/local/bin/evenkeel
RUN cp --parents --dereference $(ldd /image/usr/local/bin/evenkeel | grep -o '/[^ ]*') \
        /etc/ssl/certs/ca-certificates.crt /image

FROM scratch
COPY --from=gathered /image /
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/evenkeel"]
CMD ["run"]
