# Debian's Glance, with Apache and mod_wsgi. The package's own configuration is for root's eyes, so it is replaced.
# From the root of the repository:
#   docker build -f deploy/glance.Containerfile -t localhost/evenkeel/glance:1 deploy
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      apache2-bin libapache2-mod-wsgi-py3 glance-common python3-memcache python3-pymysql \
      python3-boto3 python3-rbd python3-swiftclient qemu-utils sudo \
 && find /etc/glance -mindepth 1 -maxdepth 1 ! -name 'rootwrap.*' -exec rm -r {} + \
 && touch /etc/glance/glance-api.conf \
 && cp -r /usr/share/glance-common/glance-api-paste.ini /usr/share/glance-common/schema-image.json \
      /usr/share/glance-common/metadefs /etc/glance \
 && chown -R root:root /etc/glance && chmod -R a+rX /etc/glance \
 && rm -rf /var/lib/apt/lists /var/cache/apt
# The cinder back end attaches volumes with the node's own tools, through sudo. Only its privileged pod can do that.
RUN usermod --uid 42415 glance && mkdir -p /lib/udev \
 && for tool in /usr/sbin/iscsiadm /usr/sbin/multipath /usr/sbin/multipathd /usr/sbin/nvme /lib/udev/scsi_id; do \
      rm -f $tool && printf '#!/bin/sh\nexec nsenter --all --target 1 -- %s "$@"\n' $tool > $tool && chmod 755 $tool; \
    done
USER 42415
