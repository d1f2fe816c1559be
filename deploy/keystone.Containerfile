# Debian's Keystone, with Apache and mod_wsgi.
# From the root of the repository:
#   docker build -f deploy/keystone.Containerfile -t localhost/evenkeel/keystone:1 deploy
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      apache2-bin libapache2-mod-wsgi-py3 python3-keystone python3-pymemcache python3-pymysql \
 && mkdir -p /etc/keystone && touch /etc/keystone/keystone.conf \
 && rm -rf /var/lib/apt/lists /var/cache/apt
USER 42425
