# Keystone, Glance and Placement, with their database and cache, and TLS from the client to every pod.
apiVersion: v1
kind: Secret
metadata:
  name: osp-secret
stringData: # Choose your own: Keystone will be reachable from outside the cluster.
  AdminPassword: change-me-admin
  DbRootPassword: change-me-root
  GlancePassword: change-me-glance
  PlacementPassword: change-me-placement
---
apiVersion: core.openstack.org/v1beta1
kind: OpenStackControlPlane
metadata:
  name: cloud
spec:
  secret: osp-secret
  storageClass: "" # the cluster's default
  galera:
    templates:
      openstack:
        storageRequest: 2Gi
  memcached:
    templates:
      memcached:
        cacheSize: 256
  keystone:
    template:
      httpdCustomization:
        processNumber: 2
  placement: {}
  glance:
    template:
      storage:
        storageRequest: 10Gi
      glanceAPIs:
        default:
          type: single
