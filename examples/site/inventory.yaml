apiVersion: clusterctl/v1alpha1
kind: NodeInventory
metadata:
  name: cluster1
spec:
  defaults:
    attributes: {os: el9}
  nodes:
    # A range as long as the node set makes a rack one entry.
    - nodes: exe[0001-0040]
      attributes: {class: exe, vendor: vendor1}
      rack: R02
      level: "[1-40]"
      address: 192.0.2.[1-40]
    - nodes: gpu[01-04]
      attributes: {class: gpu, vendor: vendor2}
      rack: R03
      level: "[1,5,9,13]"
      address: 192.0.2.[101-104]
      bmcAddress: 198.51.100.[101-104]
    - nodes: wlm01,login01
      attributes: {class: service}
      rack: R01
      level: "[1-2]"
    # A later entry refines an earlier one.
    - nodes: exe0001
      cid: "223456789"
      macs: ["00:00:5e:00:53:01"]
      bootPath: /srv/pxesrv/boot/el9/test/ipxe
