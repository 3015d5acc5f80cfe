# The key of this file is not published. Encrypt values of your own with:
#   sops --encrypt --encrypted-regex '^(data|binaryData)$' --age RECIPIENT --in-place FILE
apiVersion: clusterctl/v1alpha1
kind: Secret
metadata:
    name: example
data:
    bmc-password: ENC[AES256_GCM,data:GYNEy5KOKyRUgIA=,iv:ceaWBwqppk3eS5MGckvD5m/tq+71q3n+8pRcWX9LD9E=,tag:xk7esZ+ya9e/WknL7GIdqQ==,type:str]
binaryData:
    munge-key: ENC[AES256_GCM,data:H2nAM30ERHAe/WulN5xXrQ==,iv:8X5E0e+BIZw8rStfpP7AySmmuWeGtpGVTXvC3V0nDHM=,tag:C92nUqpfnCywix4O63hZVQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAzWDllTy82U3hMTE05RG1Q
            V0FLSGl1QnUwcG0xdW0zaGExbkZQRXJ4ZnpZCjcwVU93cVZNTFFQaUtqcS9BMmRo
            VGRjZUhGTmJ1MU1xY0FBUEk5ZThaZmMKLS0tIC9WMjdOVmZBa3pITDhQbzZEdy85
            SlFwWExqQlloQ3JwajJHRVRqdXRCT2MK24YLFpUse5x8A3n9+CoyxTUR2fDYmHZq
            L5dDhOt2+XrJG4z8sqr7oYh71LWB3V6Hew32XlRh5tp5j4S3yGAnAg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age12ppmycprz9hwlgrwkdnvnduqney0uyuj6a868zxpnc6vxs24xerqhlxt94
    encrypted_regex: ^(data|binaryData)$
    lastmodified: "2027-01-04T20:44:25Z"
    mac: ENC[AES256_GCM,data:XRaUnLBMtnfaWvbyIDlA7zcVP34wjKY+e2IxbkPrg4BOcnX+j+Wkxc9rfehzPMw41Br09b5fappe0Hbi01iC4uUI5hBk9YlRF6/W+WddsNBj750lQqn3uA3GrpLBHQQTGg+cxWqphOk2gYgvLx0fLOy5czOTjCzewzXpjep5FbQ=,iv:DXLYkPR7Mz4g0IrKzhamW2/Z2obBke7wNYehzf9+Dpg=,tag:jeQoMqWXHBNz8GzpuLjRGg==,type:str]
    version: 3.13.1
