{{/* The entries of files/rules.yaml for the kinds that are served, as JSON. */}}
{{- define "evenkeel.kinds" -}}
{{- $all := .Files.Get "files/rules.yaml" | fromYaml }}
{{- range .Values.without }}
  {{- if not (hasKey $all .) }}
    {{- fail (printf "without: write some of %s" (keys $all | sortAlpha | join ", ")) }}
  {{- end }}
{{- end }}
{{- $served := dict }}
{{- range $kind, $entry := $all }}
  {{- $chosen := or (empty $.Values.operators) (has $entry.operator $.Values.operators) }}
  {{- $wanted := or (ne $kind "StorageClient") $.Values.serveStorageClients }}
  {{- if and $chosen $wanted (not (has $kind $.Values.without)) }}
    {{- $_ := set $served $kind $entry }}
  {{- end }}
{{- end }}
{{- toJson $served }}
{{- end }}

{{/* Takes the release's namespace as home, a name, and a namespace or "". */}}
{{- define "evenkeel.metadata" -}}
metadata:
  name: {{ quote .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    app.kubernetes.io/name: evenkeel
    evenkeel.dev/installed-in: {{ quote .home }}
{{- end }}

{{/* A role with its binding. Takes the same, and rules. */}}
{{- define "evenkeel.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "evenkeel.metadata" . }}
rules:
{{ toYaml .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "evenkeel.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }}}
subjects: [{kind: ServiceAccount, name: evenkeel, namespace: {{ quote .home }}}]
{{- end }}
