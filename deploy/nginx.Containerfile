# The local cluster's stand-in for the web server in examples/expose.yaml: Debian's nginx, run as non-root.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
 && apt-get install --yes --no-install-recommends nginx-light \
 && rm -rf /var/lib/apt/lists /etc/nginx/sites-enabled/default \
 && sed -i -e '/^user /d' -e 's|/run/nginx.pid|/tmp/nginx.pid|' /etc/nginx/nginx.conf \
 && chown -R 101 /var/lib/nginx /var/log/nginx
USER 101
CMD ["nginx", "-g", "daemon off;"]
