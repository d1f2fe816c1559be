# A replica set of three, and a user. Applications find their connection string in the Secret orders-admin-app.
apiVersion: v1
kind: Secret
metadata:
  name: orders-app-password
stringData:
  password: change-me
---
apiVersion: mongodbcommunity.mongodb.com/v1
kind: MongoDBCommunity
metadata:
  name: orders
spec:
  type: ReplicaSet
  members: 3
  version: "8.0.23"
  security:
    authentication:
      modes: [SCRAM]
  users:
    - name: app
      db: admin
      passwordSecretRef:
        name: orders-app-password
      roles:
        - name: readWrite
          db: shop
