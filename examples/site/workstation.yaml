# Name a Workstation after its host to keep several in one file. One without a name suits any.
apiVersion: clusterctl/v1alpha1
kind: Workstation
spec:
  host: desk01.example.org
  addresses:
    vpn: 203.0.113.7
  identities: [~/.config/sops/age/keys.txt, ~/.ssh/id_ed25519]
  sopsKeyTypes: [age]
  browser: firefox
  sshuttleBinary: sshuttle
  sopsBinary: sops
  overrides:
    fanout.max: 48
  profiles:
    home:
      fanout.max: 16
