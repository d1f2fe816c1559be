# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: mongodbrestores.evenkeel.dev
spec:
  group: evenkeel.dev
  names:
    kind: MongoDBRestore
    plural: mongodbrestores
    shortNames:
    - mdbr
    singular: mongodbrestore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.set
      name: Set
      type: string
    - jsonPath: .status.time
      name: As of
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
            description: Restores from a bucket into a replica set, once.
            properties:
              as:
                description: The name that the database or collection gets in the set.
                nullable: true
                properties:
                  collection:
                    nullable: true
                    type: string
                  database:
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              backup:
                description: The id of the backup to begin with. With no time, that backup alone is restored.
                nullable: true
                type: string
              only:
                description: One database or one collection, in place of all.
                nullable: true
                properties:
                  collection:
                    nullable: true
                    type: string
                  database:
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              overwrite:
                description: |-
                  Drop whatever the set has in the place of what is restored. Without "only", that is all of its data. The whole
                  backup is read and checked first.
                type: boolean
              pod:
                description: For the worker's pod. Each field is as in a pod.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  imagePullSecrets:
                    items:
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    type: object
                  resources:
                    description: Of the worker's container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    nullable: true
                    type: string
                  tolerations:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              set:
                description: The MongoDBCommunity to restore into, in this namespace.
                type: string
              storage:
                description: Exactly one of s3, gcs, azure and volume.
                properties:
                  azure:
                    description: A container in Azure Blob Storage.
                    nullable: true
                    properties:
                      account:
                        type: string
                      container:
                        type: string
                      credentialsSecretRef:
                        description: >-
                          A Secret with AZURE_STORAGE_ACCOUNT_KEY. Without one, the pod's own identity is
                          used.
                        nullable: true
                        properties:
                          name:
                            type: string
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      endpoint:
                        description: The default is the account's own in Azure's public cloud.
                        nullable: true
                        type: string
                      prefix:
                        description: Each set needs its own.
                        nullable: true
                        type: string
                    required:
                    - account
                    - container
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  caSecretRef:
                    description: >-
                      A Secret with ca.crt, for an endpoint whose certificate is from a private
                      authority.
                    nullable: true
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  encryptionKeySecretRef:
                    description: >-
                      A Secret with 32 bytes in base64 under "key". Nothing can be restored without
                      it.
                    nullable: true
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  gcs:
                    description: A bucket in Google Cloud Storage.
                    nullable: true
                    properties:
                      bucket:
                        type: string
                      credentialsSecretRef:
                        description: >-
                          A Secret with a service account's JSON as GOOGLE_SERVICE_ACCOUNT_KEY. Without
                          one, the pod's own identity is used.
                        nullable: true
                        properties:
                          name:
                            type: string
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      prefix:
                        description: Each set needs its own.
                        nullable: true
                        type: string
                    required:
                    - bucket
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  s3:
                    description: A bucket in S3, or in a store that speaks its protocol.
                    nullable: true
                    properties:
                      bucket:
                        type: string
                      credentialsSecretRef:
                        description: >-
                          A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Without one, the
                          pod's own identity is used.
                        nullable: true
                        properties:
                          name:
                            type: string
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      endpoint:
                        description: The default is Amazon's.
                        nullable: true
                        type: string
                      prefix:
                        description: Each set needs its own.
                        nullable: true
                        type: string
                      region:
                        description: The default is the pod's AWS_REGION, or us-east-1.
                        nullable: true
                        type: string
                    required:
                    - bucket
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volume:
                    description: A folder on a volume.
                    nullable: true
                    properties:
                      claimName:
                        description: A claim of your own, in this namespace.
                        type: string
                      prefix:
                        description: Each set needs its own.
                        nullable: true
                        type: string
                    required:
                    - claimName
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              time:
                description: |-
                  A whole second with its zone, such as "2026-03-02T09:14:07Z". The restore gets every write from before that
                  second. The default is the latest. A time that cannot be reached is refused before anything changes.
                nullable: true
                type: string
            required:
            - set
            - storage
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            properties:
              backup:
                description: The id of the backup that it began with, once it is done.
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
              request:
                description: A digest of what was asked for.
                nullable: true
                type: string
              time:
                description: What the restored data is as of.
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
