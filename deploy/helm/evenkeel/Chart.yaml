apiVersion: v2
name: evenkeel
description: Kubernetes operators that hold still
version: 0.1.0
appVersion: 0.1.0
