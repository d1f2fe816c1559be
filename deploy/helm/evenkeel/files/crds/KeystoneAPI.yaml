# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: keystoneapis.keystone.openstack.org
spec:
  group: keystone.openstack.org
  names:
    kind: KeystoneAPI
    plural: keystoneapis
    shortNames: []
    singular: keystoneapi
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
              adminProject:
                default: admin
                nullable: true
                type: string
              adminUser:
                default: admin
                nullable: true
                type: string
              apiTimeout:
                default: 60
                description: In seconds.
                minimum: 0
                nullable: true
                type: integer
              containerImage:
                nullable: true
                type: string
              customServiceConfig:
                type: string
              databaseAccount:
                nullable: true
                type: string
              databaseInstance:
                type: string
              defaultConfigOverwrite:
                additionalProperties:
                  type: string
                description: More files for /etc/keystone, such as policy.yaml.
                type: object
              enableSecureRBAC:
                default: true
                nullable: true
                type: boolean
              externalKeystoneAPI:
                description: Nothing runs. The services use the Keystone at the overrides' endpointURLs.
                type: boolean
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
              fernetMaxActiveKeys:
                minimum: 0
                nullable: true
                type: integer
              fernetRotationDays:
                minimum: 0
                nullable: true
                type: integer
              httpdCustomization:
                properties:
                  customConfigSecret:
                    nullable: true
                    type: string
                  processNumber:
                    minimum: 0
                    nullable: true
                    type: integer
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
                default:
                  admin: AdminPassword
                properties:
                  admin:
                    default: AdminPassword
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              preserveJobs:
                description: "It changes nothing: Jobs are always kept."
                type: boolean
              region:
                default: regionOne
                nullable: true
                type: string
              replicas:
                minimum: 0
                nullable: true
                type: integer
              resources:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              secret:
                description: The Secret with the administrator's password.
                type: string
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
              trustFlushArgs:
                type: string
              trustFlushSchedule:
                nullable: true
                type: string
              trustFlushSuspend:
                type: boolean
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            properties:
              apiEndpoints:
                additionalProperties:
                  type: string
                description: The URLs in the catalog, by interface.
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
              hash:
                additionalProperties:
                  type: string
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              readyCount:
                minimum: 0
                type: integer
              region:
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
