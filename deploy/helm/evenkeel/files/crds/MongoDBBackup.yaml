# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: mongodbbackups.evenkeel.dev
spec:
  group: evenkeel.dev
  names:
    kind: MongoDBBackup
    plural: mongodbbackups
    shortNames:
    - mdbb
    singular: mongodbbackup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policy
      name: Policy
      type: string
    - jsonPath: .status.backup
      name: Backup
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
            description: One backup, now.
            properties:
              policy:
                description: The MongoDBBackupPolicy, in this namespace, whose set and storage it is for.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: this cannot change; make another MongoDBBackup
                  rule: self == oldSelf
            required:
            - policy
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            properties:
              backup:
                description: The backup's id, once it is whole. A restore can name it.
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
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              time:
                description: What its data is as of.
                nullable: true
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - message: "metadata.name: choose at most 45 lower-case letters, digits and hyphens, starting with a letter"
          optionalOldSelf: true
          rule: >-
            oldSelf.hasValue() ||
            (self.metadata.name.matches('^[a-z]([-a-z0-9]{0,43}[a-z0-9])?$'))
    served: true
    storage: true
    subresources:
      status: {}
