# No registry of that name exists, so the image can only have come from the mirror.
apiVersion: v1
kind: Pod
metadata: {name: mirrored}
spec:
  restartPolicy: Never
  containers:
  - name: mirrored
    image: registry.example.com/tools/box:v1
    args: [cat /scratch/greeting]
    volumeMounts: [{name: scratch, mountPath: /scratch}]
  volumes:
  - name: scratch
    flexVolume: {driver: example/scratch}
