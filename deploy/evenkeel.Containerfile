# From the root of the repository:
#   docker build -f deploy/evenkeel.Containerfile -t evenkeel:dev .
# With BINARY=prebuilt, the context is a folder that holds the compiled `evenkeel`, `mongodump` and `mongorestore`.
ARG BASE=debian:bookworm-slim
ARG BUILDER=rust:1.95-bookworm
# Any image with MongoDB's database tools in /usr/bin, built for a C library that is no newer than the base's.
ARG TOOLS=mongo:7.0-jammy
ARG BINARY=compiled

FROM ${TOOLS} AS tools

FROM ${BUILDER} AS compiled
WORKDIR /source
COPY --from=tools /usr/bin/mongodump /usr/bin/mongorestore /programs/
COPY . .
RUN cargo build --profile dist --locked --package evenkeel-cli && cp target/dist/evenkeel /programs/

FROM scratch AS prebuilt
COPY evenkeel mongodump mongorestore /programs/

FROM ${BINARY} AS binary

# The image gets the programs, the libraries that they load, and the roots against which a storage provider is verified.
FROM ${BASE} AS gathered
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates libgssapi-krb5-2
COPY --from=binary /programs /image/usr/local/bin
RUN cp --parents --dereference $(ldd /image/usr/local/bin/* | grep -o '/[^ ]* (' | cut -d' ' -f1 | sort -u) \
        /etc/ssl/certs/ca-certificates.crt /image

FROM scratch
COPY --from=gathered /image /
USER 65532:65532
ENV PATH=/usr/local/bin
ENTRYPOINT ["/usr/local/bin/evenkeel"]
CMD ["run"]
