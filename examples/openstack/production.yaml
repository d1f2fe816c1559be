# A control plane that goes on through the loss of any one node. It needs three nodes, and a bucket for the images.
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
apiVersion: v1
kind: Secret
metadata:
  name: glance-s3
stringData:
  s3.conf: |
    [bucket]
    s3_store_host = https://s3.example.com
    s3_store_bucket = images
    s3_store_bucket_url_format = path
    s3_store_access_key = change-me-key
    s3_store_secret_key = change-me-secret
---
apiVersion: core.openstack.org/v1beta1
kind: OpenStackControlPlane
metadata:
  name: cloud
spec:
  secret: osp-secret
  galera:
    templates:
      openstack:
        replicas: 3
        storageRequest: 10Gi
  memcached:
    templates:
      memcached:
        replicas: 3
        cacheSize: 1024
  keystone:
    template:
      replicas: 3
  placement:
    template:
      replicas: 2
  glance:
    template:
      customServiceConfig: |
        [DEFAULT]
        enabled_backends = bucket:s3
      customServiceConfigSecrets: [glance-s3]
      imageCache:
        size: 20Gi
      glanceAPIs:
        default: # It is split: two replicas for the public endpoint, and two for the internal one.
          replicas: 2
