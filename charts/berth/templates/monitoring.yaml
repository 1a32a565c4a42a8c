{{- $served := and (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor") (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") }}
{{- if or .Values.monitoring (and $served (kindIs "invalid" .Values.monitoring)) }}
{{ .Files.Get "files/monitoring.yaml" }}
{{- end }}
