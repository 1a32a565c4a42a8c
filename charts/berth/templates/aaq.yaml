{{- $aaq := .Values.aaq | default dict }}
{{- if ne (toString $aaq.create) "false" }}
apiVersion: aaq.kubevirt.io/v1alpha1
kind: AAQ
metadata:
  name: aaq
spec: {{ toJson ($aaq.spec | default dict) }}
{{- end }}
