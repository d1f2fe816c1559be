{{- /* As templates, they are upgraded with the chart. Deleting one would delete its resources, so they are kept. */}}
{{- range $kind, $entry := include "evenkeel.kinds" . | fromJson }}
{{- with $.Files.Get (printf "files/crds/%s.yaml" $kind) | fromYaml }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- /* Upstream's operators cannot be told to leave these two alone, so they keep them. */}}
{{- $live := dict }}
{{- if has $kind (list "Memcached" "PlacementAPI") }}
{{- $live = lookup .apiVersion .kind "" .metadata.name }}
{{- end }}
{{- $isOurs := dig "metadata" "labels" "evenkeel.dev/schema" "" $live }}
{{- range dig "metadata" "managedFields" list $live }}
{{- $fields := toJson .fieldsV1 }}
{{- if and (contains "f:controller-gen.kubebuilder.io/version" $fields) (contains "f:versions" $fields) }}
{{- $isOurs = "" }}
{{- end }}
{{- end }}
{{- if or (empty $live) $isOurs }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
