apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson (.Values.labels | default dict) }}
data:
  greeting: {{ quote .Values.greeting }}
  values: {{ toJson .Values | quote }}
