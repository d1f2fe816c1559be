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
              barbican:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              cinder:
                nullable: true
                properties:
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
                    additionalProperties:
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
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  cnfAPIOverride:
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
                  enabled:
                    nullable: true
                    type: boolean
                  proxyOverride:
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
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              dns:
                nullable: true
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
                nullable: true
                properties:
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
                    additionalProperties:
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
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  cnfAPIOverride:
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
                  enabled:
                    nullable: true
                    type: boolean
                  proxyOverride:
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
                nullable: true
                properties:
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
                    additionalProperties:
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
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  cnfAPIOverride:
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
                  enabled:
                    nullable: true
                    type: boolean
                  proxyOverride:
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
                nullable: true
                properties:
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
                    additionalProperties:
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
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  cnfAPIOverride:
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
                  enabled:
                    nullable: true
                    type: boolean
                  proxyOverride:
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
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              keystone:
                nullable: true
                properties:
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
                    additionalProperties:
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
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  cnfAPIOverride:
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
                  enabled:
                    nullable: true
                    type: boolean
                  proxyOverride:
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
                nullable: true
                properties:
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
                    additionalProperties:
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
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  cnfAPIOverride:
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
                  enabled:
                    nullable: true
                    type: boolean
                  proxyOverride:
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
                nullable: true
                properties:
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
                    additionalProperties:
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
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  cnfAPIOverride:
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
                  enabled:
                    nullable: true
                    type: boolean
                  proxyOverride:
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
              nova:
                nullable: true
                properties:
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
                    additionalProperties:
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
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  cnfAPIOverride:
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
                  enabled:
                    nullable: true
                    type: boolean
                  proxyOverride:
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
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              ovn:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              placement:
                nullable: true
                properties:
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
                    additionalProperties:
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
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  cnfAPIOverride:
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
                  enabled:
                    nullable: true
                    type: boolean
                  proxyOverride:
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
                type: object
                x-kubernetes-preserve-unknown-fields: true
              redis:
                nullable: true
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
                nullable: true
                properties:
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
                    additionalProperties:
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
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  cnfAPIOverride:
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
                  enabled:
                    nullable: true
                    type: boolean
                  proxyOverride:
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
                nullable: true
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
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              topologyRef:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              watcher:
                nullable: true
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
