# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: managedkafkas.managedkafka.bf2.org
spec:
  group: managedkafka.bf2.org
  names:
    kind: ManagedKafka
    plural: managedkafkas
    shortNames:
    - mk
    singular: managedkafka
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.versions.kafka
      name: Kafka
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: A Kafka cluster, described by what it must be able to do.
            properties:
              allowAnonymous:
                description: >-
                  Lets anyone who can reach a listener read, write and delete with no login. It
                  cannot be combined with oauth.
                type: boolean
              capacity:
                description: Totals for the whole cluster.
                properties:
                  egressPerSec:
                    description: Bytes a second to consumers, in place of ingressEgressThroughputPerSec.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  ingressEgressThroughputPerSec:
                    description: Bytes a second in each direction, from 1Ki to 1Pi.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  ingressPerSec:
                    description: Bytes a second from producers, in place of ingressEgressThroughputPerSec.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxConnectionAttemptsPerSec:
                    description: How many new connections the external listener takes in a second.
                    format: int64
                    nullable: true
                    type: integer
                  maxDataRetentionPeriod:
                    description: >-
                      How long a topic keeps its records unless it says otherwise, such as P14D or
                      PT12H. The default is 7 days.
                    nullable: true
                    type: string
                  maxDataRetentionSize:
                    description: Bytes on disk, counting every replica, from 1Ki to 1Pi.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxPartitions:
                    description: >-
                      Sets the number of brokers. Once there are this many partitions, no more can be
                      made. At most 400,000.
                    format: int64
                    nullable: true
                    type: integer
                  totalMaxConnections:
                    description: How many connections the external listener keeps open.
                    format: int64
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deleted:
                description: >-
                  Erases the cluster and its data, while this resource stays to report that.
                  Deleting the resource keeps the data.
                type: boolean
              endpoint:
                description: Where clients connect.
                properties:
                  bootstrapServerHost:
                    description: >-
                      The host that clients start from. Its first label has at most 52 characters.
                      Brokers are at broker-ID-HOST.
                    type: string
                  tls:
                    description: >-
                      The external listener's certificate and key, as PEM. Without them, Strimzi's CA
                      issues one.
                    nullable: true
                    properties:
                      cert:
                        description: The certificate, followed by its issuers.
                        nullable: true
                        type: string
                      certRef:
                        description: >-
                          Takes the value, of up to 100,000 bytes, from a Secret in the same namespace,
                          and follows it when it changes.
                        nullable: true
                        properties:
                          key:
                            type: string
                          name:
                            type: string
                        required:
                        - key
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      key:
                        description: Its private key. Anyone who can read this resource sees it, so prefer keyRef.
                        nullable: true
                        type: string
                      keyRef:
                        description: >-
                          Takes the value, of up to 100,000 bytes, from a Secret in the same namespace,
                          and follows it when it changes.
                        nullable: true
                        properties:
                          key:
                            type: string
                          name:
                            type: string
                        required:
                        - key
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - bootstrapServerHost
                type: object
                x-kubernetes-preserve-unknown-fields: true
              oauth:
                description: Clients may log in with a token from this issuer, besides by SCRAM.
                nullable: true
                properties:
                  audience:
                    description: >-
                      A token is refused unless its claim "aud" has this. Set it if the issuer serves
                      other applications too.
                    nullable: true
                    type: string
                  clientId:
                    description: The brokers' own client at the issuer.
                    nullable: true
                    type: string
                  clientIdRef:
                    description: >-
                      Takes the value, of up to 100,000 bytes, from a Secret in the same namespace,
                      and follows it when it changes.
                    nullable: true
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                    required:
                    - key
                    - name
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  clientSecret:
                    description: >-
                      That client's secret. Anyone who can read this resource sees it, so prefer
                      clientSecretRef.
                    nullable: true
                    type: string
                  clientSecretRef:
                    description: >-
                      Takes the value, of up to 100,000 bytes, from a Secret in the same namespace,
                      and follows it when it changes.
                    nullable: true
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                    required:
                    - key
                    - name
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  customClaimCheck:
                    description: A JSONPath filter that a token must pass, of up to 4,096 bytes.
                    nullable: true
                    type: string
                  fallbackUserNameClaim:
                    description: The claim to use if a token lacks that of userNameClaim.
                    nullable: true
                    type: string
                  jwksEndpointURI:
                    description: The https URL of the issuer's keys. It is required.
                    nullable: true
                    type: string
                  maximumSessionLifetime:
                    description: Milliseconds until a client must log in again, or 0 for no limit.
                    format: int64
                    nullable: true
                    type: integer
                  tlsTrustedCertificate:
                    description: The issuer's CA, as PEM.
                    nullable: true
                    type: string
                  tokenEndpointURI:
                    description: >-
                      The https URL at which the issuer gives out tokens. With it, clients may also
                      use SASL PLAIN.
                    nullable: true
                    type: string
                  userNameClaim:
                    description: |-
                      The claim with the user's name, or a path such as `['user'].['name']`. The default is sub. Choose one that users
                      cannot edit.
                    nullable: true
                    type: string
                  validIssuerEndpointURI:
                    description: The issuer that a token must name. It is required.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              owners:
                description: |-
                  Up to 256 users who may manage all topics, groups and ACLs. Each is the name in a token, or a SCRAM user. "*" is
                  everyone who can log in.
                items:
                  type: string
                type: array
              serviceAccounts:
                description: Up to 100 logins by SCRAM-SHA-512. Each may do what it is granted.
                items:
                  properties:
                    name:
                      description: A name for this entry, which no other may have.
                      type: string
                    password:
                      description: Anyone who can read this resource sees it, so prefer passwordRef.
                      nullable: true
                      type: string
                    passwordRef:
                      description: >-
                        Takes the value, of up to 100,000 bytes, from a Secret in the same namespace,
                        and follows it when it changes.
                      nullable: true
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                      required:
                      - key
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    principal:
                      description: The name that it logs in with.
                      nullable: true
                      type: string
                    principalRef:
                      description: >-
                        Takes the value, of up to 100,000 bytes, from a Secret in the same namespace,
                        and follows it when it changes.
                      nullable: true
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                      required:
                      - key
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              versions:
                description: The version of Kafka.
                properties:
                  kafka:
                    description: Such as 4.3.1. It is passed to Strimzi as written.
                    type: string
                  kafkaIbp:
                    description: Passed to Strimzi as the metadata version.
                    nullable: true
                    type: string
                  strimzi:
                    description: It has no effect, and is only repeated in status.
                    nullable: true
                    type: string
                required:
                - kafka
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - endpoint
            - versions
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            properties:
              adminServerURI:
                description: >-
                  The admin server's published URL or, where nothing can publish it, its address
                  inside the cluster.
                nullable: true
                type: string
              capacity:
                description: The spec's capacity when the instance was last ready.
                nullable: true
                properties:
                  egressPerSec:
                    description: Bytes a second to consumers, in place of ingressEgressThroughputPerSec.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  ingressEgressThroughputPerSec:
                    description: Bytes a second in each direction, from 1Ki to 1Pi.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  ingressPerSec:
                    description: Bytes a second from producers, in place of ingressEgressThroughputPerSec.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxConnectionAttemptsPerSec:
                    description: How many new connections the external listener takes in a second.
                    format: int64
                    nullable: true
                    type: integer
                  maxDataRetentionPeriod:
                    description: >-
                      How long a topic keeps its records unless it says otherwise, such as P14D or
                      PT12H. The default is 7 days.
                    nullable: true
                    type: string
                  maxDataRetentionSize:
                    description: Bytes on disk, counting every replica, from 1Ki to 1Pi.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxPartitions:
                    description: >-
                      Sets the number of brokers. Once there are this many partitions, no more can be
                      made. At most 400,000.
                    format: int64
                    nullable: true
                    type: integer
                  totalMaxConnections:
                    description: How many connections the external listener keeps open.
                    format: int64
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              children:
                description: The objects made for this resource, as Kind/name.
                items:
                  type: string
                type: array
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              routes:
                description: >-
                  The DNS records that clients need. Each host is its prefix, a hyphen and the
                  bootstrap host, and leads to its router.
                items:
                  properties:
                    name:
                      type: string
                    prefix:
                      type: string
                    router:
                      type: string
                  required:
                  - name
                  - prefix
                  - router
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              serviceAccounts:
                description: >-
                  The spec's service accounts when the instance was last ready, without their
                  passwords.
                items:
                  properties:
                    name:
                      type: string
                    principal:
                      description: Unless it is in a Secret.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              versions:
                description: The spec's versions when the instance was last ready.
                nullable: true
                properties:
                  kafka:
                    description: Such as 4.3.1. It is passed to Strimzi as written.
                    type: string
                  kafkaIbp:
                    description: Passed to Strimzi as the metadata version.
                    nullable: true
                    type: string
                  strimzi:
                    description: It has no effect, and is only repeated in status.
                    nullable: true
                    type: string
                required:
                - kafka
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - message: "metadata.name: Strimzi's names cannot be made from it; choose at most 38 lower-case letters, digits and hyphens, starting with a letter"
          optionalOldSelf: true
          rule: >-
            oldSelf.hasValue() ||
            (self.metadata.name.matches('^[a-z]([-a-z0-9]{0,36}[a-z0-9])?$'))
    served: true
    storage: true
    subresources:
      status: {}
