# A patch for every workload. Each has one container.
- {op: add, path: /spec/template/spec/automountServiceAccountToken, value: false}
# Or a service named adapos would set ADAPOS_PORT to its URL.
- {op: add, path: /spec/template/spec/enableServiceLinks, value: false}
- op: add
  path: /spec/template/spec/securityContext
  value: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
