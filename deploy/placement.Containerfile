# Debian's Placement, with Apache and mod_wsgi.
# From the root of the repository:
#   docker build -f deploy/placement.Containerfile -t localhost/evenkeel/placement:1 deploy
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      apache2-bin libapache2-mod-wsgi-py3 python3-placement python3-pymysql \
 && mkdir -p /etc/placement && touch /etc/placement/placement.conf \
 && rm -rf /var/lib/apt/lists /var/cache/apt
USER 42482
