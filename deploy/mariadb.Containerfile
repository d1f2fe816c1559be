# Debian's MariaDB, with Galera and the tools that copy a member.
# From the root of the repository:
#   docker build -f deploy/mariadb.Containerfile -t localhost/evenkeel/mariadb:1 deploy
ARG BASE=debian:bookworm-slim
FROM ${BASE}
# Of mariadb-server, only the scripts for a state transfer are needed. Installing it would make a database.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      mariadb-server-core mariadb-client-core mariadb-backup galera-4 gawk iproute2 openssl procps socat \
 && cd /tmp && apt-get download mariadb-server \
 && dpkg-deb --fsys-tarfile mariadb-server_*.deb | tar -x -C / ./usr/bin/wsrep_sst_common ./usr/bin/wsrep_sst_mariabackup \
 && rm -rf mariadb-server_*.deb /var/lib/apt/lists /var/cache/apt
USER 42434
