apiVersion: v2
name: dyad
description: A multi-tenant decision API that learns from feedback
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
