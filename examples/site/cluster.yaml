apiVersion: clusterctl/v1alpha1
kind: Cluster
metadata:
  name: cluster1
spec:
  site: example
  slurm: {role: login}
  groups:
    defaultSource: class
    sources:
      class: {attribute: class}
---
apiVersion: clusterctl/v1alpha1
kind: NodeInventory
metadata:
  name: cluster1
spec:
  nodes:
    - nodes: exe[0001-0040]
      attributes: {class: exe}
      rack: R02
      level: "[1-40]"
      address: 192.0.2.[1-40]
    - nodes: wlm01
      rack: R01
