apiVersion: clusterctl/v1alpha1
kind: Config
currentContext: cluster1
contexts:
  - name: cluster1
    cluster: cluster1
    user: admin
  - name: cluster1-gentle
    cluster: cluster1
    overrides:
      fanout.max: 6
