# A replica set for production. It needs three nodes, and should have three zones.
# Make its passwords first: kubectl create secret generic orders-app-password --from-literal=password=...
# and the same for orders-metrics-password.
apiVersion: mongodbcommunity.mongodb.com/v1
kind: MongoDBCommunity
metadata:
  name: orders
spec:
  type: ReplicaSet
  members: 3
  version: "8.0.23"
  security:
    # With no certificate named, evenkeel issues and renews one. Clients find ca.crt in their Secret.
    tls: {enabled: true}
  users:
    - name: app
      db: admin
      passwordSecretRef: {name: orders-app-password}
      roles: [{name: readWrite, db: shop}]
  prometheus:
    username: prometheus
    passwordSecretRef: {name: orders-metrics-password}
  additionalMongodConfig:
    # A member that is away for longer than this has to sync afresh.
    storage.oplogMinRetentionHours: 24
  statefulSet:
    spec:
      volumeClaimTemplates:
        - metadata: {name: data-volume}
          spec: {resources: {requests: {storage: 100Gi}}}
      template:
        spec:
          # By default two members share a node when there is no other. With this, the second waits for one.
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector: {matchLabels: {app: orders-svc}}
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  podAffinityTerm:
                    topologyKey: topology.kubernetes.io/zone
                    labelSelector: {matchLabels: {app: orders-svc}}
          containers:
            - name: mongod
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {memory: 8Gi}
