# The local cluster's sandbox image, which holds a pod's namespaces open.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
CMD ["sleep", "infinity"]
