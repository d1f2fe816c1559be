# The local cluster's stand-in for MongoDB's stock image: a real mongod, bash and openssl.
# The context holds `bin` and `lib` from conda-forge's packages.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
COPY . /usr/local/
# As the stock images do. A runtime mounts these inside the data's volume.
VOLUME /data/db /data/configdb
CMD ["mongod"]
