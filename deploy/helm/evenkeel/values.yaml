# Each value is the flag of `evenkeel install` of the same name. docs/reference/commands.md explains them.

# Required. A release's chart has that release's image here.
image: ""
imagePullSecret: ""
# Serve this namespace alone, and get rights in others only for a Gateway or for StorageClients.
watchNamespace: ""
# Run this many pods that divide the resources among themselves. 0 is a leader and a standby.
shards: 0

# Some of expose, kafka, mongodb, openstack and upgrade. Empty is all.
operators: []
# Kinds to leave to another operator.
without: []
serveStorageClients: false
clusterDomain: ""
allowSecretNamespaces: []
allowKeystoneHosts: []
mongodbRepository: ""
mongodbFlavour: ""

# Unlike `install`, the chart does not ask the cluster whether it is OpenShift, or which release.
openshift: false
# referenced, or inline before OpenShift 4.19.
routeKeys: ""
domain: ""
# NAMESPACE/NAME
gateway: ""
ingressClass: ""
allowIngressAnnotations: []

kafkaCanaryImage: ""
kafkaAdminImage: ""
# Images in place of OpenStack's defaults, as RELATED_IMAGE_...: reference.
relatedImages: {}
