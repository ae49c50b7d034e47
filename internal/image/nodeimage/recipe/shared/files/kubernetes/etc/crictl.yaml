runtime-endpoint: unix:///run/containerd/containerd.sock
image-endpoint: unix:///run/containerd/containerd.sock
# The default of 2 seconds is too short on a busy node.
timeout: 30
