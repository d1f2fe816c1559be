# In the Subscription's namespace. The channel follows the storage providers, and never passes OpenShift's version.
apiVersion: evenkeel.dev/v1alpha1
kind: UpgradePolicy
metadata:
  name: ocs-client-operator
spec:
  package: ocs-client-operator
  desired:
    storageClients: {}
