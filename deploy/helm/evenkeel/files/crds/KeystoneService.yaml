# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: keystoneservices.keystone.openstack.org
spec:
  group: keystone.openstack.org
  names:
    kind: KeystoneService
    plural: keystoneservices
    shortNames: []
    singular: keystoneservice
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
              enabled:
                nullable: true
                type: boolean
              passwordSelector:
                description: The key of the user's password in that Secret.
                type: string
              secret:
                type: string
              serviceDescription:
                type: string
              serviceName:
                type: string
                x-kubernetes-validations:
                - message: this cannot change; make another KeystoneService
                  rule: self == oldSelf
              serviceType:
                type: string
              serviceUser:
                type: string
            required:
            - passwordSelector
            - secret
            - serviceName
            - serviceType
            - serviceUser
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
              serviceID:
                nullable: true
                type: string
              users:
                description: Its user, and earlier ones that are still to be disabled.
                items:
                  type: string
                type: array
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
