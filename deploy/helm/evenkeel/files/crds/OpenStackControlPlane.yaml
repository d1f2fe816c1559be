# Written by `cargo xtask chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    evenkeel.dev/schema: evenkeel
  name: openstackcontrolplanes.core.openstack.org
spec:
  group: core.openstack.org
  names:
    kind: OpenStackControlPlane
    plural: openstackcontrolplanes
    shortNames:
    - osctlplane
    - osctlplanes
    - oscp
    - oscps
    singular: openstackcontrolplane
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
              applicationCredential:
                description: "It has no effect: services log in with their passwords."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              barbican:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              cinder:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              designate:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              dns:
                nullable: true
                properties:
                  enabled:
                    nullable: true
                    type: boolean
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              extraMounts:
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              galera:
                nullable: true
                properties:
                  enabled:
                    nullable: true
                    type: boolean
                  templates:
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Specs by the name of their resource.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              glance:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              heat:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              horizon:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              ironic:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              keystone:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              manila:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              memcached:
                nullable: true
                properties:
                  enabled:
                    nullable: true
                    type: boolean
                  templates:
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Specs by the name of their resource.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              messagingBus:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              neutron:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nodeSelector:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              notificationsBus:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              notificationsBusInstance:
                description: The older form of notificationsBus.cluster.
                nullable: true
                type: string
              nova:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              octavia:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              ovn:
                nullable: true
                properties:
                  enabled:
                    nullable: true
                    type: boolean
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              placement:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              rabbitmq:
                nullable: true
                properties:
                  enabled:
                    nullable: true
                    type: boolean
                  templates:
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Specs by the name of their resource.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              redis:
                nullable: true
                properties:
                  enabled:
                    nullable: true
                    type: boolean
                  templates:
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Specs by the name of their resource.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              secret:
                description: The Secret with the services' passwords.
                nullable: true
                type: string
              storageClass:
                nullable: true
                type: string
              swift:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              telemetry:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tls:
                properties:
                  caBundleSecretName:
                    description: A Secret with more authorities to trust.
                    nullable: true
                    type: string
                  ingress:
                    properties:
                      ca:
                        properties:
                          customIssuer:
                            description: A cert-manager Issuer to use in place of the built-in authority.
                            nullable: true
                            type: string
                          duration:
                            nullable: true
                            type: string
                          renewBefore:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      cert:
                        properties:
                          duration:
                            nullable: true
                            type: string
                          renewBefore:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      enabled:
                        nullable: true
                        type: boolean
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  podLevel:
                    properties:
                      enabled:
                        nullable: true
                        type: boolean
                      internal:
                        properties:
                          ca:
                            properties:
                              customIssuer:
                                description: A cert-manager Issuer to use in place of the built-in authority.
                                nullable: true
                                type: string
                              duration:
                                nullable: true
                                type: string
                              renewBefore:
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          cert:
                            properties:
                              duration:
                                nullable: true
                                type: string
                              renewBefore:
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      libvirt:
                        properties:
                          ca:
                            properties:
                              customIssuer:
                                description: A cert-manager Issuer to use in place of the built-in authority.
                                nullable: true
                                type: string
                              duration:
                                nullable: true
                                type: string
                              renewBefore:
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          cert:
                            properties:
                              duration:
                                nullable: true
                                type: string
                              renewBefore:
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      ovn:
                        properties:
                          ca:
                            properties:
                              customIssuer:
                                description: A cert-manager Issuer to use in place of the built-in authority.
                                nullable: true
                                type: string
                              duration:
                                nullable: true
                                type: string
                              renewBefore:
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          cert:
                            properties:
                              duration:
                                nullable: true
                                type: string
                              renewBefore:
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
              topologyRef:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              watcher:
                description: >-
                  The overrides that one section alone has are plain objects in the schema, which
                  would otherwise be four times the size.
                nullable: true
                properties:
                  alertmanagerOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aodhApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverride:
                    nullable: true
                    properties:
                      route:
                        properties:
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
                            description: As in an OpenShift Route.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tls:
                        description: The user's own certificate.
                        properties:
                          secretName:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  apiOverrides:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  applicationCredential:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cellOverride:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloudKittyApiOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cnfAPIOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  inspectorOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  prometheusOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxyOverride:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceName:
                    nullable: true
                    type: string
                  template:
                    description: The child's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    type: boolean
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
              tls:
                nullable: true
                properties:
                  caBundleSecretName:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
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
