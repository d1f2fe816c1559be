apiVersion: tutorial.evenkeel.dev/v1
kind: EtcdCluster
metadata:
  name: kv
spec:
  members: 3
  image: localhost/etcd:3.4 # the local cluster's; elsewhere, any image of etcd 3.4 or later
