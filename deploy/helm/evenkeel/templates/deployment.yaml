{{- with .Values }}
{{- if and .gateway .ingressClass }}
  {{- fail "set gateway or ingressClass, not both" }}
{{- end }}
{{- if and .watchNamespace .allowSecretNamespaces }}
  {{- fail "allowSecretNamespaces needs to watch those namespaces; unset it, or unset watchNamespace" }}
{{- end }}
{{- $flags := list
  (list "namespace" .watchNamespace)
  (list "allow-secret-namespaces" (join "," .allowSecretNamespaces))
  (list "allow-ingress-annotations" (join "," .allowIngressAnnotations))
  (list "allow-keystone-hosts" (join "," .allowKeystoneHosts))
  (list "without" (.without | uniq | sortAlpha | join ","))
  (list "operators" (.operators | uniq | sortAlpha | join ","))
  (list "cluster-domain" .clusterDomain)
  (list "domain" .domain)
  (list "route-keys" .routeKeys)
  (list "gateway" .gateway)
  (list "ingress-class" .ingressClass)
  (list "image" .image)
  (list "mongodb-repository" .mongodbRepository)
  (list "mongodb-flavour" .mongodbFlavour)
  (list "kafka-canary-image" .kafkaCanaryImage)
  (list "kafka-admin-image" .kafkaAdminImage)
}}
{{- $args := list "run" (ternary "--leader-elect" "--sharded" (eq (int .shards) 0)) "--metrics-addr=0.0.0.0:8080" }}
{{- range $flags }}
  {{- if last . }}
    {{- $args = append $args (printf "--%s=%s" (first .) (last .)) }}
  {{- end }}
{{- end }}
{{- $args = concat $args (list (ternary "--openshift" "" .openshift) (ternary "--serve-storage-clients" "" .serveStorageClients)) | compact }}
{{- $env := list }}
{{- range $name, $value := .relatedImages }}
  {{- $env = append $env (dict "name" $name "value" $value) }}
{{- end -}}

apiVersion: apps/v1
kind: Deployment
{{ include "evenkeel.metadata" (dict "home" $.Release.Namespace "namespace" $.Release.Namespace "name" "evenkeel") }}
spec:
  replicas: {{ int .shards | default 2 }}
  selector:
    matchLabels: {app.kubernetes.io/name: evenkeel}
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: evenkeel}
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list (list "kubernetes.io/hostname" 100) (list "topology.kubernetes.io/zone" 50) }}
            - weight: {{ last . }}
              podAffinityTerm:
                labelSelector: {matchLabels: {app.kubernetes.io/name: evenkeel}}
                topologyKey: {{ first . }}
            {{- end }}
      tolerations:
        {{- range list "not-ready" "unreachable" }}
        - {key: node.kubernetes.io/{{ . }}, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
        {{- end }}
      serviceAccountName: evenkeel
      imagePullSecrets: [{{ with .imagePullSecret }}{name: {{ quote . }}}{{ end }}]
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: evenkeel
          image: {{ required "set image: docs/install.md says where to get one" .image | quote }}
          args: {{ toJson $args }}
          env: {{ toJson $env }}
          ports: [{name: metrics, containerPort: 8080}]
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5, periodSeconds: 5}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}
