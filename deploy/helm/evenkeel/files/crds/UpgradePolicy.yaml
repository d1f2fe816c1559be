# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: upgradepolicies.evenkeel.dev
spec:
  group: evenkeel.dev
  names:
    kind: UpgradePolicy
    plural: upgradepolicies
    shortNames: []
    singular: upgradepolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.currentVersion
      name: Current
      type: string
    - jsonPath: .status.desiredVersion
      name: Desired
      type: string
    - jsonPath: .status.platformVersion
      name: Platform
      type: string
    - jsonPath: .status.nextVersion
      name: Next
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
              channelPrefix:
                description: What comes before the release in a channel's name. The default is stable-.
                nullable: true
                type: string
              desired:
                description: Who says which release is wanted. With several, the lowest counts.
                properties:
                  configMapKeyRef:
                    nullable: true
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                    required:
                    - key
                    - name
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  storageClients:
                    description: The providers of all StorageClients.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  version:
                    description: In quotes, since YAML reads 4.10 as 4.1.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              package:
                description: >-
                  The Subscription is the one in this namespace with this as its spec.name. It
                  cannot change.
                type: string
                x-kubernetes-validations:
                - message: this cannot change; make another UpgradePolicy
                  rule: self == oldSelf
              path:
                description: The releases that exist, in order, to cross a withdrawn minor or a major.
                items:
                  type: string
                type: array
              platform:
                description: OpenShift, which is the default, or None.
                enum:
                - OpenShift
                - None
                - null
                nullable: true
                type: string
            required:
            - desired
            - package
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            properties:
              channel:
                nullable: true
                type: string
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
              currentVersion:
                description: The release of the CSV that runs.
                nullable: true
                type: string
              desiredVersion:
                description: The lowest release that a source wants.
                nullable: true
                type: string
              installedVersion:
                description: The same in full, as it is reported to providers.
                nullable: true
                type: string
              nextVersion:
                description: The release that the channel moves to next.
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              platformVersion:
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
