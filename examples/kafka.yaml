# Three brokers behind load balancers, with a certificate from Strimzi's CA. It needs Strimzi 1.0 or later.
# Clients log in with a token. Without `oauth` they log in by SCRAM, with the Secret events-connection.
apiVersion: v1
kind: Secret
metadata:
  name: events-sso
stringData:
  secret: change-me
---
apiVersion: managedkafka.bf2.org/v1alpha1
kind: ManagedKafka
metadata:
  name: events
spec:
  capacity:
    ingressEgressThroughputPerSec: 4Mi
    maxDataRetentionSize: 100Gi
    maxPartitions: 100
    totalMaxConnections: 500
  endpoint:
    bootstrapServerHost: events.kafka.example.com
  oauth:
    clientId: kafka
    clientSecretRef:
      name: events-sso
      key: secret
    tokenEndpointURI: https://sso.example.com/realms/main/protocol/openid-connect/token
    jwksEndpointURI: https://sso.example.com/realms/main/protocol/openid-connect/certs
    validIssuerEndpointURI: https://sso.example.com/realms/main
    userNameClaim: preferred_username
  versions:
    kafka: "4.3.1"
