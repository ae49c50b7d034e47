# Each start of its pod adds a line to the volume, and prints how many there are.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: diary}
spec:
  selector: {matchLabels: {app: diary}}
  template:
    metadata: {labels: {app: diary}}
    spec:
      terminationGracePeriodSeconds: 0
      securityContext: {runAsUser: 1000}
      containers:
      - name: diary
        image: localhost/busybox:ingot
        command: [sh, -ec, 'date >>/data/starts; echo "$(wc -l </data/starts) starts"; exec sleep 86400']
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Mi}}}
