# Debian's MariaDB.
# From the root of the repository:
#   docker build -f deploy/mariadb.Containerfile -t localhost/evenkeel/mariadb:1 deploy
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      mariadb-server-core mariadb-client-core \
 && rm -rf /var/lib/apt/lists /var/cache/apt
USER 42434
