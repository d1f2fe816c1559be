# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: memcacheds.memcached.openstack.org
spec:
  group: memcached.openstack.org
  names:
    kind: Memcached
    plural: memcacheds
    shortNames: []
    singular: memcached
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
              cacheSize:
                default: 9932
                description: The most that it may store, in megabytes.
                minimum: 0
                nullable: true
                type: integer
              containerImage:
                nullable: true
                type: string
              maxConn:
                default: 8192
                minimum: 0
                nullable: true
                type: integer
              nodeSelector:
                additionalProperties:
                  type: string
                nullable: true
                type: object
              replicas:
                minimum: 0
                nullable: true
                type: integer
              resources:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tls:
                properties:
                  caBundleSecretName:
                    nullable: true
                    type: string
                  mtls:
                    properties:
                      sslVerifyMode:
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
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
              readyCount:
                minimum: 0
                type: integer
              serverList:
                items:
                  type: string
                type: array
              serverListWithInet:
                description: For clients that cannot speak TLS. With TLS there are none.
                items:
                  type: string
                type: array
              tlsSupport:
                type: boolean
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
