apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
images:
  # No image is published: build the Dockerfile, push it, and name it here.
  - { name: brainslice, newName: registry.example.org/brainslice, newTag: 0.3.0 }
