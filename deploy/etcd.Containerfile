# For the tutorial's operator on the local cluster. The context is a folder that holds `etcd`.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
COPY etcd /usr/local/bin/etcd
