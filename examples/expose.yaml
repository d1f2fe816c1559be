# One web server behind three Services. Each gets its URL in the annotation evenkeel.dev/url.
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    evenkeel.dev/expose: "true"
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata:
  name: web-plain
  annotations:
    evenkeel.dev/expose: "true"
    evenkeel.dev/expose-tls: plain
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
# TLS all the way to the pod, whose certificate evenkeel puts in the Secret cert-web-secure-svc.
apiVersion: v1
kind: Service
metadata:
  name: web-secure
  annotations:
    evenkeel.dev/expose: "true"
    evenkeel.dev/expose-tls: reencrypt
spec:
  selector: {app: web}
  ports: [{name: tls, port: 8443}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  default.conf: |
    server {
      # The pod's host name stands for its addresses, whether they are IPv4 or IPv6.
      listen web-server:8080;
      listen web-server:8443 ssl;
      ssl_certificate /tls/tls.crt;
      ssl_certificate_key /tls/tls.key;
      return 200 "the pod was reached over $scheme\n";
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      hostname: web-server
      containers:
        - name: nginx
          image: docker.io/nginxinc/nginx-unprivileged:1.22
          volumeMounts:
            - {name: config, mountPath: /etc/nginx/conf.d}
            - {name: tls, mountPath: /tls}
      volumes:
        - {name: config, configMap: {name: web}}
        - {name: tls, secret: {secretName: cert-web-secure-svc}}
