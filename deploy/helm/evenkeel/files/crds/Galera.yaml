# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: galeras.mariadb.openstack.org
spec:
  group: mariadb.openstack.org
  names:
    kind: Galera
    plural: galeras
    shortNames: []
    singular: galera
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
              containerImage:
                nullable: true
                type: string
              customServiceConfig:
                type: string
              disableNonTLSListeners:
                type: boolean
              logToDisk:
                description: "It changes nothing: the log is the container's."
                type: boolean
              nodeSelector:
                additionalProperties:
                  type: string
                nullable: true
                type: object
              replicas:
                description: "How many members there are: 1, 3, 5, 7 or 9. With 0 it is stopped."
                minimum: 0
                nullable: true
                type: integer
              resources:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              secret:
                description: The Secret with DbRootPassword.
                type: string
              storageClass:
                nullable: true
                type: string
              storageRequest:
                type: string
              tls:
                properties:
                  caBundleSecretName:
                    nullable: true
                    type: string
                  secretName:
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
              bootstrapped:
                description: Whether it takes writes.
                type: boolean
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
              members:
                description: The pods that are in the primary component, and up to date.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              writer:
                description: The pod that the Service leads to.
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
