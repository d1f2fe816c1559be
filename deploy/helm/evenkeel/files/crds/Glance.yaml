# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: glances.glance.openstack.org
spec:
  group: glance.openstack.org
  names:
    kind: Glance
    plural: glances
    shortNames: []
    singular: glance
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              apiTimeout:
                description: In seconds.
                minimum: 0
                nullable: true
                type: integer
              containerImage:
                nullable: true
                type: string
              customServiceConfig:
                nullable: true
                type: string
              customServiceConfigSecrets:
                items:
                  type: string
                type: array
              databaseAccount:
                nullable: true
                type: string
              databaseInstance:
                type: string
              dbPurge:
                properties:
                  age:
                    description: Rows that were deleted this many days ago are purged.
                    minimum: 0
                    nullable: true
                    type: integer
                  schedule:
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              extraMounts:
                items:
                  properties:
                    extraVol:
                      items:
                        properties:
                          extraVolType:
                            nullable: true
                            type: string
                          mounts:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          propagation:
                            description: Who gets them. Everyone does if it is empty.
                            items:
                              type: string
                            type: array
                          volumes:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    name:
                      nullable: true
                      type: string
                    region:
                      nullable: true
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              glanceAPIs:
                additionalProperties:
                  description: One API. What it leaves out is the Glance's.
                  properties:
                    apiTimeout:
                      minimum: 0
                      nullable: true
                      type: integer
                    customServiceConfig:
                      description: It replaces the Glance's.
                      nullable: true
                      type: string
                    customServiceConfigSecrets:
                      items:
                        type: string
                      type: array
                    imageCache:
                      description: Upstream's schema fills in the schedules, so only a size asks for a cache.
                      properties:
                        cleanerScheduler:
                          description: When downloads that never finished are removed.
                          nullable: true
                          type: string
                        prunerScheduler:
                          description: When the cache is cut back to its size.
                          nullable: true
                          type: string
                        size:
                          description: The size of each replica's claim.
                          nullable: true
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    networkAttachments:
                      items:
                        type: string
                      type: array
                    nodeSelector:
                      additionalProperties:
                        type: string
                      nullable: true
                      type: object
                    override:
                      properties:
                        service:
                          properties:
                            internal:
                              properties:
                                endpointURL:
                                  description: The URL to give out, in place of the Service's own.
                                  nullable: true
                                  type: string
                                metadata:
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
                                  properties:
                                    externalTrafficPolicy:
                                      nullable: true
                                      type: string
                                    internalTrafficPolicy:
                                      nullable: true
                                      type: string
                                    ipFamilyPolicy:
                                      nullable: true
                                      type: string
                                    loadBalancerClass:
                                      nullable: true
                                      type: string
                                    loadBalancerSourceRanges:
                                      items:
                                        type: string
                                      nullable: true
                                      type: array
                                    sessionAffinity:
                                      nullable: true
                                      type: string
                                    sessionAffinityConfig:
                                      nullable: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type:
                                      nullable: true
                                      type: string
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            public:
                              properties:
                                endpointURL:
                                  description: The URL to give out, in place of the Service's own.
                                  nullable: true
                                  type: string
                                metadata:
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
                                  properties:
                                    externalTrafficPolicy:
                                      nullable: true
                                      type: string
                                    internalTrafficPolicy:
                                      nullable: true
                                      type: string
                                    ipFamilyPolicy:
                                      nullable: true
                                      type: string
                                    loadBalancerClass:
                                      nullable: true
                                      type: string
                                    loadBalancerSourceRanges:
                                      items:
                                        type: string
                                      nullable: true
                                      type: array
                                    sessionAffinity:
                                      nullable: true
                                      type: string
                                    sessionAffinityConfig:
                                      nullable: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type:
                                      nullable: true
                                      type: string
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    replicas:
                      minimum: 0
                      nullable: true
                      type: integer
                    resources:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    storage:
                      properties:
                        external:
                          description: There is no volume claim.
                          nullable: true
                          type: boolean
                        storageClass:
                          nullable: true
                          type: string
                        storageRequest:
                          nullable: true
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    tls:
                      properties:
                        api:
                          description: An endpoint speaks TLS exactly when it has a Secret.
                          properties:
                            internal:
                              properties:
                                secretName:
                                  nullable: true
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            public:
                              properties:
                                secretName:
                                  nullable: true
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        caBundleSecretName:
                          nullable: true
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    topologyRef:
                      nullable: true
                      properties:
                        name:
                          description: A Topology in the same namespace.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type:
                      enum:
                      - split
                      - single
                      - edge
                      - null
                      nullable: true
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: object
              imageCache:
                description: Upstream's schema fills in the schedules, so only a size asks for a cache.
                properties:
                  cleanerScheduler:
                    description: When downloads that never finished are removed.
                    nullable: true
                    type: string
                  prunerScheduler:
                    description: When the cache is cut back to its size.
                    nullable: true
                    type: string
                  size:
                    description: The size of each replica's claim.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              keystoneEndpoint:
                description: The API that is in the catalog. The default is the only one.
                nullable: true
                type: string
              memcachedInstance:
                nullable: true
                type: string
              nodeSelector:
                additionalProperties:
                  type: string
                nullable: true
                type: object
              notificationBusInstance:
                description: Upstream's older name for `notificationsBus.cluster`.
                nullable: true
                type: string
              notificationsBus:
                properties:
                  cluster:
                    description: The name of a RabbitMq.
                    type: string
                  user:
                    nullable: true
                    type: string
                  vhost:
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              passwordSelectors:
                properties:
                  service:
                    description: The key of the Secret that has the service user's password.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              preserveJobs:
                description: "It changes nothing: Jobs are always kept."
                type: boolean
              quotas:
                additionalProperties:
                  format: int64
                  type: integer
                description: None is enforced. Upstream's schema fills in zeros, which ask for none.
                type: object
              secret:
                description: The Secret with the service user's password.
                type: string
              serviceUser:
                nullable: true
                type: string
              storage:
                properties:
                  external:
                    description: There is no volume claim.
                    nullable: true
                    type: boolean
                  storageClass:
                    nullable: true
                    type: string
                  storageRequest:
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              topologyRef:
                nullable: true
                properties:
                  name:
                    description: A Topology in the same namespace.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            properties:
              apiEndpoint:
                additionalProperties:
                  type: string
                description: URLs by API and interface, as in default-public.
                type: object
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
              databaseHostname:
                nullable: true
                type: string
              glanceAPIReadyCounts:
                additionalProperties:
                  minimum: 0
                  type: integer
                type: object
              hash:
                additionalProperties:
                  type: string
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              serviceID:
                nullable: true
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations: []
    served: true
    storage: true
    subresources:
      status: {}
