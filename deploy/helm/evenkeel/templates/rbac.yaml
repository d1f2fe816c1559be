{{- $home := .Release.Namespace }}
{{- $backend := "" }}
{{- if .Values.gateway }}
  {{- $backend = "gateway" }}
{{- else if .Values.ingressClass }}
  {{- $backend = "ingress" }}
{{- else if .Values.openshift }}
  {{- $backend = default "referenced" .Values.routeKeys }}
{{- end }}

{{- /* The namespace of each scope of rules.yaml, where "" is the whole cluster. */}}
{{- $places := dict }}
{{- with .Values.watchNamespace }}
  {{- $places = dict "served" . "gateway" (splitList "/" $.Values.gateway | first) "default" "default" }}
{{- end }}

{{- /* The verbs that all served kinds need, by namespace, and then by "group resource". */}}
{{- $verbs := dict }}
{{- range include "evenkeel.kinds" . | fromJson }}
  {{- range concat .always (get . $backend | default list) }}
    {{- $rule := split "|" . }}
    {{- $place := get $places $rule._0 }}
    {{- $there := get $verbs $place | default dict }}
    {{- $key := printf "%s %s" $rule._1 $rule._2 }}
    {{- $_ := set $there $key (concat (get $there $key | default list) (splitList "," $rule._3) | uniq | sortAlpha) }}
    {{- $_ := set $verbs $place $there }}
  {{- end }}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
{{ include "evenkeel.metadata" (dict "home" $home "namespace" $home "name" "evenkeel") }}
{{- $leaseVerbs := concat (list "get" "create" "update") (ternary (list) (list "list" "delete") (eq (int .Values.shards) 0)) }}
{{- $lease := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" $leaseVerbs }}
{{ include "evenkeel.grant" (dict "home" $home "namespace" $home "name" "evenkeel" "rules" (list $lease)) }}
{{- range $place, $there := $verbs }}
  {{- $rules := list }}
  {{- range $key, $allowed := $there }}
    {{- $parts := split " " $key }}
    {{- $rules = append $rules (dict "apiGroups" (list $parts._0) "resources" (list $parts._1) "verbs" $allowed) }}
  {{- end }}
{{ include "evenkeel.grant" (dict "home" $home "namespace" $place "name" (printf "evenkeel:%s" $home) "rules" $rules) }}
{{- end }}
