# Backups for the set in mongodb.yaml. Make the bucket's login first:
#   kubectl create secret generic s3 --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
apiVersion: evenkeel.dev/v1alpha1
kind: MongoDBBackupPolicy
metadata:
  name: nightly
spec:
  set: orders
  schedule: "0 2 * * *"
  keep: 14d
  storage:
    s3:
      endpoint: https://s3.example.com
      bucket: backups
      prefix: orders
      credentialsSecretRef: {name: s3}
  verify:
    schedule: "0 6 * * 0"
