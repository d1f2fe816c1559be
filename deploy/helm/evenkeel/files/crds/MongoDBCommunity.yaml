# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: mongodbcommunity.mongodbcommunity.mongodb.com
spec:
  group: mongodbcommunity.mongodb.com
  names:
    kind: MongoDBCommunity
    plural: mongodbcommunity
    shortNames:
    - mdbc
    singular: mongodbcommunity
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.currentMongoDBMembers
      name: Members
      type: string
    - jsonPath: .status.primary
      name: Primary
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
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: |-
              A MongoDB replica set. Its name starts with a letter, and has at most 52 lower-case letters, digits and hyphens,
              or 48 with arbiters.
            properties:
              additionalConnectionStringConfig:
                description: More options for every connection string, other than replicaSet, ssl and tls.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              additionalMongodConfig:
                description: >-
                  Up to 64 KiB of mongod's options, nested or with dotted keys. A change restarts
                  the members in turn.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              agent:
                description: There is no agent, but these two fields of it act on mongod.
                properties:
                  logRotate:
                    description: For mongod's log, if that is a file.
                    properties:
                      numTotal:
                        description: How many files are kept, counting the current one. The default is 10.
                        minimum: 0
                        nullable: true
                        type: integer
                      numUncompressed:
                        description: How many old files are left uncompressed. The default is 5.
                        minimum: 0
                        nullable: true
                        type: integer
                      percentOfDiskspace:
                        description: >-
                          The old files' share of the volume, in quotes. The default is 50. A number
                          below 1 is a fraction.
                        nullable: true
                        type: string
                      sizeThresholdMB:
                        description: >-
                          The size at which a new file begins, in quotes. The default is 100 MB, or a
                          twentieth of a smaller volume.
                        nullable: true
                        type: string
                      timeThresholdHrs:
                        description: The age in hours at which a new file begins. The default is 24.
                        minimum: 0
                        nullable: true
                        type: integer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  systemLog:
                    description: mongod's own systemLog.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              arbiters:
                description: |-
                  Members that vote and hold no data. They take the last members' votes. Write at most 6, and fewer than members.
                  Members and arbiters together may not exceed 50.
                format: int64
                type: integer
              automationConfig:
                description: Settings of the replica set and its processes, under upstream's name.
                properties:
                  processes:
                    description: Members to stop. A majority of the voters must stay enabled.
                    items:
                      properties:
                        disabled:
                          description: Its mongod is stopped, and it stays a member.
                          type: boolean
                        name:
                          description: Its pod's name.
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  replicaSet:
                    properties:
                      id:
                        description: The replica set's name. The default is the resource's.
                        nullable: true
                        type: string
                      settings:
                        description: |-
                          As in a replica set's configuration. A setting that you remove goes back to its default, except
                          getLastErrorModes and getLastErrorDefaults.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clusterDomain:
                description: >-
                  The cluster's DNS domain, in place of the operator's --cluster-domain. It
                  cannot change once the set exists.
                nullable: true
                type: string
              externalAccess:
                description: Publishes each member, for clients outside the cluster. It needs TLS.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for each Service, for example to ask for an internal load balancer.
                    type: object
                  domain:
                    description: >-
                      A member's name is POD.DOMAIN. Without it, the load balancer or the operator's
                      --domain gives the name.
                    nullable: true
                    type: string
                  loadBalancerClass:
                    description: As on a Service.
                    nullable: true
                    type: string
                  loadBalancerSourceRanges:
                    description: >-
                      The addresses that may connect. Without it, a public load balancer is open to
                      anyone who has a password.
                    items:
                      type: string
                    type: array
                  type:
                    description: >-
                      Each member gets a Service of this type, or a TLS route on the operator's
                      Gateway.
                    enum:
                    - LoadBalancer
                    - NodePort
                    - Gateway
                    type: string
                required:
                - type
                type: object
                x-kubernetes-preserve-unknown-fields: true
              featureCompatibilityVersion:
                description: >-
                  The series whose features are on, such as "7.0". Left out, it stays as it is
                  through an upgrade.
                nullable: true
                type: string
              memberConfig:
                description: "Votes, priorities and tags. The entries go by position: first the members, and then the arbiters."
                items:
                  properties:
                    priority:
                      description: From 0 to 1000, in quotes.
                      nullable: true
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: The member's tags, for read preferences and write concerns.
                      type: object
                    votes:
                      description: 0 or 1.
                      maximum: 255
                      minimum: 0
                      nullable: true
                      type: integer
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              members:
                description: |-
                  The number of members, from 1 to 50. MongoDB allows seven voters, so the first seven vote, unless memberConfig
                  takes a vote away.
                format: int64
                type: integer
                x-kubernetes-validations:
                - message: >-
                    write a number from 1 to 50; to stop the set, annotate it with
                    evenkeel.dev/hibernate=true
                  rule: self >= 1 && self <= 50
              prometheus:
                description: >-
                  Each pod serves metrics of its mongod. A change here restarts the members in
                  turn.
                nullable: true
                properties:
                  metricsPath:
                    description: The default is /metrics.
                    nullable: true
                    type: string
                  passwordSecretRef:
                    description: A new password restarts nothing.
                    properties:
                      key:
                        description: The default is password.
                        nullable: true
                        type: string
                      name:
                        type: string
                    required:
                    - name
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  port:
                    description: The default is 9216.
                    maximum: 65535
                    minimum: 0
                    nullable: true
                    type: integer
                  tlsSecretKeyRef:
                    description: >-
                      A Secret with tls.crt and tls.key, or tls.pem. With one, metrics are served
                      over HTTPS.
                    properties:
                      name:
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  username:
                    description: For basic authentication.
                    type: string
                required:
                - passwordSecretRef
                - username
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicaSetHorizons:
                description: |-
                  Addresses that you publish yourself, as host:port by the horizon's name. Give one entry for each member and
                  arbiter. They need TLS.
                items:
                  additionalProperties:
                    type: string
                  type: object
                type: array
              security:
                description: Authentication is always on.
                properties:
                  authentication:
                    description: How users log in.
                    properties:
                      ignoreUnknownUsers:
                        description: >-
                          False drops the users that are not in the spec, even those that were made by
                          hand.
                        nullable: true
                        type: boolean
                      modes:
                        description: |-
                          The mechanisms that users may log in with. mongod accepts no other. The default is SCRAM-SHA-256, which SCRAM
                          also means. X509 needs TLS.
                        items:
                          enum:
                          - SCRAM
                          - SCRAM-SHA-256
                          - SCRAM-SHA-1
                          - X509
                          type: string
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  roles:
                    description: Up to 500 custom roles.
                    items:
                      properties:
                        authenticationRestrictions:
                          items:
                            properties:
                              clientSource:
                                items:
                                  type: string
                                type: array
                              serverAddress:
                                items:
                                  type: string
                                type: array
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        db:
                          type: string
                        privileges:
                          items:
                            properties:
                              actions:
                                items:
                                  type: string
                                type: array
                              resource:
                                description: An empty db or collection is any.
                                properties:
                                  anyResource:
                                    type: boolean
                                  cluster:
                                    type: boolean
                                  collection:
                                    nullable: true
                                    type: string
                                  db:
                                    nullable: true
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - actions
                            - resource
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        role:
                          type: string
                        roles:
                          description: The roles that it inherits from.
                          items:
                            properties:
                              db:
                                type: string
                              name:
                                type: string
                            required:
                            - db
                            - name
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                      required:
                      - db
                      - role
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  tls:
                    description: It can be turned on for a running set, and not off.
                    properties:
                      caCertificateSecretRef:
                        description: A Secret with ca.crt.
                        properties:
                          name:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      caConfigMapRef:
                        description: Or else a ConfigMap with ca.crt.
                        properties:
                          name:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      certificateKeySecretRef:
                        description: >-
                          A Secret with tls.crt and tls.key, or tls.pem. Without one, a certificate is
                          issued.
                        properties:
                          name:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      enabled:
                        description: Members and clients use TLS.
                        type: boolean
                      optional:
                        description: Clients may also connect without it.
                        type: boolean
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              statefulSet:
                description: Laid over the StatefulSet.
                properties:
                  metadata:
                    description: Labels and annotations for the StatefulSet.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: >-
                      Its template, selector, serviceName, volumeClaimTemplates and
                      revisionHistoryLimit are laid over evenkeel's.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              type:
                description: ReplicaSet is the only type.
                enum:
                - ReplicaSet
                type: string
              users:
                description: Up to 500 database users. Each gets a Secret with its connection strings.
                items:
                  description: A SCRAM user or, in the database $external, an X.509 one.
                  properties:
                    additionalConnectionStringConfig:
                      description: These options win over the resource's.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    connectionStringSecretAnnotations:
                      additionalProperties:
                        type: string
                      type: object
                    connectionStringSecretName:
                      description: The Secret to write the connection strings to. The default is RESOURCE-DB-USER.
                      nullable: true
                      type: string
                    connectionStringSecretNamespace:
                      description: One that --allow-secret-namespaces names. The default is the resource's.
                      nullable: true
                      type: string
                    db:
                      description: The database that the user is defined in. The default is admin.
                      nullable: true
                      type: string
                    name:
                      description: >-
                        The user's name. For X.509, it is the certificate's subject, and db is
                        $external.
                      type: string
                    passwordSecretRef:
                      description: |-
                        The Secret that holds the password: up to 4,096 bytes, with no control character or final newline. It may be
                        deleted once the user exists.
                      nullable: true
                      properties:
                        key:
                          description: The default is password.
                          nullable: true
                          type: string
                        name:
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    roles:
                      description: Up to 500 roles.
                      items:
                        properties:
                          db:
                            type: string
                          name:
                            type: string
                        required:
                        - db
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              version:
                description: The server's version in full, such as 8.0.23, from 4.4 on. It selects the image.
                type: string
            required:
            - members
            - type
            - version
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            properties:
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
              currentMongoDBArbiters:
                minimum: 0
                nullable: true
                type: integer
              currentMongoDBMembers:
                description: The members with data in mongod's replica set configuration.
                minimum: 0
                type: integer
              currentStatefulSetArbitersReplicas:
                minimum: 0
                nullable: true
                type: integer
              currentStatefulSetReplicas:
                description: The replicas of the StatefulSet.
                minimum: 0
                type: integer
              failedMembers:
                description: The pods of the members that have failed, and have not answered since.
                items:
                  type: string
                type: array
              featureCompatibilityVersion:
                description: As the primary last said.
                nullable: true
                type: string
              message:
                description: What the set waits for, or what is wrong.
                nullable: true
                type: string
              mongoUri:
                description: >-
                  The members' addresses, without credentials, as of the last time that all were
                  in place.
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              phase:
                description: Pending, Running or Failed.
                type: string
              primary:
                description: The pod that was last seen to be the primary.
                nullable: true
                type: string
              roles:
                description: The custom roles that came from the spec, as db.role.
                items:
                  type: string
                type: array
              version:
                description: The version that all members were last seen to run.
                nullable: true
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - message: "metadata.name: pods cannot be made from it; choose at most 52 lower-case letters, digits and hyphens, starting with a letter"
          optionalOldSelf: true
          rule: >-
            oldSelf.hasValue() ||
            (self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$'))
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.members
        statusReplicasPath: .status.currentMongoDBMembers
      status: {}
