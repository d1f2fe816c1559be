# Three brokers behind load balancers, with a certificate from Strimzi's CA. Kafka 4.3.1 needs Strimzi 1.2.
# Clients log in with a token. The Secret events-connection has the administrator's login.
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
    maxDataRetentionPeriod: P14D
    maxPartitions: 100
    totalMaxConnections: 500
  endpoint:
    bootstrapServerHost: events.kafka.example.com
  owners: [alice]
  oauth:
    clientId: kafka
    clientSecretRef:
      name: events-sso
      key: secret
    tokenEndpointURI: https://sso.example.com/realms/main/protocol/openid-connect/token
    jwksEndpointURI: https://sso.example.com/realms/main/protocol/openid-connect/certs
    validIssuerEndpointURI: https://sso.example.com/realms/main
    userNameClaim: preferred_username
    audience: kafka
  versions:
    kafka: "4.3.1"
