# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: glanceapis.glance.openstack.org
spec:
  group: glance.openstack.org
  names:
    kind: GlanceAPI
    plural: glanceapis
    shortNames: []
    singular: glanceapi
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
                minimum: 0
                nullable: true
                type: integer
              apiType:
                enum:
                - single
                - internal
                - external
                - edge
                - null
                nullable: true
                type: string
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
              databaseHostname:
                type: string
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
              memcachedInstance:
                nullable: true
                type: string
              networkAttachments:
                items:
                  type: string
                type: array
              nodeSelector:
                additionalProperties:
                  type: string
                nullable: true
                type: object
              notificationBusSecret:
                description: The Secret with the URL that notifications go to.
                nullable: true
                type: string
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
              passwordSelectors:
                properties:
                  service:
                    description: The key of the Secret that has the service user's password.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              quota:
                description: Quotas are not enforced.
                type: boolean
              replicas:
                minimum: 0
                nullable: true
                type: integer
              resources:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              secret:
                type: string
              serviceAccount:
                nullable: true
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
          status:
            properties:
              apiEndpoint:
                additionalProperties:
                  type: string
                description: URLs by interface.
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
              domain:
                description: Under this, each pod has a name.
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              readyCount:
                minimum: 0
                type: integer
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
