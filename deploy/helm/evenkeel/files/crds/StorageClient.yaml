# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: storageclients.ocs.openshift.io
spec:
  group: ocs.openshift.io
  names:
    kind: StorageClient
    plural: storageclients
    shortNames: []
    singular: storageclient
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.operator.currentVersion
      name: Current
      type: string
    - jsonPath: .status.operator.desiredVersion
      name: Desired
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
            properties:
              heartbeatInterval:
                description: From 1s to 1h. The default is 1m.
                nullable: true
                type: string
              onboardingTicket:
                type: string
              storageProviderEndpoint:
                description: The provider's host and port.
                type: string
              tls:
                properties:
                  caBundle:
                    description: >-
                      The authorities of the provider's certificate, as PEM. The default is the
                      system's, and OpenShift's service CA.
                    nullable: true
                    type: string
                  insecureSkipVerify:
                    description: Trust any server, as upstream's client does.
                    type: boolean
                  serverName:
                    description: The name to verify. The default is the endpoint's host.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - onboardingTicket
            - storageProviderEndpoint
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
              id:
                description: What the provider knows this client by.
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              operator:
                properties:
                  currentVersion:
                    nullable: true
                    type: string
                  desiredVersion:
                    description: The release that the provider last asked for.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              phase:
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
