apiVersion: clusterctl/v1alpha1
kind: Site
metadata:
  name: example
spec:
  domains:
    hpc: hpc.example.org
    mgmt: mgmt.example.org
  naming:
    rules:
      - fqdn: "{name}.{domains.hpc}"
        bmc: "{name}.{domains.mgmt}"
  hosts:
    login: {host: login01.hpc.example.org}
  credentials:
    bmc:
      username: admin
      password: {fromEnv: BMC_PASSWORD}
  safety:
    protectedHosts: [wlm01]
  bmc:
    credential: bmc
