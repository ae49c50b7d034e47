# A release of a new minor version needs a line here. An untagged checkout is 0.0.
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
- {major: 0, minor: 0, contract: v1beta2}
- {major: 0, minor: 1, contract: v1beta2}
