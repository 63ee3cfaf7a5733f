# kubectl apply --kustomize deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - pairs:
      app.kubernetes.io/name: rankmeld
    includeSelectors: true

resources:
  - kubernetes/deployment.yaml
  - kubernetes/services.yaml
  - kubernetes/autoscaler.yaml
  - kubernetes/disruption-budget.yaml

# Build deploy/Dockerfile, push it to your registry, and add its name here as newName.
images:
  - name: rankmeld
    newTag: 0.1.0

configMapGenerator:
  - name: rankmeld
    files:
      - config/rankmeld.toml
    options:
      # A stable name, so that running pods reload a change instead of being replaced.
      disableNameSuffixHash: true
