# Serves model.onnx from the claim adapos-data, which you make, and which every node must be able to read.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: adapos}
      spec:
        template:
          spec:
            containers:
              - name: adapos
                env:
                  - {name: ADAPOS_MODEL, value: /data/model.onnx}
                volumeMounts:
                  - {name: data, mountPath: /data, readOnly: true}
            volumes:
              - {name: data, persistentVolumeClaim: {claimName: adapos-data, readOnly: true}}
