# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: keystoneendpoints.keystone.openstack.org
spec:
  group: keystone.openstack.org
  names:
    kind: KeystoneEndpoint
    plural: keystoneendpoints
    shortNames: []
    singular: keystoneendpoint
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
              endpoints:
                additionalProperties:
                  type: string
                description: "URLs by interface: admin, internal or public."
                type: object
              serviceName:
                type: string
                x-kubernetes-validations:
                - message: this cannot change; make another KeystoneEndpoint
                  rule: self == oldSelf
            required:
            - endpoints
            - serviceName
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
              endpointIDs:
                additionalProperties:
                  type: string
                description: >-
                  By interface. Keystone does not know whose an endpoint is, so this is the only
                  record of that.
                type: object
              endpoints:
                items:
                  properties:
                    id:
                      type: string
                    interface:
                      type: string
                    url:
                      type: string
                  required:
                  - id
                  - interface
                  - url
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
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
