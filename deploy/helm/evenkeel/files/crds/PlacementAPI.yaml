# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: placementapis.placement.openstack.org
spec:
  group: placement.openstack.org
  names:
    kind: PlacementAPI
    plural: placementapis
    shortNames: []
    singular: placementapi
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
                type: string
              databaseAccount:
                nullable: true
                type: string
              databaseInstance:
                type: string
              defaultConfigOverwrite:
                additionalProperties:
                  type: string
                description: It can have policy.yaml.
                type: object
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
              replicas:
                minimum: 0
                nullable: true
                type: integer
              resources:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              secret:
                description: The Secret with the service user's password.
                type: string
              serviceUser:
                nullable: true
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
