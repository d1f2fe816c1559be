# Debian's Glance, with Apache and mod_wsgi. The package's own configuration is for root's eyes, so it is replaced.
# From the root of the repository:
#   docker build -f deploy/glance.Containerfile -t localhost/evenkeel/glance:1 deploy
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      apache2-bin libapache2-mod-wsgi-py3 glance-common python3-memcache python3-pymysql python3-swiftclient \
 && rm -rf /etc/glance && mkdir /etc/glance && touch /etc/glance/glance-api.conf \
 && cp -r /usr/share/glance-common/glance-api-paste.ini /usr/share/glance-common/schema-image.json \
      /usr/share/glance-common/metadefs /etc/glance \
 && rm -rf /var/lib/apt/lists /var/cache/apt
USER 42415
