{{- if .Values.aaq.create }}
apiVersion: aaq.kubevirt.io/v1alpha1
kind: AAQ
metadata:
  name: aaq
spec: {{ toJson (.Values.aaq.spec | default dict) }}
{{- end }}
