{{- /* As templates, they are upgraded with the chart. Deleting one would delete its resources, so they are kept. */}}
{{- range $kind, $entry := include "evenkeel.kinds" . | fromJson }}
{{- with $.Files.Get (printf "files/crds/%s.yaml" $kind) | fromYaml }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
