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
                    nullable: true
                    x-kubernetes-int-or-string: true
                  ingressEgressThroughputPerSec:
                    description: Bytes each way, unless the direction has its own limit.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  ingressPerSec:
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxConnectionAttemptsPerSec:
                    format: int64
                    nullable: true
                    type: integer
                  maxDataRetentionPeriod:
                    description: How long a topic keeps its records unless it says otherwise, such as P14D.
                    nullable: true
                    type: string
                  maxDataRetentionSize:
                    description: Bytes on disk, counting every replica.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxPartitions:
                    description: Sets the number of brokers. Once there are this many, no more can be made.
                    format: int64
                    nullable: true
                    type: integer
                  totalMaxConnections:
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
                properties:
                  bootstrapServerHost:
                    description: The host that clients start from. Brokers are at broker-ID-HOST.
                    type: string
                  tls:
                    description: >-
                      The external listener's certificate and key, as PEM. Without them, Strimzi's CA
                      issues one.
                    nullable: true
                    properties:
                      cert:
                        nullable: true
                        type: string
                      certRef:
                        description: One value of a Secret in the same namespace.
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
                        nullable: true
                        type: string
                      keyRef:
                        description: One value of a Secret in the same namespace.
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
                    description: A token is refused unless its claim "aud" has this.
                    nullable: true
                    type: string
                  clientId:
                    nullable: true
                    type: string
                  clientIdRef:
                    description: One value of a Secret in the same namespace.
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
                    nullable: true
                    type: string
                  clientSecretRef:
                    description: One value of a Secret in the same namespace.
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
                    nullable: true
                    type: string
                  fallbackUserNameClaim:
                    nullable: true
                    type: string
                  jwksEndpointURI:
                    nullable: true
                    type: string
                  maximumSessionLifetime:
                    description: Milliseconds until a client must log in again.
                    format: int64
                    nullable: true
                    type: integer
                  tlsTrustedCertificate:
                    description: The issuer's CA, as PEM.
                    nullable: true
                    type: string
                  tokenEndpointURI:
                    description: With it, clients may also use SASL PLAIN.
                    nullable: true
                    type: string
                  userNameClaim:
                    nullable: true
                    type: string
                  validIssuerEndpointURI:
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              owners:
                description: >-
                  These may manage all topics, groups and ACLs. Each is the name in a token, or a
                  SCRAM user; "*" is everyone.
                items:
                  type: string
                type: array
              serviceAccounts:
                description: Each can log in by SCRAM-SHA-512, and may do what it is granted.
                items:
                  properties:
                    name:
                      type: string
                    password:
                      nullable: true
                      type: string
                    passwordRef:
                      description: One value of a Secret in the same namespace.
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
                      nullable: true
                      type: string
                    principalRef:
                      description: One value of a Secret in the same namespace.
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
                properties:
                  kafka:
                    description: Passed to Strimzi as written.
                    type: string
                  kafkaIbp:
                    description: Passed to Strimzi as the metadata version.
                    nullable: true
                    type: string
                  strimzi:
                    description: Only echoed in status.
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
                    nullable: true
                    x-kubernetes-int-or-string: true
                  ingressEgressThroughputPerSec:
                    description: Bytes each way, unless the direction has its own limit.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  ingressPerSec:
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxConnectionAttemptsPerSec:
                    format: int64
                    nullable: true
                    type: integer
                  maxDataRetentionPeriod:
                    description: How long a topic keeps its records unless it says otherwise, such as P14D.
                    nullable: true
                    type: string
                  maxDataRetentionSize:
                    description: Bytes on disk, counting every replica.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxPartitions:
                    description: Sets the number of brokers. Once there are this many, no more can be made.
                    format: int64
                    nullable: true
                    type: integer
                  totalMaxConnections:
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
                    description: Passed to Strimzi as written.
                    type: string
                  kafkaIbp:
                    description: Passed to Strimzi as the metadata version.
                    nullable: true
                    type: string
                  strimzi:
                    description: Only echoed in status.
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
