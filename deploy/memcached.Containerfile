# Debian's memcached.
# From the root of the repository:
#   docker build -f deploy/memcached.Containerfile -t localhost/evenkeel/memcached:1 deploy
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      memcached \
 && rm -rf /var/lib/apt/lists /var/cache/apt
USER 42457
